"""Terraform's `http` backend. Terraform reads 404 as "no state", so nothing else here may answer with it."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import wraps
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta

from store.errors import DriftlogError, NotFoundError, UnavailableError
from store.events.envelope import iso
from store.events.locking import LockedError
from store.events.stack import HeldLock
from store.events.types import LockAcquired
from store.service.access import Scope
from store.service.fields import Line, Name, Request
from store.service.states import backend
from store.web.context import ApiRequest
from store.web.parameters import from_json, from_query
from store.web.replies import json_reply, large_reply
from store.web.routing import STATE_FILE, Handler, Route

_Text = Annotated[str, Meta(max_length=4000)]
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_NEVER = "0001-01-01T00:00:00Z"


class LockBody(msgspec.Struct, rename="pascal"):
    id: Name = msgspec.field(name="ID")
    operation: _Text = ""
    info: _Text = ""
    who: _Text = ""
    version: _Text = ""
    created: _Text = ""
    path: _Text = ""


class UnderLock(Request, frozen=True, kw_only=True):
    id: Name | None = msgspec.field(name="ID", default=None)


class UnlockQuery(Request, frozen=True, kw_only=True):
    force: bool = False
    reason: Line = ""


def _on_stack(handler: Callable[[ApiRequest, str], Awaitable[web.StreamResponse]]) -> Handler:
    @wraps(handler)
    async def checked(call: ApiRequest) -> web.StreamResponse:
        return await handler(call, call.by.stack(call.request.match_info["stack"]))

    return checked


def _keeping_refusals(handler: Callable[[ApiRequest, str], Awaitable[web.StreamResponse]]) -> Handler:
    """Terraform shows no error body, so the reason is kept for `driftlog status`."""

    @wraps(handler)
    async def keeping(call: ApiRequest, stack: str) -> web.StreamResponse:
        async with refusal_kept(call, stack):
            return await handler(call, stack)

    return _on_stack(keeping)


@asynccontextmanager
async def refusal_kept(call: ApiRequest, stack: str) -> AsyncIterator[None]:
    try:
        yield
    except DriftlogError as refusal:
        if refusal.status < UnavailableError.status and not isinstance(refusal, NotFoundError):
            with suppress(UnavailableError):
                await call.context.promptly(backend.note_refusal, call.store, stack, str(refusal))
        raise


async def read_state(call: ApiRequest, stack: str) -> web.StreamResponse:
    state = await call.context.promptly(backend.read_state, call.store, stack)
    if state is None:
        raise NotFoundError(f"{stack} has no state here yet")
    return await large_reply(call, state, {"Content-Type": "application/json"})


async def write_state(call: ApiRequest, stack: str) -> web.Response:
    lock_id = from_query(call.request, UnderLock).id
    async with call.context.body_reader.upload(call.request) as body:
        await call.writing(len(body), backend.write_state, call.store, call.by, stack, body, lock_id)
    return web.Response()


async def delete_state(call: ApiRequest, stack: str) -> web.Response:
    await call.context.promptly(
        backend.delete_state, call.store, call.by, stack, from_query(call.request, UnderLock).id
    )
    return web.Response()


async def lock_state(call: ApiRequest, stack: str) -> web.Response:
    wanted = from_json(await call.context.body_reader.small(call.request), LockBody)
    try:
        await call.context.promptly(
            backend.lock, call.store, call.by, stack, LockAcquired(**msgspec.structs.asdict(wanted))
        )
    except LockedError as refusal:
        return json_reply(_holder(refusal.held), refusal.status)
    return web.Response()


async def unlock_state(call: ApiRequest, stack: str) -> web.Response:
    """Terraform's force-unlock sends no body. OpenTofu's sends the ID that was typed, and no time."""
    body, query = await call.context.body_reader.small(call.request), from_query(call.request, UnlockQuery)
    held = from_json(body, LockBody) if body.strip() else None
    forced = query.force or held is None or held.created == _NEVER
    lock_id = held.id if held else None
    await call.context.promptly(backend.unlock, call.store, call.by, stack, lock_id, forced=forced, reason=query.reason)
    return web.Response()


def _holder(held: HeldLock) -> LockBody:
    """A time that Go cannot parse would make the whole body useless to the client that waits."""
    body = LockBody(**{name: getattr(held.lock, name) for name in LockBody.__struct_fields__})
    with suppress(ValueError):
        if _RFC_3339.fullmatch(body.created) and datetime.fromisoformat(body.created):
            return body
    return msgspec.structs.replace(body, created=iso(held.since))


_STATE, _LOCK = "/state/{stack:(?s:.*)}", "/lock/{stack:(?s:.*)}"
_WRITE: tuple[Scope, ...] = ("state:write",)

ROUTES = [
    Route(
        "GET",
        _STATE,
        ("state:read",),
        "The current state, byte for byte.",
        _keeping_refusals(read_state),
        reply=STATE_FILE,
    ),
    Route("POST", _STATE, _WRITE, "Store a state.", _keeping_refusals(write_state), UnderLock, "A state file."),
    Route(
        "PUT",
        _STATE,
        _WRITE,
        "Store a state, for a backend whose `update_method` is PUT.",
        _keeping_refusals(write_state),
        UnderLock,
        "A state file.",
        name="write_state_by_put",
    ),
    Route("DELETE", _STATE, _WRITE, "Delete the state. Its history stays.", _keeping_refusals(delete_state), UnderLock),
    Route("LOCK", _STATE, _WRITE, "Take the lock.", _keeping_refusals(lock_state), body=LockBody),
    Route(
        "UNLOCK",
        _STATE,
        _WRITE,
        "Release the lock, or with no body force it.",
        _keeping_refusals(unlock_state),
        UnlockQuery,
    ),
    Route(
        "POST",
        _LOCK,
        _WRITE,
        "Take the lock, through a proxy that drops LOCK.",
        _keeping_refusals(lock_state),
        body=LockBody,
        name="lock_state_by_post",
    ),
    Route(
        "PUT",
        _LOCK,
        _WRITE,
        "Take the lock, for a backend whose `lock_method` is PUT.",
        _keeping_refusals(lock_state),
        body=LockBody,
        name="lock_state_by_put",
    ),
    Route(
        "DELETE",
        _LOCK,
        _WRITE,
        "Release the lock, or with no body force it.",
        _keeping_refusals(unlock_state),
        UnlockQuery,
        name="unlock_state_by_delete",
    ),
]
