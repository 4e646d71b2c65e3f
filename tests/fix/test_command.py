"""`driftlog fix` from end to end, with real Terraform and OpenTofu."""

import json
import subprocess

import pytest

from store.client import Client, Job, Reporter, fix
from store.errors import ConflictError
from tests.support.programs import require
from tests.support.terraform import Workspace

pytestmark = pytest.mark.sqlite_only

LAB_STACK = """\
variable "region" {}

resource "lab_resource_group" "main" {
  name     = "main"
  location = var.region
}

resource "lab_setting" "size" {
  name  = "size"
  value = "small" # The cheapest.
}

resource "lab_setting" "login" {
  name  = "login"
  value = sensitive("first-secret-word")
}
"""
STAMP = 'resource "terraform_data" "stamp" {\n  input = timestamp()\n}\n'


@pytest.fixture
def terraform(tmp_path, daemon, stack):
    return Workspace(tmp_path, require("terraform"), daemon, stack)


def contents(top):
    return {path: path.read_bytes() for path in top.rglob("*") if path.is_file()}


def git_apply(folder, outcome):
    command = [require("git"), "apply", *outcome["apply_flags"]]
    subprocess.run(command, cwd=folder, input=outcome["diff"].encode(), check=True)


def statuses(outcome):
    return {it["address"]: it["status"] for it in outcome["findings"]}


def test_a_spelling_is_fixed_an_outside_change_is_adopted_on_request_and_a_secret_never(tmp_path, tool, daemon, stack):
    workspace, variables = Workspace(tmp_path, tool, daemon, stack), "-var-file=../prod.tfvars"
    workspace.write('# Production.\r\nregion = "West Europe"', "../prod.tfvars")
    workspace.init(LAB_STACK, lab=True).apply(variables, expect=2)
    workspace.edit_remote("setting/size", value="large")
    workspace.edit_remote("setting/login", value="second-secret-word")
    before, changes = contents(workspace.folder), workspace.event_types("lock.*") + workspace.event_types("state.*")

    outcome = workspace.json("fix", "--", variables, expect=2)
    assert statuses(outcome) == {
        "lab_resource_group.main": "fixed",
        "lab_setting.size": "left",
        "lab_setting.login": "left",
    }
    size = next(it for it in outcome["findings"] if it["address"] == "lab_setting.size")
    assert f"driftlog revert {size['id']}" in size["reasons"][-1]
    assert (outcome["files"], outcome["plans"], outcome["written"]) == (["../prod.tfvars"], 2, False)
    assert contents(workspace.folder) == before
    git_apply(workspace.folder, outcome)
    assert (tmp_path / "prod.tfvars").read_bytes() == b'# Production.\r\nregion = "westeurope"'

    done = workspace.driftlog("fix", "--adopt", "--write", "--", variables, expect=2)
    assert '+  value = "large" # The cheapest.\n' in done.stdout
    assert "never written to a file" in done.stderr
    assert "secret-word" not in done.stdout + done.stderr + json.dumps(outcome)
    assert contents(workspace.folder) == before | {
        workspace.folder / "main.tf": LAB_STACK.replace("small", "large").encode()
    }
    assert workspace.event_types("fix.*") == ["fix.proved"] * 2
    assert workspace.event_types("lock.*") + workspace.event_types("state.*") == changes


def test_a_module_outside_the_folder_with_chdir_a_workspace_and_local_state(terraform, tmp_path):
    subprocess.run([require("git"), "init", "-q", tmp_path], check=True)
    terraform.write(STAMP, "../modules/stamp/main.tf")
    (terraform.folder / "linked").symlink_to("../modules/stamp")
    terraform.init('module "stamp" {\n  source = "./linked"\n}\n', backend="local").run("workspace", "new", "blue")
    terraform.apply(expect=2)
    before = contents(terraform.folder) | contents(tmp_path / "modules")

    done = terraform.driftlog("fix", "--", "-chdir=stack", cwd=tmp_path)
    assert done.stdout.startswith("--- a/modules/stamp/main.tf\n")
    assert "Plan any other stack that uses it" in done.stderr
    assert contents(terraform.folder) | contents(tmp_path / "modules") == before
    git_apply(tmp_path, {"diff": done.stdout, "apply_flags": []})
    terraform.run("plan", "-detailed-exitcode")


def test_nothing_is_written_over_a_file_that_changed_during_the_proof(terraform):
    terraform.init(STAMP).apply(expect=2)

    class Editor(Reporter):
        def step(self, text):
            if "with 1 edit" in text:
                terraform.write(f"# Mine.\n{STAMP}")

    job = Job(folder=terraform.folder, env=terraform.env, reporter=Editor())
    with Client(terraform.daemon.url, terraform.daemon.token) as client:
        with pytest.raises(ConflictError, match=r"main\.tf changed while"):
            fix(client, job, write=True)
        assert (terraform.folder / "main.tf").read_text() == f"# Mine.\n{STAMP}"

        (terraform.folder / "main.tf").chmod(0o640)
        outcome = fix(client, job, write=True)
    assert (outcome.exit_code, outcome.written) == (0, True)
    assert (terraform.folder / "main.tf").stat().st_mode & 0o777 == 0o640
    again = terraform.json("fix", outcome.findings[0].id)
    assert (again["diff"], again["notes"]) == ("", [f"Finding {outcome.findings[0].id} is resolved already."])


def test_what_cannot_be_proved_or_found_is_a_failure(terraform):
    terraform.init(STAMP)
    assert "whole stack" in terraform.driftlog("fix", "--", "-target=terraform_data.stamp", expect=1).stderr
    assert "has no finding 'nothing'" in terraform.driftlog("fix", "nothing", expect=1).stderr
    assert "not applied yet" in terraform.driftlog("fix").stderr
    terraform.write("resource {")
    assert "plan failed" in terraform.json("fix", expect=1)["problem"]


def test_an_edit_that_needs_an_apply_is_written_only_by_name_and_warns_of_a_replacement(terraform):
    source = 'resource "terraform_data" "hashed" {\n  triggers_replace = sha1(local.now)\n}\n'
    source += "locals {\n  now = timestamp()\n}\n"
    [finding] = terraform.init(source).apply(expect=2)["findings"]
    assert terraform.json("fix", "--write", expect=2)["diff"] == ""

    [result] = terraform.json("fix", finding["id"], "--write", expect=2)["findings"]
    assert result["status"] == "unproved"
    assert result["reasons"][-1] == "That apply destroys and recreates terraform_data.hashed."
    assert terraform.event_types("fix.*") == []
    assert terraform.apply()["verdict"] == "converged"


def test_of_two_blocks_for_one_object_only_one_is_forgotten(terraform):
    block = 'resource "lab_setting" "{0}" {{\n  name  = "shared"\n  value = "{0}"\n{1}}}\n'
    terraform.init(block.format("one", "") + block.format("two", "  depends_on = [lab_setting.one]\n"), lab=True)
    findings = [terraform.apply(expect=2) for _ in range(2)][-1]["findings"]
    assert [it["cause"] for it in findings] == ["ownership-conflict"] * 2

    outcome = terraform.json("fix", *(it["id"] for it in findings), "--write")
    assert sorted(str(it["action"]) for it in outcome["findings"]) == ["None", "forget"]
    assert terraform.apply()["verdict"] == "converged"
    assert len(terraform.run("state", "list").stdout.split()) == 1
    assert "setting/shared" in (terraform.folder / "remote.json").read_text()


@pytest.mark.parametrize("backend", ["http", "local"])
def test_what_left_the_state_and_cannot_be_created_again_is_imported(terraform, backend):
    source = "".join(f'resource "lab_unique" "{name}" {{\n  name = "{name}"\n}}\n' for name in ("kept", "lost"))
    terraform.init(source, lab=True, backend=backend).apply()
    terraform.run("state", "rm", "lab_unique.lost")
    [finding] = terraform.apply(expect=1)["findings"]

    [result] = terraform.json("fix", finding["id"], "--write")["findings"]
    assert (result["action"], result["status"]) == ("import", "fixed")
    assert 'id = "unique/lost"' in (terraform.folder / "main.tf").read_text()
    assert terraform.apply()["verdict"] == "converged"


def test_what_was_moved_in_the_state_is_not_imported_beside_its_own_destruction(terraform):
    terraform.init('resource "lab_unique" "a" {\n  name = "a"\n}\n', lab=True).apply()
    terraform.run("state", "mv", "lab_unique.a", "lab_unique.b")
    terraform.apply("-target=lab_unique.a", expect=1)
    assert "import" not in json.dumps(terraform.json("check", expect=None)["findings"])
