"""The examples' own commands, run as their CI systems would run them."""

import json
import shutil
import subprocess

import pytest
import yaml

from tests.pipeline.configurations import STABLE, VOLATILE
from tests.support.programs import require

pytestmark = pytest.mark.sqlite_only


def shell(job, *lines, **env):
    return subprocess.run(
        ["bash", "-ec", "\n".join(lines)], cwd=job.folder, env=job.env | env, input="", capture_output=True, text=True
    )


def verdicts(daemon, stack):
    return [event["data"]["verdict"] for event in daemon.events(stack, "plan.judged")]


def test_the_github_workflows_pass_actionlint(examples):
    done = subprocess.run([require("actionlint"), *examples.glob("github-*.yml")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_github_workflow_comments_applies_and_checks(examples, job, tmp_path):
    steps = yaml.safe_load((examples / "github-actions.yml").read_text())["jobs"]["terraform"]["steps"]
    (tmp_path / "bin/gh").write_text('#!/bin/sh\necho "$1 $2 $3" > "$RUNNER_TEMP/gh"; cat "$5" >> "$RUNNER_TEMP/gh"\n')
    (tmp_path / "bin/gh").chmod(0o755)
    job.init(VOLATILE)

    def run(event, pull_request=""):
        folder = tmp_path / event
        folder.mkdir()
        env = {"RUNNER_TEMP": folder, "GITHUB_STEP_SUMMARY": folder / "summary", "GITHUB_EVENT_NAME": event}
        env |= {"PULL_REQUEST": pull_request, "DRIFTLOG_STACK": job.stack, "TF_HTTP_USERNAME": "ci"}
        wanted = ("always()", f"github.event_name == '{event}'")
        commands = [it["run"] for it in steps if "run" in it and it.get("if", "always()") in wanted]
        codes = [shell(job, command, **env).returncode for command in commands if not command.startswith("pipx")]
        return codes, (folder / "summary").read_text()

    codes, summary = run("pull_request", "7")
    assert codes == [0, 0, 0]
    assert (tmp_path / "pull_request/gh").read_text() == f"pr comment 7\n{summary}"
    for event in ("push", "schedule"):
        codes, summary = run(event)
        assert codes == [0, 2, 0]
        assert "volatile-value" in summary
        assert not (tmp_path / event / "gh").exists()


def test_the_fix_workflow_opens_one_pull_request_with_only_the_patch(examples, job, tmp_path):
    require("jq")
    steps = yaml.safe_load((examples / "github-fix.yml").read_text())["jobs"]["fix"]["steps"]
    prove, propose = (it["run"] for it in steps[-2:])
    (tmp_path / "bin/gh").write_text(
        '#!/bin/sh\ncd "$RUNNER_TEMP"; touch opened\n'
        'if [ "$2" = list ]; then grep -cx "$4" opened || true; else echo "$6" >> opened; fi\n'
    )
    (tmp_path / "bin/gh").chmod(0o755)
    name, text = (
        "my $(groups).tf",
        'resource "lab_resource_group" "main" {\n  name = "m"\n  location = "West Europe"\n}\n',
    )
    job.write(text, name)
    job.init(lab=True).apply(expect=2)
    env = {"RUNNER_TEMP": tmp_path, "DRIFTLOG_STACK": job.stack, "FINDING": ""}
    commit = "git add *.tf && git -c user.name=test -c user.email=test@example.com commit -qm One"
    shell(job, "git init -qb main && git init -q --bare ../origin && git remote add origin ../origin", commit)

    assert "not a finding's ID" in shell(job, prove, **env | {"FINDING": "--adopt"}).stderr
    for commands in ([prove, propose], ["git reset -q HEAD^", propose]):
        done = shell(job, "set -o pipefail", *commands, **env)
        assert done.returncode == 0, done.stderr

    [branch] = (tmp_path / "opened").read_text().split()
    assert shell(job, f"git diff --name-only main origin/{branch}").stdout == f"{name}\n"
    assert shell(job, f"git show 'origin/{branch}:{name}'").stdout == text.replace("West Europe", "westeurope")
    assert "\n    fixed: lab_resource_group.main location (normalization" in (tmp_path / "body.md").read_text()


def test_the_gitlab_jobs_plan_apply_and_check(examples, job):
    jobs = yaml.safe_load((examples / "gitlab-ci.yml").read_text())
    job.init(STABLE)
    for name, env in (("plan", {"CI_MERGE_REQUEST_IID": "7"}), ("apply", {}), ("check", {})):
        done = shell(job, *jobs["default"]["before_script"], *jobs[name]["script"], TF_HTTP_USERNAME="ci", **env)
        assert done.returncode == 0, done.stderr
    assert verdicts(job.daemon, job.stack) == ["inconclusive", "pending", "converged", "converged"]


def atlantis(examples, job, stage, *comment, **env):
    """Runs a stage as the server does: each step in `sh`, with the comment's flags escaped and joined."""
    env |= {"BASE_REPO_NAME": job.stack, "REPO_REL_DIR": ".", "WORKSPACE": "prod", "PULL_NUM": "7"}
    env |= {"PLANFILE": job.folder / "prod.tfplan", "COMMENT_ARGS": ",".join("\\" + "\\".join(it) for it in comment)}
    for step in yaml.safe_load((examples / "atlantis.yaml").read_text())["workflows"]["default"][stage]["steps"]:
        line = "terraform init" if step == "init" else step.get("run") or step["env"]["command"]
        done = subprocess.run(["sh", "-c", line], cwd=job.folder, env=job.env | env, capture_output=True, text=True)
        if done.returncode:
            return done.returncode
        env |= {step["env"]["name"]: done.stdout.strip()} if isinstance(step, dict) and "env" in step else {}
    return 0


def test_atlantis_applies_the_pull_requests_plan_in_its_workspace(examples, job):
    job.write(VOLATILE)
    assert [atlantis(examples, job, stage) for stage in ("plan", "apply")] == [0, 2]
    assert [finding["cause"] for finding in job.daemon.findings(f"{job.stack}/prod")] == ["volatile-value"]
    assert not (job.folder / "prod.tfplan").exists()


def test_atlantis_keeps_the_comments_flags_the_workspaces_variables_and_the_pinned_binary(examples, job, tmp_path):
    job.write('variable "size" {}\nvariable "note" {}\nresource "terraform_data" "left" {}\n')
    job.write('resource "terraform_data" "wanted" { input = "${var.size} ${var.note}" }\n', "wanted.tf")
    job.write('size = "large"\n', "env/prod.tfvars")
    pinned = tmp_path / "bin/terraform9.9.9"
    pinned.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/ran\nexec {job.tool} "$@"\n')
    pinned.chmod(0o755)
    note = "a, b $(touch made) \\ 'c'"
    flags = ("-target=terraform_data.wanted", "-var", f"note={note}")
    assert atlantis(examples, job, "plan", *flags, ATLANTIS_TERRAFORM_VERSION="9.9.9") == 0
    [change] = json.loads(job.run("show", "-json", "prod.tfplan").stdout)["resource_changes"]
    assert change["change"]["after"]["input"] == f"large {note}"
    assert "plan" in (tmp_path / "ran").read_text().split()


@pytest.mark.parametrize(("text", "code", "verdict"), [(STABLE, 0, "converged"), (VOLATILE, 2, "not-converged")])
def test_curl_alone_gets_a_verdict(examples, job, text, code, verdict):
    require("curl")
    job.init(text)
    commit = "git init -q && git add main.tf && git -c user.name=test -c user.email=test@example.com commit -qm One"
    env = {"DRIFTLOG_STACK": job.stack, "TF_HTTP_USERNAME": "ci", "TF_HTTP_PASSWORD": job.daemon.token}
    done = shell(job, commit, f"'{examples}/curl.sh'", **env)
    assert done.returncode == code, done.stdout + done.stderr
    assert verdicts(job.daemon, job.stack) == ["pending", verdict]


def test_terragrunt_applies_its_units_in_order_and_destroys_them(examples, job):
    shutil.copytree(examples / "terragrunt", job.folder, dirs_exist_ok=True)

    def run_all(command):
        words = f"'{require('terragrunt')}' run --all --non-interactive {command}"
        done = shell(
            job, words, TF_HTTP_PASSWORD=job.daemon.token, TG_TF_PATH=job.folder / "terraform-through-driftlog"
        )
        assert done.returncode == 0, done.stdout + done.stderr
        stacks = job.daemon.get("/v1/stacks", stack="example/*")["stacks"]
        return {it["name"]: (it["verdict"], it["resources"]) for it in stacks}

    assert run_all("apply") == {"example/app": ("converged", 1), "example/network": ("converged", 1)}
    assert run_all("destroy") == {"example/app": ("converged", 0), "example/network": ("converged", 0)}
