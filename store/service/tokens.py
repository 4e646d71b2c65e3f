"""Tokens. Only their hashes are stored, and every request looks its own up, so a revocation holds at once."""

import hashlib
import re
import secrets
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from msgspec import Meta

from store.contract.tokens import ExchangedToken, IssuedToken, TokenList, TokenSummary
from store.errors import BadRequestError, ForbiddenError, NotFoundError, UnauthenticatedError
from store.events import audit
from store.events.envelope import SEVERAL_STACKS, iso
from store.log.columns import from_micros, micros
from store.log.tables import tokens
from store.service.access import Principal, Scope, check_stack_pattern
from store.service.clock import check_future, now_micros
from store.service.fields import Globs, Name, Request
from store.service.store import Append, Store

KEEP_EXCHANGED_SECONDS = 86400  # Past their expiry, so that a late request is told why it fails.
_EXCHANGED = "job_"
_OTHER_ACTORS = re.compile(r"(admin|driftlog|anonymous) *(:|\Z)|(oidc|local) *:|check +for ", re.IGNORECASE)


class NewToken(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Name
    scopes: Annotated[tuple[Scope, ...], Meta(min_length=1, max_length=20)]
    stacks: Annotated[Globs, Meta(min_length=1)] = ("*",)
    expires: Annotated[datetime, Meta(tz=True)] | None = None


def new_token() -> str:
    return f"dl_{secrets.token_urlsafe(32)}"


def token_hash(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def create_token(store: Store, by: Principal, wanted: NewToken) -> IssuedToken:
    _check_name(wanted.name)
    for pattern in wanted.stacks:
        check_stack_pattern(pattern)
    token_id, bearer = f"tok_{secrets.token_hex(8)}", Principal(wanted.name, frozenset(wanted.scopes), wanted.stacks)
    expires = micros(check_future(wanted.expires, "expires")) if wanted.expires else None
    return IssuedToken(
        id=token_id, token=store.writer.run(lambda append: _issue(append, by, token_id, bearer, expires))
    )


def _issue(append: Append, by: Principal, token_id: str, bearer: Principal, expires: int | None) -> str:
    created = audit.TokenCreated(
        token_id=token_id,
        name=bearer.name,
        scopes=tuple(sorted(bearer.scopes)),
        stacks=bearer.stacks,
        expires=iso(from_micros(expires)) if expires else None,
    )
    append.append(SEVERAL_STACKS, created, by.name)
    return issue_token(append.connection, token_id, bearer, expires)


def issue_token(connection: sa.Connection, token_id: str, bearer: Principal, expires: int | None) -> str:
    token = new_token()
    row = {
        "id": token_id,
        "hash": token_hash(token),
        "name": bearer.name,
        "scopes": sorted(bearer.scopes),
        "stacks": list(bearer.stacks),
        "created": now_micros(),
        "expires": expires,
    }
    connection.execute(tokens.insert(), row)
    return token


def exchange_token(store: Store, by: Principal) -> ExchangedToken:
    """An OIDC token may live for minutes, and an apply for an hour. What is given cannot be exchanged again."""
    if by.exchange_seconds is None:
        raise ForbiddenError("only an OIDC token can be exchanged")
    token_id = _EXCHANGED + secrets.token_hex(8)
    spent = (
        tokens.c.id.startswith(_EXCHANGED, autoescape=True),
        tokens.c.expires < now_micros(-KEEP_EXCHANGED_SECONDS),
    )
    expires = now_micros(by.exchange_seconds)

    def command(append: Append) -> str:
        append.connection.execute(tokens.delete().where(*spent))
        return _issue(append, by, token_id, by, expires)

    return ExchangedToken(id=token_id, token=store.writer.run(command), expires_in=by.exchange_seconds)


def list_tokens(store: Store, by: Principal) -> TokenList:
    with store.database.read() as connection:
        rows = connection.execute(sa.select(tokens).order_by(tokens.c.created)).all()
    return TokenList(tokens=[_token_summary(row) for row in rows])


def revoke_token(store: Store, by: Principal, token_id: str) -> None:
    def command(append: Append) -> None:
        row = append.connection.execute(sa.select(tokens).where(tokens.c.id == token_id)).first()
        if row is None:
            raise NotFoundError(f"there is no token with the ID {token_id!r}")
        if not row.revoked:
            append.connection.execute(tokens.update().where(tokens.c.id == token_id).values(revoked=now_micros()))
            append.append(SEVERAL_STACKS, audit.TokenRevoked(token_id=token_id, name=row.name), by.name)

    store.writer.run(command)


def authenticate(store: Store, token: str) -> Principal:
    with store.database.read() as connection:
        row = connection.execute(sa.select(tokens).where(tokens.c.hash == token_hash(token))).first()
    if row is None:
        raise UnauthenticatedError("this token is not known")
    if row.revoked:
        raise UnauthenticatedError("this token was revoked")
    if row.expires and row.expires <= now_micros():
        raise UnauthenticatedError(f"this token expired at {iso(from_micros(row.expires))}")
    return Principal(row.name, frozenset(row.scopes), tuple(row.stacks))


def _check_name(name: str) -> None:
    """The name is the actor in events. Other alphabets have letters that look like those of `admin`."""
    if not name.isascii() or name != name.strip():
        raise BadRequestError("a token's name must be ASCII, with no space at either end")
    if _OTHER_ACTORS.match(name):
        raise BadRequestError(f"the name {name!r} would pass for an actor that is no token. Choose another")


def _token_summary(row: sa.Row[Any]) -> TokenSummary:
    return TokenSummary(
        id=row.id,
        name=row.name,
        scopes=tuple(row.scopes),
        stacks=tuple(row.stacks),
        created=iso(from_micros(row.created)),
        expires=row.expires and iso(from_micros(row.expires)),
        revoked=row.revoked and iso(from_micros(row.revoked)),
    )
