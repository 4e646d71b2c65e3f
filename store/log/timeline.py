"""Notices when the database has gone back in time, as after a restore or a failover.

A failover to a standby that was behind, or a restore, takes the log back, and its positions are then given out again.
So the newest event seen is remembered, and each look at the head also asks whether that event is still there. When it
is not, a new *epoch* begins: what was kept in memory is dropped, work begun in the old epoch is refused, and the
writer records `log.rewound`.
"""

import logging
import threading
from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy as sa

from store.errors import UnavailableError
from store.log import tables

log = logging.getLogger(__name__)

_MARKS_KEPT = 400
_events, _head = tables.events.c, tables.head.c
_LOOK = sa.select(
    _head.position,
    _head.time,
    sa.select(_events.id).where(_events.position == _head.position).scalar_subquery(),
    sa.select(_events.id).where(_events.position == sa.bindparam("seen")).scalar_subquery(),
)


class Mark(NamedTuple):
    """A mark identifies one event. Any log that holds it also holds the same events before it."""

    position: int = 0
    time: int = 0
    id: str | None = None


class Seen(NamedTuple):
    epoch: int
    head: Mark


class Rewind(NamedTuple):
    last_seen: Mark
    # Both timelines are the same up to this position, and perhaps a little further.
    shared: int


class Timeline:
    def __init__(self) -> None:
        self.seen = Seen(0, Mark())
        # A rewind waits here from when it is noticed until it is in the log.
        self.unrecorded: Rewind | None = None
        # Earlier heads, further apart the older they are, by which to find where two timelines part.
        self._marks: list[Mark] = []
        self._hooks: list[Callable[[], None]] = []
        self._lock = threading.Lock()

    @property
    def epoch(self) -> int:
        return self.seen.epoch

    def on_rewind(self, forget: Callable[[], None]) -> None:
        """Call `forget` when the database goes back.

        It runs in whichever thread notices, so it must be quick and must not use the database.
        """
        self._hooks.append(forget)

    def start(self, connection: sa.Connection) -> None:
        """Remember the head and some older events, because a restore may go back to before this process began."""
        head = self.check(connection).head.position
        older = marks_at(connection, [head - 2**power for power in range(head.bit_length())])
        with self._lock:
            self._marks = sorted({*older, *self._marks})

    def check(self, connection: sa.Connection) -> Seen:
        """Read the head, and notice if the log went back.

        Never pass a snapshot, which may be older than what another thread has seen.
        """
        while True:
            epoch, last = self.seen
            row = connection.execute(_LOOK, {"seen": last.position}).first()
            if row is None or (row.position and row[2] is None):
                raise UnavailableError("the database is not available: its log is incomplete, as during a restore")
            head = Mark(*row[:3])
            if row[3] != last.id:
                self._rewind(connection, epoch, head)
            elif self.advance(epoch, head):
                return Seen(epoch, head)

    def require(self, connection: sa.Connection, epoch: int) -> Mark:
        """Return the head, or raise if the log has gone back since the caller read from it in that epoch."""
        seen = self.check(connection)
        if seen.epoch != epoch:
            raise went_back()
        return seen.head

    def advance(self, epoch: int, head: Mark) -> bool:
        """Note a committed event. Return False if the log has gone back since that epoch."""
        with self._lock:
            if epoch != self.epoch:
                return False
            if head.position > self.seen.head.position:
                self.seen = Seen(epoch, head)
                self._marks.append(head)
                if len(self._marks) > _MARKS_KEPT:
                    self._marks = _thinned(self._marks)
            return True

    def recorded(self, rewind: Rewind) -> None:
        with self._lock:
            if self.unrecorded is rewind:
                self.unrecorded = None

    def _rewind(self, connection: sa.Connection, epoch: int, head: Mark) -> None:
        marks = list(self._marks)
        kept = sorted(set(marks).intersection(marks_at(connection, [mark.position for mark in marks])))
        with self._lock:
            if epoch != self.epoch:
                return  # Another thread noticed first.
            found = Rewind(self.seen.head, kept[-1].position if kept else 0)
            earlier = self.unrecorded or found
            self.unrecorded = Rewind(max(found.last_seen, earlier.last_seen), min(found.shared, earlier.shared))
            for forget in self._hooks:
                forget()
            self._marks, self.seen = [*kept, head], Seen(epoch + 1, head)
        log.warning(
            "the database went back: it no longer holds event %d, and what followed event %d may be lost",
            found.last_seen.position,
            found.shared,
        )


def went_back() -> UnavailableError:
    return UnavailableError("the database went back while this was under way: try again")


def marks_at(connection: sa.Connection, positions: list[int]) -> list[Mark]:
    query = sa.select(_events.position, _events.time, _events.id).where(_events.position.in_(positions))
    return [Mark(*row) for row in connection.execute(query)]


def _thinned(marks: list[Mark]) -> list[Mark]:
    """Keep the newer half of the marks, and one older mark for each doubling of the distance from the head."""
    half, head = len(marks) // 2, marks[-1].position
    older = {(head - mark.position).bit_length(): mark for mark in reversed(marks[:half])}
    return [*sorted(older.values()), *marks[half:]]
