"""The OpenAPI document, against the specification and against what the server routes."""

import re

import pytest
from openapi_spec_validator import validate

from store.events.envelope import TYPES
from tests.support.contract import Contract
from tests.support.daemon import eventually
from tests.support.files import PLAN, Stack, plan, send_case, state

pytestmark = pytest.mark.sqlite_only


def operations(daemon):
    paths = daemon.get("/openapi.json")["paths"]
    return {(name.removeprefix("x-").upper(), path): it for path, item in paths.items() for name, it in item.items()}


def test_it_is_valid(daemon):
    validate(daemon.get("/openapi.json"))


def test_each_operation_is_served_and_asks_for_a_token_as_it_says(daemon):
    stranger = daemon.client(None)
    for (method, path), operation in operations(daemon).items():
        status = stranger.request(method, re.sub(r"\{\w+\}", "x", path)).status_code
        assert status in ((401, 429) if operation["security"] else (200,)), (method, path)


def test_each_operation_has_an_id_of_its_own_and_each_event_a_schema(daemon):
    ids = [it["operationId"] for it in operations(daemon).values()]
    assert len(set(ids)) == len(ids) and all(re.fullmatch("[a-z][a-z_]+", it) for it in ids)
    conditions = daemon.get("/openapi.json")["components"]["schemas"]["Event"]["allOf"]
    assert {it["if"]["properties"]["type"]["const"] for it in conditions} == set(TYPES)


def test_real_replies_events_and_alerts_are_as_the_document_says(start_daemon, receiver):
    daemon = start_daemon()
    contract = Contract(daemon)

    def check(reply):
        reply.read()
        contract.check_reply(reply)

    daemon.http.event_hooks["response"].append(check)
    daemon.post("/v1/webhooks", json={"url": receiver.url, "types": ["*"]})
    for name in ("late-computed", "sensitive-volatile", "failed-partial-apply", "vault-two-stacks", "changed-outside"):
        list(send_case(daemon, name, name))
    wire, small, large = Stack(daemon, "own"), {"a": {"size": 1}}, {"a": {"size": 2}}
    wire.deploy(small)
    for serial, things in enumerate((small, large, {}), 1):
        wire.run(state(serial, things, outputs={"size": {"value": serial, "type": "number"}}))
    daemon.post("/v1/rollbacks", stack="own", version="2")
    wire.lock("stuck", PLAN)
    daemon.post("/v1/plans", plan(large, small, stored=small), stack="own", speculative=True)
    daemon.post("/v1/mutes", json={"stack": "*", "cause": "volatile-value", "reason": "known"})
    daemon.post("/v1/accepts", json={"stack": "vault-two-stacks/*", "reason": "reported"})
    daemon.cli("prune", "--keep", "2", "--stack", "own", *daemon.location)
    for path in ("stacks", "runs", "versions", "resources", "outputs", "mutes", "suppressed", "deliveries", "webhooks"):
        assert path in daemon.get(f"/v1/{path}")
    for finding in daemon.get("/v1/findings", status="all")["findings"]:
        daemon.get(f"/v1/findings/{finding['id']}")
    daemon.get("/v1/history", stack="own", address="acme_thing.a")
    daemon.get("/v1/diff", stack="own", before="3")
    daemon.get("/v1/search", type="acme_thing")
    assert daemon.http.get("/v1/findings/none").status_code == 404
    assert len({it["type"] for it in daemon.events("*")}) > 15
    eventually(lambda: not daemon.get("/v1/deliveries", status="pending")["deliveries"] and len(receiver.messages) > 50)
    for message in list(receiver.messages):
        contract.check_alert(message.json)


def test_a_reply_that_strays_from_the_document_is_noticed(daemon):
    contract, event = Contract(daemon), {"$ref": "#/components/schemas/Event"}
    good = {"position": 1, "id": "e", "stack": "s", "type": "lock.released", "version": 1, "time": "t"}
    contract.check(event, good | {"data": {"id": "x"}})
    for data in ({}, {"id": 5}, {"id": "x", "undescribed": 1}):
        with pytest.raises(AssertionError):
            contract.check(event, good | {"data": data})
