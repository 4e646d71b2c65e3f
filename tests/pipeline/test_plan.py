import json
import subprocess

import pytest

from tests.pipeline.configurations import STABLE, VOLATILE, data
from tests.support.programs import require

pytestmark = pytest.mark.sqlite_only

WITH_MODULE = 'module "m" {\n  source = "./modules/m"\n}\n'
TEMPLATED = data("a", '[templatefile("${path.module}/motd.tpl", {}), fileset(path.module, "site/**")]')


def test_a_pull_requests_plan_is_speculative_and_says_where_it_ran(terraform):
    terraform.init(VOLATILE).apply(expect=2)
    git = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "Start"], ["rev-parse", "HEAD"]):
        done = subprocess.run([*git, *words], cwd=terraform.folder, env=terraform.env, capture_output=True, check=True)
    ci = {
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_SERVER_URL": "https://git.example.com",
        "GITHUB_REPOSITORY": "acme/infra",
        "GITHUB_RUN_ID": "7",
    }

    assert terraform.json("plan", env=ci)["verdict"] == "inconclusive"
    assert terraform.json("plan", "--no-speculative", env=ci)["verdict"] == "not-converged"

    run = terraform.get("runs", kind="plan")[0]
    assert run["commit"] == done.stdout.decode().strip()
    assert run["url"] == "https://git.example.com/acme/infra/actions/runs/7"


def test_the_fingerprint_follows_the_source_and_not_how_it_was_saved(workspace):
    files = {
        "main.tf": WITH_MODULE + 'variable "size" {}\n',
        "modules/m/main.tf": TEMPLATED,
        "modules/m/motd.tpl": "Hello\n",
        "modules/m/site/docs/index.html": "<p>\n",
        "terraform.tfvars": "size = 1\n",
        "prod.tfvars": "size = 2\n",
    }
    for name, text in files.items():
        workspace.write(text, name)
    workspace.init()

    def fingerprint(*arguments):
        workspace.driftlog("plan", "-var-file=prod.tfvars", *arguments)
        return workspace.get("runs", kind="plan")[0]["config"]

    seen = [fingerprint()]
    for name, text in files.items():
        workspace.write("\ufeff" + text.replace("\n", "\r\n"), name)
    workspace.write("Not source.", "README.md")
    assert fingerprint("-var=size=3") == seen[0]

    for name, text in list(files.items())[1:]:
        workspace.write(text + "# edited\n", name)
        seen.append(fingerprint())
    assert len(set(seen)) == len(files)


def test_a_broken_configuration_fails_and_an_old_plan_file_is_not_recorded(terraform):
    terraform.init(STABLE).run("plan", "-out=saved")
    terraform.write("resource {")
    assert "Unclosed configuration block" in terraform.driftlog("plan", "-out=saved", expect=1).stderr
    assert terraform.event_types("plan.recorded") == []


def test_the_tools_own_json_stream_stays_clean(terraform):
    done = terraform.init(STABLE).driftlog("plan", "--", "-json")
    assert "planned_change" in [json.loads(line)["type"] for line in done.stdout.splitlines()]
    assert "pending" in done.stderr


def test_check_tells_pending_work_from_a_plan_that_proves_nothing(terraform):
    assert terraform.init(STABLE).json("check", expect=2)["verdict"] == "pending"
    terraform.apply()
    assert terraform.json("check")["verdict"] == "converged"
    assert terraform.json("check", "-refresh=false", expect=1)["verdict"] == "inconclusive"


def test_the_stack_comes_from_the_backend_and_cannot_contradict_it(terraform):
    stack = terraform.init(STABLE).stack
    terraform.stack = ""
    assert terraform.json("plan")["stack"] == stack
    terraform.stack = "another"
    assert stack in terraform.driftlog("plan", expect=1).stderr


def test_a_wrong_token_stops_before_the_apply(terraform):
    terraform.init(STABLE, backend="local")
    done = terraform.driftlog("apply", "--auto-approve", env={"DRIFTLOG_TOKEN": "wrong"}, expect=1)
    assert "DRIFTLOG_TOKEN" in done.stderr
    assert not (terraform.folder / "terraform.tfstate").exists()


@pytest.mark.sqlite_only
def test_a_token_that_the_backend_refuses_is_named(workspace):
    workspace.init(STABLE)
    done = workspace.driftlog("plan", expect=1, env={"TF_HTTP_USERNAME": "ci", "TF_HTTP_PASSWORD": "wrong"})
    assert "The backend refused the token" in done.stderr
