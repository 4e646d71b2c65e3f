"""Where alerts go. A URL can hold a secret, so all of a destination is stored encrypted and shown by host alone."""

import base64
import os
import re
import secrets
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
import sqlalchemy as sa
from msgspec import Meta
from msgspec.structs import replace

from store.alerts.formats import FORMATS
from store.alerts.model import ALERT_TYPES, DIGEST, Destination, NewDestination, Target
from store.alerts.network import is_link_local
from store.contract.alerts import WebhookList, WebhookSecret, WebhookSummary
from store.cron import cron_times
from store.errors import BadRequestError, ConflictError, ForbiddenError, NotFoundError
from store.events import audit, conditions
from store.events.envelope import SEVERAL_STACKS, iso
from store.log.columns import from_micros, matches
from store.log.tables import deliveries, destinations
from store.service.access import DAEMON, Principal
from store.service.clock import now, now_micros
from store.service.fields import Request
from store.service.store import Append, Store

# A destination is stored with its types written out. These were the default of release 0.1.
_FIRST_SILENCES = ("replan.overdue", "check.failed", "check.overdue", "check.incomparable", "lock.stale")
_FIRST_ALERT_TYPES = ("drift.*", *(name + end for name in _FIRST_SILENCES for end in ("", conditions.CLEARED)))
MAX_DESTINATIONS = 200
OVERLAP_SECONDS = 86400


class Rotation(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    overlap_seconds: Annotated[float, Meta(ge=0, le=30 * 86400)] = OVERLAP_SECONDS


def create_destination(store: Store, by: Principal, wanted: NewDestination) -> WebhookSecret:
    # The default means all of the caller's own.
    wanted = replace(wanted, stacks=by.stacks if wanted.stacks == ("*",) else by.within_reach(wanted.stacks))
    destination_id, target = f"wh_{secrets.token_hex(8)}", Target(checked(wanted), new_secret())

    def command(append: Append) -> None:
        if (append.connection.scalar(sa.select(sa.func.count()).select_from(destinations)) or 0) >= MAX_DESTINATIONS:
            raise ConflictError(f"there are {MAX_DESTINATIONS} webhooks already, which is the limit")
        add(store, append, by, destination_id, target)

    store.writer.run(command)
    return WebhookSecret(id=destination_id, secret=target.secret)


def add(store: Store, append: Append, by: Principal, destination_id: str, target: Target) -> None:
    """It hears of what happens after the event that tells of it."""
    created = audit.WebhookCreated(webhook=destination_id, format=target.wanted.format, stacks=target.wanted.stacks)
    cursor = append.append(SEVERAL_STACKS, created, by.name).position
    row = {"id": destination_id, "sealed": sealed(store, destination_id, target)}
    append.connection.execute(destinations.insert(), row | {"cursor": cursor, "created": now_micros()})


def read_destinations(store: Store) -> list[Destination]:
    with store.database.read() as connection:
        rows = connection.execute(sa.select(destinations).order_by(destinations.c.created)).all()
    return [_opened(store, row) for row in rows]


def list_destinations(store: Store, by: Principal) -> WebhookList:
    return WebhookList(webhooks=[_webhook_summary(destination) for destination in governed(store, by)])


def governed(store: Store, by: Principal) -> list[Destination]:
    return [it for it in read_destinations(store) if by.governs_all(it.wanted.stacks)]


def managed(store: Store, connection: sa.Connection, by: Principal, destination_id: str) -> Destination:
    """Lock a destination that the caller may change: one that hears only of the caller's stacks."""
    destination = locked(store, connection, destination_id)
    if not by.governs_all(destination.wanted.stacks):
        raise ForbiddenError(f"that webhook hears of stacks that the token {by.name!r} is not for")
    if destination.target.in_file and not by.has_every_stack:
        raise ForbiddenError("that webhook is in the daemon's TOML file, so only an admin of every stack manages it")
    return destination


def delete_destination(store: Store, by: Principal, destination_id: str) -> None:
    def command(append: Append) -> None:
        destination = managed(store, append.connection, by, destination_id)
        if destination.target.in_file and not destination.disabled:
            raise ConflictError("this webhook is in the daemon's TOML file: take it out there, and restart the daemon")
        append.connection.execute(destinations.delete().where(destinations.c.id == destination_id))
        append.connection.execute(deliveries.delete().where(deliveries.c.destination == destination_id))
        append.append(SEVERAL_STACKS, audit.WebhookDeleted(webhook=destination_id), by.name)

    store.writer.run(command)


def rotate_secret(store: Store, by: Principal, destination_id: str, rotation: Rotation) -> WebhookSecret:
    def command(append: Append) -> str:
        target = managed(store, append.connection, by, destination_id).target
        if target.secret_in_file:
            raise ConflictError("the daemon's TOML file names this secret: change it there, and restart the daemon")
        target = target.rotated(new_secret(), rotation.overlap_seconds)
        change(append.connection, destination_id, sealed=sealed(store, destination_id, target))
        record_change(append, by, destination_id, "secret")
        return target.secret

    return WebhookSecret(id=destination_id, secret=store.writer.run(command))


def enable_destination(store: Store, by: Principal, destination_id: str) -> None:
    def command(append: Append) -> None:
        managed(store, append.connection, by, destination_id)
        change(append.connection, destination_id, disabled=None, paused_until=None)
        record_change(append, by, destination_id, "enabled")

    store.writer.run(command)


def disable(store: Store, destination_id: str, reason: str) -> None:
    """What was waiting is listed as failed, from where it can be sent again."""
    enabled = destinations.update().where(destinations.c.id == destination_id, destinations.c.disabled.is_(None))
    waiting = deliveries.update().where(deliveries.c.status == "pending", deliveries.c.destination == destination_id)

    def command(append: Append) -> None:
        if append.connection.execute(enabled.values(disabled=reason)).rowcount:
            append.connection.execute(waiting.values(status="failed", outcome=f"disabled: {reason}"))
            record_change(append, DAEMON, destination_id, "disabled")

    store.writer.run(command)


def record_change(append: Append, by: Principal, destination_id: str, what: audit.WebhookChange) -> None:
    append.append(SEVERAL_STACKS, audit.WebhookChanged(webhook=destination_id, change=what), by.name)


def locked(store: Store, connection: sa.Connection, destination_id: str) -> Destination:
    """Held until the commit, so that a destination's deliveries are numbered in commit order."""
    row = connection.execute(sa.select(destinations).where(destinations.c.id == destination_id).with_for_update())
    if found := row.first():
        return _opened(store, found)
    raise NotFoundError(f"there is no webhook with the ID {destination_id!r}")


def change(connection: sa.Connection, destination_id: str, **values: object) -> None:
    connection.execute(destinations.update().where(destinations.c.id == destination_id).values(values))


def new_secret() -> str:
    return "whsec_" + base64.b64encode(os.urandom(32)).decode()


def sealed(store: Store, destination_id: str, target: Target) -> bytes:
    target = replace(target, chose_types=True)
    return store.keys.seal(msgspec.msgpack.encode(target), destination_id.encode())


def checked(wanted: NewDestination) -> NewDestination:
    """No refusal quotes the URL or the routing key."""
    kind = FORMATS[wanted.format]
    wanted = replace(wanted, url=wanted.url.strip() or kind.default_url)
    _check_url(wanted.url)
    kind.check(wanted)
    known = (*kind.event_types, *([DIGEST] if wanted.digest else []))
    if wanted.digest:
        next(cron_times(wanted.digest, wanted.timezone, now()))
    elif DIGEST in wanted.types or wanted.timezone != "UTC":
        raise BadRequestError("say when to send the digest: `digest` takes a cron expression such as '0 9 * * MON'")
    for glob in wanted.types:
        if not any(matches(name, [glob]) for name in known):
            raise BadRequestError(f"{glob!r} matches no event type. The types for {wanted.format}: {', '.join(known)}")
    return wanted


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        host = parts.hostname if parts.scheme in ("http", "https") and parts.port != 0 else None
    except ValueError:
        host = None
    if not host:
        raise BadRequestError("`url` must be an http:// or https:// URL")
    if not re.fullmatch(r"[!-~]+", url):
        raise BadRequestError("`url` holds a space or a character outside ASCII: percent-encode it")
    if is_link_local(host):
        raise BadRequestError("`url` is a link-local address, to which alerts are never sent")


def _opened(store: Store, row: Any) -> Destination:
    target = msgspec.msgpack.decode(store.keys.open(row.sealed, row.id.encode()), type=Target)
    added: tuple[str, ...] = ()
    if target.wanted.types == _FIRST_ALERT_TYPES and not target.chose_types:
        target = replace(target, wanted=replace(target.wanted, types=ALERT_TYPES))
        added = tuple(name for name in ALERT_TYPES if name not in _FIRST_ALERT_TYPES)
    return Destination(row.id, target, row.cursor, row.created, row.disabled, row.paused_until or 0, added)


def _webhook_summary(destination: Destination) -> WebhookSummary:
    wanted = destination.wanted
    return WebhookSummary(
        id=destination.id,
        name=wanted.name,
        host=urlsplit(wanted.url).hostname,
        format=wanted.format,
        types=tuple(name for name in wanted.types if name not in destination.added_types),
        added_types=destination.added_types,
        stacks=wanted.stacks,
        causes=wanted.causes,
        min_severity=wanted.min_severity,
        remind_seconds=wanted.remind_seconds,
        digest=wanted.digest,
        timezone=wanted.timezone,
        in_file=destination.target.in_file,
        created=iso(from_micros(destination.created)),
        disabled=destination.disabled,
    )
