"""What a newcomer reads: help, and the answers to their slips."""

import json

import click
import pytest

from store.cli import COMMANDS, driftlog
from store.cli.runs.terminal import Terminal
from tests.support.files import state

pytestmark = pytest.mark.sqlite_only


def commands(group, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield " ".join((*path, name)), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def test_every_command_and_option_has_help():
    found = dict(commands(driftlog))
    assert set(COMMANDS) | {"state rollback"} <= set(found)
    options = [(name, it) for name, command in found.items() for it in command.params if isinstance(it, click.Option)]
    assert [name for name, command in found.items() if not command.help] == []
    assert [(name, option.name) for name, option in options if not option.help] == []


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("finding", "Did you mean 'findings'?"),
        ("rollback 3", "`driftlog state rollback`"),
        ("init", "`terraform init`"),
        ("zzz", "No such command 'zzz'.\n"),
        ("state list", "Name the stack with --stack."),
        ("webhook add", "Give the URL"),
        ("mute --reason x --address a.b", "a finding's ID, or --stack"),
        ("mute a.b --reason x", "'a.b'. `driftlog findings` shows"),
        ("unmute abc", "`driftlog mutes` lists"),
    ],
)
def test_a_slip_is_answered_with_what_to_do(daemon, tmp_path, words, advice):
    done = daemon.cli(*words.split(), check=False, cwd=tmp_path)
    assert done.returncode == 1
    assert advice in done.stderr


def test_state_commands_take_the_folders_stack_except_to_delete_it(daemon, wire, tmp_path):
    wire.run(state(7, {"a": {}}))
    (tmp_path / ".terraform").mkdir()
    backend = {"type": "http", "config": {"address": daemon.url + wire.path}}
    (tmp_path / ".terraform" / "terraform.tfstate").write_text(json.dumps({"backend": backend}))
    assert json.loads(daemon.cli("state", "pull", cwd=tmp_path).stdout)["serial"] == 7
    assert "Missing option '--stack'" in daemon.cli("state", "delete", "--yes", check=False, cwd=tmp_path).stderr
    assert "other has no state" in daemon.cli("state", "list", "--stack=other", check=False, cwd=tmp_path).stderr


def test_a_version_that_is_shown_can_be_pasted_into_another_command(daemon, wire, stack):
    wire.run(state(1, {"a": {"size": 1}}))
    version = daemon.cli("resources", "--stack", stack).stdout.split()[-1]
    assert f"version {version}," in daemon.cli("history", "acme_thing.a", "--stack", stack).stdout
    wire.run(state(2, {"b": {}}))
    assert "size = 1" in daemon.cli("state", "show", version, "--stack", stack).stdout
    assert "acme_thing.a" in daemon.cli("resources", "--at", version, "--stack", stack).stdout


def test_a_mute_shows_its_end_and_is_lifted_by_its_findings_id(daemon, wire, stack):
    wire.deploy({"a": {"size": 1}})
    (finding,) = wire.plan({"a": {"size": 2}}, {"a": {"size": 1}}, stored={"a": {"size": 1}})["findings"]
    daemon.cli("mute", finding["id"], "--reason=known", "--until=2999-01-31")
    assert "until 2999-01-31T00:00:00Z: known" in daemon.cli("findings", "--stack", stack, "--status=muted").stdout
    daemon.cli("unmute", finding["id"])
    assert wire.open() == [("a", "size")]


def test_a_mute_that_matches_nothing_says_so(daemon, stack):
    assert "check the pattern" in daemon.cli("mute", "--stack", f"{stack}/*", "--reason=typo").stderr


def test_the_tools_own_word_on_drift_is_left_to_the_verdict(capsys):
    terminal = Terminal()
    terminal.message(b'{"@message": "a.b: Drift detected (update)", "type": "resource_drift"}')
    terminal.message(b'{"@message": "Plan: 0 to add", "type": "change_summary"}')
    assert capsys.readouterr().out == "Plan: 0 to add\n"
