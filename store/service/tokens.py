"""Tokens. Only their hashes are stored, and every request looks its own up, so a revocation holds at once."""

import hashlib
import re
import secrets
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from msgspec import UNSET, Meta, UnsetType

from store.contract.tokens import ExchangedToken, IssuedToken, TokenList, TokenSummary
from store.errors import BadRequestError, ForbiddenError, NotFoundError, UnauthenticatedError
from store.events import audit
from store.events.envelope import SEVERAL_STACKS, iso
from store.log.columns import from_micros, micros
from store.log.tables import tokens
from store.projections.tables import LIVE
from store.service.access import Principal, Scope, check_stack_pattern
from store.service.clock import check_future, now_micros
from store.service.fields import MAX_INTEGER, Globs, Name, Request
from store.service.store import Append, Store

KEEP_EXCHANGED_SECONDS = 86400  # Past their expiry, so that a late request is told why it fails.
_EXCHANGED, _SIGNED_IN = "job_", "sso_"
_MAX_ID = 200
_TO_END_AN_APPLY: tuple[Scope, ...] = ("state:read", "state:write")
_OTHER_ACTORS = re.compile(r"(admin|driftlog|anonymous) *(:|\Z)|(oidc|local) *:|check +for ", re.IGNORECASE)


class NewToken(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Name
    scopes: Annotated[tuple[Scope, ...], Meta(min_length=1, max_length=20)]
    stacks: Annotated[Globs, Meta(min_length=1, description="By default, the caller's own.")] | UnsetType = UNSET
    expires: Annotated[datetime, Meta(tz=True)] | None = None


def new_token() -> str:
    return f"dl_{secrets.token_urlsafe(32)}"


def token_hash(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def create_token(store: Store, by: Principal, wanted: NewToken) -> IssuedToken:
    _check_name(wanted.name)
    for pattern in wanted.stacks or ():
        check_stack_pattern(pattern)
    bearer = Principal(wanted.name, frozenset(wanted.scopes), by.within_reach(wanted.stacks))
    token_id = f"tok_{secrets.token_hex(8)}"
    expires = _within_life(by, micros(check_future(wanted.expires, "expires")) if wanted.expires else None)
    return IssuedToken(
        id=token_id, token=store.writer.run(lambda append: _issue(append, by, token_id, bearer, expires))
    )


def derive_token(store: Store, by: Principal, scopes: frozenset[Scope], days: int) -> IssuedToken:
    """Make a token for a person's own machine. It can do no more than theirs, and ends with it at the latest."""
    for scope in scopes:
        by.require(scope)
    # The ID names the token that it came from, so that revoking that one finds it.
    token_id = f"tok_{secrets.token_hex(8)}" + (f".{by.token_id}" if by.token_id.startswith("tok_") else "")
    if len(token_id) > _MAX_ID:
        raise ForbiddenError("this token is too many steps from one that an admin made")
    limit = now_micros(by.exchange_seconds) if by.exchange_seconds else by.expires
    expires, bearer = min(now_micros(days * 86400), limit or MAX_INTEGER), Principal(by.name, scopes, by.stacks)
    return IssuedToken(
        id=token_id, token=store.writer.run(lambda append: _issue(append, by, token_id, bearer, expires))
    )


def sign_in_token(store: Store, person: Principal, seconds: float) -> str:
    """Give someone whom an identity provider has vouched for the token of one session."""
    return _short_lived(store, person, _SIGNED_IN, seconds).token


def end_sign_in(store: Store, by: Principal) -> None:
    if by.token_id.startswith(_SIGNED_IN):
        revoke_token(store, by, by.token_id)


def _within_life(by: Principal, expires: int | None) -> int | None:
    """A team's admin cannot outlast its own token by making another."""
    limit = now_micros(by.exchange_seconds) if by.exchange_seconds else by.expires
    if by.has_every_stack or limit is None:
        return expires
    if expires and expires > limit:
        raise ForbiddenError(
            f"the token {by.name!r} ends at {iso(from_micros(limit))}, and can make none that lasts longer"
        )
    return expires or limit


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
    issued = _short_lived(store, by, _EXCHANGED, by.exchange_seconds)
    return ExchangedToken(id=issued.id, token=issued.token, expires_in=by.exchange_seconds)


def _short_lived(store: Store, bearer: Principal, prefix: str, seconds: float) -> IssuedToken:
    token_id, expires = prefix + secrets.token_hex(8), now_micros(seconds)
    spent = tokens.c.id.startswith(prefix, autoescape=True), tokens.c.expires < now_micros(-KEEP_EXCHANGED_SECONDS)

    def command(append: Append) -> str:
        append.connection.execute(tokens.delete().where(*spent))
        return _issue(append, bearer, token_id, bearer, expires)

    return IssuedToken(id=token_id, token=store.writer.run(command))


def list_tokens(store: Store, by: Principal) -> TokenList:
    with store.database.read() as connection:
        rows = connection.execute(sa.select(tokens).order_by(tokens.c.created)).all()
    return TokenList(tokens=[_token_summary(row) for row in rows if by.governs_all(row.stacks)])


def active_tokens(store: Store, by: Principal) -> list[TokenSummary]:
    """List those that someone made and that still work, without the short-lived ones of jobs and checks."""
    moment = iso(from_micros(now_micros()))
    made = (it for it in list_tokens(store, by).tokens if it.id.startswith("tok_") and not it.revoked)
    return [it for it in made if it.expires is None or it.expires > moment]


def revoke_token(store: Store, by: Principal, token_id: str) -> None:
    def command(append: Append) -> None:
        row = append.connection.execute(sa.select(tokens).where(tokens.c.id == token_id)).first()
        if row is None:
            raise NotFoundError(f"there is no token with the ID {token_id!r}")
        if not by.governs_all(row.stacks):
            raise ForbiddenError(f"that token reaches stacks that the token {by.name!r} is not for")
        family = (tokens.c.id == token_id) | tokens.c.id.endswith(f".{token_id}", autoescape=True)
        for it in append.connection.execute(sa.select(tokens).where(family, tokens.c.revoked.is_(None))).all():
            append.connection.execute(tokens.update().where(tokens.c.id == it.id).values(revoked=now_micros()))
            append.append(SEVERAL_STACKS, audit.TokenRevoked(token_id=it.id, name=it.name), by.name)

    store.writer.run(command)


def authenticate(store: Store, token: str) -> Principal:
    with store.database.read() as connection:
        row = connection.execute(sa.select(tokens).where(tokens.c.hash == token_hash(token))).first()
    if row is None:
        raise UnauthenticatedError("this token is not known")
    if row.revoked:
        raise UnauthenticatedError("this token was revoked")
    bearer = Principal(row.name, frozenset(row.scopes), tuple(row.stacks), expires=row.expires, token_id=row.id)
    if not row.expires or row.expires > now_micros():
        # A person's rights do not end with their session, so neither need the tokens that they make.
        return replace(bearer, expires=None) if row.id.startswith(_SIGNED_IN) else bearer
    is_recent = is_exchanged(bearer) and row.expires > now_micros(-KEEP_EXCHANGED_SECONDS)
    if locked := _locked_by(store, row.id) if is_recent else ():
        # The tool cannot take a new token in the midst of an apply, and must still save the state and unlock.
        scopes = frozenset(filter(bearer.has, _TO_END_AN_APPLY))
        return replace(bearer, scopes=scopes, stacks=locked)
    raise UnauthenticatedError(f"this token expired at {iso(from_micros(row.expires))}")


def is_exchanged(bearer: Principal) -> bool:
    return bearer.token_id.startswith(_EXCHANGED)


def _locked_by(store: Store, token_id: str) -> tuple[str, ...]:
    with store.database.read() as connection:
        return tuple(connection.scalars(sa.select(LIVE.stacks.c.name).where(LIVE.stacks.c.lock_token == token_id)))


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
