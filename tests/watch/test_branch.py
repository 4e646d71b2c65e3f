"""Is the branch deployed? With real Terraform and real git."""

import subprocess

import pytest

from store.client import Client
from tests.support.programs import require
from tests.watch.support import RESTLESS, conditions

pytestmark = pytest.mark.sqlite_only


def sized(size):
    return f'resource "terraform_data" "sized" {{ input = {size} }}\n'


class Repository:
    """A monorepo with the stack in `stack/`, whose state is in another backend unless `hosted`."""

    def __init__(self, remote, text, *, hosted=False, **entry):
        self.remote, self.space = remote, remote.space
        self.entry = remote.entry(git=".", path="stack", ref="main", **entry)
        self.git("init", "-b", "main")
        local = f'terraform {{\n  backend "local" {{ path = "{remote.root}/state.tfstate" }}\n}}\n'
        self.space.write(local, "backend.tf")
        self.space.init(text, backend="http" if hosted else "local")
        self.git("add", "stack/backend.tf")
        self.first = self.commit(text)

    def git(self, *words):
        command = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.run(command, cwd=self.remote.root, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, text, name="main.tf"):
        self.space.write(text, name)
        self.git("add", str(self.space.folder / name))
        self.git("commit", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def check(self, expect):
        """The commit that the stack stands at afterwards, and how many are left to apply."""
        self.said = self.remote.once(self.entry, expect=expect)
        with Client(self.remote.daemon.url, self.remote.daemon.token) as client:
            [stack] = client.stacks(self.remote.stack)
        assert bool(stack.unapplied_since) == bool(stack.unapplied_commits)
        return stack.commit, stack.unapplied_commits


def test_only_commits_to_the_stacks_own_source_count(remote):
    remote.space.write('variable "size" {}\nresource "terraform_data" "a" { input = var.size }\n', "../common/main.tf")
    remote.space.write("size = 1\n", "../sizes.tfvars")
    root = 'variable "size" {}\nmodule "m" {\n  source = "../common"\n  size = var.size\n}\n'
    repository = Repository(remote, root, var_files=["../sizes.tfvars"])
    repository.git("add", "common", "sizes.tfvars")
    applied = repository.commit(root + "\n")
    remote.space.apply("-var-file=../sizes.tfvars")
    repository.commit(sized(1), "../neighbour/main.tf")
    assert repository.check(0) == (applied, 0)

    repository.commit("size = 2\n", "../sizes.tfvars")
    newest = repository.commit(sized(1), "../common/more.tf")
    assert repository.check(2) == (applied, 2)
    repository.commit(sized(2), "../neighbour/main.tf")
    assert repository.check(2) == (applied, 2)

    told = [it["data"] for it in remote.daemon.events(remote.stack, "source.compared")]
    assert [(it["commits"], it["newest"]) for it in told] == [(0, None), (2, newest)]
    assert f"{applied[:7]} (2 behind)" in remote.daemon.cli("status", "--stack", remote.stack).stdout
    assert f'driftlog_unapplied_commits{{stack="{remote.stack}"}} 2.0' in remote.daemon.http.get("/metrics").text
    fleet = remote.daemon.http.get("/ui/", params={"name": remote.stack, "show": "pending"})
    assert "2 commits not deployed" in fleet.text
    assert set(remote.verdicts()) == {"converged"}


def test_a_comment_is_not_waiting_to_be_applied_and_a_broken_head_is(remote):
    repository = Repository(remote, sized(1))
    remote.space.apply()
    comment = repository.commit("# Why.\n" + sized(1))
    assert repository.check(0) == (comment, 0)

    repository.commit("resource {")

    assert repository.check(2) == (comment, 1)
    assert "could not be planned" in repository.said.stderr
    assert remote.verdicts() == ["converged"] * 2


@pytest.mark.parametrize("hosted", [False, True])
def test_a_commit_that_a_teammate_applied_becomes_the_baseline(remote, hosted):
    repository = Repository(remote, sized(1), hosted=hosted)
    remote.space.apply()
    between = repository.commit(sized(2))
    remote.space.run("apply", "-auto-approve")
    head = repository.commit(sized(3))
    assert repository.check(2) == (between, 1)

    remote.space.run("apply", "-auto-approve")

    assert repository.check(0) == (head, 0)
    assert remote.verdicts() == ["converged"] * 2
    assert remote.space.event_types("drift.*") + remote.space.event_types("check.*") == []


def test_the_applied_commit_stands_if_no_later_one_explains_the_state(remote):
    repository = Repository(remote, sized(1))
    remote.space.apply()
    repository.commit(sized(2))
    remote.space.write(sized(7))
    remote.space.run("apply", "-auto-approve")

    assert repository.check(2) == (repository.first, 1)
    assert {(it["before"], it["after"]) for it in remote.space.get("findings") if it["path"] == "input"} == {(7, 1)}


def test_a_muted_perpetual_diff_does_not_pin_the_old_commit(remote):
    repository = Repository(remote, RESTLESS + sized(1))
    remote.space.apply(expect=2)
    remote.daemon.post("/v1/mutes", json={"stack": remote.stack, "address": "*.restless", "reason": "known"})
    head = repository.commit(RESTLESS + sized(2))
    assert repository.check(2) == (repository.first, 1)

    remote.space.run("apply", "-auto-approve")

    assert repository.check(0) == (head, 0)
    assert repository.check(0) == (head, 0)
    assert [it for it in remote.verdicts() if it != "inconclusive"] == ["not-converged"] * 3
    assert {it["address"] for it in remote.space.get("findings", status="all")} == {"terraform_data.restless"}
    assert conditions(remote.daemon, remote.stack) == []
