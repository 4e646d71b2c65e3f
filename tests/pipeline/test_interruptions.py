"""Signals, deadlines, and a daemon that goes away."""

import signal
import stat
import subprocess

import pytest

from store.client import Client, Job, apply
from store.pipeline.tools.tool import ToolError
from tests.pipeline.configurations import HELD, STABLE, VOLATILE
from tests.support.daemon import DRIFTLOG, eventually
from tests.support.programs import require
from tests.support.terraform import Workspace

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def own(tmp_path, start_daemon, stack):
    """A workspace whose daemon may be stopped."""
    return Workspace(tmp_path, require("terraform"), start_daemon(), stack)


def start_held_apply(workspace):
    process = workspace.start("apply", "--auto-approve")
    eventually((workspace.folder / "started").exists)
    return process


def read_until(process, text):
    assert any(text in line for line in process.stdout), f"the output ended without {text!r}"


def spooled(workspace):
    return list(workspace.home.rglob("*.run"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_reaches_the_tool_and_the_lock_is_released(workspace, number):
    process = start_held_apply(workspace.init(HELD))
    read_until(process, "terraform_data.held: Creating")
    assert "is locked by" in workspace.driftlog("status").stdout

    process.send_signal(number)

    assert "was interrupted" in process.communicate()[0]
    assert process.returncode == 1
    assert workspace.get("stacks")[0]["lock"] is None
    assert workspace.get("runs", kind="apply")[0]["status"] == "interrupted"


def test_a_signal_at_the_question_changes_nothing(terraform):
    process = terraform.init(STABLE).start("apply")
    eventually(lambda: terraform.event_types("plan.recorded"))
    process.terminate()
    assert process.wait() == 1
    process.communicate()
    assert terraform.event_types("state.*") == []


def test_an_apply_outlives_a_killed_client(terraform):
    process = start_held_apply(terraform.init(HELD))
    process.kill()
    process.communicate()
    terraform.write("", "go")
    eventually(lambda: terraform.get("stacks")[0]["lock"] is None)
    assert [resource["address"] for resource in terraform.get("resources")] == ["terraform_data.held"]


def test_a_timeout_ends_the_run_and_releases_the_lock(terraform):
    terraform.init(HELD)
    job = Job(folder=terraform.folder, tool=terraform.tool, env=terraform.env, timeout=3)
    with Client(terraform.daemon.url, terraform.daemon.token) as client:
        try:
            problem = apply(client, job, auto_approve=True).problem
        except ToolError as error:  # A busy machine does not get as far as the apply.
            problem = str(error)
    assert "ran out of time" in problem
    assert all(stack["lock"] is None for stack in terraform.get("stacks"))


def test_an_apply_finishes_without_the_daemon_and_its_record_follows(own):
    process = start_held_apply(own.init(HELD + VOLATILE, backend="local"))
    own.daemon.kill()
    own.write("", "go")
    output = process.communicate()[0]
    assert (process.returncode, "Apply complete" in output, "spooled" in output) == (1, True, True), output
    assert [stat.S_IMODE(file.stat().st_mode) for file in spooled(own)] == [0o600]

    own.daemon.start()
    assert own.json("check", expect=2)["verdict"] == "not-converged"

    assert spooled(own) == []
    verdicts = [event["data"]["verdict"] for event in own.get("events", type="plan.judged")]
    assert verdicts == ["pending", "not-converged", "not-converged"]
    assert own.event_types("drift.*") == ["drift.detected"]


def test_an_apply_waits_for_its_backend_to_restart(own):
    process = start_held_apply(own.init(HELD))
    own.daemon.kill()
    own.write("", "go")
    read_until(process, "Creation complete")
    own.daemon.start()
    assert "converged" in process.communicate()[0]
    assert process.returncode == 0


def test_runs_made_while_the_daemon_is_away_arrive_in_order_and_once(own):
    own.init(STABLE, backend="local").daemon.stop()
    assert own.json("plan", "-detailed-exitcode", "-out=saved", expect=2)["spooled"]
    assert own.json("apply", "saved", expect=1)["spooled"]
    assert not own.json("check", expect=1)["spooled"]
    copies = {file: file.read_bytes() for file in spooled(own)}

    own.daemon.start()
    for _ in range(2):
        for file, content in copies.items():
            file.write_bytes(content)
        subprocess.run([*DRIFTLOG, "flush"], env=own.env, check=True)

    assert spooled(own) == []
    assert own.event_types("apply.recorded") == ["apply.recorded"]
    assert own.get("stacks")[0]["verdict"] == "converged"


def test_a_damaged_spool_file_is_set_aside(own):
    own.init(STABLE, backend="local").daemon.stop()
    own.driftlog("plan")
    [file] = spooled(own)
    file.write_bytes(file.read_bytes()[:100])
    own.daemon.start()
    assert "is kept as" in own.driftlog("plan").stderr
    assert file.with_suffix(".refused").exists()
    assert own.event_types("plan.recorded") == ["plan.recorded"]
