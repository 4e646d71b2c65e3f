"""What a version and a check add to the database, and whether reading slows with age. Exits 1 past a bar."""

import os
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import click
import psycopg
import zstandard

from benchmarks.samples import Estate
from store.events.types import LockAcquired
from store.log.keys import new_key
from store.log.manifests import Manifests
from store.service.access import DAEMON
from store.service.maintenance.opening import DATABASE_FILE, Location, open_store
from store.service.recording.plans import PlanDetails, record_plan
from store.service.recording.receipts import Upload
from store.service.states import backend
from store.service.store import Store
from store.service.stored.indexing import catch_up
from store.service.stored.packs import write_packs
from store.settings import Settings
from tests.support.postgres import Cluster

STACK = "benchmark"
MAX_SHARE_OF_ZSTD = 1 / 10
MAX_CHECK_BYTES = 4000
MAX_READ_RATIO = 1.25  # "As fast", with room for noise.
_READS = 15
# The tables that autovacuum would take, at its default threshold and scale factor.
_DUE = "SELECT relname FROM pg_stat_user_tables WHERE n_dead_tup > 50 + 0.2 * n_live_tup"


class Bench:
    """An empty store, written to through the service layer."""

    def __init__(self, store: Store, folder: Path, url: str | None) -> None:
        self.store, self._folder, self._url = store, folder, url

    def apply(self, estate: Estate) -> str:
        """Lock, write and unlock, as Terraform does. Returns the version's manifest."""
        lock = LockAcquired(id=os.urandom(18).hex(), operation="OperationTypeApply", who="runner@ci")
        backend.lock(self.store, DAEMON, STACK, lock)
        backend.write_state(self.store, DAEMON, STACK, estate.state(), lock.id)
        backend.unlock(self.store, DAEMON, STACK, lock.id, forced=False)
        state = self.store.stack(STACK).state
        assert state is not None
        return state.manifest

    def settle(self) -> None:
        """What happens in the background between two runs."""
        catch_up(self.store)
        write_packs(self.store)
        if self._url:
            with psycopg.connect(self._url, autocommit=True) as connection:
                for (table,) in connection.execute(_DUE).fetchall():
                    connection.execute(f'VACUUM "{table}"')

    def size(self) -> int:
        self.settle()
        if self._url:
            with psycopg.connect(self._url) as connection:
                return int(connection.execute("SELECT pg_database_size(current_database())").fetchall()[0][0])
        with closing(sqlite3.connect(self._folder / DATABASE_FILE)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return sum(file.stat().st_size for file in self._folder.glob(f"{DATABASE_FILE}*"))

    def read_ratio(self, first: str, later: str) -> float:
        """Reads take turns, so that a busy machine slows both alike."""
        return statistics.median(self._cold_read(later) / self._cold_read(first) for _ in range(_READS))

    def _cold_read(self, manifest: str) -> float:
        uncached, started = Manifests(self.store.blobs), time.perf_counter()
        uncached.file(uncached.load(manifest))
        return time.perf_counter() - started


@contextmanager
def new_bench(engine: str) -> Iterator[Bench]:
    cluster = Cluster() if engine == "postgres" else None
    try:
        with tempfile.TemporaryDirectory() as folder:
            url = cluster.new_database() if cluster else None
            location = Location.of(Settings(data=folder, database=url))
            with closing(open_store(location, {"DRIFTLOG_KEY": new_key()})) as store:
                yield Bench(store, Path(folder), url)
    finally:
        if cluster:
            cluster.remove()


def versions(bench: Bench, *, compact: bool) -> tuple[bool, str]:
    count, estate = 200, Estate(10_000, compact=compact)
    first, start = bench.apply(estate), bench.size()
    later = []
    for done in range(count):
        estate.change()
        later.append(bench.apply(estate))
        bench.settle()
        _progress(done, count)
    growth, body = (bench.size() - start) / count, estate.state()
    assert Manifests(bench.store.blobs).file(bench.store.manifests.load(later[-1])) == body
    packed = len(zstandard.compress(body, 3))
    deepest = max(reversed(later[-20:]), key=lambda name: bench.store.manifests.load(name).depth)
    ratio = bench.read_ratio(first, deepest)
    return growth <= packed * MAX_SHARE_OF_ZSTD, (
        f"{len(body):,} B, {packed:,} B under zstd; the first takes {start:,} B and each further one {growth:,.0f} B"
        f" (1/{packed / growth:.1f}); the longest chain reads in {ratio:.2f} of the first's time"
    )


def checks(bench: Bench) -> tuple[bool, str]:
    count, estate = 100, Estate(1000)
    bench.apply(estate)
    details = PlanDetails(stack=STACK, config="c" * 64, check=True, lineage=estate.lineage, serial=estate.serial)

    def check(day: int) -> None:
        plan = estate.plan(timestamp=f"{2025 + day}-01-31T09:00:00Z")
        reply = record_plan(bench.store, Upload(DAEMON, plan, os.urandom(16).hex()), details)
        assert reply.verdict == "converged", reply
        bench.settle()

    check(0)
    start = bench.size()
    for done in range(count):
        check(done + 1)
    growth = (bench.size() - start) / count
    return growth < MAX_CHECK_BYTES, f"each adds {growth:,.0f} B"


def reads(bench: Bench) -> tuple[bool, str]:
    count, estate = 10_000, Estate(100)
    first = newest = bench.apply(estate)
    for done in range(1, count):
        estate.change()
        newest = bench.apply(estate)
        _progress(done, count)
    ratio = bench.read_ratio(first, newest)
    return ratio <= MAX_READ_RATIO, f"the newest of {count:,} reads in {ratio:.2f} of the first's time"


def _progress(done: int, count: int) -> None:
    if done % (count // 10) == 0:
        click.echo(f"  {done:,} of {count:,}", err=True)


PARTS: dict[str, Callable[[Bench], tuple[bool, str]]] = {
    "checks": checks,
    "indented": partial(versions, compact=False),
    "compact": partial(versions, compact=True),
    "reads": reads,
}


@click.command(help=__doc__)
@click.option("--engine", "engines", type=click.Choice(["sqlite", "postgres"]), multiple=True)
@click.option("--part", "parts", type=click.Choice(list(PARTS)), multiple=True)
def main(engines: tuple[str, ...], parts: tuple[str, ...]) -> None:
    missed = False
    for part in parts or PARTS:
        for engine in engines or ("sqlite", "postgres"):
            with new_bench(engine) as bench:
                met, figures = PARTS[part](bench)
            click.echo(f"{engine} {part}: {figures}{'' if met else ' MISSED'}")
            missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
