import pytest

from tests.pipeline.configurations import FAILING, FROM_VARIABLE, STABLE, VOLATILE, data
from tests.support.files import Stack
from tests.support.programs import is_at_least, skip_before

pytestmark = pytest.mark.sqlite_only

ENCRYPTED = """
variable "passphrase" {
  sensitive = true
}
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "all" {
      keys = key_provider.pbkdf2.key
    }
    state {
      method = method.aes_gcm.all
    }
    plan {
      method = method.aes_gcm.all
    }
  }
}
"""


def addresses(workspace):
    return [resource["address"] for resource in workspace.get("resources")]


def test_it_applies_only_on_yes(terraform):
    terraform.init(STABLE)
    assert "not approved" in terraform.driftlog("apply", stdin="y\n", expect=1).stderr
    assert "--auto-approve" in terraform.driftlog("apply", stdin="", expect=1).stderr
    assert addresses(terraform) == []
    assert "will be created" in terraform.driftlog("apply", stdin="yes\n").stdout
    assert addresses(terraform) == ["terraform_data.a"]


def test_a_saved_plan_is_uploaded_once_and_replanned_with_its_variables(workspace):
    workspace.init(FROM_VARIABLE + data("b", "timestamp()")).write("size = 12345678901234567890.5", "prod.tfvars")
    planned = workspace.json("plan", "--", "-var-file", "prod.tfvars", "-out=saved", "-detailed-exitcode", expect=2)
    workspace.json("plan", "--", "-var", "size=newer")

    outcome = workspace.json("apply", "saved", expect=2)

    assert outcome["verdict"] == "not-converged"
    assert {finding["address"] for finding in outcome["findings"]} == {"terraform_data.b"}
    assert len(workspace.get("events", type="plan.recorded")) == 3
    assert workspace.get("events", type="apply.recorded")[0]["data"]["plan"]["id"] == planned["id"]
    assert workspace.json("check", "-var-file=prod.tfvars", expect=2)["verdict"] == "not-converged"


def test_a_plan_that_the_tool_saved_by_itself_keeps_its_targets_and_mode(workspace):
    workspace.init(STABLE + data("b", 2)).run("plan", "-target=terraform_data.a", "-out=targeted")
    assert workspace.json("apply", "targeted")["verdict"] == "partial"
    workspace.run("plan", "-destroy", "-out=destroy")
    assert workspace.json("apply", "destroy")["verdict"] == "converged"
    assert addresses(workspace) == []
    assert workspace.event_types("drift.*") == []


def test_an_edit_after_the_saved_plan_is_not_drift_and_a_stale_plan_fails(terraform):
    terraform.init(STABLE).run("plan", "-out=saved")
    terraform.write(data("a", '"edited"'))
    assert terraform.json("apply", "saved", expect=2)["verdict"] == "pending"
    assert "stale" in terraform.driftlog("apply", "saved", expect=1).stderr
    assert terraform.event_types("drift.*") == []


def test_targets_replacements_and_destroy_are_not_drift(workspace):
    workspace.init(STABLE + data("b", "terraform_data.a.id"))
    only_a = "-exclude=terraform_data.b" if workspace.tool.endswith("tofu") else "-target=terraform_data.a"
    assert workspace.apply(only_a)["verdict"] == "partial"
    assert addresses(workspace) == ["terraform_data.a"]
    assert workspace.apply("-replace", "terraform_data.a", "-refresh=false")["verdict"] == "converged"
    assert workspace.json("plan", "-replace=terraform_data.a")["verdict"] == "pending"
    assert workspace.apply("-destroy")["verdict"] == "converged"
    assert addresses(workspace) == []
    assert workspace.event_types("drift.*") == []


def test_a_failed_apply_is_shown_and_recorded(terraform):
    done = terraform.init(FAILING).driftlog("apply", "--auto-approve", expect=1)
    assert "exit status 3" in done.stderr
    assert "apply-failed" in done.stdout
    assert [run["status"] for run in terraform.get("runs", kind="apply")] == ["failed"]


def test_a_run_that_meets_a_lock_names_its_holder_and_the_way_out(workspace):
    workspace.init(STABLE).driftlog("plan", "-out=saved")
    Stack(workspace.daemon, workspace.stack).lock("stuck-lock")
    for command in (["plan"], ["apply", "saved"]):
        said = workspace.driftlog(*command, expect=1).stderr
        assert "locked by runner@ci" in said and f"`driftlog state unlock --stack {workspace.stack}`" in said


def test_chdir_and_tf_cli_args_reach_the_steps_that_take_them(workspace):
    env = {"TF_CLI_ARGS": "-no-color", "TF_CLI_ARGS_apply": "-auto-approve -var 'size=two words'"}
    workspace.init(FROM_VARIABLE).driftlog("apply", "-chdir=stack", env=env, cwd=workspace.folder.parent)
    assert workspace.get("resources")[0]["attributes"]["input"] == "two words"


def test_an_ephemeral_variable_reaches_the_apply_and_the_replan(workspace):
    skip_before(workspace.tool, "ephemeral variables", terraform=(1, 10), tofu=(1, 11))
    workspace.init('variable "token" {\n  type = string\n  ephemeral = true\n  nullable = false\n}\n' + STABLE)
    assert workspace.apply("-var=token=short-lived")["verdict"] == "converged"


def test_another_backend_is_copied_and_no_plan_file_is_left(workspace):
    workspace.init(VOLATILE, backend="local")
    assert workspace.apply(expect=2, env={"TMPDIR": str(workspace.temporary)})["verdict"] == "not-converged"
    assert addresses(workspace) == ["terraform_data.a"]
    assert workspace.event_types("state.*") == ["state.copied"]
    assert list(workspace.temporary.iterdir()) == []
    assert list(workspace.home.rglob("*.run")) == []


@pytest.mark.parametrize("backend", ["http", "local"])
def test_opentofu_with_encrypted_state_and_plans(tofu, backend):
    passphrase = "-var=passphrase=correct-horse-battery-staple"
    tofu.env["TF_CLI_ARGS_init"] = passphrase
    if not is_at_least(tofu.tool, tofu=(1, 11)):  # It refuses `-var` beside a saved plan.
        tofu.env["TF_VAR_passphrase"] = passphrase.removeprefix("-var=passphrase=")
    tofu.init(ENCRYPTED + VOLATILE, backend=backend)
    assert tofu.apply(passphrase, expect=2)["verdict"] == "not-converged"
    tofu.run("plan", "-destroy", "-out=saved", passphrase)
    assert tofu.json("apply", passphrase, "saved")["verdict"] == "converged"


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("command", "calls"), [("apply", "version\n"), ("check", "plan\nversion\n")])
def test_a_terraform_that_is_too_old_is_refused_before_it_changes_anything(terraform, command, calls):
    terraform.write('#!/bin/sh\necho "$1" >> calls\necho Terraform v0.13.7\n', "old")
    (terraform.folder / "old").chmod(0o755)
    done = terraform.driftlog(command, expect=1, env={"DRIFTLOG_TERRAFORM": str(terraform.folder / "old")})
    assert "needs 0.15.3 or later" in done.stderr
    assert (terraform.folder / "calls").read_text() == calls
    assert terraform.event_types() == []
