import json
import stat

import pytest

from store.terraform.state import with_header
from tests.support.files import state
from tests.support.programs import require
from tests.support.terraform import Workspace

SECRET, NEW_SECRET = "first-hunter2-secret", "second-hunter2-secret"
ONE, TWO = {"a": {"size": 1}}, {"a": {"size": 2}, "b": {}}
CONFIG = 'variable "v" {}\nresource "terraform_data" "a" {\n  input = var.v\n}\noutput "v" {\n  value = var.v\n}\n'
ENCRYPTION = """
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "correct-horse-battery-staple"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}
"""


def cli(wire, *arguments, **options):
    return wire.daemon.cli("state", *arguments, "--stack", wire.name, **options)


def roll_back(wire, version, http=None, **query):
    return (http or wire.daemon.http).post("/v1/rollbacks", params={"stack": wire.name, "version": version, **query})


def pull(wire, version, http=None):
    return (http or wire.daemon.http).get(f"/v1/versions/{version}/state", params={"stack": wire.name})


def test_a_repeated_serial_is_refused_with_its_choices(wire):
    bodies = [state(1, ONE), state(2, TWO, compact=True), state(1, TWO)]
    for body in bodies:
        wire.run(body)
    places = [f"@{version['position']}" for version in reversed(wire.get("versions"))]
    assert [pull(wire, place).content for place in places] == bodies
    assert (pull(wire, 2).content, pull(wire, "current").content) == (bodies[1], bodies[2])
    refusal = pull(wire, 1)
    assert refusal.status_code == 409
    assert places[0] in refusal.text and places[2] in refusal.text
    assert [pull(wire, it).status_code for it in (7, "9" * 19, "@0", "-1", "x")] == [404, 404, 404, 400, 400]


@pytest.mark.sqlite_only
def test_show_and_diff_are_redacted_and_pull_is_private(wire, tmp_path):
    def version(serial, size, secret, **more):
        outputs = {"key": {"value": secret, "sensitive": True}, "size": {"value": size}}
        things = {"a": {"size": size, "password": secret, "url": f"db://{secret}"}, **more}
        return state(serial, things, outputs=outputs, sensitive=["password"], compact=serial == 2)

    wire.run(version(1, 1, SECRET, gone={}, kept={}), version(2, 2, NEW_SECRET, kept={}, new={}))
    diff, shown = cli(wire, "diff", 1, 2).stdout, cli(wire, "show", 1).stdout
    for line in ("~ acme_thing.a", "size: 1 -> 2", "password: (sensitive", "+ acme_thing.new", "- acme_thing.gone"):
        assert line in diff
    assert "~ output.key" in diff and "kept" not in diff
    assert "size = 1" in shown and "key = (sensitive)" in shown
    assert "hunter2" not in diff + shown
    assert [row.split()[0] for row in cli(wire, "list").stdout.splitlines()] == ["SERIAL", "2", "1"]
    cli(wire, "pull", 1, "--output", tmp_path / "old")
    assert (tmp_path / "old").read_bytes() == version(1, 1, SECRET, gone={}, kept={})
    assert stat.S_IMODE((tmp_path / "old").stat().st_mode) == 0o600


@pytest.mark.sqlite_only
def test_scopes_and_stacks_are_kept(wire, daemon):
    wire.run(state(1, ONE), state(2, TWO))
    with daemon.client(daemon.new_token("read")) as reader:
        assert (pull(wire, 1, reader).status_code, roll_back(wire, 1, reader).status_code) == (403, 403)
    with daemon.client(daemon.new_token("state:read", "state:write", stacks=["other"])) as other:
        assert (pull(wire, 1, other).status_code, roll_back(wire, 1, other).status_code) == (403, 403)
        place = wire.get("versions")[0]["position"]
        assert other.get(f"/v1/versions/@{place}/state", params={"stack": "other"}).status_code == 404


def test_a_rollback_appends_a_higher_serial_under_the_current_lineage(wire):
    wire.run(state(1, ONE, lineage="old"), state(9, TWO))
    wire.run(state(4, TWO))
    before = wire.types()
    preview = roll_back(wire, 1, dry_run=True).json()
    assert [it["action"] for it in preview["diff"]["resources"]] == ["updated", "removed"]
    assert wire.types() == before
    assert roll_back(wire, 1, expect=preview["replaces"]).status_code == 200
    assert wire.read().content == state(10, ONE)
    assert wire.types() == [*before, "lock.acquired", "state.restored", "lock.released"]
    assert "changed since the dry run" in roll_back(wire, 9, expect=preview["replaces"]).text
    assert "already" in roll_back(wire, 10).text


@pytest.mark.sqlite_only
def test_a_rollback_waits_for_an_unlock_that_is_recorded(wire):
    wire.run(state(1, ONE), state(2, TWO))
    wire.lock("stuck")
    assert roll_back(wire, 1).status_code == 423
    assert cli(wire, "unlock", "--id", "another", "--yes", check=False).returncode == 1
    assert cli(wire, "unlock", input="", check=False).returncode == 1
    assert "runner@ci" in cli(wire, "unlock", "--reason", "the runner died", input="y\n").stdout
    (forced,) = wire.daemon.events(wire.name, "lock.forced")
    assert (forced["actor"], forced["data"]["reason"]) == ("admin", "the runner died")
    assert cli(wire, "rollback", 1, input="n\n", check=False).returncode == 1
    assert wire.read().content == state(2, TWO)
    assert "size: 2 -> 1" in cli(wire, "rollback", 1, input="y\n").stdout
    assert wire.read().content == state(3, ONE)


@pytest.mark.sqlite_only
def test_a_pruned_version_says_so(wire, daemon):
    wire.run(state(1, ONE), operation="state-push")
    wire.run(state(2, TWO), state(3, {"c": {}}), operation="state-push")
    daemon.cli("prune", "--stack", wire.name, "--keep", 1, *daemon.location)
    diff = daemon.http.get("/v1/diff", params={"stack": wire.name, "before": 1})
    shown = daemon.http.get("/v1/versions/1", params={"stack": wire.name})
    for reply in (pull(wire, 1), roll_back(wire, 1), diff, shown):
        assert (reply.status_code, "was pruned" in reply.text) == (410, True)


def test_a_deleted_state_comes_back(wire):
    wire.run(state(1, ONE), state(2, TWO))
    assert "not deleted" in roll_back(wire, "deleted").text
    wire.daemon.http.delete(wire.path)
    assert "state restore" in pull(wire, "current").text
    assert json.loads(cli(wire, "restore", "--yes", "--json").stdout)["serial"] == 3
    assert wire.read().content == state(3, TWO)


@pytest.mark.sqlite_only
def test_a_state_in_another_backend_is_neither_rolled_back_nor_deleted(wire):
    for serial, things in ((1, ONE), (2, TWO)):
        wire.daemon.post("/v1/states", state(serial, things), stack=wire.name)
    assert "another backend" in roll_back(wire, 1).text
    assert "no state here" in cli(wire, "delete", "--yes", check=False).stderr
    assert pull(wire, 1).content == state(1, ONE)


@pytest.mark.sqlite_only
def test_the_plan_after_a_rollback_is_pending(wire):
    wire.run(state(1, ONE), state(2, TWO))
    wire.deploy(TWO)
    roll_back(wire, 1)
    assert wire.plan(ONE, TWO)["verdict"] == "pending"
    assert wire.open() == []


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("size", "opened"), [(2, []), (3, [("a", "size")])])
def test_after_a_rollback_a_refresh_is_compared_with_what_was_applied(wire, size, opened):
    two, found = {"a": {"size": 2}}, {"a": {"size": size}}
    wire.run(state(1, ONE))
    planned = wire.plan(ONE, two)
    wire.run(state(2, two))
    wire.apply(planned)
    wire.plan(two, two)
    roll_back(wire, 1)
    for _ in range(2):
        assert wire.plan(found, found, stored=ONE)["verdict"] == "converged"
        assert wire.open() == opened


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("program", "encrypted"), [("terraform", False), ("tofu", False), ("tofu", True)])
def test_the_real_tool_carries_on_from_a_rollback(tmp_path, wire, program, encrypted):
    space = Workspace(tmp_path, require(program), wire.daemon, wire.name).init(CONFIG + ENCRYPTION * encrypted)
    for value in ("one", "two"):
        space.run("apply", "-auto-approve", f"-var=v={value}")
    newer, older = wire.get("versions")[:2]
    outcome = roll_back(wire, older["serial"]).json()
    assert outcome["serial"] == (older["serial"] if encrypted else newer["serial"] + 1)
    assert bool(outcome["warnings"]) == encrypted
    space.run("plan", "-detailed-exitcode", "-var=v=one")
    space.run("apply", "-auto-approve", "-var=v=three")
    assert wire.get("versions")[0]["serial"] == outcome["serial"] + 1
    if encrypted:
        wire.run(with_header(wire.read().content, 50, None))
        assert "serial field mismatch" in " ".join(space.run("plan", "-no-color", "-var=v=x", expect=1).stderr.split())
