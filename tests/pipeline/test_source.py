"""What reading the source adds to findings, with real Terraform and the lab provider."""

import json

import pytest

from store.pipeline.source.files import MAX_FILE_BYTES
from tests.support.terraform import LAB

pytestmark = pytest.mark.sqlite_only

MAIN = """\
locals {
  serial = lab_token.a.serial
  inputs = { serial = local.serial, day = formatdate("YYYY", timestamp()) }
}
resource "lab_token" "a" {
  name   = "a"
  policy = "%s"
}
module "app" {
  source = "./app"
  serial = local.inputs.serial
  day    = local.inputs.day
}
"""
APP = """\
variable "serial" {}
variable "day" {}
resource "lab_setting" "b" {
  name  = "b"
  value = var.serial
}
resource "terraform_data" "stamp" {
  triggers_replace = var.day
}
"""
SETTING = """\
resource "lab_setting" "a" {
  name  = "a"
  value = "set"
  lifecycle {
    ignore_changes = [value]
  }
}
"""


def test_findings_lead_through_locals_and_modules_to_a_line(workspace):
    workspace.write(APP, "app/main.tf")
    workspace.write(LAB, "app/providers.tf")
    workspace.init(MAIN % "read", lab=True).apply(expect=2)
    workspace.write(MAIN % "write")
    found = {it["cause"]: it for it in workspace.apply(expect=2)["findings"]}

    late, volatile = found["late-computed"], found["volatile-value"]
    assert (late["location"], volatile["location"]) == ("app/main.tf:5", "app/main.tf:8")
    assert "through local.serial -> local.inputs.serial -> module.app.var.serial," in late["explanation"]
    assert "timestamp() through local.inputs.day -> module.app.var.day" in volatile["explanation"]
    assert "at main.tf:3" in volatile["explanation"]


def test_silent_drift_names_ignore_changes_and_an_unread_file_costs_only_detail(terraform):
    terraform.write(SETTING.replace('"a"', '"b"') + "#" * MAX_FILE_BYTES, "large.tf")
    terraform.init(SETTING, lab=True).apply()
    for object_id in json.loads((terraform.folder / "remote.json").read_text()):
        terraform.edit_remote(object_id, value="by hand")
    done = terraform.driftlog("check", "--json", expect=None)
    findings = json.loads(done.stdout)["findings"]
    assert "without the detail of large.tf" in done.stderr
    details = {it["address"]: (bool(it["location"]), "under ignore_changes" in it["fix"]) for it in findings}
    assert details == {"lab_setting.a": (True, True), "lab_setting.b": (False, False)}


def test_a_finding_in_a_downloaded_module_is_located_at_the_input_of_its_call(terraform, tmp_path):
    """`init` installs a module with an absolute path as it does one from a registry."""
    published = tmp_path / "published"
    published.mkdir()
    (published / "providers.tf").write_text(LAB)
    (published / "main.tf").write_text(
        'variable "text" {}\nresource "lab_setting" "a" {\nname = "a"\nvalue = var.text\n}'
    )
    terraform.init(f'module "m" {{\n  source = "{published}"\n  text   = "set"\n}}\n', lab=True).apply()
    for object_id in json.loads((terraform.folder / "remote.json").read_text()):
        terraform.edit_remote(object_id, value="by hand")
    (finding,) = json.loads(terraform.driftlog("check", "--json", expect=2).stdout)["findings"]
    assert finding["location"] == "main.tf:3"
    assert "the input text of module.m (main.tf:3)" in finding["fix"]
