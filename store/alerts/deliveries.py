"""Listing deliveries, sending one again, the test message, and forgetting old ones."""

from collections.abc import Mapping
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from store.alerts import destinations
from store.alerts.claims import Status
from store.alerts.digests import CATCH_UP
from store.alerts.formats import FORMATS
from store.alerts.model import DIGEST, TEST, Destination, Subject
from store.alerts.outbox import new_delivery
from store.contract.alerts import DeliveryList, WebhookDelivery
from store.errors import ConflictError, NotFoundError
from store.events.envelope import iso
from store.log.columns import from_micros
from store.log.tables import deliveries
from store.service.access import Principal
from store.service.clock import now_micros
from store.service.fields import Listing, Name, Number, page
from store.service.store import Store
from store.settings import Delivery

_FORGOTTEN_AT_ONCE = 5000
_deliveries = deliveries.c


class DeliveryQuery(Listing, frozen=True, kw_only=True):
    status: tuple[Status, ...] = ("pending", "delivered", "failed")
    webhook: Name | None = None
    id: Name | None = None
    after: Number | None = None


def list_deliveries(store: Store, by: Principal, wanted: DeliveryQuery) -> DeliveryList:
    by.require("admin")
    within = by.within(_deliveries.stack, wanted.stack)
    if wanted.stack == "*" and not by.has_every_stack:
        within |= _deliveries.destination.in_([it.id for it in destinations.governed(store, by)])
    query = sa.select(deliveries).where(_deliveries.status.in_(wanted.status), within)
    if wanted.webhook:
        query = query.where(_deliveries.destination == wanted.webhook)
    if wanted.id:
        query = query.where(_deliveries.id == wanted.id)
    if wanted.after is not None:
        query = query.where(_deliveries.number < wanted.after)
    with store.database.read() as connection:
        rows = connection.execute(query.order_by(_deliveries.number.desc()).limit(wanted.limit + 1)).all()
    kept, following = page(rows, wanted.limit, lambda row: row.number)
    return DeliveryList(deliveries=[_delivery_of(row._mapping) for row in kept], next=following)


def resend_delivery(store: Store, by: Principal, delivery_id: str) -> WebhookDelivery:
    """It keeps its ID, joins the end of its stack's queue, and has the whole time for retries again."""
    by.require("admin")
    with store.database.write() as connection:
        row, destination = _own_delivery(store, connection, by, delivery_id)
        settled = (_deliveries.number == row.number, _deliveries.status != "pending")
        if not connection.execute(deliveries.delete().where(*settled)).rowcount:
            raise ConflictError("this delivery is still being tried")
        subject = replace(msgspec.msgpack.decode(row.subject, type=Subject), resent=True)
        again = new_delivery(destination, row.stack, row.type, subject) | {"id": row.id}
        connection.execute(deliveries.insert(), [again, *_after_test(destination, row.type)])
    return _delivery_of(again)


def try_now(store: Store, by: Principal, delivery_id: str) -> None:
    """End a pending delivery's wait, and that of those ahead of it in its stack's queue, for the order is kept."""
    by.require("admin")
    with store.database.write() as connection:
        row, _ = _own_delivery(store, connection, by, delivery_id)
        ahead = (
            _deliveries.destination == row.destination,
            _deliveries.stack == row.stack,
            _deliveries.number <= row.number,
        )
        # One with no outcome is on its first attempt, or is due already.
        waiting = _deliveries.status == "pending", _deliveries.outcome.is_not(None)
        connection.execute(deliveries.update().where(*ahead, *waiting).values(due=now_micros()))
        destinations.change(connection, row.destination, paused_until=None)


def _own_delivery(store: Store, connection: sa.Connection, by: Principal, delivery_id: str) -> tuple[Any, Destination]:
    if (row := connection.execute(sa.select(deliveries).where(_deliveries.id == delivery_id)).first()) is None:
        raise NotFoundError(f"there is no delivery with the ID {delivery_id!r}")
    destination = destinations.locked(store, connection, row.destination)
    if not by.governs_all(destination.wanted.stacks):
        by.require_sight(row.stack)
    _require_enabled(destination)
    return row, destination


def send_test_message(store: Store, by: Principal, destination_id: str) -> WebhookDelivery:
    """It belongs to no stack, so it waits behind no alert."""
    with store.database.write() as connection:
        destination = destinations.managed(store, connection, by, destination_id)
        _require_enabled(destination)
        test = new_delivery(destination, "", TEST)
        connection.execute(deliveries.insert(), [test, *_after_test(destination, TEST)])
    return _delivery_of(test)


def forget_old(store: Store, destination: Destination, settings: Delivery) -> None:
    # Reminders are timed from the last delivery, so that is kept for at least their interval.
    sent = max(settings.keep_delivered_seconds, destination.wanted.remind_seconds or 0)
    for statuses, seconds in ((("delivered", "skipped"), sent), (("failed",), settings.keep_failed_seconds)):
        old = sa.select(_deliveries.number).where(
            _deliveries.status.in_(statuses),
            _deliveries.destination == destination.id,
            _deliveries.due < now_micros(-seconds),
            # While a digest could still be caught up on, its row is what keeps it from being sent twice.
            (_deliveries.type != DIGEST) | (_deliveries.created < now_micros(-CATCH_UP.total_seconds())),
        )
        with store.database.read() as connection:
            numbers = connection.scalars(old.limit(_FORGOTTEN_AT_ONCE)).all()
        if numbers:
            with store.database.write() as connection:
                connection.execute(deliveries.delete().where(_deliveries.number.in_(numbers)))


def _after_test(destination: Destination, kind: str) -> list[dict[str, object]]:
    following = FORMATS[destination.wanted.format].after_test if kind == TEST else ()
    return [new_delivery(destination, "", it) for it in following]


def _require_enabled(destination: Destination) -> None:
    if destination.disabled:
        raise ConflictError(f"the webhook {destination.id} is disabled ({destination.disabled}): enable it first")


def _delivery_of(row: Mapping[Any, Any]) -> WebhookDelivery:
    return WebhookDelivery(
        id=row["id"],
        type=row["type"],
        status=row["status"],
        attempts=row["attempts"],
        outcome=row["outcome"],
        webhook=row["destination"],
        stack=row["stack"] or None,
        created=iso(from_micros(row["created"])),
        next_attempt=iso(from_micros(row["due"])) if row["status"] == "pending" else None,
    )
