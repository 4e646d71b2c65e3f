"""A daemon on a durable PostgreSQL, and what its process spends."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchmarks.processes import added_memory, cpu_seconds
from store.service.maintenance.opening import Location, open_store
from store.service.store import Store
from store.settings import Settings
from tests.support.daemon import Daemon, FreshDaemon
from tests.support.postgres import Cluster


@contextmanager
def own_daemon() -> Iterator[Daemon]:
    with ExitStack() as cleanup:
        cluster = Cluster(durable=True)
        cleanup.callback(cluster.remove)
        daemon = FreshDaemon(Path(cleanup.enter_context(tempfile.TemporaryDirectory())), cluster.new_database())
        cleanup.callback(daemon.stop)
        yield daemon.start()


def store_of(daemon: Daemon) -> closing[Store]:
    location = Location.of(Settings(data=str(daemon.data), database=daemon.database))
    return closing(open_store(location, {"DRIFTLOG_KEY": daemon.key}))


def cost(daemon: Daemon, work: Callable[[], object]) -> tuple[float, float, int]:
    """Seconds, the daemon's CPU seconds, and the bytes added to its peak memory."""
    cpu, took = cpu_seconds(daemon), []
    memory = added_memory(daemon, lambda: took.append(seconds(work)))
    return took[0], cpu_seconds(daemon) - cpu, memory


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_ms(work: Callable[[], object], times: int = 25) -> float:
    return 1000 * statistics.median(seconds(work) for _ in range(times))
