"""A check that found nothing is read from the plan file, and must say what `show -json` would have."""

import json
import zipfile

import pytest

from store.terraform.plan import read_plan
from store.terraform.plan_secrets import plan_secrets
from store.terraform.quiet_plan import quiet_plan_json
from store.terraform.schema import Schemas
from store.terraform.variables import changed_variables
from store.values.equality import same
from store.values.model import unmarked
from tests.support.programs import skip_before

pytestmark = pytest.mark.sqlite_only

SOURCE = """
variable "password" { sensitive = true }
variable "unused_key" { sensitive = true }
variable "ratio" { type = number }
variable "shape" { type = object({ sizes = set(number), tags = map(string), any = any }) }
variable "defaulted" { default = { a = [1, "b"] } }
module "inner" {
  source   = "./inner"
  for_each = toset(["a b", "c"])
}
data "terraform_remote_state" "world" {
  backend = "local"
  config  = { path = "world.tfstate" }
}
resource "lab_setting" "a" {
  name  = "a"
  value = "web"
}
resource "terraform_data" "b" { input = [var.password, var.ratio, var.shape, var.defaulted] }
output "size" { value = data.terraform_remote_state.world.outputs.size }
check "is_small" {
  assert {
    condition     = data.terraform_remote_state.world.outputs.size < 5
    error_message = "It is large."
  }
}
"""
VALUES = """
password   = "correct-horse-battery"
unused_key = "another-long-secret"
ratio      = 0.1
shape      = { sizes = [3, 12345678901234567890123, 1.5], tags = { "é" = null }, any = [true] }
"""
OUTPUT = 'output "size" { value = data.terraform_remote_state.world.outputs.size }'


def set_world(space, size):
    outputs = {"size": {"value": size, "type": "number"}}
    space.write(json.dumps({"version": 4, "terraform_version": "1.0.0", "outputs": outputs}), "world.tfstate")


def abridged(space, *flags):
    space.run("plan", "-out=saved", *flags)
    with zipfile.ZipFile(space.folder / "saved") as saved:
        return quiet_plan_json({name: saved.read(name) for name in saved.namelist()})


@pytest.fixture
def applied(workspace):
    skip_before(workspace.tool, "marks in its state", terraform=(1, 9), tofu=(1, 9))
    workspace.write('resource "terraform_data" "x" { count = 2 }', "inner/main.tf")
    workspace.write(VALUES, "terraform.tfvars")
    set_world(workspace, 1)
    workspace.init(SOURCE, lab=True).apply()
    return workspace


def test_it_holds_the_same_values_secrets_and_variables(applied):
    ours, theirs = read_plan(abridged(applied)), read_plan(applied.run("show", "-json", "saved").stdout.encode())

    def values(plan):
        found = {it.address: (it.type, it.provider_name, it.value(Schemas())) for it in plan.prior}
        return {name: [*who, unmarked(value)] for name, (*who, value) in found.items()}

    assert ours.empty and theirs.empty and not theirs.drift and (ours.mode, ours.targeted) == ("normal", False)
    assert same(values(ours), values(theirs)) and len(ours.unchanged) == len(theirs.unchanged) == 6
    assert plan_secrets(ours, Schemas()) == plan_secrets(theirs, Schemas()) != set()
    assert changed_variables(ours, theirs) == [] and "defaulted" not in ours.variables


def test_any_change_drift_or_failing_check_is_left_to_the_tool(applied):
    for flags in (
        ["-target=lab_setting.a"],
        ["-replace=lab_setting.a"],
        ["-destroy"],
        ["-refresh-only"],
        ["-var=ratio=2"],
    ):
        assert abridged(applied, *flags) is None, flags
    moved = "moved {\n from = lab_setting.a\n to = lab_setting.z\n}"
    for source in (SOURCE.replace('"a" {', '"z" {') + moved, SOURCE.replace(OUTPUT, ""), SOURCE.replace("< 5", "< 0")):
        applied.write(source)
        assert abridged(applied) is None, source
    applied.write(SOURCE.replace('value = "web"', 'value = "web"\n  lifecycle { ignore_changes = all }'))
    assert abridged(applied) is not None
    [thing] = (it for it in applied.get("resources") if it["type"] == "lab_setting")
    applied.edit_remote(thing["attributes"]["id"], value="edited")
    assert abridged(applied) is None


def test_drift_between_null_and_empty_is_told_as_the_tool_tells_it(applied):
    applied.write(SOURCE.replace('value = "web"', 'value = ""'))
    applied.apply()
    applied.write(SOURCE.replace('value = "web"', 'value = ""\n  lifecycle { ignore_changes = all }'))
    [thing] = (it for it in applied.get("resources") if it["type"] == "lab_setting")
    applied.edit_remote(thing["attributes"]["id"], value=None)
    ours, theirs = json.loads(abridged(applied)), json.loads(applied.run("show", "-json", "saved").stdout)

    def drift(plan):
        return [
            (it["address"], *map(it["change"].get, ("actions", "before", "after"))) for it in plan["resource_drift"]
        ]

    assert drift(ours) == drift(theirs) and len(drift(ours)) == 1
    judged = applied.json("check")
    assert (judged["verdict"], judged["findings"]) == ("converged", [])


def test_a_quiet_check_runs_only_the_plan_and_is_a_baseline_for_later_drift(applied):
    applied.write(f'#!/bin/sh\necho "$1" >> ../calls\nexec {applied.tool} "$@"\n', "../logging")
    (applied.folder / "../logging").chmod(0o755)
    assert (
        applied.json("check", env={"DRIFTLOG_TERRAFORM": str(applied.folder / "../logging")})["verdict"] == "converged"
    )
    assert (applied.folder / "../calls").read_text() == "plan\n"
    assert len({it["config"] for it in applied.get("runs", kind="plan")}) == 1
    set_world(applied, 2)
    judged = applied.json("check", expect=2)
    assert (judged["verdict"], [it["cause"] for it in judged["findings"]]) == ("external-drift", ["input-changed"])
    # This upload has no fingerprint, so it is compared by the configuration that the quiet check carried over.
    applied.run("plan", "-out=saved")
    shown = applied.run("show", "-json", "saved").stdout
    assert applied.daemon.post("/v1/plans", shown, stack=applied.stack)["verdict"] == "external-drift"
