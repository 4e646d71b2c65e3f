"""Secrets that an old Terraform left without a mark, in a stack with no schema."""

import json

import pytest

from store.drift.provider_examples import failing_examples
from store.drift.providers.entries import read_provider_file
from store.errors import SetupError
from store.terraform.unmarked import UnmarkedSecrets, writes_schema_marks
from store.values.model import SetValue, has_sensitive, mark
from tests.support import files
from tests.support.files import PROVIDER, Stack

DOOR = """\
[[attribute]]
match = "acme_thing.**.code"
sensitive = "It opens the door."
examples = [{ at = "acme_thing.code", was = "1234", now = "4321", expect = "changed-outside" }]
"""


def old_state(serial, things, *, version="1.5.7", kind="acme_thing", **options):
    body = files.state(serial, things, **options)
    return body.replace(b"1.15.5", version.encode()).replace(b"acme_thing", kind.encode())


def schema(**sensitive):
    attributes = {name: {"type": "string", "optional": True, "sensitive": it} for name, it in sensitive.items()}
    provider = {"resource_schemas": {"acme_thing": {"block": {"attributes": attributes}}}}
    return json.dumps({"format_version": "1.0", "provider_schemas": {PROVIDER: provider}}).encode()


def everything_shown(wire, address="acme_thing.a"):
    asked = [(f"/v1/{it}", {}) for it in ("resources", "outputs", "versions", "findings", "events", "stacks")]
    asked += [(f"/v1/versions/{it['serial']}", {}) for it in wire.get("versions") if not it["pruned"]]
    asked += [(it, {"address": address}) for it in ("/v1/history", "/v1/search", "/ui/resource")]
    asked += [(f"/ui/stacks/{wire.name}", {"tab": it}) for it in ("timeline", "findings", "resources", "outputs")]
    replies = [wire.daemon.http.get(path, params={"stack": wire.name, **query}) for path, query in asked]
    assert [it.url for it in replies if it.status_code != 200] == []
    return "\n".join(it.text for it in replies)


def guessed(wire):
    return wire.get("stacks")[0]["guessed_secrets"]


@pytest.mark.parametrize(
    ("version", "state", "shown"),
    [
        ("0.12.31", False, False),
        ("1.3.9", False, False),
        ("1.5.7", False, True),
        ("1.7.5", False, True),
        ("1.9.1", True, True),
        ("1.15.0-beta1", True, True),
        ("", False, False),
        ("main", False, False),
    ],
)
def test_which_releases_are_trusted(version, state, shown):
    assert [writes_schema_marks(version, raw_state=it) for it in (True, False)] == [state, shown]


@pytest.mark.parametrize(
    ("value", "hidden"),
    [
        *[({name: "x"}, True) for name in ("admin_password", "clientSecret", "API_KEY", "private_key_pem", "db.pass")],
        *[({name: "x"}, False) for name in ("secret_arn", "private_ip", "key", "public_key", "bypass", "token_url")],
        ({"env": [{"name": "DB_PASSWORD", "value": "x"}]}, True),
        ({"env": [{"name": "DB_HOST", "value": "x"}]}, False),
        ({"secrets": {"db": "x"}}, True),
        ({"secret": [{"secret_name": "x"}]}, False),
        ({"manage_password": True, "password": ""}, False),
        ({"content": "-----BEGIN EC PRIVATE KEY-----"}, True),
    ],
)
def test_what_is_guessed(value, hidden):
    assert has_sensitive(UnmarkedSecrets(lambda _: (), guess=True).marked(value, "a_b", has_schema=False)) == hidden


def test_a_listed_path_leads_through_blocks_and_keeps_sets():
    value = {"set_sensitive": SetValue([{"name": "a", "value": "b"}])}
    marked = UnmarkedSecrets(lambda _: ()).marked(value, "helm_release", has_schema=False)
    assert marked == {"set_sensitive": [{"name": "a", "value": mark("b")}]}
    assert isinstance(marked["set_sensitive"], SetValue)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("version", ["1.5.7", "1.15.5"])
def test_a_listed_attribute_and_its_copies_are_hidden_whichever_release_brought_them(wire, version):
    things, outputs = {"a": {"result": "CANARY-listed"}}, {"url": {"value": "db://u:CANARY-listed@h", "type": "string"}}
    wire.run(old_state(1, things, version=version, kind="random_password", outputs=outputs))
    assert "CANARY" not in everything_shown(wire, "random_password.a")
    assert (guessed(wire) is None) == (version == "1.15.5")


def test_guesses_cover_the_history_until_a_schema_makes_it_exact(wire):
    plain = {"page_token": "only-a-cursor", "pin": "unguessable", "note": "was CANARY-first"}
    wire.run(old_state(1, {"a": {"password": "CANARY-first", "pwd": "CANARY", "echo": "CANARY"}}))
    assert "CANARY" not in everything_shown(wire)
    wire.run(old_state(2, {"a": {"password": "CANARY-second", "copy": "is CANARY-second", **plain}}, version="1.15.5"))
    shown = everything_shown(wire)
    assert [it for it in ("CANARY", "only-a-cursor", "unguessable") if it in shown] == ["unguessable"]
    assert wire.daemon.get("/v1/search", stack=wire.name, value="CANARY-second")["resources"] == []
    assert (guessed(wire)["terraform_version"], guessed(wire)["providers"]) == ("1.5.7", [PROVIDER])
    assert "Secrets are guessed" in shown
    assert f"driftlog plan --stack {wire.name}" in wire.daemon.cli("status", "--stack", wire.name).stdout

    wire.daemon.post("/v1/schemas", schema(password=True, pwd=True, pin=True, page_token=False), stack=wire.name)
    shown = everything_shown(wire)
    assert [it for it in ("CANARY", "only-a-cursor", "unguessable") if it in shown] == ["only-a-cursor"]
    assert guessed(wire) is None


@pytest.mark.parametrize("given_to", ["", "-lender"], ids=["uploaded", "borrowed"])
def test_a_schema_uncovers_nothing_unless_its_uploader_may_read_the_state(wire, given_to):
    wire.run(old_state(1, {"a": {"password": "CANARY-first"}}))
    version, blank = f"{PROVIDER}={wire.name.replace('/', '-')}", schema(password=False)
    recorder = wire.daemon.client(wire.daemon.new_token("record", stacks=[f"{wire.name}*"]))
    sent = recorder.post("/v1/schemas", content=blank, params={"stack": wire.name + given_to, "provider": version})
    assert sent.is_success
    wire.plan({}, {}, provider=version)
    assert "CANARY" not in json.dumps(wire.get("resources"))
    assert "`state:read`" in guessed(wire)["reason"]
    wire.daemon.post("/v1/schemas", blank, stack=wire.name, provider=version)
    assert guessed(wire) is None


def test_a_copy_stays_hidden_when_the_secret_is_pruned(start_daemon):
    first = start_daemon()
    wire = Stack(first, "app")
    wire.write(old_state(1, {"a": {"password": "CANARY-first"}}))
    wire.write(old_state(2, {"a": {"note": "was CANARY-first"}}))
    first.stop()
    first.cli("prune", *first.location, "--keep", "1")
    first.cli("verify", *first.location)
    first.start()
    assert [it["pruned"] for it in wire.get("versions")] == [False, True]
    assert "CANARY" not in everything_shown(wire)


@pytest.mark.sqlite_only
def test_an_old_plan_shows_no_secret_in_a_finding_or_in_explain(wire, tmp_path):
    def things(word):
        return {"a": {"password": f"CANARY{word}", "note": f"{word} CANARY-other"}, "b": {"token": "CANARY-other"}}

    body = files.plan(things("1"), things("2"), stored=things("2"), terraform_version="0.14.11")
    reply = wire.daemon.post("/v1/plans", body, stack=wire.name, config="1")
    assert sorted(wire.open()) == [("a", "note"), ("a", "password")]
    assert "CANARY" not in json.dumps([reply, wire.get("findings"), wire.get("events")])
    assert guessed(wire)["terraform_version"] == "0.14.11"
    (tmp_path / "plan.json").write_bytes(body)
    said = wire.daemon.cli("explain", tmp_path / "plan.json", "--json", check=False).stdout
    assert "password" in said
    assert "CANARY" not in said


@pytest.mark.sqlite_only
def test_a_provider_file_hides_what_is_stored_already(start_daemon, tmp_path):
    first = start_daemon()
    wire, now = Stack(first, "app"), {"a": {"code": "CANARY1"}}
    wire.run(files.state(1, now | {"b": {"lock": [{"code": "CANARY-long"}], "note": "is CANARY-long"}}))
    wire.plan({"a": {"code": "CANARY2"}}, now, stored=now)
    assert "CANARY2" in json.dumps(wire.get("findings"))
    (tmp_path / "acme.toml").write_text(DOOR)
    second = start_daemon(f'provider_files = ["{tmp_path / "acme.toml"}"]', beside=first)
    assert "CANARY" not in everything_shown(Stack(second, "app"))


def test_a_sensitive_entry_has_an_example_and_no_condition():
    assert list(failing_examples("acme.toml", read_provider_file("acme.toml", DOOR))) == []
    with pytest.raises(SetupError, match="takes no condition"):
        read_provider_file("acme.toml", DOOR + "when = { a = 1 }")
