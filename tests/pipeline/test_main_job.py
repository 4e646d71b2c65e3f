"""Real Terraform and real OpenTofu, through the daemon, on both databases."""

import json

import pytest
from standardwebhooks.webhooks import Webhook

from tests.pipeline.configurations import STABLE, VOLATILE

GROUP = 'resource "lab_resource_group" "g" {{\n  name     = "g"\n  location = "{}"\n}}\n'


def test_only_a_stack_that_does_not_converge_alerts_and_its_fix_is_an_all_clear(workspace, daemon, receiver):
    subscription = {"url": receiver.url, "stacks": [workspace.stack]}
    secret = daemon.http.post(f"{daemon.url}/v1/webhooks", json=subscription).json()["secret"]

    assert "converged" in workspace.init(STABLE).driftlog("apply", "--auto-approve").stdout.splitlines()[-1]
    assert [kind for kind in workspace.event_types("*.recorded") if kind != "schema.recorded"] == [
        f"{kind}.recorded" for kind in ("refresh", "plan", "apply", "refresh", "plan")
    ]
    assert [resource["attributes"]["input"] for resource in workspace.get("resources")] == ["one"]
    assert workspace.event_types("drift.*") == []

    workspace.write(VOLATILE)
    shown = workspace.driftlog("apply", "--auto-approve", expect=2).stdout
    assert f"{workspace.stack}: not-converged" in shown
    assert "terraform_data.a.input" in shown

    workspace.write(STABLE)
    assert workspace.apply()["verdict"] == "converged"

    receiver.wait(2)
    alerts = [Webhook(secret).verify(message.body, dict(message.headers)) for message in receiver.messages]
    assert [(alert["type"], alert["data"]["verdict"]) for alert in alerts] == [
        ("drift.detected", "not-converged"),
        ("drift.resolved", "converged"),
    ]
    assert alerts[0]["data"]["findings"][0]["address"] == "terraform_data.a"
    assert [run["observed"] and run["recorded"] for run in workspace.get("runs", kind="apply")] == [True] * 3


@pytest.mark.sqlite_only
def test_an_outside_change_is_found_by_check_and_kept_by_refresh(workspace):
    workspace.init(GROUP.format("westeurope"), lab=True).apply()
    assert {"provider": "example.com/lab/lab", "version": "0.1.0"} in workspace.get("schemas")

    workspace.edit_remote("resource_group/g", location="eastus")
    locks = workspace.event_types("lock.*")
    checked = workspace.driftlog("check", "--json", expect=2)
    outcome = json.loads(checked.stdout)
    assert outcome["verdict"] == "external-drift"
    assert [(f["path"], f["before"], f["after"]) for f in outcome["findings"]] == [("location", "eastus", "westeurope")]
    assert workspace.event_types("lock.*") == locks
    assert "schemas" not in checked.stderr

    assert '"eastus" -> "westeurope"' in workspace.driftlog("findings").stdout
    assert workspace.json("status")["stacks"][0]["open_findings"] == 1

    workspace.driftlog("refresh")
    assert workspace.get("resources")[0]["attributes"]["location"] == "eastus"
    assert workspace.json("findings")["findings"][0]["id"] == outcome["findings"][0]["id"]
