"""The durable outbox. Each destination follows the log by a cursor, which moves in one commit with its deliveries."""

import secrets
from itertools import groupby

import msgspec
import sqlalchemy as sa

from store.alerts import destinations
from store.alerts.content import drifting_stacks
from store.alerts.formats import FORMATS
from store.alerts.model import DRIFT_TYPES, REMINDER, Destination, Subject
from store.events import types
from store.events.envelope import LogEvent
from store.log.reading import decoded, read_rows
from store.log.tables import deliveries, events
from store.service.clock import now_micros
from store.service.store import Store

_PAGE = 500
_CURSOR_SLACK = 1000  # A cursor that found nothing is worth a commit only this far behind.
_NO_EVENTS = Subject()
_deliveries = deliveries.c


def fill_outbox(store: Store, destination: Destination, epoch: int, scanned: int = 0) -> int:
    """Returns the position up to which nothing is left to do. Passing that back as `scanned` spares reading again.

    Both the destination and `scanned` are as of `epoch`.
    """
    concerned = FORMATS[destination.wanted.format].follows(destination.wanted)
    with store.database.read() as connection:
        reached = store.timeline.require(connection, epoch).position
        rows = read_rows(connection, max(destination.cursor, scanned), _PAGE, events.c.position <= reached, concerned)
    messages = [list(group) for _, group in groupby(map(decoded, rows), _message_key)]
    if len(rows) == _PAGE:
        reached = messages.pop()[0].position - 1  # The page may have cut that message's events in two.
    if not messages and reached - destination.cursor < _CURSOR_SLACK:
        return reached
    with store.database.write() as connection:
        store.timeline.require(connection, epoch)
        current = destinations.locked(store, connection, destination.id)
        if current.cursor != destination.cursor:
            return current.cursor
        destinations.change(connection, destination.id, cursor=reached)
        queued = (
            it
            for message in messages
            for it in FORMATS[current.wanted.format].deliveries(connection, current.wanted, message)
        )
        if made := [new_delivery(current, *it) for it in queued]:
            connection.execute(deliveries.insert(), made)
    return reached


def queue_reminders(store: Store, destination_id: str) -> None:
    """One for each stack with open findings of which the destination has heard nothing for its interval."""
    with store.database.write() as connection:
        # Under this lock a second daemon sees the reminders of the first.
        destination = destinations.locked(store, connection, destination_id)
        interval = destination.wanted.remind_seconds
        if destination.disabled or not interval or destination.created > now_micros(-interval):
            return
        recent = _deliveries.created > now_micros(-interval)
        told = sa.select(_deliveries.stack).where(
            _deliveries.destination == destination_id,
            _deliveries.type.in_((*DRIFT_TYPES, REMINDER)),
            (_deliveries.status == "pending") | recent,
            (_deliveries.status != "skipped") | (_deliveries.type == REMINDER),
        )
        # Also the stacks whose news has not reached the outbox yet.
        news = sa.select(events.c.stack).where(
            events.c.position > destination.cursor,
            events.c.type.in_(DRIFT_TYPES),
            events.c.time > now_micros(-interval),
        )
        quiet = drifting_stacks(connection, destination.wanted) - {*connection.scalars(told), *connection.scalars(news)}
        if quiet:
            connection.execute(deliveries.insert(), [new_delivery(destination, it, REMINDER) for it in sorted(quiet)])


def new_delivery(destination: Destination, stack: str, kind: str, subject: Subject = _NO_EVENTS) -> dict[str, object]:
    """Make the row to insert into the table of deliveries."""
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "destination": destination.id,
        "stack": stack,
        "type": kind,
        "subject": msgspec.msgpack.encode(subject),
        "status": "failed" if destination.disabled else "pending",
        "outcome": destination.disabled and f"disabled: {destination.disabled}",
        "created": now_micros(),
        "attempts": 0,
        "due": now_micros(),
    }


def backlog(store: Store) -> tuple[int, int, float]:
    """How many deliveries are pending, how many failed, and the age of the oldest pending one in seconds."""
    query = sa.select(_deliveries.status, sa.func.count(), sa.func.min(_deliveries.created))
    query = query.where(_deliveries.status.in_(("pending", "failed"))).group_by(_deliveries.status)
    with store.database.read() as connection:
        found = {status: (count, oldest) for status, count, oldest in connection.execute(query)}
    pending, oldest = found.get("pending", (0, 0))
    return pending, found.get("failed", (0, 0))[0], max(0.0, (now_micros() - oldest) / 1e6) if pending else 0.0


def _message_key(event: LogEvent) -> str:
    """A plan's findings make one message, however many of them opened, changed and closed."""
    data = event.data
    if isinstance(data, types.DriftResolved) and data.resolution not in ("fixed", "transient"):
        return event.id  # It names the plan that last showed the finding, but is not that plan's news.
    return f"{event.stack} {data.plan}" if isinstance(data, types.DriftEvent) else event.id
