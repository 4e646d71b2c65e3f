import json

import pytest

from tests.support.files import state
from tests.support.terraform import Workspace

PRODUCER = """
resource "terraform_data" "private" { input = "only-in-a-resource" }
output "zones" { value = toset(["b", "a"]) }
output "mixed" { value = { big = 12345678901234567890123, ratio = 0.1, list = [true, "é", null] } }
output "password" {
  value     = "hunter2-hunter2"
  sensitive = true
}
"""
CONSUMER = """
data "terraform_remote_state" "up" {
  for_each = toset(%s)
  backend  = "http"
  config   = { address = "%s/outputs/${each.key}", username = "reader", password = "%s" }
}
output "read" {
  value     = [for it in data.terraform_remote_state.up : it.outputs]
  sensitive = true
}
"""


@pytest.mark.sqlite_only
def test_remote_state_reads_them_with_a_token_that_cannot_read_the_state(tmp_path, tool, daemon, stack):
    producer = Workspace(tmp_path / "up", tool, daemon, stack).init(PRODUCER)
    producer.run("apply", "-auto-approve")
    shown = producer.run("show", "-json").stdout
    untyped = json.loads(shown)
    for output in untyped["values"]["outputs"].values():
        del output["type"]
    copies = {"pulled": producer.run("state", "pull").stdout, "shown": shown, "untyped": json.dumps(untyped)}
    for name, body in copies.items():
        daemon.post("/v1/states", body, stack=f"{stack}/{name}")
    stacks, token = [stack, *(f"{stack}/{name}" for name in copies)], daemon.new_token("outputs", stacks=[f"{stack}*"])
    consumer = Workspace(tmp_path / "down", tool, daemon, "unused")
    consumer.init(CONSUMER % (json.dumps(stacks), daemon.url, token), backend="local").run("apply", "-auto-approve")
    expected = {name: it["value"] for name, it in json.loads(producer.run("output", "-json").stdout).items()}
    assert json.loads(consumer.run("output", "-json", "read").stdout) == [expected] * 4

    client = daemon.client(token)
    assert [client.get(path).status_code for path in (f"/state/{stack}", "/v1/search?q=a", "/outputs/other")] == [
        403
    ] * 3
    alone = client.get(f"/outputs/{stack}")
    assert "only-in-a-resource" not in alone.text
    assert alone.json()["outputs"]["password"]["sensitive"] is True
    producer.write(alone.text, "alone.json")
    assert "lineage" in producer.run("state", "push", "alone.json", expect=1).stderr


def test_refusals(wire):
    path = f"/outputs/{wire.name}"
    assert wire.daemon.http.get(path).status_code == 404
    wire.run(state(1, {}))
    assert wire.daemon.client(wire.daemon.new_token("state:read")).get(path).json()["outputs"] == {}
    assert wire.daemon.client(wire.daemon.new_token("read")).get(path).status_code == 403
    wire.run(b'{"serial": 2, "lineage": "lineage-1", "encrypted_data": "AAAA"}')
    refusal = wire.daemon.http.get(path)
    assert (refusal.status_code, "encrypted" in refusal.text) == (409, True)


@pytest.mark.sqlite_only
def test_the_command_shows_an_earlier_moment_redacted(wire):
    for serial, url in enumerate(("old.example", "new.example")):
        wire.run(state(serial, {}, outputs={"url": {"value": url}, "pin": {"value": "x-42", "sensitive": True}}))
    text = wire.daemon.cli("outputs", "--stack", wire.name, "--at", wire.get("versions")[-1]["time"]).stdout
    assert [part in text for part in ('"old.example"', "(sensitive)", "new.example", "x-42")] == [
        True,
        True,
        False,
        False,
    ]
