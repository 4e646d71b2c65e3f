"""The `[[watch]]` entries, and the commits that a check will take."""

import os
import subprocess
from datetime import UTC, datetime

import pytest

from store.errors import SetupError
from store.pipeline.reporter import Reporter
from store.pipeline.tools.process import Stop
from store.settings import read_settings
from store.watch.checkout import Checkout
from store.watch.entries import Repository, read_entries
from store.watch.environment import for_log
from store.watch.requests import Schedule
from tests.support.daemon import DRIFTLOG
from tests.support.programs import require
from tests.watch.support import toml

GOOD = {"stack": "app", "folder": ".", "interval": "1h", "tool": "/bin/sh"}
GIT = {"folder": None, "git": "."}


def read(tmp_path, *entries):
    (tmp_path / "d.toml").write_text(toml(*({k: v for k, v in it.items() if v is not None} for it in entries)))
    return read_entries(read_settings(tmp_path / "d.toml"), ()).named


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"stack": "a b"}, "not a stack name"),
        ({"folder": "absent"}, "there is no folder"),
        ({"git": "."}, "either `folder` or `git`"),
        ({"ref": "main"}, "goes with `git`"),
        (GIT | {"path": "../up"}, "inside the repository"),
        (GIT | {"ref": "--all"}, "not the name of a branch"),
        ({"interval": None}, "either `cron` or `interval`"),
        ({"cron": "* * * * *"}, "either `cron` or `interval`"),
        ({"interval": "soon"}, "`interval` must be"),
        ({"timeout": 0}, "`timeout` must be"),
        ({"interval": None, "cron": "61 * * * *"}, "not a cron expression"),
        ({"interval": None, "cron": "0 * * * *", "timezone": "Mars/Olympus"}, "not a time zone"),
        ({"adopt": True}, "goes with `prove_fixes`"),
        ({"tool": "no-such-tool"}, "cannot find the program"),
        ({"var_files": ["absent.tfvars"]}, "absent.tfvars"),
        ({"pass_env": ["DRIFTLOG_KEY"]}, "never given"),
        ({"env": {"PGPASSWORD": "x"}}, "never given"),
        ({"pass_env": ["NOT_SET_ANYWHERE"]}, "not set"),
        ({"init_args": ["-migrate-state"]}, "never runs"),
        ({"init_args": ["-plugin-dir", "."]}, "as one word"),
        ({"stack": None}, "give `stack`, or a `path`"),
        ({"path": "stacks/*"}, "needs {path} in it"),
        ({"reads": ["a b"]}, "not a stack name"),
        ({"intervall": 5}, "Did you mean `watch.interval`"),
    ],
)
def test_a_bad_entry_is_refused_by_name(tmp_path, change, complaint):
    with pytest.raises(SetupError, match=complaint):
        read(tmp_path, GOOD | change)


def test_a_bad_entry_stops_the_daemons_start(tmp_path):
    (tmp_path / "d.toml").write_text(toml(GOOD, GOOD))
    words = ["serve", "--listen", "127.0.0.1:0", "--data", tmp_path / "data", "--config", tmp_path / "d.toml"]
    done = subprocess.run([*DRIFTLOG, *words], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "[[watch]] 2 ('app'): an earlier entry" in done.stderr


def test_paths_are_relative_to_the_file(tmp_path):
    for name in ("plugins", "b.hcl", "v.tfvars"):
        (tmp_path / name).touch()
    init_args = ["-plugin-dir=plugins", "-backend-config=b.hcl", "-backend-config=key=a/b"]
    recipe = read(tmp_path, GOOD | {"init_args": init_args, "var_files": ["v.tfvars"], "variables": {"n": [1]}})[
        "app"
    ].recipe
    assert recipe.source == str(tmp_path)
    assert recipe.init_arguments == [
        f"-plugin-dir={tmp_path}/plugins",
        f"-backend-config={tmp_path}/b.hcl",
        init_args[2],
    ]
    assert recipe.variables == [f"-var-file={tmp_path}/v.tfvars", "-var=n=[1]"]


def test_cron_follows_its_time_zone():
    schedule = Schedule(cron="0 6 * * *", timezone="Europe/Paris")
    assert [schedule.first(datetime(2026, month, 1, tzinfo=UTC)).hour for month in (1, 7)] == [5, 4]


def test_the_log_gets_no_secret():
    said = for_log("\x1b[31mError\n│ two\n│ words at https://me:pw@example.com/x?sig=abc", ["two words"])
    assert said == "Error (hidden) at https://(hidden)@example.com/x?(hidden)"


def test_only_a_commit_id_on_the_branch_is_checked_out(tmp_path):
    origin = tmp_path / "origin"
    origin.mkdir()

    def git(*words):
        command = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.run(command, cwd=origin, check=True, capture_output=True, text=True).stdout.strip()

    def commit(text):
        (origin / "file").write_text(text)
        git("add", "file")
        git("commit", "-m", text)
        return git("rev-parse", "HEAD")

    def checked(commit, ref="main"):
        checkout = Checkout(
            tmp_path / "checkout", tmp_path / "clones", {"PATH": os.environ["PATH"]}, Stop(), Reporter()
        )
        checkout.prepare(Repository(str(origin), ".", ref), [commit])
        return (checkout.folder / "file").read_text()

    git("init", "-b", "main")
    old, _ = commit("old"), commit("new")
    git("switch", "-c", "proposal")
    proposed = commit("proposed")

    assert checked(proposed, "proposal") == "proposed"
    assert [checked(it) for it in (old, old[:10])] == ["old", "old"]
    assert {checked(it) for it in (proposed, "proposal", "--orphan=x", "HEAD~1", f"{old}^0", "f" * 40)} == {"new"}


def test_defaults_fill_each_entry_unless_it_has_its_own(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "d.toml").write_text("""
[watch_defaults]
folder = "."
tool = "/bin/sh"
cron = "0 6 * * *"
timezone = "Europe/Paris"
env = { A = "1", B = "1" }
[[watch]]
path = "app"
workspace = "prod"
[[watch]]
stack = "other"
git = "."
interval = "1h"
env = { B = "2" }
""")
    entries = read_entries(read_settings(tmp_path / "d.toml"), ()).named
    app, other = entries["app/prod"], entries["other"]
    assert (app.recipe.source, app.schedule.timezone) == (str(tmp_path / "app"), "Europe/Paris")
    assert (other.recipe.source.url, other.schedule) == (str(tmp_path), Schedule(interval=3600))
    assert (other.recipe.env["A"], other.recipe.env["B"]) == ("1", "2")
