"""What driftlog says while its advice is being followed, and afterwards."""

import pytest

from store.drift.evidence import Evidence, PriorFinding
from tests.drift.histories import applied, entry, findings, judged, only, plan_of, said, schemas_of

POLICY = "kubernetes_network_policy_v1.deny"
PORT, PEER = [{"port": "80"}], [{"ip_block": [{"cidr": "10.0.0.0/8"}]}]


def edited_rules(configured, found):
    ours, theirs = ({"id": "p", "spec": [{"ingress": rules}]} for rules in (configured, found))
    clean = plan_of(entry(POLICY, ours, ours))
    plan = plan_of(entry(POLICY, theirs, ours), drift=[entry(POLICY, ours, theirs)])
    return only(Evidence(plan, applies=applied(plan_of(entry(POLICY, None, ours))), converged=clean, previous=clean))


@pytest.mark.parametrize(
    ("configured", "found"),
    [
        ([], [{"from": [], "ports": []}]),
        ([{"from": PEER, "ports": PORT}], [{"from": PEER, "ports": PORT}, {"from": [], "ports": []}]),
        ([{"from": PEER, "ports": PORT}], [{"from": [], "ports": PORT}]),
    ],
)
def test_a_rule_that_allows_more_by_saying_less_is_marked_as_widening(configured, found):
    finding = edited_rules(configured, found)
    assert [it.widens for it in finding.remedies if it.adopts] == [True]
    assert "do not copy it" in said(finding)


def test_a_rule_that_was_taken_away_may_be_adopted():
    assert any(it.adopts for it in edited_rules([{"from": [], "ports": []}], []).remedies)


@pytest.mark.parametrize(("planned", "expected"), [({}, []), ({"stage": "old"}, ["changed-outside"])])
def test_finishing_a_removal_by_hand_is_no_drift(planned, expected):
    address = "x_secret.a"
    held, wanted, gone = ({"id": "a", "n": n, "tags": it} for n, it in ((1, {"stage": "old"}), (2, planned), (2, {})))
    update = plan_of(entry(address, held, wanted))
    plan = plan_of(entry(address, gone, gone), drift=[entry(address, held | {"n": 2}, gone)], config={address: {}})
    schemas = schemas_of("x_secret", id="string", n="number", tags=["map", "string"])
    assert [it.cause for it in findings(Evidence(plan, schemas, applied(update), previous=update))] == expected


def parted_grants(objects):
    read, write = "postgresql_grant.read", "postgresql_grant.write"

    def grant(objects, *privileges):
        return {"role": "clerk", "database": "d", "objects": objects, "privileges": list(privileges)}

    wanted, revoked, moved = grant(["a"], "SELECT", "UPDATE"), grant(["a"]), grant(objects, "UPDATE")
    parting = plan_of(entry(write, grant(["a", "b"], "UPDATE"), moved, actions=["delete", "create"]))
    plan = plan_of(entry(read, revoked, wanted), entry(write, moved, moved), drift=[entry(read, wanted, revoked)])
    fight = {"rule": "documented-conflict", "owner": write, "applies_since": 1}
    earlier = PriorFinding(read, "privileges", "ownership-conflict", True, True, 1, ["UPDATE"], ["SELECT"], **fight)
    return Evidence(plan, applies=applied(parting), earlier=[earlier])


@pytest.mark.parametrize(("objects", "helps"), [(["b"], True), (["a", "c"], False)])
def test_one_more_apply_is_advised_once_two_rivals_are_parted(objects, helps):
    (found,) = judged(parted_grants(objects)).findings.shown
    assert found.apply_again_helps is helps
