"""A daemon on a durable PostgreSQL, and what its process spends."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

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


def sign_in(daemon: Daemon) -> None:
    """The pages take a session, which this leaves in the client's cookies."""
    daemon.http.post("/ui/login", data={"token": daemon.token}, headers={"Origin": daemon.url})


def cpu_seconds(daemon: Daemon) -> float:
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cost(daemon: Daemon, work: Callable[[], object]) -> tuple[float, float, int]:
    """Seconds, the daemon's CPU seconds, and the bytes added to its peak memory."""
    process = Path(f"/proc/{daemon.process.pid}")

    def peak() -> int:
        return int((process / "status").read_text().partition("VmHWM:")[2].split()[0]) * 1024

    (process / "clear_refs").write_text("5")  # The peak starts again from what is in use.
    memory, cpu = peak(), cpu_seconds(daemon)
    return seconds(work), cpu_seconds(daemon) - cpu, peak() - memory


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_ms(work: Callable[[], object], times: int = 25) -> float:
    return 1000 * statistics.median(seconds(work) for _ in range(times))
