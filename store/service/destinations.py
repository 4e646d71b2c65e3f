"""Where alerts go. A URL can hold a secret, so all of a destination is stored encrypted and shown by host alone."""

import base64
import os
import secrets
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
import sqlalchemy as sa
from msgspec import Meta

from store.errors import BadRequestError, NotFoundError
from store.events.envelope import TYPES, iso
from store.log.columns import from_micros, matches
from store.log.reading import head_position
from store.log.tables import deliveries, destinations
from store.service.clock import now_micros
from store.service.fields import Globs, Json, Line, Request
from store.service.store import Store

ALERT_TYPES = ("drift.*",)


class NewDestination(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: Line
    format: Literal["standard"] = "standard"
    types: Annotated[Globs, Meta(min_length=1)] = ALERT_TYPES
    stacks: Annotated[Globs, Meta(min_length=1)] = ("*",)


class Target(msgspec.Struct, frozen=True):
    """What is sealed."""

    wanted: NewDestination
    secret: str


class Destination(msgspec.Struct, frozen=True):
    id: str
    target: Target
    cursor: int
    created: int
    disabled: str | None


def create_destination(store: Store, wanted: NewDestination) -> Json:
    _check(wanted)
    destination_id, secret = f"wh_{secrets.token_hex(8)}", "whsec_" + base64.b64encode(os.urandom(32)).decode()
    sealed = store.keys.seal(msgspec.msgpack.encode(Target(wanted, secret)), destination_id.encode())
    with store.database.write() as connection:
        row = {"id": destination_id, "sealed": sealed, "cursor": head_position(connection), "created": now_micros()}
        connection.execute(destinations.insert(), row)
    return {"id": destination_id, "secret": secret}


def read_destinations(store: Store) -> list[Destination]:
    with store.database.read() as connection:
        rows = connection.execute(sa.select(destinations).order_by(destinations.c.created)).all()
    return [_opened(store, row) for row in rows]


def list_destinations(store: Store) -> Json:
    return {"webhooks": [_shown(destination) for destination in read_destinations(store)], "next": None}


def delete_destination(store: Store, destination_id: str) -> None:
    with store.database.write() as connection:
        if not connection.execute(destinations.delete().where(destinations.c.id == destination_id)).rowcount:
            raise NotFoundError(f"there is no webhook with the ID {destination_id!r}")
        connection.execute(deliveries.delete().where(deliveries.c.destination == destination_id))


def _check(wanted: NewDestination) -> None:
    try:
        parts = urlsplit(wanted.url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise BadRequestError("`url` must be an http:// or https:// URL")
    for glob in wanted.types:
        if not any(matches(name, [glob]) for name in TYPES):
            raise BadRequestError(f"{glob!r} matches no event type. The types are {', '.join(TYPES)}")


def _opened(store: Store, row: Any) -> Destination:
    target = msgspec.msgpack.decode(store.keys.open(row.sealed, row.id.encode()), type=Target)
    return Destination(row.id, target, row.cursor, row.created, row.disabled)


def _shown(destination: Destination) -> Json:
    wanted = destination.target.wanted
    return {
        "id": destination.id,
        "host": urlsplit(wanted.url).hostname,
        "format": wanted.format,
        "types": wanted.types,
        "stacks": wanted.stacks,
        "created": iso(from_micros(destination.created)),
        "disabled": destination.disabled,
    }
