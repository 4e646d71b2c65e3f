"""What a real Kubernetes API server showed, cut down to the values that matter."""

from dataclasses import replace

import pytest

from store.drift.evidence import Evidence, Neighbour
from store.values.text import ForeignName
from tests.drift.histories import applied, entry, findings, next_round, only, plan_of, schemas_of, steady

DEPLOYMENT, LABELS, MAP = "kubernetes_deployment_v1.d", "kubernetes_labels.l", "kubernetes_config_map_v1.m"
NAME = {"name": "shop", "namespace": "prod"}


def config_map(**labels):
    return {"id": "prod/shop", "metadata": [NAME | {"labels": {"app": "shop", **labels}}]}


def other_stack(before, after, position):
    return [Neighbour(ForeignName("app", MAP), MAP.split(".")[0], after, after, position, before)]


def labels_lost(**left):
    ours = {"id": "l-1", "kind": "ConfigMap", "metadata": [NAME], "labels": {"cost": "4711"}}
    found = ours | {"labels": left}
    plan = plan_of(entry(LABELS, found, ours), drift=[entry(LABELS, ours, found)])
    return Evidence(plan, applies=applied(plan_of(entry(LABELS, None, ours))), converged=plan_of(steady(LABELS, ours)))


@pytest.mark.parametrize(
    ("left", "applies", "cause"),
    [({}, 0, "ownership-conflict"), ({"cost": "1"}, 0, "changed-outside"), ({}, 1, "changed-outside")],
)
def test_a_loss_is_still_the_other_stacks_doing_after_that_stack_applies_again(left, applies, cause):
    first = replace(labels_lost(), neighbours=other_stack(config_map(cost="4711"), config_map(), 5))
    assert only(first).rule == "undone-by-owner"
    earlier = [replace(it, applies_since=applies) for it in next_round(first).earlier]
    assert (
        only(replace(labels_lost(**left), neighbours=other_stack(None, config_map(), 9), earlier=earlier)).cause
        == cause
    )


def test_applying_is_called_futile_only_once_the_replicas_have_moved_again():
    wanted, found = ({"id": "prod/shop", "spec": [{"replicas": it}]} for it in ("2", "0"))
    plan = plan_of(entry(DEPLOYMENT, found, wanted), drift=[entry(DEPLOYMENT, wanted, found)])
    scaled = Evidence(plan, converged=plan_of(steady(DEPLOYMENT, wanted)))
    assert only(scaled).apply_again_helps is None
    assert only(next_round(scaled)).apply_again_helps is False


@pytest.mark.parametrize("name", ["node_name", "service_account_name"])
def test_a_pod_template_edited_before_the_first_plan_is_no_first_value(name):
    was, now = ({"id": "prod/shop", "spec": [{"template": [{"spec": [{name: it}]}]}]} for it in ("", "other"))
    shape = "string"
    for block in (name, "spec", "template"):
        shape = ["list", ["object", {block: shape}]]
    plan = plan_of(steady(DEPLOYMENT, now), drift=[entry(DEPLOYMENT, was, now)], config={DEPLOYMENT: {}})
    (found,) = findings(Evidence(plan, schemas=schemas_of("kubernetes_deployment_v1", id="string", spec=shape)))
    assert (found.cause, found.planned) == ("changed-outside", False)


@pytest.mark.parametrize(("theirs_applied_at", "cause"), [(10, "changed-outside"), (30, "ownership-conflict")])
def test_a_namesake_in_another_stack_is_blamed_only_if_it_has_applied_since(theirs_applied_at, cause):
    def routes(upstream):
        manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": NAME, "data": {"upstream": upstream}}
        return {"manifest": manifest, "object": manifest}

    address, ours, theirs = "kubernetes_manifest.routes", routes("blue"), routes("green")
    found = ours | {"object": theirs["object"]}
    evidence = Evidence(
        plan_of(entry(address, found, ours), drift=[entry(address, ours, found)]),
        applies=[replace(it, position=20) for it in applied(plan_of(entry(address, None, ours)))],
        converged=plan_of(steady(address, ours)),
        neighbours=[
            Neighbour(ForeignName("staging", address), "kubernetes_manifest", theirs, theirs, theirs_applied_at, None)
        ],
    )
    assert only(evidence).cause == cause
