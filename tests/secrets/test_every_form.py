"""A secret in any form and place shows to no scope, in no reply, page, alert or log."""

import os
import re
from itertools import pairwise
from random import Random
from typing import get_args

import pytest
from ahocorasick_rs import AhoCorasick

from store.service.access import SCOPES
from store.service.overview.apply_errors import MAX_ERRORS
from store.settings import WebhookFormat
from store.web.app import HANDLERS, ROUTES
from store.web.cloud.routes import CLOUD_ROUTES
from store.web.pages.stack import TabQuery
from tests.alerts.helpers import subscribe
from tests.secrets.forms import FORMS, planted
from tests.secrets.places import ORIGINS, PLACES, PROVIDER_FILE, in_apply_errors
from tests.support.daemon import Daemon, eventually
from tests.support.files import Stack, plan, state

SEED = int(os.environ.get("SECRETS_SEED", "1"))
# These give values in clear to the scopes that may use them at all.
IN_CLEAR = ("/state/{stack}", "/outputs/{stack}", "/v1/versions/{id}/state")
IN_CLEAR += (
    "/v1/tfe/state-versions/{id}/download",
    "/v1/tfe/workspaces/{id}/current-state-version-outputs",
    "/v1/tfe/state-version-outputs/{id}",
)
SCOPES_OF = {it.path: it.scopes or SCOPES for it in (*ROUTES, *CLOUD_ROUTES) if it.method == "GET"}
TABS = get_args(TabQuery.__annotations__["tab"])
# Lists show every finding and resource. So many of them are also asked for one by one.
SAMPLE = 2


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    (folder / "acme.toml").write_text(PROVIDER_FILE)
    started = Daemon(folder, config='log_level = "debug"\nprovider_files = ["acme.toml"]').start()
    started.scoped = {scope: started.client(started.new_token(scope)) for scope in SCOPES}
    yield started
    started.stop()


def cloud_urls(path, wire):
    organization, name = wire.name.split("/")
    if ("{id}" in path or "{name}" in path) and not wire.get("versions"):
        return []
    if "{id}" not in path:
        return [path.format(organization=organization, name=name)]
    found = wire.daemon.get(f"/v1/tfe/organizations/{organization}/workspaces/{name}")["data"]["id"]
    if "/workspaces/" not in path:
        found = wire.daemon.get(f"/v1/tfe/workspaces/{found}/current-state-version")["data"]["id"]
    return [path.format(id=found)]


def requests_for(path, wire, random):
    """A route that this does not know is asked with the stack alone, and must answer."""
    stack = {"stack": wire.name}

    def some(name, field):
        found = [it[field] for it in wire.get(name)]
        return random.sample(found, min(SAMPLE, len(found)))

    if path.startswith("/v1/tfe/"):
        return [(it, {}) for it in cloud_urls(path, wire)]
    if "findings/{id}" in path:
        return [(path.format(id=it), {}) for it in some("findings", "id")]
    if "plans/{id}" in path:
        return [(path.format(id=it["id"]), stack) for it in wire.get("runs", kind="plan") if it["recorded"]][:2]
    if "runs/{id}" in path:
        return [(path.format(id=it["id"]), stack) for it in wire.get("runs")][:3]
    if "versions/{id}" in path:
        return [(path.format(id=f"@{it['position']}"), stack) for it in wire.get("versions")][:2]
    if path.endswith("/diff"):
        versions = [f"@{it['position']}" for it in wire.get("versions")]
        return [(path, stack | {"before": old, "after": new}) for new, old in pairwise(versions)]
    if path.endswith(("/history", "/resource")):
        addresses = some("resources", "address") if wire.get("versions") else []
        return [(path, stack | {"address": it}) for it in addresses if "(sensitive" not in it]
    if path.endswith("/search"):
        return [(path, stack | {"type": "acme_thing"}), (path, stack | {"value": "now"})]
    if path.endswith("/problem"):
        link = re.findall(r'href="(/ui/problem\?[^"]*)"', wire.daemon.http.get("/ui/problems").text)
        return [(it.replace("&amp;", "&"), None) for it in random.sample(link, min(SAMPLE, len(link)))]
    if path == "/ui/stacks/{stack}":
        return [(path.format(**stack), {"tab": tab}) for tab in TABS]
    if path.startswith("/ui/sign-in/"):
        return []  # They need an identity provider, and read no stack.
    if path == "/openapi.json" and wire.name != "short/pin":
        return []  # It is slow to make, and the same for every stack.
    if path in ("/v1/resources", "/v1/outputs") and not wire.get("versions"):
        return []
    query = {"name": wire.name} if path in ("/ui/", "/ui/problems") else stack
    return [(path.format(name="style.css", rest="nowhere", **stack), query)]


def everything_shown(wire, random, scopes, *, only=None, refusals=False):
    """By scope and route. With `refusals`, a scope also asks for what it may not have."""
    shown = {}
    for route in (path for method, path, _ in HANDLERS if method == "GET"):
        path = re.sub(r"{(\w+):[^}]*}", r"{\1}", route)
        requests = requests_for(path, wire, random) if only is None or path in only else []
        for scope in scopes:
            allowed = scope in ("admin", *SCOPES_OF.get(route, ["read"]))
            if path not in IN_CLEAR if allowed else refusals:
                replies = [wire.daemon.scoped[scope].get(url, params=query) for url, query in requests]
                failed = [it for it in replies if it.status_code >= (400 if scope == "admin" else 500)]
                assert not failed or "{rest}" in path, (path, failed[0].text)
                shown[scope, path] = "".join(f"{it.headers.items()}{it.text}" for it in replies)
    for kind in ("application/x-ndjson", "application/msgpack"):
        reply = wire.daemon.http.get("/v1/events", params={"stack": wire.name}, headers={"Accept": kind})
        shown["admin", kind] = reply.text
    return shown


def leaks(shown, copies):
    traces = [(trace, it.form) for it in copies for trace in it.traces]
    search = AhoCorasick([trace for trace, _ in traces])
    found = {where: search.find_matches_as_indexes(text.lower(), overlapping=True) for where, text in shown.items()}
    return {where: {traces[at][1] for at, _, _ in matches} for where, matches in found.items() if matches}


class Pipeline:
    """A daemon as a pipeline's token sees it. It keeps the replies to uploads."""

    def __init__(self, daemon):
        self.http, self.get, self._daemon, self.replies = daemon.http, daemon.get, daemon, []

    def post(self, path, content=None, *, json=None, **query):
        reply = self._daemon.scoped["record"].post(path, content=content, json=json, params=query)
        assert reply.is_success, reply.text
        self.replies.append(reply.text)
        return reply.json()


def plant(place, wire, copies, receiver, formats):
    """Returns the replies to the uploads, and the alerts of each format."""
    hooks = {name: subscribe(wire, receiver, format=name, url=f"{receiver.url}/{name}") for name in formats}
    pipeline, before = Pipeline(wire.daemon), len(receiver.messages)
    place(Stack(pipeline, wire.name), copies)
    types = wire.types()
    expected = len(hooks) if {"drift.detected", "apply.failed"} & {*types} or place is in_apply_errors else 0

    def all_sent():
        listed = wire.get("deliveries", status="pending,delivered")
        return len({it["webhook"] for it in listed}) >= expected and all(it["status"] != "pending" for it in listed)

    eventually(all_sent)
    for hook in hooks.values():
        wire.daemon.http.delete(f"/v1/webhooks/{hook['id']}")
    alerts = "".join(f"{it.headers}{it.body.decode()}" for it in receiver.messages[before:])
    return {"uploads": "".join(pipeline.replies), "alerts": alerts}


def cases():
    for place in PLACES:
        size = MAX_ERRORS if place is in_apply_errors else len(FORMS)
        for start in range(0, len(FORMS), size):
            yield pytest.param(place, slice(start, start + size), id=f"{place.__name__}-{start}")


@pytest.mark.parametrize(("place", "forms"), list(cases()))
def test_no_form_of_a_secret_shows(daemon, receiver, place, forms):
    random = Random(f"{SEED} {place.__name__} {forms.start}")
    names = Random(SEED).sample(list(FORMS), len(FORMS))[forms]
    early, late = (Stack(daemon, f"{place.__name__}/{forms.start}-{it}") for it in ("early", "late"))
    copies, later = ([planted(random, form) for form in names] for _ in range(2))

    # While nothing marks them, every copy shows. So the search below would notice each.
    shown = plant(place, late, later, receiver, ["standard"] if place is in_apply_errors else [])
    shown |= everything_shown(late, random, ["admin"])
    assert set().union(*leaks(shown, later).values()) == set(names)
    random.choice(ORIGINS[1:3])(late, [it.secret for it in later])
    showed = {where[1] for where in leaks(shown, later)}
    assert leaks(everything_shown(late, random, ["admin"], only=showed), later) == {}

    random.choice(ORIGINS)(early, [it.secret for it in copies])
    shown = plant(place, early, copies, receiver, get_args(WebhookFormat))
    shown |= everything_shown(early, random, SCOPES) | {"log": daemon.log.read_text()}
    assert leaks(shown, copies) == {}
    assert leaks({"log": shown["log"]}, later) == {}
    assert "Traceback" not in shown["log"]


def test_a_short_secret_copied_within_its_resource_shows_nowhere(daemon, receiver):
    was, now = ({"a": {"input": pin, "output": [{"pin": pin}], "name": "visible"}} for pin in ("Zq7#pw", "Xk9#pw"))

    def place(wire, _):
        wire.run(state(1, was, sensitive=["input"]), state(2, now, sensitive=["input"]))
        wire.deploy(was, sensitive=["input"])
        wire.daemon.post("/v1/plans", plan(now, was, stored=was, sensitive=["input"]), stack=wire.name, config="1")

    wire = Stack(daemon, "short/pin")
    shown = plant(place, wire, [], receiver, get_args(WebhookFormat))
    shown |= everything_shown(wire, Random(SEED), SCOPES, refusals=True)
    assert "visible" in shown["read", "/v1/resources"] and "output" in shown["alerts"]
    assert [where for where, text in shown.items() if re.search("zq7#|xk9#", text.lower())] == []
