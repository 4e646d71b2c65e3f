from dataclasses import replace

import pytest

from store.drift.evidence import Evidence, PriorFinding
from tests.drift.histories import applied, entry, findings, judged, only, plan_of, schemas_of

GROUP = "x_group.g"
SSH, WEB = {"port": 22, "cidr": "0.0.0.0/0"}, {"port": 443, "cidr": "10.0.0.0/8"}
RULE = ["set", ["object", {"port": "number", "cidr": "string", "note": "string"}]]
NUMBERS = dict.fromkeys(("days", "desired_count"), "number")
STRINGS = dict.fromkeys(("id", "state", "password", "last_modified"), "string")
FLAGS = dict.fromkeys(("is_enabled", "encrypted"), "bool")
SCHEMAS = schemas_of(
    "x_group", computed=["last_modified"], rule=RULE, tags=["map", "string"], **NUMBERS, **STRINGS, **FLAGS
)


def refreshed(stored, found, *others, config=None, **more):
    """The configuration leaves every attribute out, so the plan is empty."""
    stored, found = {"id": "g-1", **stored}, {"id": "g-1", **found}
    drift = [entry(GROUP, stored, found)] if stored != found else []
    return plan_of(entry(GROUP, found, found), *others, drift=drift, config=config or {GROUP: {}}, **more)


def subjects(plan, **history):
    return [it.path for it in findings(Evidence(plan, SCHEMAS, **{"previous": plan_of(), **history}))]


def opened(path, before, after, **changes):
    return [replace(PriorFinding(GROUP, path, "changed-outside", False, True, 0, before, after), **changes)]


def test_a_finding_runs_from_the_expected_value_to_the_one_found():
    found = only(Evidence(refreshed({"days": 30}, {"days": 7}), SCHEMAS, previous=plan_of()))
    assert (found.before, found.after, found.planned) == (30, 7, False)


@pytest.mark.parametrize(
    ("stored", "found", "rule"),
    [
        ({"tags": None}, {"tags": {}}, "unset"),
        ({"last_modified": "a"}, {"last_modified": "b"}, "computed"),
        ({"password": "made-up"}, {"password": "******"}, "unreadable"),
    ],
)
def test_noise_is_no_finding_but_leaves_a_trace(stored, found, rule):
    judgement = judged(Evidence(refreshed(stored, found), SCHEMAS, previous=plan_of()))
    assert (judgement.findings.shown, [it.rule for it in judgement.suppressed]) == ([], [rule])


@pytest.mark.parametrize("name", ["replica", "replica_regions", "status", "key_usage", "last_name", "desired_count"])
def test_a_name_does_not_hide_a_change_to_what_can_be_set(name):
    plan = refreshed({name: "one"}, {name: "two"})
    settable, computed = (schemas_of("x_group", computed=it, **{name: "string"}) for it in ([], [name]))
    assert only(Evidence(plan, settable, previous=plan_of())).path == name
    assert findings(Evidence(plan, computed, previous=plan_of())) == []


def test_a_boolean_that_restates_a_word_is_not_a_second_finding():
    stored = {"state": "ENABLED", "is_enabled": True, "encrypted": True}
    found = {"state": "DISABLED", "is_enabled": False, "encrypted": False}
    paths = subjects(refreshed(stored, found))
    assert ("encrypted" in paths, "is_enabled" in paths) == (True, False)
    assert subjects(refreshed({"is_enabled": True}, {"is_enabled": False})) == ["is_enabled"]


def test_drift_is_not_excused_because_the_previous_plan_had_it_too():
    plan = refreshed({"days": 30}, {"days": 7})
    assert subjects(plan, previous=plan) == ["days"]


@pytest.mark.parametrize(("made", "expected"), [(SSH, []), (WEB, ["rule"])])
def test_an_apply_excuses_only_what_it_made(made, expected):
    rule = {"id": "r-1", "group_id": "g-1", **made}
    plan = refreshed({"rule": []}, {"rule": [SSH]}, entry("x_group_rule.r", rule, rule))
    applies = applied(plan_of(entry("x_group_rule.r", None, rule)))
    assert subjects(plan, applies=applies, applied_since_previous=True) == expected


@pytest.mark.parametrize(
    ("now", "expected"),
    [([SSH], ["rule"]), ([SSH, WEB], ["rule"]), ([SSH | {"note": "x"}], ["rule"]), ([WEB], []), ([], [])],
)
def test_it_stays_open_until_the_stray_element_is_gone(now, expected):
    assert subjects(refreshed({"rule": now}, {"rule": now}), earlier=opened("rule", [], [SSH])) == expected


def test_an_accepted_value_does_not_reopen_but_another_does():
    accepted = opened("days", 30, 7, open=False)
    assert subjects(refreshed({"days": 30}, {"days": 7}), earlier=accepted) == []
    assert subjects(refreshed({"days": 30}, {"days": 1}), earlier=accepted) == ["days"]


def test_a_value_that_was_put_back_reopens():
    earlier = opened("days", 30, 7, open=False, returned=True)
    assert subjects(refreshed({"days": 30}, {"days": 7}), earlier=earlier) == ["days"]


def test_an_edit_that_adopts_the_value_closes_it():
    plan = refreshed({"days": 30}, {"days": 7}, config={GROUP: {"days": {"constant_value": 7}}})
    assert subjects(plan, earlier=opened("days", 30, 7), comparable=False) == []


def test_an_unrelated_edit_does_not_close_it():
    plan = refreshed({"days": 30}, {"days": 7}, config={GROUP: {"state": {"references": ["var.state"]}}})
    assert subjects(plan, earlier=opened("days", 30, 7), comparable=False) == ["days"]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ({"days": 90}, []),
        ({"max_days": 90}, []),
        ({"size": 90, "days": 1}, ["days"]),
        ({"size": "90", "days": 1}, ["days"]),
    ],
)
def test_a_relative_owns_a_number_only_in_a_setting_of_that_name(setting, expected):
    child = {"id": "c-1", "group_id": "g-1", **setting}
    assert subjects(refreshed({"days": 30}, {"days": 90}, entry("x_child.c", child, child))) == expected


@pytest.mark.parametrize(("declared", "expected"), [([], []), (["ana", "eve"], []), (["ana"], ["member_entity_ids"])])
def test_a_member_that_no_attached_resource_added_does_not_move_by_itself(declared, expected):
    address, group = "vault_identity_group.g", {"id": "g-1", "external_member_entity_ids": True}
    stored, found = (group | {"member_entity_ids": it} for it in (["ana"], ["ana", "eve"]))
    members = [{"id": "g-1", "group_id": "g-1", "member_entity_ids": [it]} for it in declared]
    others = [entry(f"vault_identity_group_member_entity_ids.m{at}", it, it) for at, it in enumerate(members)]
    plan = plan_of(entry(address, found, found), *others, drift=[entry(address, stored, found)], config={address: {}})
    assert [it.path for it in findings(Evidence(plan, previous=plan_of()))] == expected
