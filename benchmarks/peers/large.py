"""What a 200 MB upload adds to the daemon's memory, and how long it keeps another stack's lock waiting."""

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.peers.rig import Figure, Rig, Wire, checksum, milliseconds
from benchmarks.samples import Estate

SIZE = 200 * 10**6


def large(rig: Rig) -> Iterator[Figure]:
    sample = Estate(100)
    for name, path, make in (("state", "/state/a", Estate.state), ("plan", "/v1/plans?stack=a", Estate.plan)):
        yield from _upload(rig, name, path, make(Estate(100 * SIZE // len(make(sample)))))


def _upload(rig: Rig, name: str, path: str, body: bytes) -> Iterator[Figure]:
    headers = checksum(body) if name == "state" else {}
    with rig.daemon() as daemon, ThreadPoolExecutor(1) as pool:
        status, locker, waits = Path(f"/proc/{daemon.process.pid}/status"), Wire(daemon), []

        def lock_and_unlock() -> list[float]:
            return [milliseconds(locker.send, method, "/state/other", b'{"ID": "x"}') for method in ("LOCK", "UNLOCK")]

        lock_and_unlock()
        before = _megabytes(status, "VmRSS")
        upload = pool.submit(milliseconds, Wire(daemon).send, "POST", path, body, headers)
        while not upload.done():
            waits += lock_and_unlock()
            time.sleep(0.01)
        yield Figure(
            f"peak memory added by a 200 MB {name}", _megabytes(status, "VmHWM") - before, len(body) / 1e6, "MB", 4
        )
        yield Figure("the slowest lock request meanwhile", max(waits), upload.result(), "ms", 0.25)


def _megabytes(status: Path, field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", status.read_text())[0]) * 1024 / 1e6
