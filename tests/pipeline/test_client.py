"""The client and the commands that only read."""

import json
import os
import subprocess
import sys
import uuid

import pytest

from store.client import Client
from store.errors import SetupError, UnauthenticatedError, UnreadableError
from store.pipeline.uploads import client as client_module
from store.pipeline.uploads import credentials
from tests.support.daemon import DRIFTLOG

pytestmark = pytest.mark.sqlite_only


def lock(daemon, stack, who="ci@runner"):
    body = {"ID": str(uuid.uuid4()), "Operation": "OperationTypeApply", "Who": who, "Created": "2025-01-01T00:00:00Z"}
    daemon.http.request("LOCK", f"{daemon.url}/state/{stack}", json=body).raise_for_status()


def driftlog(*words, env):
    return subprocess.run([*DRIFTLOG, *words], env=env, capture_output=True, text=True)


def test_lists_are_read_page_by_page(daemon, stack, monkeypatch):
    names = [f"{stack}/{number}" for number in range(5)]
    for name in names:
        lock(daemon, name)
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    with Client(daemon.url, daemon.token) as client:
        assert [found.name for found in client.stacks(f"{stack}/*")] == names
        assert [event.stack for event in client.events(stack=f"{stack}/*")] == names


def test_refusals_are_errors_of_the_family(daemon, stack):
    with Client(daemon.url, daemon.token) as client, pytest.raises(UnreadableError, match="show -json"):
        client.upload("/v1/plans", {"stack": stack}, b"{}")
    with Client(daemon.url) as client, pytest.raises(UnauthenticatedError, match="Set DRIFTLOG_TOKEN"):
        list(client.stacks())


@pytest.mark.parametrize(
    "url", ["localhost:8750", "ftp://127.0.0.1", "http://user:secret@127.0.0.1", "http://127.0.0.1:port", ""]
)
def test_a_wrong_url_is_refused(url):
    with pytest.raises(SetupError, match="DRIFTLOG_URL"):
        Client(url)


def test_following_resumes_after_a_restart(start_daemon):
    daemon = start_daemon()
    lock(daemon, "one")
    command = [*DRIFTLOG, "events", "--follow", "--json", "--limit=2"]
    with subprocess.Popen(command, env=daemon.env, stdout=subprocess.PIPE, text=True) as follower:
        try:
            lines = [follower.stdout.readline()]
            daemon.kill()
            daemon.start()
            lock(daemon, "two")
            lines += follower.communicate(timeout=60)[0].splitlines()
        finally:
            follower.kill()
    assert [json.loads(line)["stack"] for line in lines] == ["one", "two"]


def test_status_shows_the_lock_and_the_refusal_as_plain_text(daemon, stack):
    lock(daemon, stack, who="[red]eve\x1b[2J")
    state = {"version": 4, "serial": 1, "lineage": "l", "resources": []}
    refused = daemon.http.post(f"{daemon.url}/state/{stack}", json=state)
    shown = driftlog("status", "--stack", stack, env=daemon.env).stdout
    assert "locked by [red]eve\\x1b[2J" in shown
    assert refused.json()["detail"][:20] in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("command", ["status", "findings"])
def test_a_mistyped_stack_does_not_read_as_clean(daemon, stack, command):
    done = driftlog(command, "--stack", stack, env=daemon.env)
    assert (done.returncode, done.stderr) == (1, f"Error: No stack matches {stack!r}.\n")


def test_the_local_token_goes_only_to_its_own_daemon(tmp_path):
    env = {"XDG_STATE_HOME": str(tmp_path)}
    (tmp_path / "token").write_text("secret\n")
    credentials.remember("http://127.0.0.1:8750", tmp_path / "token", env)
    assert credentials.find("http://127.0.0.1:8750/", env) == "secret"
    assert credentials.find("http://127.0.0.1:8751", env) is None


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["aply"], "No such command"),
        (["events", "--after=x"], "--after"),
        (["plan"], "--stack"),
        (["plan", "--stack=a b"], "not a stack name"),
        (["plan", "--stack=a/../b"], "not a stack name"),
        (["plan", "--stack=a", "-var"], "-var needs a value"),
        (["plan", "--stack=a", "-chdir=missing"], "no folder"),
        (["plan", "--stack=a"], "Neither terraform nor tofu"),
        (["apply", "--stack=a", "-input=false"], "--auto-approve"),
        (["apply", "--stack=a", "-destroy", "saved"], "saved plan"),
    ],
)
def test_a_usage_error_exits_1_and_names_its_cause(tmp_path, monkeypatch, daemon, words, reason):
    monkeypatch.chdir(tmp_path)
    done = driftlog(*words, env=daemon.env | {"PATH": os.fspath(tmp_path)})
    assert done.returncode == 1
    assert reason in done.stderr


def test_client_commands_import_none_of_the_server():
    script = "import sys, store.cli.runs.commands, store.cli.findings.commands, store.cli.status; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"aiohttp", "alembic", "sqlalchemy", "cryptography"} & set(loaded)
