"""Appending and reading events, against the `eventsourcing` package's PostgreSQL recorder."""

import statistics
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import msgspec
import psycopg
from eventsourcing.persistence import StoredEvent
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore

from benchmarks.peers.rig import Figure, Rig, Wire, milliseconds
from store.events.envelope import LogEvent, encode_data
from store.events.types import LockAcquired
from store.log import tables
from store.log.bulk import insert_rows
from store.log.database import Database, batches, sqlite_url
from store.log.keys import new_key
from store.log.writer import Writer
from store.service.maintenance.opening import DATABASE_FILE, Location, open_store
from store.settings import Settings

WRITERS, SECONDS, ROUNDS = 16, 1.5, 3
EVENTS, PAGE = 1_000_000, 10_000
KILOBYTE = LockAcquired(id="x", info="".join(uuid.uuid4().hex for _ in range(30)))
TYPICAL = LockAcquired(
    id=str(uuid.uuid4()), operation="OperationTypeApply", who="runner@ci", created="2025-01-31T09:00:00Z"
)


class _NoProjections:
    """The peer keeps none either."""

    def expect(self, names: Iterable[str]) -> None:
        pass

    def apply(self, event: LogEvent) -> None:
        pass

    def flush(self) -> None:
        pass


class _Event(msgspec.Struct, gc=False):
    """As much as the peer decodes: all but the data."""

    position: int
    id: str
    stack: str
    type: str
    data: msgspec.Raw


class _Page(msgspec.Struct):
    events: list[_Event]
    next: int


@contextmanager
def _recorder(rig: Rig) -> Iterator[tuple[PostgresApplicationRecorder, str]]:
    url = rig.cluster.new_database()
    with closing(
        PostgresDatastore(url.rpartition("/")[2], "127.0.0.1", rig.cluster.port, "driftlog", "", pool_size=WRITERS)
    ) as pool:
        recorder = PostgresApplicationRecorder(pool)
        recorder.create_table()
        yield recorder, url


def appends(rig: Rig) -> Iterator[Figure]:
    location = Location.of(Settings(data=str(rig.new_folder()), database=rig.database()))
    with _recorder(rig) as (recorder, _), closing(open_store(location, {"DRIFTLOG_KEY": new_key()})) as store:
        state = encode_data(KILOBYTE)

        def theirs(stream: uuid.UUID, version: int) -> None:
            recorder.insert_events([StoredEvent(stream, version, "lock.acquired", state)])

        with closing(Writer(store.database, store.keys, lambda _: _NoProjections())) as bare:
            for work, writer, must in (("", bare, 4), (", with the projections", store.writer, 2.5)):

                def ours(stream: uuid.UUID, version: int, writer: Writer = writer) -> None:
                    writer.run(lambda append: append.append(stream.hex, KILOBYTE, "bench"), stream.hex)

                rates = zip(*((_rate(ours), _rate(theirs)) for _ in range(ROUNDS)), strict=True)
                yield Figure(f"append 1 kB events, 16 writers{work}", *map(statistics.median, rates), "events/s", must)


def _rate(append: Callable[[uuid.UUID, int], None]) -> float:
    def write(stream: uuid.UUID) -> int:
        count = 0
        while time.perf_counter() < start + SECONDS:
            append(stream, count := count + 1)
        return count

    start = time.perf_counter()
    with ThreadPoolExecutor(WRITERS) as pool:
        return sum(pool.map(write, [uuid.uuid4() for _ in range(WRITERS)])) / (time.perf_counter() - start)


def feed(rig: Rig) -> Iterator[Figure]:
    with _recorder(rig) as (recorder, url), rig.daemon() as daemon:
        with psycopg.connect(url, autocommit=True) as peer:
            peer.execute(
                "INSERT INTO stored_events (originator_id, originator_version, topic, state) SELECT"
                " md5((n / 1000)::text)::uuid, n, 'lock.acquired', %s FROM generate_series(1, %s) n",
                [encode_data(TYPICAL), EVENTS],
            )
            peer.execute("VACUUM ANALYZE stored_events")
        _fill(daemon.database or sqlite_url(daemon.data / DATABASE_FILE))
        wire, decoder = Wire(daemon), msgspec.msgpack.Decoder(_Page)

        def ours() -> None:
            for after in range(0, EVENTS, PAGE):
                body = wire.send(
                    "GET", f"/v1/events?after={after}&limit={PAGE}", None, {"Accept": "application/msgpack"}
                )
                assert len(decoder.decode(body).events) == PAGE

        def theirs() -> None:
            for after in range(0, EVENTS, PAGE):
                assert len(recorder.select_notifications(after + 1, PAGE)) == PAGE

        times = zip(*((milliseconds(ours), milliseconds(theirs)) for _ in range(ROUNDS)), strict=True)
        yield Figure(
            "read 1 million events of the feed", *(EVENTS * 1000 / statistics.median(it) for it in times), "events/s", 1
        )


def _fill(url: str) -> None:
    """Straight into the table, two events to a commit, with no chain: the feed does not read it."""
    data, start = encode_data(TYPICAL), time.time_ns() // 1000
    rows = (
        (n, f"{n:036}", f"stack-{n // 1000}", "lock.acquired", 1, start + n // 2 * 1001, "bench", data, bytes(32))
        for n in range(1, EVENTS + 1)
    )
    with closing(Database(url, durable=False)) as database:
        with database.write() as connection:
            for batch in batches(rows, PAGE):
                insert_rows(connection, tables.events, batch)
            connection.execute(tables.head.update().values(position=EVENTS))
        if not database.is_sqlite:
            with database.read() as connection:
                connection.exec_driver_sql("VACUUM ANALYZE events")
