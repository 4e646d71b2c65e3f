"""Every route, against a table of who may use it that is written apart from the routes themselves."""

import json
import re

import pytest

from store.web.app import ROUTES
from tests.support.contract import Contract
from tests.support.daemon import eventually
from tests.support.files import Stack, case_file, lock_body, plan, send_case, state

SCOPES = ("read", "outputs", "record", "state:read", "state:write", "admin")
ANYONE, ANY_TOKEN = "anyone", " ".join(SCOPES)
PACE = {"replan_delay_seconds": 0, "confirm_seconds": 0, "retry_seconds": 0, "lease_seconds": 60}
THINGS, CHANGED = {"a": {"size": 1}}, {"a": {"size": 2}}
SELECTION = {"reason": "known", "finding": "FINDING"}
# These name no stack, and answer a token for other stacks with what is its own.
NAME_NO_STACK = {"GET /metrics", "GET /openapi.json", "GET /healthz", "GET /readyz"}
NAME_NO_STACK |= {"GET /v1/tokens", "GET /v1/webhooks", "DELETE /v1/tokens/none", "DELETE /v1/read-tokens/none"}

# The scopes that will do besides `admin`, and a request: method, target, body.
TABLE = [
    ("state:read", "GET /state/STACK", None),
    ("state:write", "POST /state/STACK", state(1, THINGS)),
    ("state:write", "LOCK /state/STACK", lock_body("one")),
    ("state:write", "UNLOCK /state/STACK", lock_body("one")),
    ("state:write", "PUT /state/STACK", state(1, THINGS)),
    ("state:write", "POST /lock/STACK", lock_body("two")),
    ("state:write", "PUT /lock/STACK", lock_body("two")),
    ("state:write", "DELETE /lock/STACK", lock_body("two")),
    ("read", "GET /v1/stacks?stack=STACK", None),
    ("read", "GET /v1/runs?stack=STACK", None),
    ("read record", "GET /v1/runs?stack=STACK&digest=abc", None),  # A pipeline looks up its saved plan.
    ("read", "GET /v1/findings?stack=STACK", None),
    ("read", "GET /v1/digest?stack=STACK", None),
    ("read", "GET /v1/suppressed?stack=STACK", None),
    ("read", "GET /v1/findings/FINDING", None),
    ("read", "GET /v1/findings/FINDING/report", None),
    ("record", "POST /v1/fixes?stack=STACK", {"finding": "FINDING", "plan": "PLAN", "remedy": "a", "proved": False}),
    ("record", "POST /v1/mutes", SELECTION),
    ("record", "POST /v1/accepts", SELECTION),
    ("read", "GET /v1/mutes?stack=STACK", None),
    ("record", "DELETE /v1/mutes/MUTE", None),
    ("read", "GET /v1/resources?stack=STACK", None),
    ("read outputs", "GET /v1/outputs?stack=STACK", None),
    ("outputs state:read", "GET /outputs/STACK", None),
    ("read", "GET /v1/history?stack=STACK&address=acme_thing.a", None),
    ("read", "GET /v1/search?stack=STACK&type=acme_thing", None),
    ("read", "GET /v1/versions?stack=STACK", None),
    ("read", "GET /v1/versions/current?stack=STACK", None),
    ("state:read", "GET /v1/versions/current/state?stack=STACK", None),
    ("read", "GET /v1/diff?stack=STACK&before=current", None),
    ("state:write", "POST /v1/rollbacks?stack=STACK&version=current&dry_run=true", None),
    ("read", "GET /v1/events?stack=STACK", None),
    ("record", "PUT /v1/stacks?stack=STACK", {"confirm": False}),
    ("record", "POST /v1/plans?stack=STACK", plan(THINGS, CHANGED)),
    ("read record", "GET /v1/plans/PLAN?stack=STACK", None),  # A pipeline asks for its saved plan's warnings.
    ("read record", "GET /v1/plans/PLAN/changes?stack=STACK", None),
    ("record", "GET /v1/known?stack=STACK", None),
    ("record", "POST /v1/refreshes?stack=STACK", plan(THINGS, THINGS)),
    ("record", "POST /v1/applies?stack=STACK&status=succeeded", None),
    ("record", "POST /v1/states?stack=STACK", state(1, THINGS)),
    ("record", "POST /v1/schemas?stack=STACK", b"{}"),
    ("record", "GET /v1/schemas?stack=STACK", None),
    ("record", "POST /v1/sources?stack=STACK", b"{}"),
    ("record", "PUT /v1/watches", {"watcher": "w", "pace": PACE, "stacks": {"STACK": {"interval": 3600}}}),
    ("read", "GET /v1/watches?stack=STACK", None),
    ("record", "POST /v1/leases", {"watcher": "w", "stacks": ["STACK"]}),
    ("record", "PUT /v1/leases/none?stack=STACK", None),
    ("record", "PUT /v1/leases/none/source?stack=STACK", {"commit": "abc1234", "commits": 0}),
    ("record", "POST /v1/leases/none?stack=STACK", {"result": "checked"}),
    ("record", "DELETE /v1/watches?stack=STACK", None),
    ("", "POST /v1/read-tokens", {"stacks": ["STACK"], "seconds": 60}),  # It takes `record` and `state:read` together.
    ("record", "DELETE /v1/read-tokens/none", None),
    ("", "POST /v1/stacks/rename?stack=STACK&to=STACK", None),
    ("", "POST /v1/stacks/archive?stack=STACK", None),
    ("", "POST /v1/stacks/unarchive?stack=STACK", None),
    ("state:write", "DELETE /state/STACK", None),
    ("", "POST /v1/tokens", {"name": "made", "scopes": ["read"], "stacks": ["STACK"]}),
    ("", "GET /v1/tokens", None),
    ("", "DELETE /v1/tokens/none", None),
    (None, "POST /v1/tokens/exchange", None),  # No scope will do: it takes an OIDC token.
    ("", "GET /v1/deliveries?stack=STACK", None),
    ("", "POST /v1/deliveries/DELIVERY/resend", None),
    ("", "POST /v1/webhooks", {"stacks": ["STACK"]}),
    ("", "GET /v1/webhooks", None),
    ("", "POST /v1/webhooks/WEBHOOK/test", None),
    ("", "POST /v1/webhooks/WEBHOOK/enable", None),
    ("", "POST /v1/webhooks/WEBHOOK/rotate", {}),
    ("", "DELETE /v1/webhooks/WEBHOOK", None),
    ("read", "GET /metrics", None),
    (ANY_TOKEN, "GET /openapi.json", None),
    (ANYONE, "GET /healthz", None),
    (ANYONE, "GET /readyz", None),
]


def route_of(request):
    method, target = request.split()
    path = target.partition("?")[0].replace("STACK", "{stack:(?s:.*)}")
    for stand_in in ("FINDING", "PLAN", "MUTE", "DELIVERY", "WEBHOOK", "current", "none"):
        path = path.replace(stand_in, "{id}")
    return method, path


def drifted(daemon, name):
    """A stack with a state, a finding, a mute, a delivery and a lock that was released."""
    wire = Stack(daemon, name)
    wire.deploy(THINGS)
    wire.run(state(1, THINGS, outputs={"size": {"value": 1, "type": "number"}}))
    judged = wire.plan(CHANGED, THINGS, stored=THINGS)
    [finding] = judged["findings"]
    [delivery, *_] = eventually(lambda: wire.get("deliveries"))
    mute = daemon.post("/v1/mutes", json={"reason": "known", "stack": name, "address": "other.*"})
    return {
        "STACK": name,
        "PLAN": judged["id"],
        "FINDING": finding["id"],
        "MUTE": mute["id"],
        "DELIVERY": delivery["id"],
    }


def ask(daemon, token, names, request, body):
    def filled(text):
        for stand_in, name in names.items():
            text = text.replace(stand_in, name)
        return text

    method, target = filled(request).split()
    sent = daemon.http.build_request(method, target, content=filled(json.dumps(body)) if type(body) is dict else body)
    del sent.headers["Authorization"]
    sent.headers.update({"Authorization": f"Bearer {token}"} if token else {})
    return daemon.http.send(sent)


@pytest.fixture
def names(daemon, stack, receiver):
    webhook = daemon.post("/v1/webhooks", json={"url": receiver.url, "stacks": [f"{stack}/*"]})
    return drifted(daemon, f"{stack}/hidden") | {"WEBHOOK": webhook["id"]}


def test_the_table_lists_every_route():
    assert {route_of(request) for _, request, _ in TABLE} == {(it.method, it.path) for it in ROUTES}


@pytest.mark.sqlite_only
def test_every_route_with_every_scope_and_with_a_token_for_other_stacks(daemon, stack, names):
    tokens = {scope: daemon.new_token(scope, name=f"holds {scope}") for scope in SCOPES}
    elsewhere = daemon.new_token(*SCOPES, stacks=[f"{stack}/hid", f"{stack}/hidden/*", f"{stack}/HIDDEN"])
    position, actors, contract = 0, set(), Contract(daemon)

    def new_actors():
        nonlocal position
        page = daemon.get("/v1/events", stack=names["STACK"], after=position)
        position = page["next"]
        return {event["actor"] for event in page["events"]} - {"driftlog"}

    assert new_actors() == {"admin"}
    for allowed, request, body in TABLE:
        may = [] if allowed is None else SCOPES if allowed == ANYONE else [*allowed.split(), "admin"]
        denied = [tokens[scope] for scope in SCOPES if scope not in may]
        for token in denied if request in NAME_NO_STACK else [*denied, elsewhere]:
            reply = ask(daemon, token, names, request, body)
            assert reply.status_code == 403, (request, reply.text)
            assert "STACK" in f"{request}{body}" or "hidden" not in reply.text, request
        assert ask(daemon, None, names, request, body).status_code == (200 if allowed == ANYONE else 401), request
        assert not new_actors(), request
        for scope in may:
            reply = ask(daemon, tokens[scope], names, request, body)
            assert reply.status_code not in (401, 403) and not reply.is_server_error, (request, scope, reply.text)
            assert reply.is_success or not request.startswith("GET"), (request, scope, reply.text)
            contract.check_reply(reply)
            actors |= (acted := new_actors())
            assert acted <= {f"holds {scope}"}, request
    assert {"holds record", "holds state:write"} <= actors


def test_what_spans_stacks_keeps_to_the_tokens_patterns(daemon, stack, names):
    drifted(daemon, f"{stack}/shown")
    daemon.post("/v1/mutes", json={"reason": "known", "stack": f"{stack}/hidden*", "address": "other.*"})
    # In SQL an underscore is a wildcard, and SQLite's LIKE ignores case.
    token = daemon.new_token("admin", stacks=[f"{stack}/sh*", f"{stack}/hidde_*", f"{stack}/HID*"])
    lists = [
        it for _, it, _ in TABLE if it.startswith("GET") and "stack=" in it and not re.search("current|digest|PLAN", it)
    ]
    empty_here = ("GET /v1/schemas", "GET /v1/watches", "GET /v1/suppressed", "GET /v1/known")
    lists = [it for it in lists if it.split("?")[0] not in empty_here]
    for request in [*lists, "GET /metrics"]:
        for glob in ("*", f"{stack}/*"):
            reply = ask(daemon, token, {"STACK": glob}, request, None)
            assert f"{stack}/shown" in reply.text and "hidden" not in reply.text, (request, reply.text)
    with daemon.client(token) as http:
        for kind in ("application/x-ndjson", "application/msgpack"):
            feed = http.get("/v1/events", headers={"Accept": kind}).content
            assert b"/shown" in feed and b"hidden" not in feed
        with http.stream("GET", "/v1/events", headers={"Accept": "text/event-stream"}) as stream:
            assert "/shown" in next(line for line in stream.iter_lines() if line.startswith("data:"))
        assert http.post("/v1/mutes", json={"reason": "known", "stack": f"{stack}/*"}).status_code == 403


@pytest.mark.sqlite_only
def test_another_stacks_ids_do_not_work_under_ones_own_stack(daemon, stack, names):
    own, hidden = f"{stack}/own", Stack(daemon, names["STACK"])
    Stack(daemon, own).run(state(1, {}))
    version, planned = f"@{hidden.get('versions')[0]['position']}", hidden.get("runs", kind="plan")[0]["id"]
    token = daemon.new_token(*SCOPES, stacks=[own])
    assert daemon.get(f"/v1/versions/{version}", stack=hidden.name)
    for request in (
        f"GET /v1/versions/{version}?stack={own}",
        f"GET /v1/versions/{version}/state?stack={own}",
        f"GET /v1/diff?stack={own}&before={version}",
        f"POST /v1/rollbacks?stack={own}&version={version}",
        f"POST /v1/applies?stack={own}&status=succeeded&plan={planned}",
    ):
        reply = ask(daemon, token, {}, request, None)
        assert reply.is_client_error and "hidden" not in reply.text, (request, reply.text)


@pytest.mark.sqlite_only
def test_a_finding_names_another_stack_only_to_those_who_may_read_it(daemon, stack):
    *_, (step, own, reply) = send_case(daemon, "aws-two-stacks", stack)
    other = f"{stack}/b"
    [finding, *_] = [it for it in reply["findings"] if other in json.dumps(it)]
    paths = [f"/v1/{it}" for it in ("findings?status=all", f"findings/{finding['id']}/report", "events")]
    paths += [f"/v1/findings/{finding['id']}"]
    for stacks, is_named in (([own, other], True), ([own], False)):
        with daemon.client(daemon.new_token("read", "record", stacks=stacks)) as http:
            body, query = case_file(f"aws-two-stacks/{step['file']}"), {"stack": own, **step.get("query", {})}
            for answer in (http.post("/v1/plans", params=query, content=body), *map(http.get, paths)):
                assert answer.is_success and "ownership-conflict" in answer.text, answer.text
                assert (other in answer.text) == is_named, answer.url
            for path in ("/v1/stacks", "/v1/runs", f"/v1/history?address={finding['address']}", "/metrics"):
                assert is_named or other not in http.get(path).raise_for_status().text, path
