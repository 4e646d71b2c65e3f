"""Advice that, followed to the letter, must do no harm and must do something."""

import json

import pytest

from tests.drift.histories import (
    REDACTOR,
    THING,
    actions,
    created,
    later,
    next_round,
    only,
    refers,
    said,
    schemas_of,
    steady,
    updated,
)
from tests.support.files import send_case

READ = {"Effect": "Allow", "Action": "store:Get", "Resource": "bucket/reports"}
ALL = {"Effect": "Allow", "Action": "*", "Resource": "*"}
ADDITIONS = {
    "policy": [json.dumps({"Version": "2012-10-17", "Statement": it}) for it in ([READ, ALL], [READ])],
    "privileges": [["DELETE", "SELECT"], ["SELECT"]],
    "members": [["ann", "mallory"], ["ann"]],
    "grant": [[{"to": "everyone", "may": "write"}], []],
}


@pytest.mark.parametrize("history", ["returned", "refreshed", "later", "round two"])
@pytest.mark.parametrize("name", ADDITIONS)
def test_added_access_is_no_default_and_is_not_to_be_copied(name, history):
    sides = [{name: it} for it in ADDITIONS[name]]
    evidence = later(*sides) if history == "later" else created(*sides, returned=history == "returned")
    found = only(next_round(evidence) if history == "round two" else evidence)
    assert found.cause not in ("server-default", "normalization")
    assert "ignore" not in actions(found)
    assert all(it.widens and it.note_only for it in found.remedies if it.action == "set")


def test_a_harmless_default_is_to_be_spelt_out():
    found = only(created({"days": 30}, {"days": None}))
    spelt, ignored = found.remedies
    assert (found.cause, spelt.action, spelt.path, spelt.value) == ("server-default", "set", "days", 30)
    assert (ignored.action, ignored.prescribed) == ("ignore", False)
    assert "ignore_changes" not in said(found)


def test_a_write_that_may_be_queued_is_not_forced_by_a_replacement():
    found = only(updated({"size": "small"}, {"size": "large"}))
    assert (found.cause, found.apply_again_helps) == ("not-persisted", False)
    assert "maintenance window" in said(found)
    assert "replace" not in said(found).lower()


def test_applying_is_not_advised_again_once_it_has_not_helped():
    history = later({"days": 7}, {"days": 30})
    assert (only(history).apply_again_helps, actions(only(history))[0]) == (True, "apply")
    for _ in range(3):
        history = next_round(history)
        assert not only(history).apply_again_helps
        assert "apply" not in actions(only(history))


def test_a_nested_block_is_not_written_as_a_list():
    block = [{"days": 30, "target": [{"tier": "cold"}]}]
    found = only(created({"retention": block}, {"retention": []}))
    assert found.remedies[0].blocks
    assert 'make retention one block with days = 30, a nested target block (tier = "cold")' in said(found)


def test_an_attribute_that_is_a_list_of_objects_is_written_as_one():
    schemas = schemas_of("x_thing", id="string", sizes=["list", "number"])
    found = only(created({"sizes": [1, 2]}, {"sizes": None}, schemas=schemas))
    assert "write sizes as [1, 2]" in said(found).replace("[1,2]", "[1, 2]")


def test_advice_about_a_secret_says_where_to_look_and_which_keys_differ():
    found, wanted = ({"document": json.dumps(it)} for it in ({"user": "app", "ttl": 3600}, {"user": "app"}))
    finding = only(created(found, wanted, change={"sensitive": {"document": True}}))
    assert list(finding.secret_keys) == ["ttl"]
    assert "3600" not in said(finding)
    assert "terraform show -json" in said(finding)
    assert "(sensitive)" not in REDACTOR.text(finding.fix)


@pytest.mark.sqlite_only
def test_a_mismatch_that_taints_is_not_applied_again_and_names_the_written_path(daemon, stack):
    sent = send_case(daemon, "k8s-manifest-string-data", stack)
    rounds = [daemon.findings(to) for step, to, _ in sent if step.get("verdict") == "apply-failed"]
    mismatches = [it for found in rounds for it in found if it["cause"] == "plan-mismatch"]
    assert mismatches
    for found in mismatches:
        assert found["apply_again_helps"] is False
        assert not [it for it in found["remedies"] if it["action"] == "apply" or it["path"].startswith("object")]


def test_advice_to_respell_a_value_keeps_the_reference_that_it_comes_from():
    mount = steady("x_mount.m", {"id": "m-1", "ttl": "1h"})
    config = {THING: {"ttl": refers("x_mount.m.ttl", "x_mount.m")}}
    assert "set from x_mount.m: keep that reference" in said(
        only(created({"ttl": "3600"}, {"ttl": "1h"}, mount, config=config))
    )
    assert "reference" not in said(only(created({"ttl": "3600"}, {"ttl": "1h"})))
