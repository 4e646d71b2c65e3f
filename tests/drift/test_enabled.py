"""OpenTofu's `lifecycle { enabled }` reads as `count` does."""

import json

import pytest

from store.drift.offline import Files, judge_files
from store.pipeline.source.files import read_source
from store.terraform.plan import read_plan
from tests.support.programs import require
from tests.support.terraform import Workspace

pytestmark = pytest.mark.sqlite_only

CONFIGURATION = """
data "terraform_remote_state" "flags" {
  backend = "local"
  config  = { path = "flags.json" }
}
resource "terraform_data" "counted" {
  count = data.terraform_remote_state.flags.outputs.on ? 1 : 0
}
resource "terraform_data" "switched" {
  lifecycle {
    enabled = data.terraform_remote_state.flags.outputs.on
  }
}
"""


@pytest.mark.parametrize("was_on", [True, False])
def test_what_switched_it_is_named_with_and_without_the_source(tmp_path, daemon, stack, was_on):
    workspace = Workspace(tmp_path, require("tofu"), daemon, stack).init(CONFIGURATION, backend="local")

    def plan(on):
        flags = {"version": 4, "serial": 1, "lineage": "l", "outputs": {"on": {"value": on, "type": "bool"}}}
        workspace.write(json.dumps(flags | {"terraform_version": "1.6.0", "resources": []}), "flags.json")
        workspace.run("plan", "-out=plan")
        return read_plan(workspace.run("show", "-json", "plan").stdout.encode())

    plan(was_on)
    workspace.run("apply", "plan")
    clean, replan = plan(was_on), plan(not was_on)
    for source in (read_source(workspace.folder), None):
        judgement = judge_files(Files(replan, clean, source=source))
        found = {it.address: it for it in judgement.findings.shown}
        counted, switched = found["terraform_data.counted[0]"], found["terraform_data.switched"]
        assert counted.cause == switched.cause == "input-changed"
        assert counted.source == switched.source == 'data.terraform_remote_state.flags.outputs["on"]'
        assert (counted.certainty, switched.certainty) == ("shown", "shown" if source else "likely")
