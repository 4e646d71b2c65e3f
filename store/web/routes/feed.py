"""The feed over HTTP: a page, a long poll, or a stream of server-sent events."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import msgspec
from aiohttp import web
from msgspec import UNSET

from store.contract.feed import EventPage
from store.errors import BadRequestError, DriftlogError, UnavailableError
from store.log.columns import matches
from store.service.fields import MAX_INTEGER
from store.service.overview.feed import FeedPage, FeedQuery, events_shown, read_feed
from store.web.auth.authentication import identify
from store.web.context import ApiRequest, Context
from store.web.parameters import from_query
from store.web.replies import json_encoder, large_reply, send
from store.web.routing import Route

JSON, NDJSON, MSGPACK, SSE = "application/json", "application/x-ndjson", "application/msgpack", "text/event-stream"
HEARTBEAT_SECONDS = 15
# The more readers there are, the more events each takes at a time, so that together they leave time for the writers.
PAUSE_A_READER = 0.003


async def list_events(call: ApiRequest) -> web.StreamResponse:
    wanted, media_type = from_query(call.request, FeedQuery), _negotiate(call.request.headers.get("Accept", ""))
    if media_type == SSE:
        with open_stream(call.context):
            return await _stream(call, wanted)
    page = await _read(call, wanted, wanted.after, wanted.mark, media_type)
    if wanted.wait and not _has_news(page):
        with open_stream(call.context):
            page = await _wait(call, wanted, page, media_type)
    body = _encode(page, media_type)
    headers = {"Content-Type": media_type, "Driftlog-Next": str(page.next), "Vary": "Accept"}
    told = {"Driftlog-Mark": page.mark, "Driftlog-Timeline": page.timeline, "Driftlog-Rewound": page.rewound and "true"}
    headers |= {name: value for name, value in told.items() if value}
    return await large_reply(call, body, headers)


def _has_news(page: FeedPage) -> bool:
    """A reader that stays past the head, unmoved, still waits: answering at once would make it spin."""
    return bool(page.events) or (page.rewound and page.mark is not None)


async def _read(call: ApiRequest, wanted: FeedQuery, after: int, mark: str | None, media_type: str) -> FeedPage:
    return await asyncio.to_thread(
        read_feed, call.store, call.by, wanted, after, mark, as_msgpack=media_type == MSGPACK
    )


async def _read_again(call: ApiRequest, wanted: FeedQuery, last: FeedPage, media_type: str) -> FeedPage:
    """A token that was revoked while its reader waited gets nothing more."""
    context = call.context
    if len(last.events) < wanted.limit:
        await asyncio.sleep(PAUSE_A_READER * (context.open_streams - 1))
    async with context.head.turn:
        by = await identify(call.request, context)
        # Readers with the same rights and the same question, who are at the same place, get the same page.
        asked = (by.scopes, by.stacks, wanted.stack, wanted.type, wanted.limit, media_type)
        key = (asked, call.store.timeline.epoch, last.next, last.mark)
        page = context.fresh_pages.get(key) or await _read(
            replace(call, by=by), wanted, last.next, last.mark, media_type
        )
        return context.fresh_pages.setdefault(key, page) if page.events else page


async def _wait(call: ApiRequest, wanted: FeedQuery, page: FeedPage, media_type: str) -> FeedPage:
    clock, head = asyncio.get_running_loop().time, call.context.head
    deadline = clock() + wanted.wait
    while not _has_news(page) and clock() < deadline and not head.closing and call.request.transport:
        await head.past(page.next, page.epoch, min(deadline - clock(), HEARTBEAT_SECONDS))
        later = await _read_again(call, wanted, page, media_type)
        page = replace(later, rewound=later.rewound or page.rewound)
    return page


async def _stream(call: ApiRequest, wanted: FeedQuery) -> web.StreamResponse:
    head = call.context.head
    after = _resume_from(call.request, wanted.after)
    page = await _read(call, wanted, after, wanted.mark if after == wanted.after else None, SSE)
    # A position alone cannot say whether its reader has had these, so they come again, and with no ID to resume from.
    again = await asyncio.to_thread(events_shown, call.store, call.by, page.doubts) if page.doubts else []
    reply = web.StreamResponse(headers={"Content-Type": SSE, "X-Accel-Buffering": "no"})
    # Once the headers are out, an error can only end the stream. The reader resumes from its last ID.
    with suppress(ConnectionError, DriftlogError):
        await reply.prepare(call.request)
        for event in again if matches("log.rewound", wanted.type) else ():
            await send(call, reply, b"event: log.rewound\ndata: %b\n\n" % json_encoder.encode(event))
        while not head.closing:
            await send(call, reply, _encode(page, SSE) or b": alive\n\n")
            if not page.events:
                await head.past(page.next, page.epoch, HEARTBEAT_SECONDS)
            page = await _read_again(call, wanted, page, SSE)
    return reply


def _resume_from(request: web.Request, after: int) -> int:
    last = request.headers.get("Last-Event-ID", "").strip()
    if last and not (last.isascii() and last.isdigit() and len(last) < 20 and int(last) <= MAX_INTEGER):
        raise BadRequestError("Last-Event-ID must be a position")
    return int(last) if last else after


@contextmanager
def open_stream(context: Context) -> Iterator[None]:
    if context.open_streams >= context.settings.limits.open_streams:
        raise UnavailableError(f"the limit of {context.settings.limits.open_streams} open streams is reached")
    context.open_streams += 1
    try:
        yield
    finally:
        context.open_streams -= 1


def _negotiate(accept: str) -> str:
    offers = [part.replace(" ", "").replace("x-msgpack", "msgpack").split(";") for part in accept.lower().split(",")]
    ranked = sorted(offers, key=_quality, reverse=True)
    return next((offer[0] for offer in ranked if offer[0] in (JSON, NDJSON, MSGPACK, SSE) and _quality(offer)), JSON)


def _quality(offer: list[str]) -> float:
    try:
        return next((float(part[2:]) for part in offer[1:] if part.startswith("q=")), 1)
    except ValueError:
        return 1


def _encode(page: FeedPage, media_type: str) -> bytes:
    if media_type == SSE:
        frames = ((event.position, event.type.encode(), json_encoder.encode(event)) for event in page.events)
        notice = b'event: rewound\ndata: {"rewound":true}\n\n' if page.rewound else b""
        return notice + b"".join(b"id: %d\nevent: %b\ndata: %b\n\n" % frame for frame in frames)
    if media_type == NDJSON:
        return json_encoder.encode_lines(page.events)
    body = EventPage(events=page.events, next=page.next, rewound=page.rewound or UNSET, timeline=page.timeline or UNSET)
    if media_type == JSON:
        return json_encoder.encode(body)
    try:
        return msgspec.msgpack.encode(body)
    except OverflowError:
        # msgpack has no integer past 64 bits, so such a one goes as text, like a decimal.
        return msgspec.msgpack.encode(_with_long_integers_as_text(body))


def _with_long_integers_as_text(value: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        fields = ((it.encode_name, getattr(value, it.name)) for it in msgspec.structs.fields(value))
        return {name: _with_long_integers_as_text(member) for name, member in fields if member is not UNSET}
    if isinstance(value, dict):
        return {key: _with_long_integers_as_text(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_long_integers_as_text(member) for member in value]
    return str(value) if isinstance(value, int) and abs(value) > MAX_INTEGER else value


ROUTES = [
    Route(
        "GET",
        "/v1/events",
        ("read",),
        "The feed, as JSON, NDJSON, msgpack or SSE by Accept.",
        list_events,
        FeedQuery,
        reply=EventPage,
    )
]
