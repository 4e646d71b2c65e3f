"""The recorded runs of real Terraform and OpenTofu, with as much and as little evidence as users send."""

import json
import re

import pytest

from store.drift.diagnose import diagnose
from store.drift.evidence import Evidence
from store.drift.ownership.names import lookup_keys
from store.drift.unplanned import unplanned_changes
from tests.drift.histories import CASES, REDACTOR, at_step, replay, said

NAMES = sorted(path.parent.name for path in CASES.glob("*/case.json"))
EVIDENCE = {"all": {}, "no schema": {"schema": False}, "no states": {"states": False}, "observed": {"observed": True}}
# Another stack is found through its state.
RUNS = [(name, kind) for name in NAMES for kind in EVIDENCE if (name, kind) != ("aws-two-stacks", "no states")]


def attribute(path):
    return re.split(r"[.\[]", path)[0]


def fits(found, want):
    located = found.address == want["address"] and attribute(want["path"]) in ("", attribute(found.path))
    named = want.get("source", "") in (found.source or "")
    return located and named and found.cause in want["cause"] and want.get("planned", True) == found.planned


@pytest.mark.parametrize(("name", "evidence"), RUNS)
def test_each_case_gets_its_causes_and_no_false_alarm(name, evidence):
    secrets = json.loads((CASES / name / "case.json").read_text()).get("secrets", [])
    for step, _, found in replay(name, **EVIDENCE[evidence]):
        assert len({it.subject for it in found}) == len(found)
        shown = [(said(it), *map(REDACTOR.value, (it.before, it.after, dict(it.trail)))) for it in found]
        assert not [secret for secret in secrets if secret in str(shown)]
        # Only the apply's own output shows a mismatch.
        if "findings" not in step or (evidence == "observed" and step["verdict"] == "apply-failed"):
            continue
        assert [want for want in step["findings"] if not any(fits(it, want) for it in found)] == []
        expected = {want["address"] for want in step["findings"]}
        assert [it.subject for it in found if it.address not in expected and it.root is None] == []


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        (
            "late-computed-module",
            ['lab_token.a.serial would be "serial-1"', "local.credential -> module.consumer.var.credential"],
        ),
        ("set-unknown-faulty", ['domain = "app.lab.example"', "random_id.header.hex"]),
        ("set-with-computed", ["the computed logical_device"]),
        ("phantom-change", ["no known value differs", "the sets in binding"]),
        ("normalization", ['Write location as "westeurope"']),
        ("normalization-on-read", ["A refresh returns", 'Write location as "westeurope"']),
        ("aws-normalization", ["Set vpc_security_group_ids instead"]),
        ("aws-network-ownership", ["cycle of period two"]),
    ],
)
def test_the_explanation_names_what_the_reader_needs(name, phrases):
    text = said(at_step(name, "05")[1][0])
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_route_runs_from_the_source_through_outputs_locals_and_inputs():
    (found,) = at_step("late-computed-module", "05")[1]
    assert [step.split(".")[0] for step in found.route] == ["module", "module", "local", "module"]
    assert found.apply_again_helps
    assert list(found.trail.values())[-3:] == ["token:serial-1", "token:serial-1", "token:serial-2"]


@pytest.mark.parametrize("name", ["aws-dropped-and-defaulted", "aws-network-ownership"])
def test_a_finding_keeps_its_path_and_cause_through_later_rounds(name):
    first, last = ({(it.subject, it.cause) for it in at_step(name, step)[1]} for step in ("05", "11"))
    assert first == last


def test_our_own_apply_is_not_taken_for_an_outside_deletion():
    found = {it.address: (it.cause, it.source) for it in at_step("aws-network-ownership", "08")[1]}
    assert found["aws_route.partner"] == ("ownership-conflict", "aws_route_table.public")
    assert {cause for cause, _ in found.values()} == {"ownership-conflict"}


def test_a_replacement_comes_first_and_its_knock_ons_under_it():
    root, *rest = at_step("deferred-read", "05")[1]
    assert (root.address, root.replaces, root.root) == ("null_resource.gate", True, None)
    assert [(it.root, it.apply_again_helps) for it in rest] == [(root.subject, False)] * 2


@pytest.mark.parametrize(
    ("name", "cause", "caveat"),
    [
        ("normalization", "normalization", ""),
        ("set-with-computed", "set-with-computed", "not proven"),
        ("volatile-timestamp", "volatile-value", ""),
        ("changed-outside", "changed-outside", "One plan cannot"),
        ("late-computed", "unexplained", "One plan cannot"),
    ],
)
def test_a_lone_plan_says_what_it_can(name, cause, caveat):
    found = diagnose(Evidence(at_step(name, "05")[0].plan))[0]
    assert found.cause == cause
    assert caveat in said(found)


@pytest.mark.parametrize("name", NAMES)
def test_every_plan_with_work_has_a_finding_for_each_address(name):
    for _, history, _ in replay(name):
        assert {it.address for it in diagnose(history)} >= set(history.plan.addresses())


@pytest.mark.parametrize("states", [True, False])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("late-computed", [("lab_token.a", "serial")]),
        ("normalization", [("lab_resource_group.test", "location")]),
        ("set-unknown-healthy", []),
        ("reordered-set-healthy", []),
        ("converged-update", []),
        ("failed-partial-apply", []),
        ("aws-healthy-platform", []),
    ],
)
def test_unplanned_changes(name, expected, states):
    history, _ = at_step(name, "05", states=states)
    assert unplanned_changes(history.applies[0], history.schemas, history.plan) == expected


def test_lookup_keys_name_what_drifted_and_hold_no_secret():
    history, _ = at_step("aws-two-stacks", "10")
    keys = lookup_keys(history.plan, history.schemas)
    assert history.plan.changes[0].before(history.schemas)["arn"] in keys
    assert not [key for key in keys if "SECRET" in key]
