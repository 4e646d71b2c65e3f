"""The application: every route, and the few that speak of the daemon itself."""

import asyncio

from aiohttp import web

from store.errors import UnavailableError
from store.service.access import SCOPES
from store.web import admin, api, backend, feed, monitoring, openapi, watches
from store.web.context import CONTEXT, Call, Context
from store.web.replies import json_reply, problems
from store.web.routing import Route


async def alive(call: Call) -> web.Response:
    return json_reply({"status": "ok"})


async def ready(call: Call) -> web.Response:
    try:
        await asyncio.to_thread(call.store.head)
    except UnavailableError:
        # No token is needed here, so the database's own words stay in the log.
        raise UnavailableError("the database is not available") from None
    return json_reply({"status": "ok"})


async def describe(call: Call) -> web.Response:
    return json_reply(openapi.document(ROUTES))


ROUTES: list[Route] = [
    *backend.ROUTES,
    *api.ROUTES,
    *feed.ROUTES,
    *watches.ROUTES,
    *admin.ROUTES,
    *monitoring.ROUTES,
    Route("GET", "/healthz", None, "The process is up.", alive),
    Route("GET", "/readyz", None, "The database answers.", ready),
    Route("GET", "/openapi.json", SCOPES, "This document.", describe),
]


async def _add_headers(request: web.Request, reply: web.StreamResponse) -> None:
    reply.headers.setdefault("Cache-Control", "no-store")
    reply.headers["X-Content-Type-Options"] = "nosniff"
    reply.headers["Server"] = "driftlog"


def make_app(context: Context) -> web.Application:
    app = web.Application(middlewares=[monitoring.observe, problems])
    app[CONTEXT] = context
    app.on_response_prepare.append(_add_headers)
    for route in ROUTES:
        app.router.add_route(route.method, route.path, route.serve)
    return app
