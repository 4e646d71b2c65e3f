"""Where a feed reader goes on from, which is not where it stopped if the database has gone back since."""

from dataclasses import dataclass

import sqlalchemy as sa

from store.events import types
from store.events.envelope import LogEvent
from store.log.columns import micros
from store.log.reading import read_rewinds
from store.log.timeline import Mark, marks_at

MARK_PATTERN = r"^[0-9]{1,18}-[\w-]{0,8}$"


@dataclass(frozen=True)
class Resumption:
    after: int
    # The reader's position is not of this timeline.
    rewound: bool = False
    # The ID of the newest `log.rewound`.
    timeline: str | None = None
    # Where the `log.rewound` events are that a reader with no mark has either read or missed.
    doubts: tuple[int, ...] = ()


def resume(connection: sa.Connection, head: Mark, after: int, mark: str | None) -> Resumption:
    rewinds = read_rewinds(connection)
    timeline = rewinds[-1].id if rewinds else None
    covering = [it for it in rewinds if _shared(it) < after <= it.data_as(types.LogRewound).last_seen]
    if after <= head.position and mark is None:
        return Resumption(after, False, timeline, tuple(it.position for it in covering if it.position <= after))
    if after <= head.position and mark == _mark_at(connection, head, after):
        return Resumption(after, False, timeline)
    if mark is None:
        # With no record of a rewind, this may be a reader that means to wait for a position to come.
        return Resumption(min(map(_shared, covering), default=after), True, timeline)
    since = [it for it in rewinds if micros(it.time) > int(mark.partition("-")[0])]
    return Resumption(min(after, head.position, *map(_shared, since)), True, timeline)


def mark_of(event: Mark) -> str:
    """Return the text that tells this timeline's event at a position from another's."""
    return f"{event.time}-{(event.id or '')[:8]}"


def _mark_at(connection: sa.Connection, head: Mark, position: int) -> str:
    return mark_of(head if position == head.position else next(iter(marks_at(connection, [position])), Mark()))


def _shared(rewind: LogEvent) -> int:
    return rewind.data_as(types.LogRewound).shared
