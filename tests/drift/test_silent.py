from dataclasses import replace

import pytest

from store.drift.evidence import Evidence, PriorFinding
from store.drift.silent import silent_drift
from store.terraform.plan import read_plan
from tests.drift.histories import CASES, applied, at_step, entry, plan_of

GROUP = "x_group.g"
SSH, WEB = {"port": 22, "cidr": "0.0.0.0/0"}, {"port": 443, "cidr": "10.0.0.0/8"}


def refreshed(stored, found, *others, **more):
    stored, found = {"id": "g-1", **stored}, {"id": "g-1", **found}
    drift = [entry(GROUP, stored, found)] if stored != found else []
    return plan_of(entry(GROUP, found, found), *others, drift=drift, **more)


def subjects(plan, **history):
    return [it.path for it in silent_drift(Evidence(plan, **{"previous": plan_of(), **history}))]


def opened(path, before, after, **changes):
    return [replace(PriorFinding(GROUP, path, "changed-outside", False, True, 0, before, after), **changes)]


def test_a_finding_runs_from_the_expected_value_to_the_one_found():
    (found,) = silent_drift(Evidence(refreshed({"days": 30}, {"days": 7}), previous=plan_of()))
    assert (found.before, found.after, found.planned) == (30, 7, False)


@pytest.mark.parametrize(
    ("stored", "found"),
    [
        ({"tags": None}, {"tags": {}}),
        ({"desired_count": 2}, {"desired_count": 9}),
        ({"last_modified": "a"}, {"last_modified": "b"}),
        ({"password": "made-up"}, {"password": "******"}),
    ],
)
def test_noise_is_no_finding(stored, found):
    assert subjects(refreshed(stored, found)) == []


def test_a_boolean_that_restates_a_word_is_not_a_second_finding():
    stored = {"state": "ENABLED", "is_enabled": True, "encrypted": True}
    found = {"state": "DISABLED", "is_enabled": False, "encrypted": False}
    paths = subjects(refreshed(stored, found))
    assert ("encrypted" in paths, "is_enabled" in paths) == (True, False)
    assert subjects(refreshed({"is_enabled": True}, {"is_enabled": False})) == ["is_enabled"]


def test_drift_that_the_previous_plan_saw_is_not_new():
    plan = refreshed({"days": 30}, {"days": 7})
    assert subjects(plan, previous=plan) == []


def test_a_healthy_stack_stays_quiet_on_later_checks():
    history, found = at_step("aws-healthy-platform", "05")
    assert found == silent_drift(replace(history, previous=history.plan, converged=history.plan)) == []


def test_what_other_resources_own_is_quiet_even_when_it_is_new():
    history, _ = at_step("aws-healthy-platform", "05")
    loud = silent_drift(replace(history, previous=plan_of(), applied_since_previous=False))
    assert [it.subject for it in loud if it.path in ("ingress", "route", "inline_policy")] == []


def test_an_apply_excuses_only_what_it_touched():
    plan = refreshed({"rule": []}, {"rule": [SSH]})
    unrelated, related = (plan_of(entry("x_rule.r", {"group": it}, None)) for it in ("g-2", "g-1"))
    assert subjects(plan, applies=applied(unrelated), applied_since_previous=True) == ["rule"]
    assert subjects(plan, applies=applied(related), applied_since_previous=True) == []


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
    plan = refreshed({"days": 30}, {"days": 7})
    assert subjects(plan, earlier=opened("days", 30, 7), comparable=False) == []


def test_an_unrelated_edit_does_not_close_it():
    plan = refreshed({"days": 30}, {"days": 7}, config={GROUP: {"days": {"references": ["var.days"]}}})
    assert subjects(plan, earlier=opened("days", 30, 7), comparable=False) == ["days"]


def test_a_refresh_only_plan_uses_the_subjects_of_a_full_plan():
    history, found = at_step("aws-out-of-band", "06")
    refresh = read_plan((CASES / "aws-out-of-band" / "refresh-only-plan.json").read_bytes())
    assert {it.subject for it in silent_drift(replace(history, plan=refresh))} == {it.subject for it in found}
