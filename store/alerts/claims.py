"""Taking deliveries from the outbox and settling them. A claim is a lease, so what a dead daemon held comes back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from store.alerts import destinations
from store.alerts.model import DeliveryClaim, Subject
from store.log.tables import deliveries
from store.service.clock import now_micros
from store.service.store import Store

# `skipped`: when its turn came it had nothing left to say.
Status = Literal["pending", "delivered", "failed", "skipped"]

_deliveries = deliveries.c


@dataclass(frozen=True)
class DeliveryResult:
    status: Status
    # It is listed and logged, so it holds no URL, and of what the receiver wrote only a reason in plain words.
    words: str
    retry_seconds: float = 0
    # The receiver asked for quiet, or said that it is gone for good.
    pause_seconds: float = 0
    gone: bool = False


def claim_due(
    store: Store, destination: str, limit: int, lease_seconds: float
) -> tuple[list[DeliveryClaim], float | None]:
    """Only the oldest of each stack's queue is ever taken, which keeps the order. Also says when more is due."""
    pending = (_deliveries.status == "pending", _deliveries.destination == destination)
    oldest = sa.select(sa.func.min(_deliveries.number)).where(*pending).group_by(_deliveries.stack)
    query = sa.select(deliveries).where(_deliveries.number.in_(oldest)).order_by(_deliveries.due).limit(limit + 1)
    with store.database.read() as connection:
        rows = connection.execute(query).all()
    now, claims = now_micros(), []
    if due := [row for row in rows[:limit] if row.due <= now]:
        with store.database.write() as connection:
            destinations.locked(store, connection, destination)  # One order of locks for all who write deliveries.
            for row in due:
                untaken = (_deliveries.id == row.id, _deliveries.attempts == row.attempts, *pending)
                taking = deliveries.update().where(*untaken, _deliveries.due == row.due)
                if connection.execute(taking.values(attempts=row.attempts + 1, due=now_micros(lease_seconds))).rowcount:
                    claims.append(_claim(row))
    return claims, min(((row.due - now) / 1e6 for row in rows if row.due > now), default=None)


def hold_for(store: Store, claims: Iterable[DeliveryClaim], seconds: float) -> bool:
    """Extends leases, or with 0 gives them up. Says whether all were still ours."""
    held = True
    for claim in claims:
        with store.database.write() as connection:
            holding = deliveries.update().where(*_ours(claim), _deliveries.status == "pending")
            held &= bool(connection.execute(holding.values(due=now_micros(seconds))).rowcount)
    return held


def settle(store: Store, claim: DeliveryClaim, outcome: DeliveryResult) -> None:
    settling = deliveries.update().where(*_ours(claim))
    if outcome.status == "pending":
        settling = settling.where(_deliveries.status == "pending")  # The destination may have been disabled meanwhile.
    if outcome.gone:
        destinations.disable(store, claim.destination, outcome.words)
    with store.database.write() as connection:
        if outcome.pause_seconds:
            destinations.change(connection, claim.destination, paused_until=now_micros(outcome.pause_seconds))
        connection.execute(
            settling.values(status=outcome.status, outcome=outcome.words, due=now_micros(outcome.retry_seconds))
        )


def _ours(claim: DeliveryClaim) -> tuple[sa.ColumnElement[bool], ...]:
    # A database that went back gives a number out again, but never an ID.
    return _deliveries.id == claim.id, _deliveries.attempts == claim.attempts


def _claim(row: Any) -> DeliveryClaim:
    subject = msgspec.msgpack.decode(row.subject, type=Subject)
    return DeliveryClaim(
        row.number, row.id, row.destination, row.stack, row.type, subject, row.created, row.attempts + 1
    )
