"""Two resources of one stack that undo each other, on a provider that has no file."""

import pytest

from tests.drift.histories import THING, actions, created, entry, later, next_round, only, plan_of, said, steady

RULE, OTHER_RULE = {"port": 443, "cidr": "10.0.0.0/8"}, {"port": 9100, "cidr": "10.9.0.0/24"}
GRANT = {"role": "reader", "database": "shop"}
# What is found, what is wanted, and the other owner.
FIGHTS = {
    "same type": (
        GRANT | {"privileges": ["INSERT"]},
        GRANT | {"privileges": ["SELECT"]},
        ("x_thing.b", {"id": "t-2", **GRANT, "privileges": ["INSERT"]}),
    ),
    "same object": ({"days": 7}, {"days": 30}, ("x_thing.b", {"id": "t-1", "days": 7})),
    "map key": (
        {"name": "web", "labels": {"app": "web", "team": "core"}},
        {"name": "web", "labels": {"app": "web"}},
        ("x_labels.b", {"id": "l-1", "target": "web", "labels": {"team": "core"}}),
    ),
    "path segment": (
        {"name": "apps/web/", "subkeys": {"port": "80", "flag": "blue"}},
        {"name": "apps/web/", "subkeys": {"port": "80"}},
        ("x_key.b", {"id": "k-1", "path": "apps/web/flag", "value": "blue"}),
    ),
    "list element": (
        {"rule": [RULE, OTHER_RULE]},
        {"rule": [RULE]},
        ("x_thing_rule.b", {"id": "r-1", "thing_id": "t-1", **OTHER_RULE}),
    ),
}


def round_one(name):
    found, wanted, other = FIGHTS[name]
    return created(found, wanted, steady(*other), returned=False)


@pytest.mark.parametrize("name", FIGHTS)
def test_both_owners_are_named(name):
    found = only(round_one(name))
    assert (found.cause, found.owner) == ("ownership-conflict", FIGHTS[name][2][0])
    assert found.apply_again_helps is False


@pytest.mark.parametrize("name", FIGHTS)
def test_round_two_blames_the_recorded_apply_and_no_outsider(name):
    _, wanted, (address, theirs) = FIGHTS[name]
    left = theirs | wanted if address.startswith("x_thing.") else None
    ours = steady(THING, {"id": "t-1", **wanted})
    found = only(
        next_round(round_one(name), plan_of(ours, entry(address, left, theirs), drift=[entry(address, theirs, left)]))
    )
    assert (found.address, found.cause, found.owner) == (address, "ownership-conflict", THING)
    assert "No recorded apply" not in said(found)
    if left:
        # Ignoring the attribute in one of two like resources would leave a resource that does nothing.
        assert "forget" in actions(found)


def test_a_resource_of_the_same_type_with_another_target_is_no_rival():
    found, wanted, (address, theirs) = FIGHTS["same type"]
    bystander = steady(address, theirs | {"database": "books"})
    assert only(created(found, wanted, bystander, returned=False)).cause != "ownership-conflict"


def test_a_tag_that_another_resource_has_too_is_no_fight():
    bystander = steady("x_alarm.b", {"id": "a-1", "thing_id": "t-1", "tags": {"team": "core"}})
    assert only(later({"tags": {"team": "core"}}, {"tags": {}}, bystander)).cause == "changed-outside"


@pytest.mark.parametrize("name", ["same type", "same object"])
def test_a_removed_block_is_advised_only_with_destroy_false(name):
    found = only(round_one(name))
    assert "forget" in actions(found)
    assert "lifecycle { destroy = false }" in said(found)


@pytest.mark.parametrize("name", ["list element", "map key", "path segment"])
def test_an_inline_list_is_ignored_so_that_nothing_is_taken_away(name):
    found = only(round_one(name))
    assert [(it.action, it.address, it.path) for it in found.remedies] == [("ignore", THING, found.path)]


def test_another_resources_grant_is_never_adopted_as_a_default():
    found, wanted, other = FIGHTS["same type"]
    found = only(created(found | {"privileges": ["INSERT", "SELECT"]}, wanted, steady(*other), returned=False))
    assert found.cause == "ownership-conflict"
    assert "set" not in actions(found)
