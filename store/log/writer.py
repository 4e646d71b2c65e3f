"""Appending. One thread runs the waiting commands in one transaction, so that they share a commit."""

import hmac
import queue
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Protocol, TypeVar, cast

import msgspec
import sqlalchemy as sa

from store.errors import DriftlogError, UnavailableError
from store.events.envelope import NAMES, SEVERAL_STACKS, LogEvent, current_version, encode_data
from store.events.types import LogRewound, Payload
from store.log import tables
from store.log.bulk import insert_rows
from store.log.columns import from_micros, micros
from store.log.database import Database
from store.log.keys import Keys
from store.log.reading import StoredEvent, decoded, event_at, read_rewinds
from store.log.timeline import Mark, Rewind, Timeline, marks_at

MAX_BATCH = 64
_LINGER_SECONDS = 0.002
_TIPS_KEPT = 10_000
_TAKE_HEAD = sa.select(tables.head).with_for_update()
_MOVE_HEAD = tables.head.update()
_events = tables.events.c
_LAST_HASH = (
    sa.select(_events.hash).where(_events.stack == sa.bindparam("stack")).order_by(_events.position.desc()).limit(1)
)


class Fold(Protocol):
    """A fold is brought up to date with each event, inside the event's own transaction."""

    def expect(self, names: Iterable[str]) -> None:
        """Read these stacks together, for the commands of one commit are about to ask for each."""

    def apply(self, event: LogEvent) -> None: ...

    def flush(self) -> None: ...


F = TypeVar("F", bound=Fold)
T = TypeVar("T")


def chain_hash(key: bytes, previous: bytes, row: StoredEvent) -> bytes:
    """Hash an event onto its chain. The hash is keyed, so that whoever edits the database cannot mend the chain."""
    return hmac.digest(key, previous + msgspec.msgpack.encode(tuple(row)[:-1]), "sha256")


class Transaction(Generic[F]):
    """A transaction holds the head of the log. Whatever a command changed is undone if it then refuses."""

    def __init__(
        self, connection: sa.Connection, keys: Keys, timeline: Timeline, fold: Callable[[sa.Connection], F]
    ) -> None:
        self.connection = connection
        head = connection.execute(_TAKE_HEAD).one()
        if head.keys_id != keys.id:
            raise UnavailableError("the database was replaced beneath this daemon: restart it")
        self._found_head = (head.position, head.time)
        seen = timeline.seen
        # A head that is where this process last saw it costs no further look.
        self.epoch = seen.epoch if seen.head[:2] == self._found_head else timeline.check(connection).epoch
        self.position: int = head.position
        # Time never runs backward in the log, so a moment is also a position.
        self._micros: int = max(time.time_ns() // 1000, head.time)
        self.now: datetime = from_micros(self._micros)
        self.fold = fold(connection)
        self._rows: list[StoredEvent] = []

    def append(self, stack: str, data: Payload, actor: str) -> LogEvent:
        self.position += 1
        event = LogEvent(self.position, str(uuid.uuid4()), stack, self.now, actor, data)
        name = NAMES[type(data)]
        version = current_version(name)
        self._rows.append(
            StoredEvent(event.position, event.id, stack, name, version, self._micros, actor, encode_data(data), b"")
        )
        self.fold.apply(event)
        return event

    def event(self, position: int) -> LogEvent:
        """Read an event, even one that an earlier command of this commit appended and that is not in the table yet."""
        unwritten = position - self._found_head[0]
        return decoded(self._rows[unwritten - 1]) if unwritten > 0 else event_at(self.connection, position)

    def record(self, rewind: Rewind) -> None:
        """Append `log.rewound`, unless another daemon has done so or the events that seemed lost have come back."""
        last = rewind.last_seen
        known = any(micros(event.time) > last.time for event in read_rewinds(self.connection))
        if not known and marks_at(self.connection, [last.position]) != [last]:
            data = LogRewound(last_seen=last.position, last_seen_id=last.id or "", shared=rewind.shared)
            self.append(SEVERAL_STACKS, data, "driftlog")

    def newest(self) -> Mark:
        return Mark(self.position, self._micros, self._rows[-1].id) if self._rows else Mark()

    def finish(self, chain_key: bytes, tips: "_ChainEnds") -> None:
        if not self._rows:
            return
        if tips.head != (self.epoch, *self._found_head) or len(tips.hashes) > _TIPS_KEPT:
            tips.hashes.clear()  # Another daemon has appended, our last commit failed, or the log went back.
        hashes = tips.hashes
        tips.head = None
        hashes |= {stack: self._last_hash(stack) for stack in {row.stack for row in self._rows} - hashes.keys()}
        rows = []
        for row in self._rows:
            hashes[row.stack] = chain_hash(chain_key, hashes[row.stack], row)
            rows.append((*row[:-1], hashes[row.stack]))
        insert_rows(self.connection, tables.events, rows)
        self.connection.execute(_MOVE_HEAD, {"position": self.position, "time": self._micros})
        self.fold.flush()
        tips.head = (self.epoch, self.position, self._micros)

    def _last_hash(self, stack: str) -> bytes:
        return self.connection.scalar(_LAST_HASH, {"stack": stack}) or b""


@dataclass
class _ChainEnds:
    """This caches the end of each stack's chain, for as long as the head is where this process left it."""

    head: tuple[int, int, int] | None = None
    hashes: dict[str, bytes] = field(default_factory=dict)


class _Savepoints:
    """Each command gets a savepoint only at its first write, for most commands refuse before that or only append."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection, self._due = connection, False
        sa.event.listen(connection, "before_cursor_execute", self._before_statement)

    def run(self, command: Callable[[Transaction[F]], T], transaction: Transaction[F]) -> T | DriftlogError:
        start, self._due = transaction.position, True
        try:
            return command(transaction)
        except DriftlogError as refusal:
            if transaction.position != start:
                raise  # No savepoint reaches the fold's memory, so all is rolled back, and each command runs alone.
            if not self._due:
                self._connection.exec_driver_sql("ROLLBACK TO SAVEPOINT command")
            return refusal
        finally:
            self._due = False

    def _before_statement(self, _connection: object, _cursor: object, statement: str, *_: object) -> None:
        if self._due and not statement.startswith("SELECT"):
            self._due = False
            self._connection.exec_driver_sql("SAVEPOINT command")


class _Job:
    """A `Future` would do, but handing its result over takes longer than appending the event."""

    def __init__(self, command: Callable[[Any], Any], stack: str | None) -> None:
        self.command, self.stack = command, stack
        self._outcome: Any = None
        self._done = threading.Lock()
        self._done.acquire()

    def finish(self, outcome: object) -> None:
        self._outcome = outcome
        self._done.release()

    def wait(self) -> Any:
        self._done.acquire()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


class Appender(Protocol[F]):
    on_commit: Callable[[], None]

    def run(self, command: Callable[[Transaction[F]], T], stack: str | None = None) -> T: ...

    def close(self) -> None: ...


class Writer(Generic[F]):
    def __init__(self, database: Database, keys: Keys, fold: Callable[[sa.Connection], F]) -> None:
        self._database, self._chain_key, self._fold = database, keys.subkey("chain"), fold
        self._keys, self._tips = keys, _ChainEnds()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._closed = False
        self.on_commit: Callable[[], None] = lambda: None
        self._thread = threading.Thread(target=self._work, name="log-writer", daemon=True)
        self._thread.start()

    def run(self, command: Callable[[Transaction[F]], T], stack: str | None = None) -> T:
        """Run a command, and return once its events are durable. It may be run again after a rollback.

        Naming its `stack` only saves time.
        """
        if self._closed:
            raise UnavailableError("the daemon is shutting down")
        self._jobs.put(job := _Job(command, stack))
        return cast(T, job.wait())

    def close(self) -> None:
        self._closed = True
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        waiting: list[_Job | None] = []
        while None not in waiting:
            waiting = self._gather(len(waiting))
            if jobs := [job for job in waiting if job]:
                self._settle(jobs)

    def _gather(self, expected: int) -> list[_Job | None]:
        """Collect the commands for one commit.

        It waits briefly for as many as shared the last one, so a lone writer never waits.
        """
        waiting, deadline = [self._jobs.get()], time.monotonic() + _LINGER_SECONDS
        with suppress(queue.Empty):
            while len(waiting) < MAX_BATCH:
                waiting.append(self._jobs.get(len(waiting) < expected, max(deadline - time.monotonic(), 0)))
        return waiting

    def _settle(self, jobs: list[_Job]) -> None:
        try:
            outcomes = self._commit(jobs)
        except Exception as error:
            # After a lost connection the commit may have happened, so only the client can safely try again.
            if len(jobs) == 1 or isinstance(error, UnavailableError):
                for job in jobs:
                    job.finish(error)
            else:
                for job in jobs:
                    self._settle([job])
            return
        for job, outcome in zip(jobs, outcomes, strict=True):
            job.finish(outcome)
        self.on_commit()

    def _commit(self, jobs: list[_Job]) -> list[Any]:
        timeline = self._database.timeline
        with self._database.write() as connection:
            transaction = Transaction(connection, self._keys, timeline, self._fold)
            if rewind := timeline.unrecorded:
                transaction.record(rewind)
            if len(jobs) == 1:
                outcomes = [jobs[0].command(transaction)]  # Its refusal rolls the whole transaction back.
            else:
                transaction.fold.expect({job.stack for job in jobs if job.stack})
                savepoints = _Savepoints(connection)
                outcomes = [savepoints.run(job.command, transaction) for job in jobs]
            transaction.finish(self._chain_key, self._tips)
        timeline.advance(transaction.epoch, transaction.newest())
        if rewind:
            timeline.recorded(rewind)
        return outcomes
