"""Sending a large reply in portions, which a reader must take in time."""

import asyncio
from contextlib import suppress

from aiohttp import web

from store.web.context import ApiRequest

# What a reader must take in each `slow_reader_seconds`.
PORTION = 256 * 1024


async def large_reply(call: ApiRequest, body: bytes, headers: dict[str, str]) -> web.StreamResponse:
    """Handed over whole, the body would be copied into the socket's buffer and stay there for as long as it liked."""
    if len(body) <= PORTION:
        return web.Response(body=body, headers=headers)
    reply = web.StreamResponse(headers=headers)
    reply.content_length = len(body)
    with suppress(ConnectionError):
        await reply.prepare(call.request)
        await send(call, reply, body)
    return reply


async def send(call: ApiRequest, reply: web.StreamResponse, body: bytes) -> None:
    try:
        for start in range(0, len(body), PORTION):
            async with asyncio.timeout(call.context.settings.limits.slow_reader_seconds):
                await reply.write(body[start : start + PORTION])
    except TimeoutError:
        if call.request.transport:
            call.request.transport.abort()
        raise ConnectionAbortedError from None
