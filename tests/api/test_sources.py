import json

import pytest

FACTS = {"modules": {"": "."}, "folders": {".": {"acme_thing.a": {"file": "main.tf", "line": 7}}}}


def location_with(wire, source):
    remote, wanted = {"a": {"zone": "westeurope"}}, {"a": {"zone": "West Europe"}}
    wire.apply(wire.plan({}, wanted, source=source))
    (finding,) = wire.plan(remote, wanted, source=source)["findings"]
    return finding["location"]


def test_the_same_facts_have_one_id_and_locate_a_finding(daemon, wire, stack):
    first = daemon.post("/v1/sources", json=FACTS, stack=stack)
    assert daemon.post("/v1/sources", json.dumps(FACTS, indent=2, sort_keys=True), stack=stack) == first
    assert daemon.events(stack) == []
    assert location_with(wire, first["id"]) == "main.tf:7"


@pytest.mark.parametrize("source", ["0" * 32, "no such ID"])
def test_an_unknown_id_costs_detail_only(wire, source):
    assert location_with(wire, source) is None


def test_another_stacks_facts_are_not_used(daemon, wire, stack):
    assert location_with(wire, daemon.post("/v1/sources", json=FACTS, stack=f"{stack}-other")["id"]) is None


@pytest.mark.parametrize("body", ["", "{}", json.dumps(FACTS).replace("main.tf", r"\u001b[2J")])
def test_anything_else_is_refused(daemon, stack, body):
    reply = daemon.http.post("/v1/sources", content=body, params={"stack": stack})
    assert reply.is_client_error
    assert "not the facts of a source" in reply.text
