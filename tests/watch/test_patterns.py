"""Entries that stand for many stacks, workspaces, and Terragrunt."""

import shutil
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.daemon import eventually
from tests.support.repository import ELSEWHERE, FILE, Repository
from tests.watch.support import toml

pytestmark = pytest.mark.sqlite_only
EXAMPLES = Path(__file__).parents[2] / "examples"


def once(repository, *entries, expect):
    (repository.root / "watch.toml").write_text(toml(*({"interval": "1h"} | it for it in entries)))
    done = repository.driftlog("watch", "--config", "../watch.toml", "--once", expect=expect)
    return {line.split()[0]: line.split(None, 1)[1] for line in done.stdout.splitlines()[1:]}, done.stderr


def test_a_pattern_follows_its_repository_from_one_clone(start_daemon, tmp_path):
    repository = Repository(tmp_path)
    repository.deploy("stacks/a", ELSEWHERE + FILE)
    repository.deploy("stacks/b", ELSEWHERE + FILE, workspaces=("prod",))
    repository.write("stacks/fresh/main.tf", ELSEWHERE + FILE)
    repository.deploy("unwatched", ELSEWHERE + FILE)
    repository.commit()
    (repository.world / "b-prod").unlink()
    entry = {"stack": "acme/{path}", "git": repository.top, "path": "stacks/*", "interval": 3}
    daemon = start_daemon(toml(entry), env={"TF_CLI_CONFIG_FILE": repository.env["TF_CLI_CONFIG_FILE"]})

    def watched():
        return [it["stack"] for it in daemon.get("/v1/watches")["watches"]]

    eventually(lambda: daemon.findings("acme/stacks/b/prod"), 90)
    assert watched() == ["acme/stacks/a", "acme/stacks/b/prod"]
    repository.deploy("stacks/c", ELSEWHERE + FILE)
    shutil.rmtree(repository.top / "stacks/a")
    repository.commit()
    eventually(lambda: watched() == ["acme/stacks/b/prod", "acme/stacks/c"], 90)
    assert len(list(daemon.data.glob("checks/clones/*/.git"))) == 1


def test_a_pattern_that_cannot_be_searched_withdraws_no_watch(daemon, stack, tmp_path):
    repository = Repository(tmp_path, daemon)
    repository.deploy("a", ELSEWHERE + FILE)
    repository.commit()
    entry = {"stack": f"{stack}/{{path}}", "git": repository.top, "path": "*"}
    assert once(repository, entry, expect=0)[0] == {f"{stack}/a": "converged"}
    assert "could not be looked for" in once(repository, entry | {"ref": "absent"}, expect=1)[1]
    assert len(daemon.get("/v1/watches", stack=f"{stack}/*")["watches"]) == 1


def test_an_entry_checks_its_workspace_or_fails_and_says_why(daemon, stack, tmp_path):
    repository = Repository(tmp_path, daemon)
    repository.deploy("app", workspaces=("prod",))
    repository.run("app", "workspace", "select", "default")
    (repository.world / "app-prod").unlink()
    folder = {"folder": repository.top / "app"}
    for entry in ({"stack": stack, "workspace": "prod"}, {"stack": f"{stack}/prod"}):
        assert "finding" in once(repository, entry | folder, expect=2)[0][f"{stack}/prod"]
    assert "no workspace 'porod'" in once(repository, {"stack": stack, "workspace": "porod"} | folder, expect=1)[1]
    assert not (repository.top / "app/terraform.tfstate.d/porod").exists()
    results, said = once(repository, {"stack": f"{stack}/prod", "workspace": "default"} | folder, expect=1)
    assert "not of the stack's current state" in results[f"{stack}/prod"] and "The folder has no state" in said


def test_the_terragrunt_example_is_watched_as_it_ships(start_daemon, tmp_path):
    daemon = start_daemon()
    repository = Repository(tmp_path, daemon)
    shutil.copytree(EXAMPLES / "terragrunt", repository.top, dirs_exist_ok=True)
    env = {"TF_HTTP_PASSWORD": daemon.token, "TG_TF_PATH": "terraform"}
    repository.run(".", "run", "--all", "--non-interactive", "apply", program="terragrunt", env=env)
    repository.env["DRIFTLOG_TOKEN"] = daemon.new_token("record", "state:read")

    said = repository.driftlog("watch", "--config", "watch.toml", "--once", expect=0).stdout

    assert [line.split() for line in said.splitlines()[1:]] == [
        [f"example/{it}", "converged"] for it in ("app", "network")
    ]
    assert [it["name"] for it in daemon.get("/v1/tokens")["tokens"]] == ["ci"]
    without = {"stack": "example/app", "folder": repository.top / "app"}
    assert 'add reads = ["example/network"]' in once(repository, without, expect=1)[1]


def test_checks_that_begin_together_are_spread_over_their_interval(daemon, stack):
    names = [f"{stack}/{number}" for number in range(4)]
    pace = {"replan_delay_seconds": 0, "confirm_seconds": 0, "retry_seconds": 0, "lease_seconds": 60}
    roster = {"watcher": stack, "pace": pace, "stacks": {name: {"interval": 3600} for name in names}}
    daemon.http.put("/v1/watches", json=roster).raise_for_status()
    while lease := daemon.post("/v1/leases", json={"watcher": stack, "stacks": names})["lease"]:
        daemon.post(f"/v1/leases/{lease['id']}", json={"result": "checked"}, stack=lease["stack"])
    due = [datetime.fromisoformat(it["due"]) for it in daemon.get("/v1/watches", stack=f"{stack}/*")["watches"]]
    assert [round((it - due[0]).total_seconds() / 900) for it in due] == [0, 1, 2, 3]
