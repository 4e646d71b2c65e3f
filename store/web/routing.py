"""What a route is, and the few kinds of handler that most routes are."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from aiohttp import web

from store.errors import BadRequestError
from store.service.access import NOBODY, Principal, Scope
from store.service.recording.receipts import Upload
from store.service.store import Store
from store.web.auth.authentication import identify
from store.web.bodies import SMALL_BODY
from store.web.context import ACTOR, CONTEXT, IN_CLEAR, ApiRequest
from store.web.parameters import from_json, from_query
from store.web.replies import json_reply

Q = TypeVar("Q")
Handler = Callable[[ApiRequest], Awaitable[web.StreamResponse]]

MAX_IDEMPOTENCY_KEY = 255


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    # Any one of them will do. None for a route that needs no token.
    scopes: tuple[Scope, ...] | None
    summary: str
    handler: Handler
    query: type | None = None
    # The type of a JSON body, or what an uploaded file must be.
    body: type | str | None = None
    status: int = 200
    # It concerns the whole daemon, so a token for some stacks will not do.
    every_stack: bool = False

    async def serve(self, request: web.Request) -> web.StreamResponse:
        context, by = request.app[CONTEXT], NOBODY
        if self.scopes is not None:
            by = await identify(request, context)
            request[ACTOR] = by.name
            request[IN_CLEAR] = "state:read" in self.scopes
            by.require(*self.scopes)
        if self.every_stack:
            by.require_every_stack()
        return await self.handler(ApiRequest(request, context, by))


def reading(
    path: str,
    summary: str,
    read: Callable[[Store, Principal, Q], Any],
    query: type[Q],
    scopes: tuple[Scope, ...] = ("read",),
) -> Route:
    async def handler(call: ApiRequest) -> web.Response:
        wanted = from_query(call.request, query)
        return await asyncio.to_thread(lambda: json_reply(read(call.store, call.by, wanted)))

    return Route("GET", path, scopes, summary, handler, query)


def uploading(path: str, summary: str, record: Callable[[Store, Upload, Q], Any], query: type[Q], file: str) -> Route:
    async def handler(call: ApiRequest) -> web.Response:
        details, key = from_query(call.request, query), call.request.headers.get("Idempotency-Key") or None
        call.by.stack(call.request.query["stack"])
        if key and len(key) > MAX_IDEMPOTENCY_KEY:
            raise BadRequestError(f"the Idempotency-Key is longer than {MAX_IDEMPOTENCY_KEY} characters")
        async with call.context.body_reader.upload(call.request) as body:
            return json_reply(await call.heavy(len(body), record, call.store, Upload(call.by, body, key), details), 201)

    return Route("POST", path, ("record",), summary, handler, query, file, 201)


def acting(
    method: str,
    path: str,
    summary: str,
    act: Callable[..., Any],
    *,
    scopes: tuple[Scope, ...] = ("admin",),
    query: type | None = None,
    body: type | None = None,
    body_limit: int = SMALL_BODY,
    status: int = 200,
    every_stack: bool = False,
) -> Route:
    """`act` takes the store, the caller, the ID in the path, the query and the body."""

    async def handler(call: ApiRequest) -> web.Response:
        arguments: list[Any] = [call.store, call.by, *call.request.match_info.values()]
        if query:
            arguments.append(from_query(call.request, query))
        if body:
            arguments.append(from_json(await call.context.body_reader.small(call.request, body_limit) or b"{}", body))
        result = await asyncio.to_thread(act, *arguments)
        return web.Response(status=status) if result is None else json_reply(result, status)

    return Route(method, path, scopes, summary, handler, query, body, status, every_stack)
