"""1,000 stacks, from 100,000 to a million events, and the rebuild of the first 100,000."""

import time
from collections.abc import Iterator
from functools import partial

import psycopg

from benchmarks.growth import filling
from benchmarks.growth.rig import cost, median_ms, seconds, store_of
from store.service.maintenance.rebuild import rebuild
from store.service.store import Store
from tests.support import files
from tests.support.daemon import Daemon

IDLE_SECONDS = 5
_ONE = filling.stack_name(500)
_READS = {
    "stacks": "/v1/stacks",
    "runs": "/v1/runs",
    "one stack's runs": f"/v1/runs?stack={_ONE}&limit=20",
    "findings": "/v1/findings",
    "versions": "/v1/versions",
    "one stack's events": f"/v1/events?stack={_ONE}&limit=50",
    "feed, a common type": "/v1/events?type=drift.detected&limit=50",
    "feed, an absent type": "/v1/events?type=state.deleted",
    "feed, an absent glob": "/v1/events?type=check.*",
    "search": "/v1/search?id=thing_3&limit=10",
    "fleet page": "/ui/",
}


def measure(daemon: Daemon) -> Iterator[str]:
    filling.write_template(daemon)
    daemon.stop()
    with store_of(daemon) as store:
        filling.copy_to_every_stack(store)
        yield _rebuild(store)
        short = _timings(daemon)
        first = store.head()
        filling.repeat(store, 10)
        long = _timings(daemon)
        yield f"{first:,} events, then {store.head():,}"
    for name, before in short.items():
        yield f"{name}: {before} ms, then {long[name]} ms"


def _rebuild(store: Store) -> str:
    ended: dict[str, float] = {}
    started = time.perf_counter()
    events = rebuild(store, lambda stage, done, total: ended.update({stage: time.perf_counter()}))
    whole, replay = time.perf_counter() - started, ended["Replaying events"] - started
    indexed = filling.STACKS * filling.RESOURCES_EACH / (ended["Indexing stacks"] - ended["Replaying events"])
    return (
        f"rebuild of {events:,} events in {whole:.1f} s:"
        f" {events / replay:,.0f} events replayed and {indexed:,.0f} resources indexed a second"
    )


def _timings(daemon: Daemon) -> dict[str, float]:
    with psycopg.connect(daemon.database, autocommit=True) as connection:
        connection.execute("ANALYZE")
    found = {"start": 1000 * seconds(daemon.start)}
    stack, same = files.Stack(daemon, filling.stack_name(1)), filling.things(2)
    found["lock and unlock"] = median_ms(partial(stack.run, operation=files.PLAN))
    found["verdict"] = median_ms(partial(stack.plan, same, same, config="2"))
    for name, path in _READS.items():
        found[name] = median_ms(partial(_get, daemon, path))
    found["idle CPU a second"] = 1000 * cost(daemon, partial(time.sleep, IDLE_SECONDS))[1] / IDLE_SECONDS
    daemon.stop()
    return {name: round(value, 1) for name, value in found.items()}


def _get(daemon: Daemon, path: str) -> None:
    daemon.http.get(path).raise_for_status()
