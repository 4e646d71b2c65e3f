"""Prometheus metrics, and the log line of each request."""

import asyncio
import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, Metric

from store.web.context import ACTOR, CONTEXT, IN_CLEAR, STACK, ApiRequest
from store.web.metrics import gauge, store_metrics
from store.web.routing import Document, Route

log = logging.getLogger("store.requests")

_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
_REPLY = Document("text/plain", "Metrics in the text format of Prometheus.")


@web.middleware
async def observe(request: web.Request, handler: Handler) -> web.StreamResponse:
    """The query is left out of the log, for a search can hold a secret."""
    started = time.monotonic()
    reply = await handler(request)
    if resource := request.match_info.route.resource:
        request.app[CONTEXT].requests[resource.canonical, request.method, reply.status] += 1
    is_routine = request.method == "GET" and reply.status < HTTPStatus.BAD_REQUEST and not request.get(IN_CLEAR)
    level = logging.DEBUG if is_routine else logging.INFO
    if log.isEnabledFor(level):
        fields = {"method": request.method, "path": request.path[:300], "status": reply.status}
        if request.get(IN_CLEAR):
            fields["stack"] = (request.get(STACK) or request.match_info.get("stack") or request.query.get("stack", ""))[
                :300
            ]
        seconds = round(time.monotonic() - started, 4)
        who = {"actor": request.get(ACTOR), "peer": request.remote}
        log.log(level, "request", extra={"fields": fields | who | {"seconds": seconds}})
    return reply


@dataclass
class _Collected:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


async def metrics(call: ApiRequest) -> web.Response:
    families: list[Metric] = await asyncio.to_thread(lambda: list(store_metrics(call.store, call.by)))
    if "*" in call.by.stacks:
        requests = CounterMetricFamily(
            "driftlog_requests", "Requests to this daemon.", labels=["route", "method", "status"]
        )
        for (route, method, status), count in call.context.requests.items():
            requests.add_metric([route, method, str(status)], count)
        families += [
            requests,
            gauge("open_streams", "Feed readers of this daemon.", [], [([], call.context.open_streams)]),
        ]
    body = await asyncio.to_thread(generate_latest, _Collected(families))
    return web.Response(body=body, headers={"Content-Type": _EXPOSITION})


ROUTES = [
    Route(
        "GET",
        "/metrics",
        ("read",),
        "Prometheus metrics, for the stacks that the token may see.",
        metrics,
        reply=_REPLY,
    )
]
