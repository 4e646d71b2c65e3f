"""The durable outbox. Each destination follows the log by a cursor, which moves in one commit with its deliveries."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import msgspec
import sqlalchemy as sa

from store.events import types
from store.events.envelope import Event
from store.log.columns import matching
from store.log.reading import decoded, head_position, read_rows
from store.log.tables import deliveries, destinations, events
from store.service.clock import now_micros
from store.service.destinations import Destination
from store.service.store import Store

_PAGE = 500
_CURSOR_SLACK = 1000  # A cursor that found nothing is worth a commit only this far behind.
_deliveries = deliveries.c


class Subject(msgspec.Struct, frozen=True):
    """The events that one message tells of."""

    positions: tuple[int, ...]


@dataclass(frozen=True)
class Claim:
    number: int
    id: str
    destination: str
    stack: str
    type: str
    subject: Subject
    created: int
    attempts: int


def fill_outbox(store: Store, destination: Destination) -> bool:
    """Whether there may be more to do."""
    wanted = destination.target.wanted
    filters = (matching(events.c.type, wanted.types), matching(events.c.stack, wanted.stacks))
    with store.database.read() as connection:
        head = head_position(connection)
        rows = read_rows(connection, destination.cursor, _PAGE, events.c.position <= head, *filters)
    messages = [list(group) for _, group in groupby(map(decoded, rows), _message_key)]
    reached = head
    if len(rows) == _PAGE:
        reached = messages.pop()[0].position - 1  # The page may have cut that message's events in two.
    if not messages and reached - destination.cursor < _CURSOR_SLACK:
        return False
    unmoved = (destinations.c.id == destination.id, destinations.c.cursor == destination.cursor)
    with store.database.write() as connection:
        if connection.execute(destinations.update().where(*unmoved).values(cursor=reached)).rowcount and messages:
            connection.execute(deliveries.insert(), [_delivery(destination, message) for message in messages])
    return reached < head


def _message_key(event: Event) -> str:
    """A plan's findings make one message, however many of them opened, changed and closed."""
    return event.data.plan if isinstance(event.data, types.DriftEvent) else event.id


def _delivery(destination: Destination, message: Sequence[Event]) -> dict[str, object]:
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "destination": destination.id,
        "stack": message[0].stack,
        "type": message[0].type,
        "subject": msgspec.msgpack.encode(Subject(tuple(event.position for event in message))),
        "status": "pending",
        "created": now_micros(),
        "attempts": 0,
        "due": now_micros(),
    }


def claim_due(store: Store, destination: str, limit: int, lease_seconds: float) -> tuple[list[Claim], float | None]:
    """Only the oldest of each stack's queue is ever taken, which keeps the order. Also says when more is due."""
    pending = (_deliveries.status == "pending", _deliveries.destination == destination)
    oldest = sa.select(sa.func.min(_deliveries.number)).where(*pending).group_by(_deliveries.stack)
    query = sa.select(deliveries).where(_deliveries.number.in_(oldest)).order_by(_deliveries.due).limit(limit + 1)
    with store.database.read() as connection:
        rows = connection.execute(query).all()
    now = now_micros()
    claims = []
    if due := [row for row in rows[:limit] if row.due <= now]:
        with store.database.write() as connection:
            for row in due:
                untaken = (_deliveries.number == row.number, _deliveries.attempts == row.attempts, *pending)
                taking = (
                    deliveries.update().where(*untaken).values(attempts=row.attempts + 1, due=now_micros(lease_seconds))
                )
                if connection.execute(taking).rowcount:
                    subject = msgspec.msgpack.decode(row.subject, type=Subject)
                    claims.append(
                        Claim(
                            row.number, row.id, destination, row.stack, row.type, subject, row.created, row.attempts + 1
                        )
                    )
    return claims, min(((row.due - now) / 1e6 for row in rows if row.due > now), default=None)


def settle(store: Store, claim: Claim, status: str, outcome: str, retry_seconds: float = 0) -> None:
    ours = (_deliveries.number == claim.number, _deliveries.attempts == claim.attempts)
    with store.database.write() as connection:
        connection.execute(
            deliveries.update().where(*ours).values(status=status, outcome=outcome, due=now_micros(retry_seconds))
        )


def backlog(store: Store) -> tuple[int, int, float]:
    """How many deliveries are pending, how many failed, and the age of the oldest pending one in seconds."""
    query = sa.select(_deliveries.status, sa.func.count(), sa.func.min(_deliveries.created))
    query = query.where(_deliveries.status.in_(("pending", "failed"))).group_by(_deliveries.status)
    with store.database.read() as connection:
        found = {status: (count, oldest) for status, count, oldest in connection.execute(query)}
    pending, oldest = found.get("pending", (0, now_micros()))
    return pending, found.get("failed", (0,))[0], max(0.0, (now_micros() - oldest) / 1e6) if pending else 0.0
