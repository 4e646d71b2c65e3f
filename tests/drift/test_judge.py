"""What must hold whichever rule speaks."""

import cProfile
import pstats

import pytest

from store.drift.evidence import Evidence, PriorFinding
from store.drift.judge import judge
from store.drift.verdicts import Situation
from tests.drift.histories import applied, entry, findings, plan_of, steady
from tests.support.knowledge import Faulty


def test_each_output_keeps_its_own_values():
    outputs = {f"o{n}": {"actions": ["update"], "before": f"old-{n}", "after": f"new-{n}"} for n in range(50)}
    earlier = {
        name: it | {"actions": ["create"], "before": None, "after": it["before"]} for name, it in outputs.items()
    }
    found = findings(Evidence(plan_of(output_changes=outputs), applies=applied(plan_of(output_changes=earlier))))
    assert {it.address: (it.before, it.after) for it in found} == {
        f"output.{name}": (it["before"], it["after"]) for name, it in outputs.items()
    }


@pytest.mark.parametrize("planned", [True, False])
def test_a_rule_that_raises_costs_only_its_own_resource(planned):
    def values(name, days):
        return {"id": name, "tags": {"days": days}}

    drift = [entry(f"x_thing.{it}", values(it, "30"), values(it, "7")) for it in "ab"]
    work = [entry(f"x_thing.{it}", values(it, "7"), values(it, "30" if planned else "7")) for it in "ab"]
    plan = plan_of(*work, drift=drift, config=None if planned else {"x_thing.a": {}, "x_thing.b": {}})
    history = {"converged": plan_of(), "previous": plan_of(), "knowledge": Faulty("b")}
    earlier = [PriorFinding(f"x_thing.{it}", "size", "changed-outside", True, True, 0, 1, 2) for it in "bc"]
    situation = Situation(plan.empty, "empty plan")

    judgement = judge(situation, Evidence(plan, earlier=earlier, **history))
    assert [(it.address, it.cause) for it in judgement.findings.shown] == [("x_thing.a", "changed-outside")]
    assert judgement.findings.resolved == [("x_thing.c", "size")]
    assert {it.address for it in judgement.failures} == {"x_thing.b"}

    first = judge(situation, Evidence(plan, **history)).findings.shown
    assert [it.rule for it in first if it.address == "x_thing.b"] == ["rule-failed"] * planned


def drifted(kind, count, *, planned, converged):
    """They share a network, a name and the value that was found, as like resources do."""
    made, drift, work = [], [], []
    for n in range(count):
        address = f"{kind}.a[{n}]"
        wanted = {"id": f"t-{n}", "name": "web", "network_id": "n-1", "rule": [{"port": 443}]}
        found = wanted | {"rule": [{"port": 443}, {"port": 22}]}
        made.append(entry(address, None, wanted))
        drift.append(entry(address, wanted, found))
        work.append(entry(address, found, wanted) if planned else steady(address, found))
    plan, clean = plan_of(*work, drift=drift, config=None if planned else {f"{kind}.a": {}}), plan_of()
    return Evidence(plan, applies=applied(plan_of(*made)), previous=clean, converged=clean if converged else None)


@pytest.mark.parametrize(("planned", "converged"), [(True, False), (False, True)])
def test_a_thousand_drifted_resources_of_one_type_cost_linear_work(planned, converged):
    def calls(count):
        history = drifted("x_thing", count, planned=planned, converged=converged)
        with cProfile.Profile() as profile:
            found = findings(history)
        assert len({it.address for it in found}) == count
        return pstats.Stats(profile).total_calls

    assert calls(1000) < 5 * calls(250)
