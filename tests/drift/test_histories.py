"""Histories that the recorded cases do not hold."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.drift.evidence import ApplyRecord, Evidence, Neighbour, PriorFinding
from store.drift.upstream.dependents import downstream
from store.terraform.instance import Instance
from store.terraform.stream import ApplyLog, Diagnostic
from store.values.model import Sensitive
from store.values.text import ForeignName
from tests.drift.histories import applied, entry, findings, only, plan_of, recorded_plan, refers, said
from tests.values.strategies import quick

SOURCE, USER = "x_source.a", "x_user.b"


def late(old, new, expression, **more):
    """The apply kept the source's version at 1 in its plan, and made it 2."""
    kept = entry(SOURCE, {"id": "s", "size": 1, "version": 1}, {"id": "s", "size": 2, "version": 1})
    now = {"id": "s", "size": 2, "version": 2}
    user = entry(USER, {"v": old}, {"v": new})
    replan = plan_of(
        entry(SOURCE, now, now, **more), user, config={USER: {"v": expression}}, depends_on={USER: [SOURCE]}
    )
    return only(Evidence(replan, applies=applied(plan_of(kept))))


@pytest.mark.parametrize(
    ("old", "new", "expression"),
    [
        ("1", "2", refers(f"{SOURCE}.version", SOURCE)),
        ("web-1:v1", "web-1:v2", refers("local.name")),
        ("c4ca4238", "c81e728d", refers(f"{SOURCE}.version", SOURCE)),
    ],
)
def test_a_late_value_is_followed_into_strings_hashes_and_locals(old, new, expression):
    found = late(old, new, expression)
    assert (found.cause, found.source) == ("late-computed", f"{SOURCE}.version")


def test_a_source_that_the_consumer_does_not_use_is_not_blamed():
    assert late("1", "2", refers(f"{SOURCE}.id", SOURCE)).cause == "unexplained"


def test_a_marked_source_marks_its_consumer():
    found = late("1", "2", refers(f"{SOURCE}.version"), sensitive={"version": True})
    assert isinstance(found.after, Sensitive)
    assert "2" not in said(found)


def reading(value, *entries):
    config = {USER: {"v": refers("data.x_image.i.image", "data.x_image.i")}}
    return plan_of(*entries, config=config, data={"data.x_image.i": {"id": "i", "image": value}})


def test_a_data_source_that_moves_is_a_changed_input():
    applies = applied(reading("old", entry(USER, None, {"v": "x"})))
    found = only(Evidence(reading("new", entry(USER, {"v": "old"}, {"v": "new"})), applies=applies))
    assert (found.cause, found.source) == ("input-changed", "data.x_image.i.image")


def test_a_data_source_read_before_the_apply_changed_its_object_is_late():
    applies = applied(reading("old", entry(SOURCE, {"image": "old"}, {"image": "new"})))
    found = only(Evidence(reading("new", entry(USER, {"v": "old"}, {"v": "new"})), applies=applies))
    assert (found.cause, found.apply_again_helps) == ("late-computed", True)


def test_a_data_source_that_the_consumer_was_created_from_is_a_changed_input():
    applies = applied(reading("old", entry(USER, None, {"v": "old"})))
    found = only(Evidence(reading("new", entry(USER, {"v": "old"}, {"v": "new"})), applies=applies))
    assert found.cause == "input-changed"


def test_a_new_provider_version_is_named():
    replan = plan_of(entry(USER, {"tls": "1.0"}, {"tls": "1.2"}), config={USER: {}})
    found = only(Evidence(replan, converged=plan_of(), providers={"x": "2.0"}, baseline_providers={"x": "1.0"}))
    assert (found.cause, found.source) == ("input-changed", "x 1.0 -> 2.0")


def test_a_moving_mark_is_a_phantom_change_and_hides_both_sides():
    change = entry(USER, {"v": "x"}, {"v": "x"}, actions=["update"], after_sensitive={"v": True})
    found = only(Evidence(plan_of(change)))
    assert (found.path, found.cause, found.before) == ("v", "phantom-change", Sensitive("x"))


def test_a_timestamp_in_a_shared_local_is_not_blamed_on_a_dependency():
    def stamped(address, at):
        return entry(
            address, {"id": address, "tags": {"at": at}}, {"id": address, "tags": {}}, unknown={"tags": {"at": True}}
        )

    config = {address: {"tags": refers("local.tags")} for address in (SOURCE, USER)}
    plan = plan_of(
        *(stamped(address, "2030-01-01T00:00:00Z") for address in config),
        config=config,
        depends_on={USER: [SOURCE]},
        relevant_attributes=[{"resource": SOURCE, "attribute": ["id"]}],
    )
    assert [it.cause for it in findings(Evidence(plan))] == ["volatile-value"] * 2


def test_an_unknown_in_a_dynamic_block_follows_its_upstream():
    source = entry(
        SOURCE,
        {"id": "sg-1", "n": "a"},
        {"n": "A"},
        actions=["delete", "create"],
        unknown={"id": True},
        replace_paths=[["n"]],
    )
    user = entry(USER, {"rule": [{"p": 1, "group": "sg-1"}]}, {"rule": [{"p": 1}]}, unknown={"rule": [{"group": True}]})
    root, follower = findings(Evidence(plan_of(user, source, config={USER: {}}, depends_on={USER: [SOURCE]})))
    assert (follower.cause, follower.root) == ("knock-on", root.subject)
    assert "not safe" in said(root)


def neighbour_case(theirs, position):
    ours, found = {"id": "g-1", "days": 30}, {"id": "g-1", "days": 7}
    other = {"id": "g-1", "days": theirs}
    neighbour = Neighbour(ForeignName("b", "x_user.other"), "x_user", other, other, position)
    replan = plan_of(entry(USER, found, ours), drift=[entry(USER, ours, found)])
    return only(
        Evidence(replan, applies=applied(plan_of(entry(USER, None, ours))), converged=plan_of(), neighbours=[neighbour])
    )


def test_an_equal_id_alone_proves_no_conflict():
    assert neighbour_case(7, position=5).owner == ForeignName("b", "x_user.other")
    assert neighbour_case(14, position=5).cause == "changed-outside"
    assert neighbour_case(7, position=0).cause == "changed-outside"


def test_a_value_that_returns_after_every_apply_is_no_outside_edit():
    ours, found = {"n": "alpha"}, {"n": "beta"}
    create, replan = (
        plan_of(entry(USER, None, ours)),
        plan_of(entry(USER, found, ours), drift=[entry(USER, ours, found)]),
    )
    assert only(Evidence(replan, applies=applied(create))).cause == "changed-outside"
    assert only(Evidence(replan, applies=applied(create, replan))).cause == "value-overridden"


def test_two_resources_that_write_one_file_are_in_conflict():
    ours, theirs = ({"id": it, "filename": "out.txt"} for it in ("sum-a", "sum-b"))
    create = entry("x_file.a", None, ours)
    replan = plan_of(create, entry("x_file.b", theirs, theirs), drift=[entry("x_file.a", ours, None)])
    found = only(Evidence(replan, applies=applied(plan_of(create, entry("x_file.b", None, theirs)))))
    assert (found.cause, found.source) == ("ownership-conflict", "x_file.b")


def test_the_same_file_name_in_another_stack_is_another_file():
    ours = {"id": "sum-a", "filename": "out.txt"}
    create = entry("x_file.a", None, ours)
    neighbour = Neighbour(ForeignName("b", "x_file.a"), "x_file", ours, ours, 5)
    replan = plan_of(create, drift=[entry("x_file.a", ours, None)])
    assert only(Evidence(replan, applies=applied(plan_of(create)), neighbours=[neighbour])).cause == "deleted-outside"


def test_after_an_observed_apply_a_hidden_function_is_named_once_its_value_moves_again():
    state = {USER: Instance(USER, "managed", "x_user", "x", {"v": "beta"})}
    replan = plan_of(entry(USER, {"v": "beta"}, {"v": "gamma"}), config={USER: {"v": {}}})
    history = Evidence(replan, applies=[ApplyRecord(1, state_before={}, state_after=state)])
    assert only(history).cause == "unexplained"
    earlier = PriorFinding(USER, "v", "unexplained", True, True, 1, "alpha", "beta")
    assert only(replace(history, earlier=[earlier])).cause == "volatile-value"


@pytest.mark.parametrize(("listed", "cause"), [("0.0.0.0/0", "ownership-conflict"), ("10.1.0.0/16", "deleted-outside")])
def test_another_stacks_inline_list_is_blamed_only_if_it_left_the_object_out(listed, cause):
    route, table = {"id": "r-1", "table_id": "t-1", "cidr": "10.1.0.0/16"}, {"id": "t-1", "route": [{"cidr": listed}]}
    create = entry("x_route.r", None, route)
    neighbour = Neighbour(ForeignName("b", "x_table.t"), "x_table", table, table, 5)
    replan = plan_of(create, drift=[entry("x_route.r", route, None)])
    assert only(Evidence(replan, applies=applied(plan_of(create)), neighbours=[neighbour])).cause == cause


def test_a_default_stays_a_default_when_its_first_round_is_out_of_reach():
    replan = plan_of(entry(USER, {"n": 30}, {"n": None}))
    history = Evidence(replan, applies=applied(replan))
    assert only(history).cause == "not-persisted"
    earlier = PriorFinding(USER, "n", "server-default", True, True, 9, 30, None)
    assert only(replace(history, earlier=[earlier])).cause == "server-default"


def test_a_piece_of_an_unmarked_copy_of_a_secret_is_never_quoted():
    secret = '{"user":"app","password":"made-up-password"}'
    source = entry(SOURCE, {"v": secret}, {"v": secret}, sensitive={"v": True})
    found = only(Evidence(plan_of(source, entry(USER, {"v": '{"user":"app"}'}, {"v": secret}))))
    assert "made-up-password" not in [part.value for part in found.explanation if not isinstance(part, str)]


def test_a_diagnostic_about_a_marked_value_shows_nothing_of_it():
    address = 'x_user.b["a, b"]'
    change = entry(address, None, {"m": {"hidden-key": "one"}}, sensitive={"m": True})
    detail = f'When applying changes to {address}, provider "x" produced an unexpected new value: .m["hidden-key"]: was'
    log = ApplyLog("failed", errors=[Diagnostic("error", "Provider produced inconsistent result after apply", detail)])
    found = findings(Evidence(plan_of(change), applies=[ApplyRecord(1, plan_of(change), log, succeeded=False)]))[0]
    assert (found.subject, found.cause) == ((address, "m"), "plan-mismatch")
    assert "hidden-key" not in said(found)


def test_ten_thousand_consumers_each_find_their_own_source():
    count, kept, now = 10_000, [], []
    for n in range(count):
        kept.append(entry(f"{SOURCE}[{n}]", {"v": f"old-{n}", "k": 1}, {"v": f"old-{n}", "k": 2}))
        now.append(entry(f"{SOURCE}[{n}]", *[{"v": f"new-{n}", "k": 2}] * 2))
        now.append(entry(f'{USER}["k{n}"]', {"v": f"old-{n}"}, {"v": f"new-{n}"}))
    found = findings(Evidence(plan_of(*now, config={USER: {"v": refers(SOURCE)}}), applies=applied(plan_of(*kept))))
    assert [it.source for it in found] == [f"{SOURCE}[{n}].v" for n in range(count)]


def test_downstream_follows_deferred_reads():
    plan = recorded_plan("deferred-read", "05")
    assert downstream(plan, ["null_resource.gate"]) == set(plan.addresses())
    assert downstream(plan, ["terraform_data.consumer"]) == {"terraform_data.consumer"}
    assert downstream(plan, []) == set()


def test_downstream_leaves_out_what_also_changes_for_its_own_reasons():
    user = entry(USER, {"v": "1", "size": 1}, {"size": 2}, unknown={"v": True})
    config = {USER: {"v": refers(f"{SOURCE}.id"), "size": {"constant_value": 2}}}
    moved = entry("x_new.c", {}, {}, previous_address="x_old.c")
    plan = plan_of(entry(SOURCE, None, {}), user, moved, config=config)
    assert downstream(plan, [SOURCE, "x_old.c"]) == {SOURCE, "x_new.c"}


json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(0, 2)
    | st.sampled_from(["", "a", "A", "1", "1m", "[]", '{"a":1}', "a: 1\n"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "id", ""]), inner),
    max_leaves=6,
)
masks = st.sampled_from([False, False, True, {"a": True}, [True], [{"a": True}]])


@quick
@given(st.tuples(json_values, json_values, json_values), masks, masks, st.booleans())
def test_any_update_gets_a_finding_that_can_be_shown(values, unknown, sensitive, converged):
    stored, found, wanted = ({"id": "i-1", "v": value} for value in values)
    change = entry(USER, found, wanted, actions=["update"], unknown={"v": unknown}, sensitive={"v": sensitive})
    plan = plan_of(change, drift=[entry(USER, stored, found, sensitive={"v": sensitive})])
    history = Evidence(
        plan, applies=applied(plan_of(entry(USER, None, wanted))), converged=plan_of() if converged else None
    )
    shown = findings(history)
    assert any(it.planned for it in shown)
    assert all(said(it).strip() and it.rule and it.remedies for it in shown)
    assert len({it.subject for it in shown}) == len(shown)


@pytest.mark.parametrize("unknown", [True, None])
def test_an_update_to_what_is_no_object_is_one_finding(unknown):
    plan = plan_of(entry(USER, {"v": "old"}, None, actions=["update"], unknown=unknown))
    found = only(Evidence(plan, applies=applied(plan)))
    assert (found.address, found.path, found.cause) == (USER, "", "unexplained")
