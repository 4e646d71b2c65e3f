"""A small history for each rule, on a made-up provider. A rule that no history reaches fails here."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from store.drift import noise
from store.drift.evidence import Evidence, UnrecordedApply
from store.drift.rules import table
from store.terraform.instance import Instance
from tests.drift.histories import (
    THING,
    actions,
    applied,
    created,
    entry,
    findings,
    judged,
    later,
    next_round,
    only,
    plan_of,
    refers,
    schemas_of,
    steady,
    updated,
)
from tests.drift.test_fights import FIGHTS, OTHER_RULE, RULE, round_one
from tests.drift.test_followed_advice import parted_grants
from tests.support.knowledge import knowledge_of

OTHER, DATA = "x_other.b", "data.x_token.t"
ID = {"id": "t-1"}
UPGRADED = {"providers": {"x": "2.0"}, "baseline_providers": {"x": "1.0"}}


def knowing(text, kind="attribute"):
    match = 'match = "x_thing.v"\n' * (kind == "attribute")
    return {"knowledge": knowledge_of(f'[[{kind}]]\n{match}{text}\nexamples = [{{ expect = "no finding" }}]')}


def fight(name, text, kind):
    return replace(round_one(name), **knowing(text, kind))


def after_create(*entries, **more):
    return Evidence(plan_of(*entries, **more), applies=applied(plan_of(entry(THING, None, ID))))


def after_clean(*entries, **more):
    return replace(after_create(*entries, **more), converged=plan_of(steady(THING, ID)))


def lost(*others, **more):
    return plan_of(entry(THING, None, ID), *others, drift=[entry(THING, ID, None)], **more)


def reading(old, new):
    change = entry(THING, old and ID | {"v": old}, ID | {"v": new})
    return plan_of(change, config={THING: {"v": refers(f"{DATA}.value", DATA)}}, data={DATA: {"value": new}})


def replaced(address=THING, through="ready_for_renewal"):
    values = ID | {through: False}
    return entry(
        address, values, {through: False}, actions=["delete", "create"], unknown={"id": True}, replace_paths=[[through]]
    )


def rule_taken_away():
    _, wanted, (address, theirs) = FIGHTS["list element"]
    plan = plan_of(steady(THING, ID | wanted), entry(address, None, theirs), drift=[entry(address, theirs, None)])
    return next_round(round_one("list element"), plan)


def parent_replaced():
    plan = lost(steady(OTHER, {"id": "o-2"}), config={THING: {"other_id": refers(f"{OTHER}.id", OTHER)}})
    return Evidence(plan, applies=applied(plan_of(replaced(OTHER))))


def computed_in_set():
    disks = [{"name": "a", "device": "sda"}], [{"name": "a"}]
    change = entry(THING, ID | {"disk": disks[0]}, ID | {"disk": disks[1]}, unknown={"disk": [{"device": True}]})
    return after_create(change)


def switched_on():
    """The plan's JSON leaves `enabled` out, as OpenTofu's does."""
    before = plan_of(variables={"on": {"value": False}})
    return Evidence(plan_of(entry(THING, None, ID), variables={"on": {"value": True}}), converged=before)


def applied_from_a_laptop():
    states = ({THING: Instance(THING, "managed", "x_thing", "x", ID | {"v": it})} for it in (1, 2))
    unrecorded = UnrecordedApply(*states, datetime(2030, 1, 1, tzinfo=UTC), "ann@laptop")
    return replace(after_clean(entry(THING, ID | {"v": 2}, ID | {"v": 1})), unrecorded=[unrecorded])


def taken_out_of_the_state():
    held = {THING: Instance(THING, "managed", "x_thing", "x", ID)}
    removal = UnrecordedApply(held, {}, datetime(2030, 1, 1, tzinfo=UTC))
    return replace(after_clean(entry(THING, None, {})), unrecorded=[removal])


KEY = {"id": "k-81", "name": "payments", "number": "4815162342"}
# The rule, a history, and the cause and certainty that it must give.
PLANNED = [
    ("just-parted", parted_grants(["b"]), "knock-on", "shown"),
    ("unrecorded-apply", applied_from_a_laptop(), "applied-elsewhere", "shown"),
    (
        "unknown-input",
        after_create(entry(THING, ID | {"v": "a"}, ID, unknown={"v": True}), config={THING: {"v": {}}}),
        "volatile-value",
        "shown",
    ),
    ("computed-in-set", computed_in_set(), "set-with-computed", "likely"),
    ("moved-input", Evidence(reading("one", "two"), applies=applied(reading(None, "one"))), "input-changed", "likely"),
    ("respelt", created({"v": '{"a":1}'}, {"v": '{ "a": 1 }'}), "normalization", "likely"),
    ("alias-in-state", created({"v": "k-81"}, {"v": "payments"}, steady("x_key.k", KEY)), "normalization", "shown"),
    (
        "alias-in-state",
        created({"v": "projects/4815162342/topics/t"}, {"v": "projects/payments/topics/t"}, steady("x_project.p", KEY)),
        "normalization",
        "shown",
    ),
    (
        "documented-attachment",
        fight(
            "list element",
            'child = "x_thing_rule.thing_id"\nparent = "x_thing.rule"\nholds = ["port", "cidr"]',
            "attachment",
        ),
        "ownership-conflict",
        "known",
    ),
    (
        "documented-conflict",
        fight("same type", 'between = ["x_thing", "x_thing"]\nsame = ["role", "database"]', "conflict"),
        "ownership-conflict",
        "known",
    ),
    ("same-object", round_one("same object"), "ownership-conflict", "shown"),
    ("undone-by-owner", rule_taken_away(), "ownership-conflict", "shown"),
    ("queued", updated({"v": "small"}, {"v": "large"}, **knowing('waits = "It waits."')), "not-persisted", "known"),
    (
        "documented-unreadable",
        created({"v": ""}, {"v": "a"}, **knowing('never_read_back = "No."')),
        "not-persisted",
        "known",
    ),
    ("documented-default", created({"v": 30}, {"v": None}, **knowing("default = 30")), "server-default", "known"),
    (
        "documented-limit",
        created({"v": 30}, {"v": 99}, **knowing('overridden = "Capped."')),
        "value-overridden",
        "known",
    ),
    (
        "moves-by-itself",
        later({"v": 9}, {"v": 2}, **knowing('changes_on_its_own = "Scaled."')),
        "changed-outside",
        "known",
    ),
    ("shared-part", round_one("list element"), "ownership-conflict", "likely"),
    ("same-target", round_one("same type"), "ownership-conflict", "likely"),
    ("masked", created({"v": "******"}, {"v": "made-up"}), "not-persisted", "likely"),
    ("did-not-stick", updated({"v": 1}, {"v": 2}), "not-persisted", "shown"),
    ("added-access", created({"members": ["ann", "bo"]}, {"members": ["ann"]}), "unexplained", "likely"),
    ("filled-in", created({"v": 30}, {"v": None}), "server-default", "shown"),
    ("read-back-empty", created({"v": ""}, {"v": "nightly"}), "not-persisted", "shown"),
    ("altered", created({"v": 30}, {"v": 99}), "value-overridden", "shown"),
    ("undecided", created({"v": "k-81"}, {"v": "alias/payments"}), "unexplained", "likely"),
    ("changed-since-read", later({"v": "3.1"}, {"v": "3.10"}), "changed-outside", "shown"),
    ("moved-version", Evidence(plan_of(entry(THING, {"v": 1}, {"v": 2})), **UPGRADED), "input-changed", "likely"),
    ("no-evidence", Evidence(plan_of(entry(THING, {"v": 1}, {"v": 2}))), "unexplained", "likely"),
    ("renewal", after_clean(replaced()), "input-changed", "likely"),
    ("renewal", after_create(replaced()), "volatile-value", "likely"),
    (
        "renewal",
        replace(after_clean(replaced(through="v")), **knowing('renews = "It is due."')),
        "input-changed",
        "known",
    ),
    ("went-with-parent", parent_replaced(), "knock-on", "shown"),
    ("never-found", next_round(replace(after_create(), plan=lost())), "not-persisted", "likely"),
    ("lost-from-state", taken_out_of_the_state(), "unexplained", "likely"),
    ("gone-since-read", replace(after_clean(), plan=lost()), "deleted-outside", "shown"),
    (
        "only-computed-differs",
        after_create(entry(THING, ID | {"etag": "a"}, ID, unknown={"etag": True})),
        "phantom-change",
        "shown",
    ),
    (
        "waits-for-upstream",
        after_clean(replaced(), entry(DATA, None, {}, actions=["read"]), config={DATA: {"of": refers(THING)}}),
        "knock-on",
        "shown",
    ),
    (
        "unknown-argument",
        after_create(entry(DATA, None, {}, actions=["read"], action_reason="read_because_config_unknown")),
        "volatile-value",
        "shown",
    ),
    ("moved-repetition", switched_on(), "input-changed", "likely"),
    ("nothing-differs", after_create(entry(THING, ID, ID, actions=["update"])), "phantom-change", "shown"),
]


def silently(stored, found, *others, written=None, **evidence):
    stored, found = ID | stored, ID | found
    plan = plan_of(steady(THING, found), *others, drift=[entry(THING, stored, found)], config={THING: written or {}})
    return Evidence(plan, **{"previous": plan_of(), **evidence})


OWNER = steady(*FIGHTS["list element"][2])
NOISE = {
    "unset": silently({"v": None}, {"v": []}),
    "computed": silently({"v": 1}, {"v": 2}, schemas=schemas_of("x_thing", computed=["v"], v="number")),
    "moves-by-itself": silently({"v": 2}, {"v": 9}, **knowing('changes_on_its_own = "Scaled."')),
    "documented-default": silently({"v": None}, {"v": 30}, **knowing("default = 30")),
    "unreadable": silently({"v": "made-up"}, {"v": "******"}),
    "respelt": silently({"v": '{ "a": 1 }'}, {"v": '{"a":1}'}, written={"v": {"constant_value": '{ "a": 1 }'}}),
    "as-configured": silently({"v": 1}, {"v": 2}, written={"v": {"constant_value": 2}}),
    "new-in-provider": silently({"v": None}, {"v": "new"}, **UPGRADED),
    "owned-elsewhere": silently({"rule": [RULE]}, {"rule": [RULE, OTHER_RULE]}, OWNER),
    "mirrored": silently(
        {"versioning": {"on": False}},
        {"versioning": {"on": True}},
        steady("x_thing_versioning.v", {"of": "t-1"}),
        schemas=schemas_of("x_thing", versioning=["object", {"on": "bool"}]),
    ),
    "first-read": silently({"v": None}, {"v": "10.0.0.7"}, applies=after_create().applies, applied_since_previous=True),
    "no-schema": silently({"v": 1}, {"v": 2}),
}


@pytest.mark.parametrize(("rule", "history", "cause", "certainty"), PLANNED, ids=[it[0] for it in PLANNED])
def test_a_rule_names_its_cause_and_how_sure_it_is(rule, history, cause, certainty):
    found = findings(history)[-1]
    assert (found.rule, found.cause, found.certainty) == (rule, cause, certainty)
    assert found.remedies


@pytest.mark.parametrize("rule", NOISE)
def test_noise_is_left_out_under_its_rule(rule):
    judgement = judged(NOISE[rule])
    assert (judgement.findings.shown, [it.rule for it in judgement.suppressed]) == ([], [rule])


def test_every_rule_has_a_history():
    tables = (rules for name, rules in vars(table).items() if name.isupper())
    assert {name for rules in tables for name, _ in rules} == {it[0] for it in PLANNED}
    assert {name for name, _ in noise.RULES} == set(NOISE)


def test_a_name_of_another_object_is_no_alias():
    keys = steady("x_key.k", KEY), steady("x_key.other", {"id": "k-99", "name": "backups"})
    assert only(created({"v": "k-99"}, {"v": "payments"}, *keys)).cause != "normalization"


def test_a_data_source_that_moves_after_every_apply_is_not_to_be_applied_again():
    first = Evidence(reading("one", "two"), applies=applied(reading(None, "one")))
    found = only(next_round(first, reading("two", "three")))
    assert (found.cause, found.source, actions(found)[0]) == ("volatile-value", f"{DATA}.value", "stabilise")
    assert "apply" not in actions(found)


def test_a_queued_change_is_waited_for():
    assert actions(only(updated({"v": "small"}, {"v": "large"}, **knowing('waits = "It waits."')))) == ["wait"]
