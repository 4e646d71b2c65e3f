"""Which page is where, signing in and out, and the static files."""

import asyncio
from importlib.resources import files

from aiohttp import web

from store.errors import ForbiddenError, NotFoundError, ThrottledError, UnauthenticatedError
from store.web.auth.authentication import principal_of
from store.web.pages import activity, finding, fleet, stack
from store.web.pages.page_request import Handler, PageRequest, serving, showing, submitting
from store.web.pages.session import begin_session, end_session

_STATIC = {"style.css": "text/css", "pages.js": "text/javascript", "icon.svg": "image/svg+xml"}


async def sign_in(visit: PageRequest) -> web.Response:
    if visit.request.method == "GET":
        return visit.page("sign_in")
    token = (await visit.form()).get("token", "").strip()
    try:
        (await principal_of(token, visit.request, visit.context)).require("read")
    except (UnauthenticatedError, ForbiddenError, ThrottledError) as refusal:
        return visit.page("sign_in", refusal.status, problem=str(refusal))
    wanted = visit.request.query.get("next", "")
    is_ours = wanted.startswith(visit.link("")) and wanted.isascii() and wanted.isprintable()
    reply = visit.go_to(wanted if is_ours else visit.link(""))
    await asyncio.to_thread(begin_session, visit.request, reply, visit.context, token)
    return reply


def sign_out(visit: PageRequest, form: dict[str, str]) -> web.Response:
    reply = visit.go_to(visit.link("sign-in"))
    end_session(reply, visit.context, visit.session)
    return reply


async def home(visit: PageRequest) -> web.Response:
    return visit.go_to(visit.link(""))


async def static(visit: PageRequest) -> web.Response:
    name = visit.request.match_info["name"]
    if name not in _STATIC:
        raise NotFoundError("there is no such file")
    body = (files(__package__) / "static" / name).read_bytes()
    return web.Response(
        body=body, content_type=_STATIC[name], charset="utf-8", headers={"Cache-Control": "max-age=300"}
    )


def nowhere(visit: PageRequest) -> web.Response:
    raise NotFoundError("there is no such page")


PAGES: list[tuple[str, str, Handler]] = [
    ("GET", "/", serving(home, signed_in=False)),
    ("GET", "/ui", serving(home, signed_in=False)),
    ("GET", "/ui/static/{name}", serving(static, signed_in=False)),
    ("GET", "/ui/sign-in", serving(sign_in, signed_in=False)),
    ("POST", "/ui/sign-in", serving(sign_in, signed_in=False)),
    ("POST", "/ui/sign-out", submitting(sign_out)),
    ("GET", "/ui/", showing(fleet.stacks)),
    ("GET", "/ui/problems", showing(fleet.problems)),
    ("GET", "/ui/problem", showing(fleet.problem)),
    ("GET", "/ui/stacks/{stack:.+}", showing(stack.overview)),
    ("GET", "/ui/resource", showing(stack.resource)),
    ("GET", "/ui/diff", showing(stack.diff)),
    ("GET", "/ui/findings/{id}", showing(finding.show)),
    ("POST", "/ui/findings/{id}", submitting(finding.act)),
    ("GET", "/ui/search", showing(activity.search)),
    ("GET", "/ui/events", showing(activity.events)),
    ("GET", "/ui/events/next", serving(activity.next_events)),
    ("GET", "/ui/deliveries", showing(activity.deliveries)),
    ("POST", "/ui/deliveries/{id}", submitting(activity.resend)),
    ("GET", "/ui/{rest:.+}", showing(nowhere)),
]
