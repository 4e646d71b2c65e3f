"""Reading events."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple, TypeAlias, cast

import sqlalchemy as sa

from store.errors import DamagedError
from store.events.envelope import TYPES, LogEvent, decode_data
from store.events.repeats import Judgements
from store.log import tables
from store.log.bulk import among, plain_rows
from store.log.columns import from_micros, matches, micros
from store.log.database import batches

_events = tables.events
_REWINDS = sa.select(_events).where(_events.c.type == sa.literal_column("'log.rewound'")).order_by(_events.c.position)


class StoredEvent(NamedTuple):
    position: int
    id: str
    stack: str
    type: str
    version: int
    time: int
    actor: str
    data: bytes
    hash: bytes


PlainEvent: TypeAlias = tuple[int, str, str, str, int, int, str, bytes]
PLAIN_COLUMNS = tuple(_events.c[name] for name in StoredEvent._fields[:-1])


def decoded(row: StoredEvent) -> LogEvent:
    """Decode an event as it is stored.

    A `plan.judged` has all of its findings only once `Judgements` has filled them in.
    """
    data = decode_data(row.type, row.version, row.data)
    return LogEvent(row.position, row.id, row.stack, from_micros(row.time), row.actor, data)


def head_position(connection: sa.Connection) -> int:
    return cast(int, connection.scalar(sa.select(tables.head.c.position)))


def position_before(connection: sa.Connection, moment: datetime) -> int:
    """Find the newest event that is older than the moment. Time never runs backward in the log, so halving will do."""

    def time_at(position: int) -> int:
        return cast(int, connection.scalar(sa.select(_events.c.time).where(_events.c.position == position)))

    return bisect_left(range(1, head_position(connection) + 1), micros(moment), key=time_at)


def of_types(globs: Sequence[str]) -> sa.ColumnElement[bool]:
    """Build a filter on event types. Globs are spelled out as names, so that the index is used."""
    if "*" in globs:
        return sa.true()
    names = [name for name in TYPES if matches(name, globs)]
    # As literals: for a parameter, PostgreSQL settles on a common type's plan, and reads the whole log for a rare one.
    return _events.c.type.in_(sa.bindparam(None, names, sa.String, expanding=True, literal_execute=True))


def read_rows(
    connection: sa.Connection, after: int, limit: int, *conditions: sa.ColumnElement[bool]
) -> Sequence[StoredEvent]:
    query = sa.select(_events).where(_events.c.position > after, *conditions).order_by(_events.c.position).limit(limit)
    return cast(Sequence[StoredEvent], connection.execute(query).all())


def read_plain(
    connection: sa.Connection, after: int, limit: int, *conditions: sa.ColumnElement[bool]
) -> list[PlainEvent]:
    """Read events as bare tuples with no hash, for the feed, where the cost of a row is all that counts."""
    query = sa.select(*PLAIN_COLUMNS).where(_events.c.position > after, *conditions)
    return plain_rows(connection, query.order_by(_events.c.position).limit(limit))


def read_rewinds(connection: sa.Connection) -> list[LogEvent]:
    return [decoded(cast(StoredEvent, row)) for row in connection.execute(_REWINDS)]


def scan(connection: sa.Connection, after: int = 0, *conditions: sa.ColumnElement[bool]) -> Iterator[StoredEvent]:
    while rows := read_rows(connection, after, 2000, *conditions):
        yield from rows
        after = rows[-1].position


def scan_back(connection: sa.Connection, before: int, *conditions: sa.ColumnElement[bool]) -> Iterator[StoredEvent]:
    """Yield events newest first, in short pages, for a reader that will stop early."""
    query = sa.select(_events).where(*conditions).order_by(_events.c.position.desc()).limit(50)
    while rows := connection.execute(query.where(_events.c.position < before)).all():
        yield from cast(Sequence[StoredEvent], rows)
        before = rows[-1].position


def stored_event(connection: sa.Connection, position: int) -> LogEvent:
    if row := connection.execute(sa.select(_events).where(_events.c.position == position)).first():
        return decoded(cast(StoredEvent, row))
    raise DamagedError(f"event {position} is missing")


def judgements_in(connection: sa.Connection) -> Judgements:
    return Judgements(partial(stored_event, connection))


def events_at(connection: sa.Connection, positions: Iterable[int | None]) -> dict[int, LogEvent]:
    found, judgements = {}, judgements_in(connection)
    for batch in batches({position for position in positions if position is not None}):
        for row in connection.execute(sa.select(_events).where(among(connection.dialect, _events.c.position, batch))):
            found[row.position] = judgements.whole(decoded(cast(StoredEvent, row)))
    return found


def event_at(connection: sa.Connection, position: int) -> LogEvent:
    if event := events_at(connection, [position]).get(position):
        return event
    raise DamagedError(f"event {position} is missing")
