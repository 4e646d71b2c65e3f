"""From a view to a handler: finding who is there, showing a refusal, and carrying out a form once."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from http import HTTPStatus

from aiohttp import web

from store.errors import DriftlogError, RenamedError, UnauthenticatedError
from store.service.sessions import close_session, use_once
from store.web.auth.authentication import identify, principal_of
from store.web.context import ACTOR, CONTEXT
from store.web.pages import session
from store.web.pages.page_request import PageRequest

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
View = Callable[[PageRequest], web.Response]
# It returns None if it has noted a problem with a field.
Action = Callable[[PageRequest, dict[str, str]], web.Response | None]

_OUR_FIELDS = ("form_token", "once")
_NOT_SENT = "Nothing was done, for your session had ended. What you typed is still here: send it again."


def serving(view: Callable[[PageRequest], Awaitable[web.Response]], *, signed_in: bool = True) -> Handler:
    async def handler(request: web.Request) -> web.StreamResponse:
        visit = PageRequest(request, request.app[CONTEXT])
        try:
            try:
                visit = await _identified(visit) if signed_in else visit
            except UnauthenticatedError:
                if "Authorization" in request.headers:
                    raise
                return await _to_sign_in(visit)
            if signed_in:
                visit.by.require("read")
            return await view(visit)
        except DriftlogError as error:
            if isinstance(error, RenamedError) and request.method == "GET" and visit.by.sees(error.current):
                return visit.go_to(visit.same_page_of(error.current))
            return visit.page("refusal", error.status, title=HTTPStatus(error.status).phrase, detail=str(error))

    return handler


def showing(view: View) -> Handler:
    def show(visit: PageRequest) -> web.Response:
        stack = visit.request.match_info.get("stack") or visit.request.query.get("stack")
        if stack and visit.by.sees(stack):
            visit.store.refuse_former_name(stack)
        if (draft := session.read_draft(visit.request, visit.context, visit.link(visit.here))) is None:
            return view(visit)
        visit.typed.update(draft)
        visit.problems[""] = _NOT_SENT
        reply = view(visit)
        reply.set_status(HTTPStatus.OK)
        session.drop_draft(reply, visit.context)
        return reply

    return serving(lambda visit: asyncio.to_thread(show, visit))


def submitting(act: Action, view: View) -> Handler:
    """A form that does not go through comes back on its page, `view`, as it was typed."""

    def submit(visit: PageRequest, form: dict[str, str]) -> web.Response:
        if visit.session and not session.is_own_form(visit.session, form.get("form_token", "")):
            visit.problems[""], reply, status = _NOT_SENT, None, HTTPStatus.FORBIDDEN
        else:
            reply, status = _once(visit, form, act), HTTPStatus.BAD_REQUEST
        if reply is None:
            visit.typed.update(form)
            (reply := view(visit)).set_status(status)
        return reply

    async def receive(visit: PageRequest) -> web.Response:
        return await asyncio.to_thread(submit, visit, await visit.form())

    return serving(receive)


def _once(visit: PageRequest, form: dict[str, str], act: Action) -> web.Response | None:
    """The second half of a double click gets the first half's answer, which may hold a secret that is shown once."""
    if not form.get("once"):
        return act(visit, form)
    store, answered = visit.store, visit.context.answered_forms
    # The two buttons of one form, or the form as corrected after going back, are other requests.
    key = f"form {visit.by.holder} {visit.here} {sorted(form.items())}"
    with store.turn(key):
        with store.turn("answered forms"):
            first = answered.get(key)
        if first is not None:
            return web.Response(body=first.body, status=first.status, headers=first.headers)
        if not use_once(store, key):
            return visit.go_to(visit.same_page(done="already"))
        reply = None
        try:
            reply = act(visit, form)
        finally:
            if reply is None:
                close_session(store, key)
        if reply is not None:
            with store.turn("answered forms"):
                answered[key] = web.Response(body=reply.body, status=reply.status, headers=reply.headers)
        return reply


async def _to_sign_in(visit: PageRequest) -> web.Response:
    """The form waits in a cookie, and is filled in again and never sent by itself."""
    is_form = visit.request.method == "POST"
    if is_form and (visit.here == "sign-out" or visit.here.startswith("deliveries/")):
        return visit.go_to(visit.link("sign-in"))
    reply = visit.go_to(visit.link("sign-in", next=visit.same_page()))
    if is_form:
        fields = {name: it for name, it in (await visit.form()).items() if name not in _OUR_FIELDS}
        session.keep_draft(visit.request, reply, visit.context, visit.link(visit.here), fields)
    return reply


async def _identified(visit: PageRequest) -> PageRequest:
    request, context = visit.request, visit.context
    cookie = (
        None if "Authorization" in request.headers else await asyncio.to_thread(session.read_session, request, context)
    )
    by = await (principal_of(cookie.token, request, context) if cookie else identify(request, context))
    request[ACTOR] = by.name
    return replace(visit, by=by, session=cookie)
