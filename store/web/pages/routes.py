"""Which page is where, and the static files."""

from importlib.resources import files

from aiohttp import web

from store.errors import NotFoundError
from store.web.pages import activity, alerting, finding, fleet, history, signing_in, stack, tokens
from store.web.pages.handlers import Handler, serving, showing, submitting
from store.web.pages.page_request import PageRequest

_STATIC = {"style.css": "text/css", "pages.js": "text/javascript", "icon.svg": "image/svg+xml"}
# `terraform login` opens this path, whatever discovery says.
LOGIN_PATH = "/app/settings/tokens"


async def home(visit: PageRequest) -> web.Response:
    return visit.go_to(visit.link(""))


async def to_login(visit: PageRequest) -> web.Response:
    return visit.go_to(visit.link("login"))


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
    ("GET", LOGIN_PATH, serving(to_login, signed_in=False)),
    ("GET", "/ui/static/{name}", serving(static, signed_in=False)),
    ("GET", "/ui/sign-in", serving(signing_in.sign_in, signed_in=False)),
    ("POST", "/ui/sign-in", serving(signing_in.sign_in, signed_in=False)),
    ("GET", "/ui/sign-in/provider", serving(signing_in.to_provider, signed_in=False)),
    ("GET", "/ui/sign-in/callback", serving(signing_in.from_provider, signed_in=False)),
    ("POST", "/ui/sign-out", submitting(signing_in.sign_out, fleet.stacks)),
    ("GET", "/ui/", showing(fleet.stacks)),
    ("GET", "/ui/problems", showing(fleet.problems)),
    ("GET", "/ui/problem", showing(fleet.problem)),
    ("GET", "/ui/digest", showing(fleet.digest)),
    ("GET", "/ui/stacks/{stack:.+}", showing(stack.overview)),
    ("GET", "/ui/resource", showing(history.resource)),
    ("GET", "/ui/diff", showing(history.diff)),
    ("GET", "/ui/runs/{id}", showing(history.run)),
    ("GET", "/ui/findings/{id}", showing(finding.show)),
    ("POST", "/ui/findings/{id}", submitting(finding.act, finding.show)),
    ("GET", "/ui/search", showing(activity.search)),
    ("GET", "/ui/events", showing(activity.events)),
    ("GET", "/ui/events/next", serving(activity.next_events)),
    ("GET", "/ui/deliveries", showing(alerting.deliveries)),
    ("POST", "/ui/deliveries", submitting(alerting.send, alerting.deliveries)),
    ("POST", "/ui/deliveries/{id}", submitting(alerting.send, alerting.deliveries)),
    ("GET", "/ui/destinations", showing(alerting.destinations)),
    ("POST", "/ui/destinations", submitting(alerting.manage, alerting.destinations)),
    ("GET", "/ui/tokens", showing(tokens.listing)),
    ("POST", "/ui/tokens", submitting(tokens.manage, tokens.listing)),
    ("GET", "/ui/login", showing(tokens.login)),
    ("POST", "/ui/login", submitting(tokens.log_in, tokens.login)),
    ("GET", "/ui/{rest:.+}", showing(nowhere)),
]
