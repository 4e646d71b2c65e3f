"""Checks with real Terraform, by the daemon and by `driftlog watch`."""

import subprocess

import pytest

from tests.support.programs import require
from tests.watch.support import RESTLESS, STEADY, conditions


def test_plain_terraform_that_does_not_converge_is_alerted_by_the_daemon_alone(watching, receiver):
    watching.start(watching.entry(confirm=True))
    space = watching.space.init(RESTLESS)
    own_files = {path: path.read_bytes() for path in space.folder.rglob("*") if path.is_file()}
    watching.daemon.post("/v1/webhooks", json={"url": receiver.url})

    space.run("apply", "-auto-approve")

    [alert] = watching.wait(lambda: receiver.messages)
    assert alert.json["type"] == "drift.detected"
    assert "terraform_data.restless" in alert.body.decode()
    assert watching.verdicts() == ["not-converged"] * 2, "the alert waits for a second check"
    watching.wait(lambda: not watching.daemon.get("/v1/tokens")["tokens"])
    assert len(space.event_types("lock.acquired")) == 1
    assert {path: path.read_bytes() for path in space.folder.rglob("*") if path.is_file()} == own_files


def test_an_outside_edit_raises_one_alert_across_ten_checks_and_one_all_clear(watching, receiver):
    watching.space.init(watching.follower(), backend="local").run("apply", "-auto-approve")
    watching.start(watching.entry(interval=0.01))
    watching.daemon.post("/v1/webhooks", json={"url": receiver.url})
    watching.wait(lambda: "converged" in watching.verdicts())

    watching.set_world(2)
    watching.wait(lambda: watching.verdicts().count("external-drift") >= 10, 180)
    watching.set_world(1)
    watching.wait(lambda: watching.verdicts()[-1] == "converged")

    assert [message.json["type"] for message in receiver.wait(2)] == ["drift.detected", "drift.resolved"]


@pytest.mark.sqlite_only
def test_git_is_checked_at_the_applied_commit_if_that_is_on_the_branch(remote):
    space = remote.space

    def git(*words):
        command = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.run(command, cwd=remote.root, check=True, capture_output=True, text=True).stdout.strip()

    def commit(text):
        space.write(text)
        git("add", "stack/main.tf", "stack/backend.tf")
        git("commit", "-m", "Change")
        return git("rev-parse", "HEAD")

    def checked_commit():
        return space.get("runs", kind="plan")[0]["commit"]

    git("init", "-b", "main")
    space.init(STEADY)
    applied = commit(STEADY)
    space.apply()
    newest = commit(STEADY + 'resource "terraform_data" "unapplied" {}\n')
    entry = remote.entry(git=".", path="stack", ref="main")

    assert "converged, 1 unapplied commit" in remote.once(entry, expect=2).stdout
    assert checked_commit() == applied

    git("switch", "-c", "proposal")
    git("update-ref", "refs/pull/1/head", commit(STEADY.replace("same", "proposed")))
    space.apply()

    assert "is not on main" in remote.once(entry, expect=2).stderr
    assert checked_commit() == newest
    assert conditions(remote.daemon, remote.stack) == ["check.incomparable"]


@pytest.mark.sqlite_only
def test_a_failing_check_is_told_without_the_tools_words_and_cleared(remote):
    space, secret = remote.space, "correct-horse-battery"
    space.tool = space.env["DRIFTLOG_TERRAFORM"] = str(require("tofu"))
    space.init('variable "file" {}\nvariable "tags" { type = map(string) }\noutput "o" { value = file(var.file) }\n')
    (remote.root / "tags.tfvars").write_text("tags = {}\n")
    entry = remote.entry(var_files=["tags.tfvars"], variables={"tags": {"a": "${b}"}}, pass_env=["TF_VAR_*"])

    failed = remote.once(entry, expect=1, env={"TF_VAR_file": secret})

    assert "Invalid function argument" in failed.stderr
    assert secret not in failed.stderr + failed.stdout
    assert "check.failed" in remote.daemon.cli("status", "--stack", remote.stack).stdout
    assert "Invalid function" not in str(remote.daemon.events(remote.stack, "check.*"))

    remote.once(entry, expect=2, env={"TF_VAR_file": "backend.tf"})

    assert space.event_types("check.failed*") == ["check.failed", "check.failed.cleared"]


@pytest.mark.sqlite_only
def test_once_fails_only_on_a_finding_that_is_severe_enough(remote):
    remote.space.init(remote.follower()).apply()
    remote.set_world(2)
    assert "external-drift (medium)" in remote.once(remote.entry(), expect=0, options=["--fail-on", "high"]).stdout
    remote.once(remote.entry(), expect=2, options=["--fail-on", "medium"])
