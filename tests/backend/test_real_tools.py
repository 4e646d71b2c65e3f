"""The corners of the backend protocol, with the programs that define it."""

import json

import pytest

from tests.support.files import Stack
from tests.support.programs import is_at_least, require
from tests.support.terraform import Workspace

pytestmark = pytest.mark.sqlite_only

THING = 'resource "terraform_data" "a" {\n  input = "%s"\n}\n'
ENCRYPTION = """
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a passphrase that is long enough"
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.method }
  }
}
"""


def test_force_unlock(tmp_path, tool, daemon, stack):
    workspace, wire = Workspace(tmp_path, tool, daemon, stack).init(THING % "one"), Stack(daemon, stack)
    wire.lock("stuck-lock")
    refusal = workspace.run("plan", expect=1).stderr
    assert "ID=stuck-lock" in refusal
    # Older releases take only the ID from the reply, and fill "Lock Info" from the lock that they asked for.
    assert ("runner@ci" in refusal) == is_at_least(tool, terraform=(1, 15), tofu=(1, 9))
    assert "locked by runner@ci" in workspace.driftlog("status").stdout
    workspace.run("force-unlock", "-force", "stuck-lock")
    assert wire.types() == ["lock.acquired", "lock.forced"]
    workspace.run("plan")


def test_migrating_in_and_pushing_an_old_state_by_force(tmp_path, tool, daemon, stack):
    workspace = Workspace(tmp_path, tool, daemon, stack).init(THING % "one", backend="local")
    workspace.run("apply", "-auto-approve")
    settings = "".join(
        f'{name} = "{daemon.url}/state/{stack}"\n' for name in ("address", "lock_address", "unlock_address")
    )
    workspace.write(f'terraform {{\nbackend "http" {{\n{settings}}}\n}}\n', "backend.tf")
    workspace.run("init", "-migrate-state", "-force-copy")
    workspace.run("plan", "-detailed-exitcode")

    workspace.write(workspace.run("state", "pull").stdout, "old.state")
    for value in ("two", "three"):
        workspace.write(THING % value)
        workspace.run("apply", "-auto-approve")
    workspace.run("state", "push", "-force", "old.state")
    assert [resource["attributes"]["input"] for resource in workspace.get("resources")] == ["one"]
    assert [version["brought_by"] for version in workspace.get("versions")][:3] == ["state-push", "apply", "apply"]


def test_an_encrypted_opentofu_state(tmp_path, daemon, stack):
    workspace = Workspace(tmp_path, require("tofu"), daemon, stack).init(ENCRYPTION + THING % "one")
    workspace.run("apply", "-auto-approve")
    workspace.run("plan", "-detailed-exitcode")
    assert "encrypted_data" in json.loads(Stack(daemon, stack).read().content)
    assert [(version["form"], version["serial"]) for version in workspace.get("versions")] == [("encrypted", 1)]
