"""Signing in, with a token or through the team's identity provider, and signing out."""

import asyncio
import hmac

from aiohttp import web

from store.errors import DriftlogError, ForbiddenError, NotFoundError, ThrottledError, UnauthenticatedError
from store.service import tokens
from store.service.sessions import SESSION_SECONDS
from store.web.auth.authentication import principal_of
from store.web.pages import session
from store.web.pages.inputs import cleaned
from store.web.pages.page_request import PageRequest

_ATTEMPT, _ATTEMPT_SECONDS = "attempt", 900
_MAX_NEXT = 2000


async def sign_in(visit: PageRequest) -> web.Response:
    if visit.request.method == "GET":
        return visit.page("sign_in", next=visit.request.query.get("next"))
    token = cleaned((await visit.form()).get("token", ""))
    try:
        (await principal_of(token, visit.request, visit.context)).require("read")
    except (UnauthenticatedError, ForbiddenError, ThrottledError) as refusal:
        return visit.page("sign_in", refusal.status, problem=str(refusal), next=visit.request.query.get("next"))
    return await _begin(visit, token, _wanted(visit))


async def to_provider(visit: PageRequest) -> web.Response:
    from store.web.auth.identity_provider import Attempt

    if (provider := visit.context.identity_provider) is None:
        raise NotFoundError("no identity provider is set up")
    attempt = Attempt(_wanted(visit)[:_MAX_NEXT])
    try:
        reply = visit.go_to(await provider.address_for(attempt))
    except DriftlogError as error:
        return visit.page("sign_in", error.status, problem=str(error), next=attempt.next)
    session.set_cookie(visit.request, reply, visit.context, _ATTEMPT, attempt, _ATTEMPT_SECONDS)
    return reply


async def from_provider(visit: PageRequest) -> web.Response:
    from store.web.auth.identity_provider import Attempt

    provider, query = visit.context.identity_provider, visit.request.query
    attempt = session.read_cookie(visit.request, visit.context, _ATTEMPT, Attempt)
    try:
        state = query.get("state", "").encode(errors="replace")
        if not (provider and attempt and hmac.compare_digest(attempt.state.encode(), state)):
            raise UnauthenticatedError("this sign-in was not begun in this browser, or it took too long. Begin again")
        if "code" not in query:
            raise UnauthenticatedError(f"the identity provider answered {query.get('error', 'with no code')[:100]}")
        person = await provider.person(attempt, query["code"])
    except DriftlogError as error:
        return visit.page("sign_in", error.status, problem=str(error), next=attempt and attempt.next)
    token = await asyncio.to_thread(tokens.sign_in_token, visit.store, person, SESSION_SECONDS)
    reply = await _begin(visit, token, attempt.next)
    session.drop_cookie(reply, visit.context, _ATTEMPT)
    return reply


def sign_out(visit: PageRequest, form: dict[str, str]) -> web.Response:
    reply = visit.go_to(visit.link("sign-in"))
    session.end_session(reply, visit.context, visit.session)
    tokens.end_sign_in(visit.store, visit.by)
    return reply


def _wanted(visit: PageRequest) -> str:
    wanted = visit.request.query.get("next", "")
    return wanted if wanted.startswith(visit.link("")) and wanted.isascii() and wanted.isprintable() else visit.link("")


async def _begin(visit: PageRequest, token: str, place: str) -> web.Response:
    reply = visit.go_to(place)
    await asyncio.to_thread(session.begin_session, visit.request, reply, visit.context, token)
    return reply
