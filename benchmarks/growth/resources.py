"""One stack, from 1,000 to 100,000 resources."""

import json
from collections.abc import Iterator

from benchmarks.growth.rig import cost, median_ms, seconds
from benchmarks.peers.rig import Wire
from benchmarks.samples import Estate
from tests.support.daemon import Daemon


def measure(daemon: Daemon) -> Iterator[str]:
    for count in (1000, 10_000, 100_000):
        yield from _one_size(daemon, count)
    daemon.kill()  # It is indexing what nobody will search.


def _one_size(daemon: Daemon, count: int) -> Iterator[str]:
    estate, stack = Estate(count, compact=True), f"size-{count}"
    first = estate.state()
    estate.change()
    second, plan, path = estate.state(), estate.plan(), f"/state/{stack}"

    wire = Wire(daemon)

    def read() -> None:
        assert wire.send("GET", path) == second

    def judge() -> None:
        assert json.loads(wire.send("POST", f"/v1/plans?stack={stack}&config=1", plan))["verdict"] == "converged"

    works = {
        "first write": lambda: wire.send("POST", path, first),
        "write, 1% changed": lambda: wire.send("POST", path, second),
        "read": read,
        "verdict": judge,
    }
    yield f"{count:,}: a state of {len(second):,} B and a plan of {len(plan):,} B"
    for name, work in works.items():
        wall, cpu, memory = (it / count for it in cost(daemon, work))
        yield f"{count:,} {name}, a resource: {wall * 1e6:.0f} us, {cpu * 1e6:.0f} us of CPU, {memory:,.0f} B"
        if name == "read" and count < 100_000:
            waited = seconds(lambda: daemon.get("/v1/search", stack=stack, id="none"))
            yield f"{count:,} first search, which waits for the index: {waited:.1f} s"
    if count == 10_000:
        shown = median_ms(lambda: daemon.http.get(f"/ui/stacks/{stack}?tab=resources").raise_for_status(), 5)
        yield f"{count:,} resources page: {shown:.0f} ms"
