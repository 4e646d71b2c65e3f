"""Appending. One thread runs the waiting commands in one transaction, so that they share a commit."""

import hmac
import queue
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, Protocol, TypeVar

import msgspec
import sqlalchemy as sa

from store.errors import DriftlogError, UnavailableError
from store.events.envelope import NAMES, Event, current_version, encode_data
from store.events.types import Payload
from store.log import tables
from store.log.bulk import insert_rows
from store.log.columns import from_micros
from store.log.database import Database
from store.log.keys import Keys
from store.log.reading import StoredEvent, decoded, event_at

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
    """What is brought up to date with each event, inside the event's own transaction."""

    def apply(self, event: Event) -> None: ...

    def flush(self) -> None: ...


F = TypeVar("F", bound=Fold)
T = TypeVar("T")


def chain_hash(key: bytes, previous: bytes, row: StoredEvent) -> bytes:
    """Keyed, so that whoever can write to the database still cannot mend the chain after an edit."""
    return hmac.digest(key, previous + msgspec.msgpack.encode(tuple(row)[:-1]), "sha256")


class Transaction(Generic[F]):
    """The head of the log, held. A command that refuses must do so before it changes anything."""

    def __init__(self, connection: sa.Connection, keys: Keys, fold: Callable[[sa.Connection], F]) -> None:
        self.connection = connection
        head = connection.execute(_TAKE_HEAD).one()
        if head.keys_id != keys.id:
            raise UnavailableError("the database was replaced beneath this daemon: restart it")
        self._found_head = (head.position, head.time)
        self.position: int = head.position
        # Time never runs backward in the log, so a moment is also a position.
        self._micros: int = max(time.time_ns() // 1000, head.time)
        self.now: datetime = from_micros(self._micros)
        self.fold = fold(connection)
        self._rows: list[StoredEvent] = []

    def append(self, stack: str, data: Payload, actor: str) -> Event:
        self.position += 1
        event = Event(self.position, str(uuid.uuid4()), stack, self.now, actor, data)
        name = NAMES[type(data)]
        version = current_version(name)
        self._rows.append(
            StoredEvent(event.position, event.id, stack, name, version, self._micros, actor, encode_data(data), b"")
        )
        self.fold.apply(event)
        return event

    def event(self, position: int) -> Event:
        """Also one that an earlier command of this commit appended, which is not in the table yet."""
        unwritten = position - self._found_head[0]
        return decoded(self._rows[unwritten - 1]) if unwritten > 0 else event_at(self.connection, position)

    def finish(self, chain_key: bytes, tips: "_Tips") -> None:
        if not self._rows:
            return
        if tips.head != self._found_head or len(tips.hashes) > _TIPS_KEPT:
            tips.hashes.clear()  # Another daemon has appended, or our last commit failed.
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
        tips.head = (self.position, self._micros)

    def _last_hash(self, stack: str) -> bytes:
        return self.connection.scalar(_LAST_HASH, {"stack": stack}) or b""


@dataclass
class _Tips:
    """The end of each stack's chain, for as long as the head is where this process left it."""

    head: tuple[int, int] | None = None
    hashes: dict[str, bytes] = field(default_factory=dict)


_Job = tuple[Callable[[Any], Any], Future[Any]]


class Writer(Generic[F]):
    def __init__(self, database: Database, keys: Keys, fold: Callable[[sa.Connection], F]) -> None:
        self._database, self._chain_key, self._fold = database, keys.subkey("chain"), fold
        self._keys, self._tips = keys, _Tips()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._closed = False
        self.on_commit: Callable[[int], None] = lambda position: None
        self._thread = threading.Thread(target=self._work, name="log-writer", daemon=True)
        self._thread.start()

    def run(self, command: Callable[[Transaction[F]], T]) -> T:
        """Returns once the command's events are durable. The command may be run again after a rollback."""
        if self._closed:
            raise UnavailableError("the daemon is shutting down")
        future: Future[T] = Future()
        self._jobs.put((command, future))
        return future.result()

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
        """Those who shared the last commit are likely on their way back. A lone writer never waits."""
        waiting, deadline = [self._jobs.get()], time.monotonic() + _LINGER_SECONDS
        with suppress(queue.Empty):
            while len(waiting) < MAX_BATCH:
                waiting.append(self._jobs.get(len(waiting) < expected, max(deadline - time.monotonic(), 0)))
        return waiting

    def _settle(self, jobs: list[_Job]) -> None:
        try:
            outcomes, position = self._commit(jobs)
        except Exception as error:
            # After a lost connection the commit may have happened, so only the client can safely try again.
            if len(jobs) == 1 or isinstance(error, UnavailableError):
                for _, future in jobs:
                    future.set_exception(error)
            else:
                for job in jobs:
                    self._settle([job])
            return
        for (_, future), outcome in zip(jobs, outcomes, strict=True):
            future.set_exception(outcome) if isinstance(outcome, DriftlogError) else future.set_result(outcome)
        self.on_commit(position)

    def _commit(self, jobs: list[_Job]) -> tuple[list[Any], int]:
        outcomes = []
        with self._database.write() as connection:
            transaction = Transaction(connection, self._keys, self._fold)
            for command, _ in jobs:
                start = transaction.position
                try:
                    outcomes.append(command(transaction))
                except DriftlogError as refusal:
                    if transaction.position != start:
                        raise
                    outcomes.append(refusal)
            transaction.finish(self._chain_key, self._tips)
        return outcomes, transaction.position
