"""Rules that another stack puts on a group, as the daemon's search finds them or fails to."""

import json

import pytest

from store.drift.evidence import MAX_NEIGHBOURS_A_LOOKUP
from tests.drift.histories import entry, plan_json, steady

pytestmark = pytest.mark.sqlite_only
GROUP = "x_group.g"
STRAY = {"port": 22, "cidr": "192.0.2.0/24"}


def rules(count):
    return [{"port": 1000 + n, "cidr": f"10.{n // 256}.{n % 256}.0/24"} for n in range(count)]


def check_group(daemon, stack, theirs, found, *, inline):
    """The group converges, the other stack records its rules, and then the group's refresh finds `found`."""
    name = f"group-{stack}"
    empty, full = {"id": name, "ingress": []}, {"id": name, "ingress": found}
    config = None if inline else {GROUP: {}}

    def send(*entries, **more):
        return daemon.post("/v1/plans", plan_json(*entries, config=config, **more), stack=stack, config="1")

    daemon.post("/v1/applies", stack=stack, status="succeeded", plan=send(entry(GROUP, None, empty))["id"])
    assert send(steady(GROUP, empty))["verdict"] == "converged"
    instances = [
        {"index_key": n, "schema_version": 0, "attributes": {"id": f"{name}-{n}", "group_id": name, **rule}}
        for n, rule in enumerate(theirs)
    ]
    resource = {"mode": "managed", "type": "x_ingress_rule", "name": "r", "provider": 'provider["x"]'}
    state = {"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "l", "outputs": {}}
    state["resources"] = [resource | {"instances": instances}]
    daemon.post("/v1/states", json.dumps(state, indent=2).encode(), stack=f"{stack}-rules")
    send(entry(GROUP, full, empty if inline else full), drift=[entry(GROUP, empty, full)])
    return daemon.findings(stack)


@pytest.mark.parametrize("count", [12, 300])
def test_every_rule_finds_its_owner(daemon, stack, count):
    assert check_group(daemon, stack, rules(count), rules(count), inline=False) == []


@pytest.mark.parametrize("count", [12, 300])
def test_an_inline_list_that_would_delete_them_is_a_conflict(daemon, stack, count):
    (found,) = check_group(daemon, stack, rules(count), rules(count), inline=True)
    assert (found["cause"], [it["action"] for it in found["remedies"]]) == ("ownership-conflict", ["ignore"])
    assert found["source"].startswith(f"{stack}-rules:x_ingress_rule.r[")
    assert "no owner was found" not in found["explanation"]


def test_only_the_stray_rule_among_them_is_named(daemon, stack):
    (found,) = check_group(daemon, stack, rules(12), [*rules(12), STRAY], inline=False)
    assert (found["cause"], found["certainty"]) == ("changed-outside", "shown")
    assert STRAY["cidr"] in found["explanation"]
    assert not [rule for rule in rules(12) if rule["cidr"] in found["explanation"]]


@pytest.mark.parametrize("inline", [True, False])
def test_a_search_that_is_cut_short_claims_nothing_and_deletes_nothing(daemon, stack, inline):
    (found,) = check_group(daemon, stack, rules(MAX_NEIGHBOURS_A_LOOKUP + 1), rules(12), inline=inline)
    assert found["certainty"] == "likely"
    assert "cut short" in found["explanation"]
    assert "No recorded apply" not in found["explanation"]
    assert [it["action"] for it in found["remedies"]] == ["manual"]
    assert not found["apply_again_helps"]
