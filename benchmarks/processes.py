"""What a daemon spends, together with its workers. It needs Linux."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from tests.support.daemon import Daemon
from tests.support.processes import descendants


def cpu_seconds(daemon: Daemon) -> float:
    fields = [(it / "stat").read_text().rpartition(")")[2].split() for it in _family(daemon.process.pid)]
    return sum(int(it[11]) + int(it[12]) for it in fields) / os.sysconf("SC_CLK_TCK")


def added_memory(daemon: Daemon, work: Callable[[], object]) -> int:
    """Return the bytes that the work added to each process's peak, summed. A worker that it started counts in full."""
    before = 0
    for process in _family(daemon.process.pid):
        (process / "clear_refs").write_text("5")  # The peak starts again from what is in use.
        before += _peak(process)
    work()
    return sum(map(_peak, _family(daemon.process.pid))) - before


def _peak(process: Path) -> int:
    return int(re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text())[0]) * 1024


def _family(pid: int) -> list[Path]:
    return [Path(f"/proc/{it}") for it in (pid, *descendants(pid))]
