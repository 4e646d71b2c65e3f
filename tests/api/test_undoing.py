"""What a plan would undo, what its apply overwrote, and a finding that returns."""

import json

import pytest

from tests.alerts.helpers import MOVED, V1, subscribe
from tests.support.files import plan, state

pytestmark = pytest.mark.sqlite_only

RUN = {"run": "run-7", "commit": "c0ffee0123456", "url": "https://ci.example/7"}


def drifted(wire, **query):
    return wire.plan(MOVED, V1, stored=V1, **query)


def accept(wire):
    return wire.daemon.post("/v1/accepts", json={"stack": wire.name, "reason": "incident 77"})


def accepted(reply):
    return [
        (it["path"], it["accepted"]["actor"], it["accepted"]["reason"]) for it in reply["warnings"] if it["accepted"]
    ]


def accept_silently(wire, expected, found):
    """The source does not set what drifted, so no plan shows it."""
    wire.deploy({"a": expected})
    source = {"root_module": {"resources": [{"address": "acme_thing.a", "expressions": {}}]}}
    body = plan({"a": found}, {"a": found}, stored={"a": expected}, configuration=source)
    (finding,) = wire.daemon.post("/v1/plans", body, stack=wire.name, config="1")["findings"]
    assert not finding["planned"]
    return accept(wire)


def test_a_plan_warns_of_the_drift_that_it_would_undo_without_its_secrets(wire):
    stored, found = {"a": {"size": 1, "key": "first-secret"}}, {"a": {"size": 9, "key": "second-secret"}}
    wire.deploy(stored, sensitive=["key"])
    reply = wire.plan(found, stored, stored=stored, sensitive=["key"])
    assert {it["finding"] for it in reply["warnings"]} == {it["id"] for it in reply["findings"]}
    assert {(it["kind"], it["path"], it["accepted"]) for it in reply["warnings"]} == {
        ("undoes", "size", None),
        ("undoes", "key", None),
    }
    assert "made outside Terraform: 9 -> 1." in json.dumps(reply["warnings"])
    assert "-secret" not in json.dumps(reply)


def test_a_value_that_never_converged_is_warned_of_beside_drift(wire):
    remote, wanted = {"a": {"zone": "westeurope"}, "b": {"size": 1}}, {"a": {"zone": "West Europe"}, "b": {"size": 1}}
    wire.apply(wire.plan({}, wanted))
    wire.plan(remote, wanted)
    reply = wire.plan(remote | {"b": {"size": 9}}, wanted | {"c": {}}, stored=remote, config="2")
    assert [(it["kind"], it["path"]) for it in reply["warnings"]] == [("undoes", "size"), ("leftover", "zone")]


def test_an_acceptance_is_named_until_it_is_lifted_even_for_an_older_plan(wire):
    wire.deploy(V1)
    older = drifted(wire)
    acceptance = accept(wire)
    again = wire.daemon.get(f"/v1/plans/{older['id']}", stack=wire.name)
    for reply in (again, drifted(wire), drifted(wire, speculative=True, config="2"), wire.plan(MOVED, V1)):
        assert accepted(reply) == [("size", "admin", "incident 77")]
        assert "accepted by admin" in reply["warnings"][0]["message"]
    assert accepted(wire.plan({"a": {"size": 5}}, V1, stored=V1, speculative=True)) == []
    wire.daemon.http.delete(f"/v1/mutes/{acceptance['id']}")
    assert accepted(drifted(wire)) == []


def test_no_apply_undoes_an_accepted_perpetual_diff(wire):
    remote, wanted = {"a": {"zone": "westeurope"}}, {"a": {"zone": "West Europe"}}
    wire.apply(wire.plan({}, wanted))
    wire.plan(remote, wanted)
    accept(wire)
    assert wire.plan(remote, wanted)["warnings"] == []


@pytest.mark.parametrize("saved", [False, True])
def test_accepted_silent_drift_is_named_when_a_plan_changes_its_value(wire, saved):
    coded, edited = {"tags": {"Team": "x"}, "size": 1}, {"tags": {"Team": "y"}, "size": 1}
    accept_silently(wire, coded, edited)
    stored = {"a": edited if saved else coded}
    assert wire.plan({"a": edited}, {"a": edited | {"size": 2}}, stored=stored, config="2")["warnings"] == []
    for _ in range(2):
        reply = wire.plan({"a": edited}, {"a": coded}, stored=stored, config="3")
        assert accepted(reply) == [('tags["Team"]', "admin", "incident 77")]
        wire.daemon.cli("prune", "--keep", "1", *wire.daemon.location)
    assert accepted(wire.plan({"a": edited}, {}, stored=stored, config="4")) != []


def test_in_a_list_only_the_accepted_element_counts(wire):
    def rules(*ports):
        return {"rules": [{"port": port} for port in ports]}

    accept_silently(wire, rules(443), rules(443, 22))
    now = {"a": rules(443, 22, 80)}
    assert accepted(wire.plan(now, {"a": rules(22, 80)}, config="2", speculative=True)) == []
    assert accepted(wire.plan(now, {"a": rules(443, 80)}, config="3", speculative=True)) != []


@pytest.mark.parametrize("way", ["plain", "speculative", "confirm"])
def test_drift_that_an_apply_overwrites_is_announced_and_names_the_apply(wire, receiver, way):
    wire.deploy(V1)
    if way == "confirm":
        wire.daemon.cli("configure", "--stack", wire.name, "--confirm")
    subscribe(wire, receiver, format="slack")
    planned = drifted(wire, speculative=way == "speculative", **RUN)
    assert [it["path"] for it in planned["warnings"]] == ["size"]
    assert wire.types("drift.*") == ["drift.detected"] * (way == "plain")
    assert len(planned["findings"]) == (way != "speculative")
    apply = wire.apply(planned)
    assert wire.plan(V1, V1, after=apply["id"])["findings"] == []

    assert wire.types("drift.*") == ["drift.detected", "drift.resolved"]
    (finding,) = wire.get("findings", status="resolved")
    assert (finding["resolution"], finding["before"], finding["returns"]) == ("fixed", 9, 0)
    assert finding["overwritten_by"].items() >= (RUN | {"apply": apply["id"]}).items()
    opened, resolved = (it.body.decode() for it in receiver.wait(2))
    assert "1 new finding" in opened
    assert f"The apply {apply['id']} of commit c0ffee01 by admin overwrote it." in resolved
    assert "overwrote it" in wire.daemon.http.get(f"/ui/findings/{finding['id']}").text
    wire.daemon.cli("verify", *wire.daemon.location)


def test_a_held_finding_is_announced_when_an_unrecorded_apply_ends_it(wire):
    wire.deploy(V1)
    wire.run(state(1, V1))
    wire.plan(V1, V1)
    wire.daemon.cli("configure", "--stack", wire.name, "--confirm")
    drifted(wire)
    wire.run(state(2, V1 | {"b": {}}))
    wire.plan(V1, V1)
    assert wire.types("drift.*") == ["drift.detected", "drift.resolved"]


def test_no_apply_is_named_for_what_it_did_not_write(wire):
    wire.deploy(V1)
    wire.apply(drifted(wire), "failed")
    wire.plan(V1, V1)
    assert [it["overwritten_by"] for it in wire.get("findings", status="resolved")] == [None]


def test_a_late_record_opens_and_resolves_what_its_speculative_plan_undid(wire):
    wire.deploy(V1)
    speculative = drifted(wire, speculative=True)
    wire.apply(wire.plan(V1, V1 | {"b": {}}, config="2"))
    late = wire.apply(speculative)
    assert [it["overwritten_by"]["apply"] for it in wire.get("findings", status="all")] == [late["id"]]


def test_a_finding_that_returns_says_how_often_and_since_when(wire, receiver):
    wire.deploy(V1)
    (first,) = drifted(wire, commit="first")["findings"]
    assert (first["returns"], first["open_since"]) == (0, first["first_seen"])
    for commit in ("second", "third"):
        wire.plan(V1, V1)
        drifted(wire, commit=commit)
    subscribe(wire, receiver)
    (last,) = wire.plan({"a": {"size": 5}}, V1, stored=V1, commit="fourth")["findings"]
    assert (last["returns"], last["since"]["commit"], last["opened_by"]["commit"]) == (2, "first", "third")
    assert first["first_seen"] == last["first_seen"] < last["open_since"] < last["last_seen"]
    assert "It has returned 2 times." in wire.daemon.cli("findings", "--stack", wire.name).stdout
    for path in (f"findings/{last['id']}", f"stacks/{wire.name}"):
        assert "2 returns" in wire.daemon.http.get(f"/ui/{path}").text
    (told,) = receiver.wait(1)[0].json["data"]["findings"]
    assert (told["returns"], told["open_since"]) == (2, last["open_since"])
