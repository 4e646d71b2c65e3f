"""The application: every route, and the few that speak of the daemon itself."""

import asyncio

from aiohttp import web
from aiohttp.log import server_logger

from store.contract.service import Health
from store.errors import BadRequestError, UnavailableError
from store.service.access import SCOPES
from store.web import openapi
from store.web.cloud.routes import CLOUD_ROUTES
from store.web.context import CONTEXT, ApiRequest, Context
from store.web.pages.routes import PAGES
from store.web.replies import json_reply, problems, without_client_faults
from store.web.routes import admin, api, backend, feed, monitoring, stacks, watches
from store.web.routing import Document, Route


async def alive(call: ApiRequest) -> web.Response:
    return json_reply(Health())


async def ready(call: ApiRequest) -> web.Response:
    try:
        await asyncio.to_thread(call.store.database.check_ready)
    except UnavailableError:
        # No token is needed here, so the database's own words stay in the log.
        raise UnavailableError("the database is not available") from None
    return json_reply(Health())


async def describe(call: ApiRequest) -> web.Response:
    servers = {"servers": [{"url": call.context.prefix}]} if call.context.prefix else {}
    return json_reply(openapi.document(ROUTES) | servers)


ROUTES: list[Route] = [
    *backend.ROUTES,
    *api.ROUTES,
    *stacks.ROUTES,
    *feed.ROUTES,
    *watches.ROUTES,
    *admin.ROUTES,
    *monitoring.ROUTES,
    Route("GET", "/healthz", None, "The process is up.", alive, reply=Health),
    Route("GET", "/readyz", None, "The database answers.", ready, reply=Health),
    Route(
        "GET",
        "/openapi.json",
        SCOPES,
        "This document.",
        describe,
        reply=Document("application/json", "An OpenAPI 3.1 document."),
    ),
]
HANDLERS = [*((it.method, it.path, it.serve) for it in (*ROUTES, *CLOUD_ROUTES)), *PAGES]


async def _wrong_prefix(request: web.Request) -> web.Response:
    """Answer a path with the wrong prefix with a 400, because Terraform would take a 404 for an empty state."""
    raise BadRequestError("this path has a prefix that is not the daemon's. Check the address, and `path_prefix`")


async def _add_headers(request: web.Request, reply: web.StreamResponse) -> None:
    reply.headers.setdefault("Cache-Control", "no-store")
    reply.headers["X-Content-Type-Options"] = "nosniff"
    reply.headers["Server"] = "driftlog"


def make_app(context: Context) -> web.Application:
    app = web.Application(middlewares=[monitoring.observe, problems])
    app[CONTEXT] = context
    server_logger.addFilter(without_client_faults)
    app.on_response_prepare.append(_add_headers)
    for method, path, handler in HANDLERS:
        # A proxy may strip the prefix or leave it.
        for spelling in {path, context.prefix + path}:
            app.router.add_route(method, spelling, handler)
    app.router.add_route("GET", "/{prefix:.+}/{kind:state|outputs}/{stack:.+}", _wrong_prefix)
    return app
