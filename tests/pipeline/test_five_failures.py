"""The five failures that driftlog exists to explain, with real Terraform and the lab provider."""

import shutil

import pytest

from tests.support.files import CASES

pytestmark = pytest.mark.sqlite_only

CDN = """
resource "terraform_data" "header" {
  triggers_replace = "%s"
}

resource "%s" "site" {
  name = "site"
  origin {
    domain = "app.lab.example"
    custom_header {
      name  = "X-Origin"
      value = terraform_data.header.id
    }
  }
  origin {
    domain = "static.lab.example"
    custom_header {
      name  = "X-Origin"
      value = "7-in-the-middle"
    }
  }
}
"""
RACK = """
resource "lab_rack_type" "rack" {
  name          = "rack"
  leaf_switches = [{ name = "leaf", spine_link_count = 1, spine_link_speed = "10G" }]
}
"""
ROLES = """
resource "lab_roleset" "test" {
  name = "test"
  binding {
    resource = "projects/lab"
    roles    = ["roles/viewer", "roles/browser"]
  }
}
"""
GROUP = 'resource "%s" "test" {\n  name = "test"\n  location = "%s"\n}\n'
TOKEN = """
resource "lab_token" "a" {
  name   = "a"
  policy = "%s"
}

resource "terraform_data" "b" {
  triggers_replace = lab_token.a.serial
}
"""


def only(reply):
    (finding,) = reply["findings"]
    return finding


def test_a_late_computed_value_is_traced_through_modules_then_foreseen_and_converged(terraform):
    shutil.copytree(CASES / "late-computed-module/config/modules", terraform.folder / "modules")
    main = (CASES / "late-computed-module/config/main.tf").read_text()
    terraform.init(main.replace("write", "read"), lab=True).apply()

    terraform.write(main)
    reply = terraform.apply(expect=2)
    finding = only(reply)
    assert (finding["address"], finding["cause"]) == ("module.consumer.lab_setting.b", "late-computed")
    assert (finding["source"], finding["apply_again_helps"]) == ("module.issuer.lab_token.a.serial", True)
    assert "local.credential" in finding["route"]
    (run,) = terraform.get("runs", id=reply["apply"])
    assert run["unplanned"] == [{"address": "module.issuer.lab_token.a", "path": "serial"}]
    terraform.apply()

    terraform.write(main.replace("write", "admin"))
    (warning,) = terraform.json("plan")["warnings"]
    assert (warning["address"], warning["path"]) == ("module.consumer.lab_setting.b", "value")
    assert terraform.json("apply", "--auto-approve", "--converge", "3")["verdict"] == "converged"


def test_converging_never_approves_a_new_replacement(terraform):
    terraform.init(TOKEN % "read", lab=True).apply()
    terraform.write(TOKEN % "write")
    done = terraform.driftlog("apply", "--auto-approve", "--converge", "3", expect=2)
    assert "deletes or replaces terraform_data.b" in done.stderr
    assert len(terraform.get("runs", kind="apply")) == 2


def test_an_unknown_in_a_set_element_that_was_planned_as_known(terraform):
    finding, *followers = terraform.init(CDN % ("1", "lab_cdn_faulty"), lab=True).apply(expect=1)["findings"]
    assert {follower["root"] for follower in followers} == {finding["id"]}
    assert (finding["address"], finding["path"], finding["cause"]) == ("lab_cdn_faulty.site", "origin", "plan-mismatch")
    assert "app.lab.example" in finding["explanation"]
    assert "static.lab.example" not in finding["explanation"]


def test_an_unknown_in_a_set_element_that_merely_resolves(terraform):
    terraform.init(CDN % ("1", "lab_cdn"), lab=True).apply()
    terraform.write(CDN % ("2", "lab_cdn"))
    terraform.apply()
    assert [run["unplanned"] for run in terraform.get("runs", kind="apply")] == [[], []]
    assert terraform.event_types("drift.*") == []


def test_a_set_with_computed_members(terraform):
    done = terraform.init(RACK, lab=True).driftlog("apply", "--auto-approve", "--converge", "2", expect=2)
    assert "it would not help" in done.stderr
    (finding,) = terraform.get("findings")
    assert (finding["path"], finding["cause"], finding["applies_survived"]) == ("leaf_switches", "set-with-computed", 1)
    assert "logical_device" in finding["explanation"]


def test_a_phantom_change_and_its_bug_report(terraform):
    finding = only(terraform.init(ROLES, lab=True).apply(expect=2))
    assert (finding["path"], finding["cause"]) == ("service_account_email", "phantom-change")
    report = terraform.daemon.cli("report", finding["id"]).stdout
    assert "Provider `example.com/lab/lab`: `0.1.0`" in report
    assert f'State that the apply wrote**\n```hcl\n"{finding["before"]}"' in report
    assert "Planned again**\n```hcl\n(known after apply)" in report


@pytest.mark.parametrize("kind", ["lab_resource_group", "lab_resource_group_on_read"])
def test_a_normalized_value_gives_the_spelling_to_write(terraform, kind):
    terraform.init(GROUP % (kind, "West Europe"), lab=True)
    finding = only(terraform.json("apply", "--auto-approve", "--markdown", "comment.md", expect=2))
    assert (finding["cause"], finding["apply_again_helps"]) == ("normalization", False)
    assert '"westeurope"' in finding["fix"]
    assert '- "westeurope"\n+ "West Europe"' in (terraform.folder / "comment.md").read_text()
    terraform.write(GROUP % (kind, "westeurope"))
    assert terraform.json("check")["verdict"] == "converged"
