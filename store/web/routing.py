"""What a route is, and the few kinds of handler that most routes are."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from types import NoneType
from typing import Generic, TypeVar, TypeVarTuple, get_type_hints

from aiohttp import web

from store.errors import BadRequestError
from store.log.columns import is_glob
from store.service.access import NOBODY, Principal, Scope
from store.service.recording.plans import PlanDetails
from store.service.recording.receipts import Upload
from store.service.store import Store
from store.service.workers.channel import Record
from store.web.auth.authentication import identify
from store.web.bodies import SMALL_BODY
from store.web.context import ACTOR, CONTEXT, IN_CLEAR, ApiRequest
from store.web.parameters import from_json, from_query
from store.web.replies import json_reply

Q = TypeVar("Q")
Ts = TypeVarTuple("Ts")
Handler = Callable[[ApiRequest], Awaitable[web.StreamResponse]]

MAX_IDEMPOTENCY_KEY = 255


@dataclass(frozen=True)
class Document:
    """A reply in a format that another program defines."""

    media_type: str
    description: str


STATE_FILE = Document("application/json", "A state file, byte for byte as it was written.")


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
    # Its ID in the OpenAPI document, where that is not the handler's name.
    name: str = ""
    # The type of a JSON reply, a `Document`, or None for a reply with no body.
    reply: object = None

    async def serve(self, request: web.Request) -> web.StreamResponse:
        context, by = request.app[CONTEXT], NOBODY
        if self.scopes is not None:
            by = await identify(request, context)
            request[ACTOR] = by.name
            request[IN_CLEAR] = "state:read" in self.scopes
            by.require(*self.scopes)
        return await self.handler(ApiRequest(request, context, by))


@dataclass(frozen=True)
class Inputs(Generic[*Ts]):
    """What a handler takes from the request, after the store and the caller. mypy holds the handler to these types."""

    read: Callable[[ApiRequest], Awaitable[tuple[*Ts]]]
    query_type: type | None = None
    body_type: type | None = None

    def query(self, shape: type[Q]) -> "Inputs[*Ts, Q]":
        async def read(call: ApiRequest) -> tuple[*Ts, Q]:
            return (*await self.read(call), from_query(call.request, shape))

        return Inputs(read, shape, self.body_type)

    def body(self, shape: type[Q], limit: int = SMALL_BODY) -> "Inputs[*Ts, Q]":
        async def read(call: ApiRequest) -> tuple[*Ts, Q]:
            before = await self.read(call)
            return (*before, from_json(await call.context.body_reader.small(call.request, limit) or b"{}", shape))

        return Inputs(read, self.query_type, shape)


async def _nothing(_: ApiRequest) -> tuple[()]:
    return ()


async def _path_parameter(call: ApiRequest) -> tuple[str]:
    [value] = call.request.match_info.values()
    return (value,)


TAKES = Inputs(_nothing)
TAKES_ID = Inputs(_path_parameter)


def endpoint(
    method: str,
    path: str,
    summary: str,
    act: Callable[[Store, Principal, *Ts], object],
    inputs: Inputs[*Ts],
    scopes: tuple[Scope, ...] = ("admin",),
    *,
    status: int = 200,
) -> Route:
    """`act` runs in a worker thread. Its name is the operation's ID, and its return type describes the reply."""

    def reply(call: ApiRequest, arguments: tuple[*Ts]) -> web.Response:
        # A list for a former name would be empty, which reads as an all-clear.
        if (
            method == "GET"
            and (stack := call.request.query.get("stack"))
            and not is_glob(stack)
            and call.by.sees(stack)
        ):
            call.store.refuse_former_name(stack)
        result = act(call.store, call.by, *arguments)
        return web.Response(status=status) if result is None else json_reply(result, status)

    async def handler(call: ApiRequest) -> web.Response:
        return await asyncio.to_thread(reply, call, await inputs.read(call))

    described = inputs.query_type, inputs.body_type, status, act.__name__, _reply_type(act)
    return Route(method, path, scopes, summary, handler, *described)


def reading(
    path: str,
    summary: str,
    read: Callable[[Store, Principal, Q], object],
    query: type[Q],
    scopes: tuple[Scope, ...] = ("read",),
) -> Route:
    return endpoint("GET", path, summary, read, TAKES.query(query), scopes)


def uploading(
    path: str, summary: str, record: Callable[[Store, Upload, Q], object], query: type[Q], file: str
) -> Route:
    async def reply(call: ApiRequest, upload: Upload, details: Q) -> web.Response:
        return json_reply(await call.heavy(len(upload.body), record, call.store, upload, details), 201)

    handler = partial(_receive, query, reply)
    return Route("POST", path, ("record",), summary, handler, query, file, 201, record.__name__, _reply_type(record))


def judging(path: str, summary: str, record: Record, query: type[PlanDetails], file: str) -> Route:
    """Make the route of an upload that a worker process handles."""

    async def reply(call: ApiRequest, upload: Upload, details: PlanDetails) -> web.Response:
        body = await call.context.plan_workers.record(record, upload, details)
        return web.Response(body=body, status=201, content_type="application/json")

    return replace(uploading(path, summary, record, query, file), handler=partial(_receive, query, reply))


async def _receive(
    query: type[Q], reply: Callable[[ApiRequest, Upload, Q], Awaitable[web.Response]], call: ApiRequest
) -> web.Response:
    details, key = from_query(call.request, query), call.request.headers.get("Idempotency-Key") or None
    call.by.stack(call.request.query["stack"])
    if key and len(key) > MAX_IDEMPOTENCY_KEY:
        raise BadRequestError(f"the Idempotency-Key is longer than {MAX_IDEMPOTENCY_KEY} characters")
    async with call.context.body_reader.upload(call.request) as body:
        return await reply(call, Upload(call.by, body, key), details)


def _reply_type(handler: object) -> object:
    reply = get_type_hints(handler)["return"]
    return None if reply is NoneType else reply
