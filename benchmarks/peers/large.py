"""What a 200 MB upload adds to the daemon's memory, and how long it keeps another stack's lock waiting."""

from collections.abc import Iterator

from benchmarks.peers.rig import Figure, Rig, Wire, checksum, locks_during
from benchmarks.processes import added_memory
from benchmarks.samples import Estate

SIZE = 200 * 10**6


def large(rig: Rig) -> Iterator[Figure]:
    sample = Estate(100)
    for name, path, make in (("state", "/state/a", Estate.state), ("plan", "/v1/plans?stack=a", Estate.plan)):
        yield from _upload(rig, name, path, make(Estate(100 * SIZE // len(make(sample)))))


def _upload(rig: Rig, name: str, path: str, body: bytes) -> Iterator[Figure]:
    headers, times = checksum(body) if name == "state" else {}, []
    with rig.daemon() as daemon:
        wire = Wire(daemon)
        wire.send("POST", "/v1/plans?stack=first", Estate(1).plan())
        added = added_memory(daemon, lambda: times.extend(locks_during(daemon, wire.send, "POST", path, body, headers)))
        yield Figure(f"peak memory added by a 200 MB {name}", added / 1e6, len(body) / 1e6, "MB", 4)
        yield Figure("the slowest lock request meanwhile", *times, "ms", 0.25)
