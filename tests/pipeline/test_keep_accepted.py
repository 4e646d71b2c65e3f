"""`apply` and the drift that it would undo, with real Terraform and the lab provider."""

import json

import pytest

from tests.pipeline.configurations import STABLE
from tests.support.programs import require
from tests.support.terraform import Workspace

pytestmark = pytest.mark.sqlite_only

SETTING = 'resource "lab_setting" "fixed" {\n  name = "fixed"\n  value = "coded"\n}\n'
LATE = """
resource "lab_token" "a" {
  name   = "a"
  policy = "%s"
}

resource "lab_setting" "b" {
  name  = "b"
  value = lab_token.a.serial
}
"""


def remote(workspace):
    objects = json.loads((workspace.folder / "remote.json").read_text())
    return next((key, it["value"]) for key, it in objects.items() if it["name"] == "fixed")


def fix_by_hand(workspace):
    workspace.edit_remote(remote(workspace)[0], value="by hand")


def accept(workspace):
    workspace.daemon.cli("accept", "--stack", workspace.stack, "--reason", "incident 77")


def test_a_saved_plan_older_than_the_acceptance_is_stopped_and_then_overwrites_on_record(terraform):
    terraform.init(SETTING, lab=True).apply()
    fix_by_hand(terraform)
    said = terraform.driftlog("plan", "--speculative", "--markdown", "plan.md", "--", "-out=saved").stdout
    assert 'would undo a change made outside Terraform: "by hand" -> "coded".' in said
    assert "would undo" in (terraform.folder / "plan.md").read_text()
    assert terraform.get("findings") == []
    assert "would undo" not in terraform.driftlog("check", expect=2).stdout
    accept(terraform)

    stopped = terraform.driftlog("apply", "--keep-accepted", "saved", expect=1).stderr
    assert "(accepted by admin: incident 77)" in stopped and "driftlog unmute" in stopped
    assert remote(terraform)[1] == "by hand"

    said = terraform.driftlog("apply", "--markdown", "apply.md", "saved").stderr
    assert said.index("incident 77") < said.index("Applying.")
    assert "incident 77" in (terraform.folder / "apply.md").read_text()
    (finding,) = terraform.get("findings", status="resolved")
    assert finding["overwritten_by"]["apply"] == terraform.get("runs", kind="apply")[0]["id"]


def test_a_round_of_converge_is_stopped_too(terraform):
    terraform.init(SETTING + LATE % "read", lab=True).apply()
    fix_by_hand(terraform)
    terraform.driftlog("check", expect=2)
    accept(terraform)
    terraform.write(SETTING + LATE % "write")
    # The first plan does not refresh, so only its replan would undo the fix.
    flags = ("--auto-approve", "--keep-accepted", "--converge", "2", "--", "-refresh=false")
    outcome = terraform.json("apply", *flags, expect=1)
    assert outcome["apply"] and outcome["problem"].startswith("Not applying again. This plan would undo accepted")
    assert [it["accepted"]["reason"] for it in outcome["warned"] if it["accepted"]] == ["incident 77"]
    assert remote(terraform)[1] == "by hand"


def test_without_the_daemon_nothing_is_applied(tmp_path, start_daemon, stack):
    own = Workspace(tmp_path, require("terraform"), start_daemon(), stack).init(STABLE, backend="local")
    own.daemon.stop()
    assert "cannot tell" in own.json("apply", "--auto-approve", "--keep-accepted", expect=1)["problem"]
    assert not (own.folder / "terraform.tfstate").exists()
    own.daemon.start()
    assert own.json("apply", "--auto-approve", "--keep-accepted")["verdict"] == "converged"
