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

from store.alerts.link_local import is_link_local
from store.contract.alerts import WebhookList, WebhookSecret, WebhookSummary
from store.drift.causes import Cause
from store.drift.severity_levels import Severity
from store.errors import BadRequestError, ConflictError, NotFoundError
from store.events import audit, conditions
from store.events.envelope import SEVERAL_STACKS, TYPES, iso
from store.log.columns import from_micros, matches
from store.log.tables import deliveries, destinations
from store.service.access import DAEMON, Principal
from store.service.clock import now_micros
from store.service.fields import Globs, Line, Name, Request
from store.service.store import Append, Store
from store.settings import Seconds, WebhookFormat

DRIFT_TYPES = ("drift.detected", "drift.changed", "drift.resolved")
SILENCE_TYPES = tuple(name for name, kind in conditions.TYPES.items() if issubclass(kind, conditions.Raised))
ALERT_TYPES = ("drift.*", *conditions.TYPES)
# A destination is stored with its types written out. These were the default of release 0.1.
_FIRST_SILENCES = ("replan.overdue", "check.failed", "check.overdue", "check.incomparable", "lock.stale")
_FIRST_ALERT_TYPES = ("drift.*", *(name + end for name in _FIRST_SILENCES for end in ("", conditions.CLEARED)))
PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"
MAX_DESTINATIONS = 200
MAX_OLD_SECRETS = 4
OVERLAP_SECONDS = 86400


class NewDestination(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: Annotated[Line, Meta(description="PagerDuty has a default.")] = ""
    format: WebhookFormat = "standard"
    name: Name | None = None
    routing_key: Annotated[Name, Meta(description="PagerDuty's integration key.")] | None = None
    types: Annotated[Globs, Meta(min_length=1)] = ALERT_TYPES
    stacks: Annotated[Globs, Meta(min_length=1)] = ("*",)
    causes: Annotated[tuple[Cause, ...], Meta(max_length=100, description="Empty for every cause.")] = ()
    min_severity: Annotated[Severity, Meta(description="Only findings that are at least this severe.")] | None = None
    remind_seconds: Seconds | None = None


class Rotation(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    overlap_seconds: Annotated[float, Meta(ge=0, le=30 * 86400)] = OVERLAP_SECONDS


class Target(msgspec.Struct, frozen=True):
    """A destination's settings and signing secrets are stored together, encrypted."""

    wanted: NewDestination
    secret: str
    # Earlier secrets, each with the time until which it still signs.
    old_secrets: tuple[tuple[str, int], ...] = ()
    in_file: bool = False
    secret_in_file: bool = False
    # Its types are as it was given them, even where they are the default of an earlier release.
    chose_types: bool = False

    def signing_secrets(self) -> list[str]:
        return [self.secret, *(secret for secret, until in self.old_secrets if until > now_micros())]

    def rotated(self, secret: str, overlap_seconds: float) -> "Target":
        end = now_micros(overlap_seconds)
        old = [(it, min(until, end)) for it, until in ((self.secret, end), *self.old_secrets) if until > now_micros()]
        return replace(self, secret=secret, old_secrets=tuple(old[:MAX_OLD_SECRETS]))


class Destination(msgspec.Struct, frozen=True):
    id: str
    target: Target
    cursor: int
    created: int
    disabled: str | None
    paused_until: int
    # Those of its types that became defaults after it was stored.
    added_types: tuple[str, ...] = ()

    @property
    def wanted(self) -> NewDestination:
        return self.target.wanted


def create_destination(store: Store, by: Principal, wanted: NewDestination) -> WebhookSecret:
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
    return WebhookList(webhooks=[_webhook_summary(destination) for destination in read_destinations(store)])


def delete_destination(store: Store, by: Principal, destination_id: str) -> None:
    def command(append: Append) -> None:
        destination = locked(store, append.connection, destination_id)
        if destination.target.in_file and not destination.disabled:
            raise ConflictError("this webhook is in the daemon's TOML file: take it out there, and restart the daemon")
        append.connection.execute(destinations.delete().where(destinations.c.id == destination_id))
        append.connection.execute(deliveries.delete().where(deliveries.c.destination == destination_id))
        append.append(SEVERAL_STACKS, audit.WebhookDeleted(webhook=destination_id), by.name)

    store.writer.run(command)


def rotate_secret(store: Store, by: Principal, destination_id: str, rotation: Rotation) -> WebhookSecret:
    def command(append: Append) -> str:
        target = locked(store, append.connection, destination_id).target
        if target.secret_in_file:
            raise ConflictError("the daemon's TOML file names this secret: change it there, and restart the daemon")
        target = target.rotated(new_secret(), rotation.overlap_seconds)
        change(append.connection, destination_id, sealed=sealed(store, destination_id, target))
        record_change(append, by, destination_id, "secret")
        return target.secret

    return WebhookSecret(id=destination_id, secret=store.writer.run(command))


def enable_destination(store: Store, by: Principal, destination_id: str) -> None:
    def command(append: Append) -> None:
        locked(store, append.connection, destination_id)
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
    pages = wanted.format == "pagerduty"
    wanted = replace(wanted, url=wanted.url.strip() or (PAGERDUTY_URL if pages else ""))
    _check_url(wanted.url)
    if pages and not re.fullmatch(r"[!-~]{32}", wanted.routing_key or ""):
        raise BadRequestError("PagerDuty needs a `routing_key`: the 32 characters of an Events API v2 integration key")
    if wanted.routing_key and not pages:
        raise BadRequestError("`routing_key` is only for the format pagerduty")
    # A page needs an event that ends it.
    known = [*DRIFT_TYPES, *conditions.TYPES] if pages else list(TYPES)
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
        in_file=destination.target.in_file,
        created=iso(from_micros(destination.created)),
        disabled=destination.disabled,
    )
