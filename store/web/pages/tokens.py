"""An admin's tokens, and the token that anyone makes for `terraform login`."""

from datetime import timedelta
from typing import Annotated

from aiohttp import web
from msgspec import UNSET, Meta

from store.contract.tokens import IssuedToken
from store.errors import ForbiddenError
from store.service import tokens
from store.service.access import SCOPES, Scope, check_stack_pattern
from store.service.clock import now
from store.service.fields import Globs, Name, Request
from store.web.pages.page_request import PageRequest
from store.web.pages.rendering import sentence

MEANINGS: dict[Scope, str] = {
    "read": "see findings, runs and redacted values",
    "outputs": "read outputs, secrets included",
    "record": "record runs, and mute findings",
    "state:read": "read states, secrets included",
    "state:write": "lock and write states",
    "admin": "do everything, and manage tokens and destinations",
}
Scopes = Annotated[tuple[Scope, ...], Meta(min_length=1, max_length=20)]


class TokenForm(Request, frozen=True, kw_only=True):
    name: Name
    scopes: Scopes
    stacks: Globs = ()
    days: Annotated[int, Meta(ge=0, le=3660)] = 0


class LoginForm(Request, frozen=True, kw_only=True):
    scopes: Scopes
    days: Annotated[int, Meta(ge=1, le=30)] = 7


def listing(visit: PageRequest, made: IssuedToken | None = None) -> web.Response:
    visit.by.require("admin")
    return visit.page("tokens", tokens=tokens.active_tokens(visit.store, visit.by), meanings=MEANINGS, made=made)


def manage(visit: PageRequest, form: dict[str, str]) -> web.Response | None:
    store, by = visit.store, visit.by
    by.require("admin")
    if form.get("action") == "revoke":
        with visit.blaming(""):
            tokens.revoke_token(store, by, form.get("token", ""))
            return visit.go_to(visit.link("tokens", done="revoke"))
    elif wanted := visit.filled(form, TokenForm):
        with visit.blaming("stacks"):
            for pattern in wanted.stacks:
                check_stack_pattern(pattern)
            by.within_reach(wanted.stacks)
        if visit.problems:
            return None
        expires = now() + timedelta(wanted.days) if wanted.days else None
        new = tokens.NewToken(name=wanted.name, scopes=wanted.scopes, stacks=wanted.stacks or UNSET, expires=expires)
        with visit.blaming("name"):
            try:
                return listing(visit, tokens.create_token(store, by, new))
            except ForbiddenError as error:
                visit.problems["days"] = sentence(str(error))
    return None


def login(visit: PageRequest, made: IssuedToken | None = None) -> web.Response:
    own = {scope: MEANINGS[scope] for scope in SCOPES if scope != "admin" and visit.by.has(scope)}
    return visit.page("login", meanings=own, made=made)


def log_in(visit: PageRequest, form: dict[str, str]) -> web.Response | None:
    if wanted := visit.filled(form, LoginForm):
        with visit.blaming("scopes"):
            return login(visit, tokens.derive_token(visit.store, visit.by, frozenset(wanted.scopes), wanted.days))
    return None
