"""Whole histories: each plan gets the right verdict, and nothing but drift raises an alert."""

import json

import pytest

from tests.support.cases import check_causes
from tests.support.files import CASES, PLAN, plan, send_case, state

V1, V2, V3 = ({"a": {"size": size}} for size in (1, 2, 3))
MOVED = {"a": {"size": 9}}


@pytest.mark.parametrize("name", sorted(path.parent.name for path in CASES.glob("*/case.json")))
def test_recorded_runs(daemon, stack, name):
    shown = ""
    for step, step_stack, reply in send_case(daemon, name, stack):
        assert reply.get("verdict") == step.get("verdict"), step["file"]
        if "findings" in step:
            found = daemon.findings(step_stack)
            check_causes(step["findings"], found)
            resources = {it["address"] for it in found if not it["address"].startswith(("output.", "data."))}
            expected = {it["address"] for it in step["findings"]}
            assert resources <= expected <= {it["address"] for it in found}, step["file"]
        shown += json.dumps(reply)
    for route in ("events", "resources", "outputs", "findings", "runs"):
        shown += json.dumps(daemon.get(f"/v1/{route}", stack=f"{stack}/*"))
    secrets = json.loads((CASES / name / "case.json").read_text()).get("secrets", [])
    assert [secret for secret in secrets if secret in shown] == []


def test_a_pull_requests_plan_between_two_applies(wire):
    wire.deploy(V1)
    merged = wire.plan(V1, V2, config="2")
    assert wire.plan(V1, V3, config="branch", speculative=True)["verdict"] == "inconclusive"
    assert wire.plan(V1, V1, config="branch", speculative=True)["verdict"] == "inconclusive"
    assert wire.apply()["plan"] == merged["id"]
    assert wire.plan(V2, V3, config="branch")["verdict"] == "pending"
    assert wire.plan(V2, V2, config="2")["verdict"] == "converged"
    assert wire.types("drift.*") == []


def test_a_saved_plan_applied_after_newer_plans(wire):
    wire.deploy(V1)
    saved = wire.plan(V1, V2, config="2", speculative=True)
    wire.plan(V1, V3, config="3")
    wire.plan(V1, V1)
    wire.apply(saved)
    assert wire.plan(V2, V1)["verdict"] == "pending"
    assert wire.plan(V2, V3, config="3")["verdict"] == "pending"
    assert wire.types("drift.*") == []
    assert wire.plan(MOVED, V2, config="2")["verdict"] == "not-converged"


def test_a_build_number_as_a_variable(wire):
    wire.deploy(V1, variables={"build": 1, "replicas": 5, "public": True})
    reply = wire.plan(MOVED, V1, stored=V1, variables={"build": 2, "replicas": "5", "public": "true"})
    assert (reply["verdict"], [it["cause"] for it in reply["findings"]]) == ("pending", ["changed-outside"])
    assert reply["reason"].endswith(": var.build.")
    wire.daemon.http.put("/v1/stacks", params={"stack": wire.name}, json={"ignore_variables": ["build"]})
    assert wire.plan(V1, V2, variables={"build": 3, "replicas": 6, "public": True})["verdict"] == "pending"
    reply = wire.plan(MOVED, V1, stored=V1, variables={"build": 3, "replicas": "5", "public": "true"})
    assert reply["verdict"] == "external-drift"


def test_one_of_two_findings_fixed_by_an_edit(wire):
    remote = {"a": {"zone": "westeurope"}, "b": {"zone": "northeurope"}}
    wanted = {"a": {"zone": "West Europe"}, "b": {"zone": "North Europe"}}
    wire.apply(wire.plan({}, wanted))
    first = wire.plan(remote, wanted)
    assert (first["verdict"], wire.open()) == ("not-converged", [("a", "zone"), ("b", "zone")])

    edited = wanted | {"a": remote["a"]}
    fix = wire.plan(remote, edited, config="2")
    assert (fix["verdict"], len(fix["findings"])) == ("pending", 2)
    second = wire.plan(remote, edited, config="2", after=wire.apply(fix)["id"])
    assert [(it["id"], it["applies_survived"]) for it in second["findings"]] == [(first["findings"][1]["id"], 2)]
    assert wire.types("drift.*") == ["drift.detected", "drift.resolved"]


def test_a_finding_that_returns_keeps_its_id(wire):
    wire.deploy(V1)
    first = wire.plan(MOVED, V1, stored=V1)["findings"][0]
    assert wire.plan(MOVED, V1, stored=V1)["findings"][0]["id"] == first["id"]
    wire.plan(V1, V1)
    assert [it["resolution"] for it in wire.get("findings", status="resolved")] == ["transient"]
    again = wire.plan(MOVED, V1, stored=V1)["findings"][0]
    assert (again["id"], again["first_seen"]) == (first["id"], first["first_seen"])
    assert wire.types("drift.*") == ["drift.detected", "drift.resolved", "drift.detected"]


def test_a_check_during_an_apply(wire):
    wire.run(state(1, V1))
    wire.plan(V1, V1, lineage="lineage-1", serial=1)
    wire.lock("apply")
    assert wire.plan(V2, V1, stored=V1, check=True)["verdict"] == "inconclusive"
    wire.write(state(2, V2), "apply")
    wire.unlock("apply")
    assert wire.plan(V2, V1, stored=V1, check=True, lineage="lineage-1", serial=1)["verdict"] == "inconclusive"
    assert wire.types("drift.*") == []


def test_a_new_serial_alone_is_no_apply(wire):
    wire.run(state(1, V1))
    wire.plan(V1, V1)
    wire.run(state(2, V1))
    assert wire.plan(MOVED, V1, stored=V1, lineage="lineage-1", serial=1)["verdict"] == "external-drift"


def test_state_rm(wire):
    both = V1 | {"b": {"size": 1}}
    wire.run(state(1, both))
    wire.plan(both, both)
    wire.run(state(2, V1), operation="state-rm")
    assert wire.plan(V1, both)["verdict"] == "pending"
    assert wire.types("drift.*") == []
    mixed = wire.plan(MOVED, both, stored=V1)
    assert (mixed["verdict"], mixed["pending"], wire.open()) == ("external-drift", True, [("a", "size")])


def test_state_rm_in_another_backend(wire):
    both = V1 | {"b": {"size": 1}}
    wire.apply(wire.plan({}, both))
    wire.daemon.post("/v1/states", state(1, both), stack=wire.name)
    wire.plan(both, both)
    wire.daemon.post("/v1/states", state(2, V1), stack=wire.name)
    assert wire.plan(V1, both)["verdict"] == "pending"


def test_a_destroy(wire):
    wire.deploy(V1)
    destroy = wire.plan(V1, {}, mode="destroy")
    assert destroy["verdict"] == "pending"
    assert wire.plan({}, {}, mode="destroy", after=wire.apply(destroy)["id"])["verdict"] == "converged"
    assert wire.plan({}, V1)["verdict"] == "pending"
    assert wire.types("drift.*") == []


def test_a_destroy_that_was_only_observed(wire):
    wire.run(state(1, V1))
    wire.plan(V1, V1)
    wire.run(state(2, {}))
    assert wire.plan({}, V1, check=True)["verdict"] == "pending"


@pytest.mark.parametrize("observed", [True, False])
def test_a_record_that_arrives_late(wire, observed):
    def run(serial, things):
        if observed:
            wire.run(state(serial, things))
        return {"lineage": "lineage-1", "serial_before": serial - 1, "serial_after": serial}

    first = wire.plan({}, V1)
    spooled = run(1, V1)
    second = wire.plan(V1, V2, config="2")
    wire.apply(second, **run(2, V2))
    wire.apply(first, **spooled)
    assert wire.plan(V2, V1)["verdict"] == "pending"
    assert wire.types("drift.*") == []
    assert wire.plan(MOVED, V2, config="2")["verdict"] == "not-converged"


@pytest.mark.parametrize("serials", [{"lineage": "lineage-1", "serial_before": 0, "serial_after": 1}, {}])
def test_one_run_both_observed_and_recorded(wire, serials):
    wire.run(operation=PLAN)
    planned = wire.plan({}, V1, commit="abc123")
    wire.run(state(1, V1))
    applied = wire.apply(planned, **serials)
    runs = [(run["id"], run["observed"], run["recorded"], run["who"], run["commit"]) for run in wire.get("runs")]
    assert runs == [(run["id"], True, True, "runner@ci", "abc123") for run in (applied, planned)]
    assert wire.get("versions")[0]["run"] == applied["id"]
    finding = wire.plan(MOVED, V1, stored=V1)["findings"][0]
    assert finding["applies_survived"] == 1
    assert "only observed" not in finding["explanation"]


def test_a_record_that_arrives_before_its_lost_unlock(wire):
    planned = wire.plan({}, V1)
    wire.lock("apply")
    wire.write(state(1, V1), "apply")
    applied = wire.apply(planned, lineage="lineage-1", serial_before=0, serial_after=1)
    wire.force_unlock()
    assert [(run["id"], run["observed"]) for run in wire.get("runs", kind="apply")] == [(applied["id"], True)]
    assert wire.plan(V1, V1, after=applied["id"])["verdict"] == "converged"


def test_a_check_after_an_apply_that_was_only_observed(wire):
    wire.run(state(1, V1))
    assert wire.plan(MOVED, V1, stored=V1)["verdict"] == "pending"
    reply = wire.plan(MOVED, V1, stored=V1, check=True)
    assert reply["verdict"] == "not-converged"
    assert "outcome and commit are unknown" in reply["findings"][0]["explanation"]


def test_an_apply_refused_as_stale_is_no_apply(wire):
    wire.deploy(V1)
    stale = wire.plan(V1, V2, config="2")
    line = {
        "@level": "error",
        "type": "diagnostic",
        "diagnostic": {"severity": "error", "summary": "Saved plan is stale"},
    }
    assert wire.daemon.post("/v1/applies", json.dumps(line), stack=wire.name, plan=stale["id"])["status"] == "stale"
    assert wire.plan(V1, V2, config="2")["verdict"] == "pending"


@pytest.mark.parametrize("doubt", [{"targeted": True}, {"refresh": False}, {"speculative": True}])
def test_a_doubtful_empty_plan_resolves_nothing(wire, doubt):
    wire.deploy(V1)
    wire.plan(MOVED, V1, stored=V1)
    assert wire.plan(V1, V1, **doubt)["verdict"] == "inconclusive"
    assert wire.open() == [("a", "size")]


def test_an_errored_plan_is_never_empty(wire):
    reply = wire.daemon.post("/v1/plans", plan(V1, V1, errored=True), stack=wire.name)
    assert (reply["verdict"], reply["empty"]) == ("inconclusive", False)


def test_without_a_fingerprint_the_configuration_is_compared(wire):
    wire.deploy(V1, config="")
    assert wire.plan(V1, V2, config="")["verdict"] == "pending"
    indented = json.dumps(json.loads(plan(MOVED, V1, stored=V1)), indent=2)
    reply = wire.daemon.post("/v1/plans", indented, stack=wire.name)
    assert reply["verdict"] == "external-drift"
    assert "edits to locals cannot be seen" in reply["reason"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("status", "touched"), [("", []), ("tainted", ["acme_thing.a"])])
def test_a_copy_shows_a_taint_by_its_status_and_not_by_a_tag(wire, status, touched):
    wire.daemon.post("/v1/states", state(1, {"a": {}}), stack=wire.name)
    copy = json.loads(state(2, {"a": {"tags": {"tainted": "tainted"}}}))
    copy["resources"][0]["instances"][0]["status"] = status
    wire.daemon.post("/v1/states", json.dumps(copy), stack=wire.name)
    assert wire.daemon.events(wire.name, "state.copied")[-1]["data"]["touched"] == touched
