"""The process that runs one check or search, and outlives its watcher just long enough to end all that it started.

It reads an order from standard input and writes the ending to standard output, where a later line replaces an earlier.
Closing its input, which the watcher's death does too, stops it.
"""

import contextlib
import ctypes
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import msgspec

from store.pipeline.tools.process import Stop
from store.watch.check import Check
from store.watch.orders import CheckOrder, SearchOrder
from store.watch.search import search

GRACE_SECONDS = 3  # A check holds no lock and writes no state, so there is little to wait for.
_SET_CHILD_SUBREAPER = 36


def main() -> None:
    order: CheckOrder | SearchOrder = msgspec.json.decode(sys.stdin.buffer.readline(), type=CheckOrder | SearchOrder)
    stop = Stop()
    if sys.platform == "linux":  # Orphans come to this process, however they detach themselves.
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: stop.request())
    scratch = Path(order.work_folder) / f"scratch-{os.getpid()}"
    for left in scratch.parent.glob("scratch-*"):
        shutil.rmtree(left, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    tempfile.tempdir = str(scratch)
    threading.Thread(target=_stop_with_watcher, args=(stop, scratch), daemon=True).start()
    try:
        for ending in Check(order, stop).run() if isinstance(order, CheckOrder) else [search(order, stop)]:
            with contextlib.suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as output:
                output.write(msgspec.json.encode(ending) + b"\n")
    finally:
        _leave_nothing(scratch)


def _stop_with_watcher(stop: Stop, scratch: Path) -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    stop.request()
    time.sleep(GRACE_SECONDS)
    stop.request()  # The tool's own abrupt end, for systems on which children cannot be listed.
    time.sleep(0.2)
    _leave_nothing(scratch)
    os._exit(1)


def _leave_nothing(scratch: Path) -> None:
    """Each child's own children become this process's as it dies, so this reaches them all."""
    while children := _children():
        for child in children:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    shutil.rmtree(scratch, ignore_errors=True)


def _children() -> list[int]:
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[1]
            if int(parent) == os.getpid():
                os.kill(int(folder.name), 0)  # One that became another user is beyond reach.
                found.append(int(folder.name))
    return found


if __name__ == "__main__":
    main()
