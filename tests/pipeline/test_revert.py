"""`revert`, with real Terraform and OpenTofu on the lab provider."""

import json

import pytest

from store.client import Client, DriftlogError, Job, revert

pytestmark = pytest.mark.sqlite_only

QUOTED = 'lab_setting.each["a \\"b\\" $${c}"]'
ESTATE = """
resource "lab_setting" "each" {
  for_each = { "a \\"b\\" $${c}" = "quoted", plain = "plain" }
  name     = each.value
  value    = "coded"
}

resource "lab_setting" "base" {
  name  = "base"
  value = "coded"
}

resource "lab_resource_group" "group" {
  name       = "group"
  location   = "west"
  tags       = { team = "red" }
  depends_on = [lab_setting.base]
}

resource "lab_resource_group" "ignoring" {
  name     = "ignoring"
  location = "west"
  lifecycle { ignore_changes = [location] }
}
"""
NEW_WORK = 'resource "lab_setting" "new" {\n  name = "new"\n  value = "x"\n}\n'


def remote(workspace):
    return json.loads((workspace.folder / "remote.json").read_text())


def delete_remote(workspace, object_id):
    workspace.write(json.dumps({key: it for key, it in remote(workspace).items() if key != object_id}), "remote.json")


def by_place(outcome):
    return {f"{it['address']} {it['path']}".strip(): it for it in outcome["findings"]}


def run(workspace, finding, expect):
    return workspace.json("revert", finding["id"], "--auto-approve", expect=expect)


def refused(workspace, finding):
    before = remote(workspace)
    outcome = run(workspace, finding, 1)
    assert outcome["apply"] is None and remote(workspace) == before
    return outcome["problem"]


def test_each_drift_is_undone_alone_and_the_rest_stays_open(workspace):
    workspace.init(ESTATE, lab=True).apply()
    applied = remote(workspace)
    workspace.edit_remote("setting/quoted", value="by hand")
    delete_remote(workspace, "setting/plain")
    found = by_place(workspace.json("check", expect=2))

    outcome = run(workspace, found[f"{QUOTED} value"], 2)
    assert remote(workspace) == {key: it for key, it in applied.items() if key != "setting/plain"}
    (left,) = outcome["findings"]
    assert (outcome["verdict"], left["cause"], left["applies_survived"]) == ("external-drift", "deleted-outside", 0)
    (resolved,) = workspace.get("findings", status="resolved")
    assert resolved["overwritten_by"]["apply"] == outcome["apply"]
    assert "already resolved" in refused(workspace, resolved)

    said = workspace.driftlog("revert", left["id"], stdin="yes\n")
    assert 'Create lab_setting.each["plain"] in' in said.stderr and "converged" in said.stdout
    assert remote(workspace) == applied
    assert len(workspace.get("events", type="drift.detected")) == 1
    assert workspace.event_types("drift.changed") == workspace.event_types("apply.unrecorded") == []


def test_a_plan_that_does_more_or_nothing_is_refused(terraform):
    terraform.init(ESTATE, lab=True, backend="local").apply()
    terraform.edit_remote("setting/base", value="by hand")
    terraform.edit_remote("resource_group/group", location="east", tags={"team": "blue"})
    terraform.edit_remote("resource_group/ignoring", location="east")
    found = by_place(terraform.json("check", expect=2))
    base = found["lab_setting.base value"]

    problem = refused(terraform, found["lab_resource_group.group location"])
    assert 'It would change lab_resource_group.group.tags["team"]; update lab_setting.base.' in problem
    assert "No plan of this source undoes" in refused(terraform, found["lab_resource_group.ignoring location"])
    assert "not approved" in terraform.json("revert", base["id"], stdin="no\n", expect=1)["problem"]

    with Client(terraform.daemon.url, terraform.daemon.token) as client:
        job = {"folder": terraform.folder, "env": terraform.env}
        assert f"in the stack {terraform.stack}," in revert(client, Job(stack="other", **job), base["id"]).problem
        for words in (["-target=a.b"], ["-destroy"], ["-refresh=false"], ["-replace=a.b"], ["saved"]):
            with pytest.raises(DriftlogError, match="makes its own plan"):
                revert(client, Job(arguments=words, **job), base["id"])
    terraform.daemon.cli("accept", "--stack", terraform.stack, "--reason", "incident 77")
    assert "incident 77. To revert it, first lift" in refused(terraform, base)


def test_an_edited_source_reverts_only_where_it_makes_no_difference_and_stays_unapplied(terraform):
    terraform.init(ESTATE, lab=True).apply()
    applied = remote(terraform)
    terraform.edit_remote("setting/quoted", value="by hand")
    terraform.edit_remote("resource_group/group", location="east")
    delete_remote(terraform, "setting/plain")
    found = by_place(terraform.json("check", expect=2))
    lost, location = found['lab_setting.each["plain"]'], found["lab_resource_group.group location"]

    terraform.write(ESTATE.replace('value    = "coded"', 'value = "edited"'))
    for finding in (found[f"{QUOTED} value"], lost):
        assert "would go back to what was applied. The configuration differs" in refused(terraform, finding)

    terraform.write(ESTATE + NEW_WORK)
    assert run(terraform, lost, 2)["verdict"] == "pending"
    outcome = run(terraform, location, 2)
    assert (outcome["verdict"], list(by_place(outcome))) == ("pending", [f"{QUOTED} value"])

    # The baseline is still the source that was applied, and drift that was put right by hand needs no apply.
    terraform.write(ESTATE)
    assert terraform.json("check", expect=2)["verdict"] == "external-drift"
    terraform.edit_remote("setting/quoted", value="coded")
    outcome = run(terraform, found[f"{QUOTED} value"], 0)
    assert (outcome["verdict"], outcome["apply"]) == ("converged", None)
    assert remote(terraform) == applied


def test_a_perpetual_diff_and_a_replacement_that_was_not_announced_are_refused(terraform):
    source = ESTATE.replace('location   = "west"', 'location   = "West US"')
    (perpetual,) = terraform.init(source, lab=True).apply(expect=2)["findings"]
    assert "is normalization, and revert undoes only changes made outside" in refused(terraform, perpetual)
    terraform.edit_remote("setting/base", value="by hand")
    base = by_place(terraform.json("check", expect=2))["lab_setting.base value"]
    terraform.run("taint", "lab_setting.base")
    assert "replace lab_setting.base, which the finding did not announce" in refused(terraform, base)
