"""One visit to a page: who is looking, how links are made, and how a refusal is shown."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import parse_qsl, quote, urlencode

from aiohttp import web

from store.errors import DriftlogError, RenamedError, UnauthenticatedError
from store.service.access import NOBODY, Principal
from store.service.store import Store
from store.web.auth.authentication import identify, principal_of
from store.web.context import ACTOR, CONTEXT, Context
from store.web.pages.rendering import render
from store.web.pages.session import SessionCookie, check_form_token, check_same_origin, read_session
from store.web.parameters import from_query

Q = TypeVar("Q")
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

PAGE_SIZE = 100
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


@dataclass(frozen=True)
class PageRequest:
    request: web.Request
    context: Context
    by: Principal = NOBODY
    session: SessionCookie | None = None

    @property
    def store(self) -> Store:
        return self.context.store

    def query(self, shape: type[Q]) -> Q:
        return from_query(self.request, shape)

    def link(self, path: str, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        return f"{self.context.prefix}/ui/{quote(path)}{'?' if given else ''}{given}"

    @property
    def here(self) -> str:
        """This page, relative to /ui/."""
        return self.request.path.removeprefix(self.context.prefix + "/ui").removeprefix("/ui").lstrip("/")

    def same_page(self, **changes: object) -> str:
        given = urlencode({name: it for name, it in {**self.request.query, **changes}.items() if it is not None})
        return f"{self.link(self.here)}?{given}"

    def same_page_of(self, stack: str) -> str:
        """Links in old alerts name a stack as it was called then."""
        if "stack" in self.request.match_info:
            return self.link(f"stacks/{stack}", **self.request.query)
        return self.same_page(stack=stack)

    def page(self, template: str, /, status: int = 200, **values: Any) -> web.Response:
        body = render(template, visit=self, link=self.link, given=self.request.query, **values)
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8", headers=HEADERS)

    def go_to(self, url: str) -> web.Response:
        return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": url})

    async def form(self) -> dict[str, str]:
        check_same_origin(self.request, self.context)
        body = await self.context.body_reader.small(self.request)
        fields = dict(parse_qsl(body.decode(errors="replace")))
        if self.session:
            check_form_token(self.session, fields.get("form_token", ""))
        return fields


def serving(view: Callable[[PageRequest], Awaitable[web.Response]], *, signed_in: bool = True) -> Handler:
    async def handler(request: web.Request) -> web.StreamResponse:
        visit = PageRequest(request, request.app[CONTEXT])
        try:
            if signed_in:
                visit = await _identified(visit)
                visit.by.require("read")
            return await view(visit)
        except DriftlogError as error:
            if isinstance(error, RenamedError) and request.method == "GET" and visit.by.sees(error.current):
                return visit.go_to(visit.same_page_of(error.current))
            if isinstance(error, UnauthenticatedError) and "Authorization" not in request.headers:
                back = visit.same_page().rstrip("?") if request.method == "GET" else None
                return visit.go_to(visit.link("sign-in", next=back))
            return visit.page("refusal", error.status, title=HTTPStatus(error.status).phrase, detail=str(error))

    return handler


def showing(view: Callable[[PageRequest], web.Response]) -> Handler:
    def show(visit: PageRequest) -> web.Response:
        stack = visit.request.match_info.get("stack") or visit.request.query.get("stack")
        if stack and visit.by.sees(stack):
            visit.store.refuse_former_name(stack)
        return view(visit)

    return serving(lambda visit: asyncio.to_thread(show, visit))


def submitting(act: Callable[[PageRequest, dict[str, str]], web.Response]) -> Handler:
    async def view(visit: PageRequest) -> web.Response:
        return await asyncio.to_thread(act, visit, await visit.form())

    return serving(view)


async def _identified(visit: PageRequest) -> PageRequest:
    request, context = visit.request, visit.context
    session = None if "Authorization" in request.headers else await asyncio.to_thread(read_session, request, context)
    by = await (principal_of(session.token, request, context) if session else identify(request, context))
    request[ACTOR] = by.name
    return replace(visit, by=by, session=session)
