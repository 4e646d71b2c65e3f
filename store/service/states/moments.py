"""A moment in a stack's past, from any of the ways in which the pages and the commands print one."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from store.contract.states import Version
from store.errors import BadRequestError, NotFoundError
from store.events.envelope import iso
from store.log.reading import head_position, position_before
from store.projections.tables import LIVE
from store.service import clock
from store.service.states.versions import as_of, find_version, show_versions
from store.service.store import Store
from store.text import parse_duration

_POSITION = re.compile(r"(?:serial +[0-9]+ +\(?)?@ ?([0-9]{1,18})\)?")
_SERIAL = re.compile(r"(?:serial +)?([0-9]{1,18})")
_TIME = re.compile(r"[0-9]{4}-[0-9-]{5}([t ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)?")
_FORMS = "Give a serial such as 12, a position such as @345, or a time such as 2025-01-31 09:00"


class Moment(NamedTuple):
    position: int
    time: str
    # The version that was current then, and its row.
    version: Version | None
    row: Any


def find_moment(store: Store, stack: str, text: str) -> Moment:
    text = " ".join(text.lower().split())
    if serial := _SERIAL.fullmatch(text):
        try:
            position = find_version(store, stack, serial[1]).position
        except NotFoundError:
            # The API and older links give a position with no `@`.
            if serial[1] != text or (row := version_row(store, stack, int(text))) is None or row.position != int(text):
                raise NotFoundError(
                    f"{stack} has had no serial {serial[1]}. For a position, write @{serial[1]}"
                ) from None
            position = row.position
    else:
        position = position_named(store, text)
    row = version_row(store, stack, position)
    time = iso(store.event(position).time) if position else iso(read_time(text))
    return Moment(position, time, show_versions(store, [row])[0] if row else None, row)


def position_named(store: Store, text: str) -> int:
    with store.database.read() as connection:
        head = head_position(connection)
        if not (given := _POSITION.fullmatch(text)):
            return (
                head
                if text in ("now", "just now", "current")
                else position_before(connection, read_time(text, end=True))
            )
    if not 0 < int(given[1]) <= head:
        raise NotFoundError(f"the log has no position @{given[1]}: it ends at @{head}")
    return int(given[1])


def version_row(store: Store, stack: str, position: int) -> Any:
    versions = LIVE.versions.c
    query = sa.select(LIVE.versions).where(versions.stack == stack, as_of(str(position)))
    with store.database.read() as connection:
        return connection.execute(query.order_by(versions.position.desc()).limit(1)).first()


def read_time(text: str, *, end: bool = False) -> datetime:
    """A printed time is cut short, so with `end` it takes in all of its last second, minute or day."""
    text = re.sub(r" *\(.*\)$", "", text.lower().strip()).removesuffix("utc").strip()
    span = re.sub(r"(?<=[0-9 ])(min|hour|day|week)(ute)?s?$", lambda it: it[1][0], text.removesuffix(" ago"))
    if (ago := parse_duration(span)) is not None:
        return clock.now() - ago
    try:
        if not (found := _TIME.match(text)):
            raise ValueError
        # An unescaped "+" in a query arrives as a space.
        zone = re.sub(r"^ ?(?=[0-9])", "+", text[found.end() :]).strip()
        time = datetime.fromisoformat((found[0] + zone).upper())
        unit = 1e-6 if found[3] else 1 if found[2] else 60 if found[1] else 86400
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC) + timedelta(seconds=unit * end)
    except (ValueError, OverflowError):
        raise BadRequestError(f"this names no moment. {_FORMS}") from None
