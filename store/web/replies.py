"""Sending replies, large ones in portions, and the one place where an error becomes an HTTP reply."""

import asyncio
import logging
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.typedefs import Handler

from store.contract.service import Problem
from store.errors import DriftlogError
from store.web.context import ApiRequest

log = logging.getLogger(__name__)

RETRY_AFTER_SECONDS = 2
json_encoder = msgspec.json.Encoder(decimal_format="number")


def json_reply(content: Any, status: int = 200) -> web.Response:
    return web.Response(body=json_encoder.encode(content), status=status, content_type="application/json")


def problem(status: int, detail: str) -> web.Response:
    # Bytes that were no text in the request must not break the reply that quotes them.
    body = json_encoder.encode(
        Problem(title=HTTPStatus(status).phrase, status=status, detail=detail.encode(errors="replace").decode())
    )
    reply = web.Response(body=body, status=status, content_type="application/problem+json")
    if status == HTTPStatus.UNAUTHORIZED:
        reply.headers["WWW-Authenticate"] = 'Bearer realm="driftlog"'
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        reply.headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    return reply


def without_client_faults(record: logging.LogRecord) -> bool:
    """Keep malformed requests out of aiohttp's log. It answers them with a 400, but logs them as a fault of ours."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


@web.middleware
async def problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except DriftlogError as error:
        if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            log.error("%s %r failed: %s", request.method, request.path, error)
        reply = problem(error.status, str(error))
    except web.HTTPError as error:
        reply = problem(error.status, f"there is no {request.method} {request.path}. /openapi.json lists the routes")
        if "Allow" in error.headers:
            reply.headers["Allow"] = error.headers["Allow"]
    except MemoryError:
        reply = problem(HTTPStatus.SERVICE_UNAVAILABLE, "the daemon is out of memory for this request")
    except Exception:
        log.exception("%s %r failed", request.method, request.path)
        reply = problem(HTTPStatus.INTERNAL_SERVER_ERROR, "driftlog failed. The daemon's log has the fault")
    if reply.status == HTTPStatus.REQUEST_TIMEOUT:
        reply.force_close()
    return reply


# What a reader must take in each `slow_reader_seconds`.
PORTION = 256 * 1024


async def large_reply(call: ApiRequest, body: bytes, headers: dict[str, str]) -> web.StreamResponse:
    """Send a large body in portions. Handed over whole, it would be copied into the socket's buffer and stay there."""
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
