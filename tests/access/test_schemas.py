"""Whose schema a stack may borrow, and how the right one mends a wrong one."""

import json

import pytest

from store.events.types import SchemaRecorded, SchemaRef
from store.log.blobs import SHARED
from store.service.access import DAEMON
from store.service.fields import OneStack
from store.service.maintenance.prune import Policy, prune
from store.service.recording.copies import record_copy
from store.service.recording.receipts import Upload
from store.service.recording.schemas import WithProviders, list_schemas, record_schemas
from store.service.stored.secrets import known_secrets
from store.terraform.schema import read_schemas
from tests.support.files import PROVIDER, Stack, state

THING = {"host": "orders-database", "word": "planted-first"}


def schema(*sensitive):
    attributes = {name: {"type": "string", "optional": True, "sensitive": name in sensitive} for name in THING}
    resources = {"acme_thing": {"block": {"attributes": attributes}}}
    return json.dumps(
        {"format_version": "1.0", "provider_schemas": {PROVIDER: {"resource_schemas": resources}}}
    ).encode()


RIGHT, WRONG = schema("word"), schema("host")


@pytest.fixture
def version(stack):
    return f"{PROVIDER}={stack}"


def upload(wire, body, version, *scopes, stacks=("*",)):
    client = wire.daemon.client(wire.daemon.new_token("record", *scopes, stacks=stacks))
    reply = client.post("/v1/schemas", content=body, params={"stack": wire.name, "provider": version})
    return reply.raise_for_status().json()


def hidden(wire):
    (resource,) = wire.get("resources")
    return [name for name, value in resource["attributes"].items() if isinstance(value, dict)]


def is_listed(wire, version):
    return version in [f"{it['provider']}={it['version']}" for it in wire.get("schemas")]


@pytest.mark.parametrize(("pattern", "is_lent"), [("-sandbox", False), ("*", True)])
def test_a_schema_is_lent_only_to_the_stacks_of_its_uploader(wire, version, pattern, is_lent):
    sandbox = Stack(wire.daemon, f"{wire.name}-sandbox")
    upload(sandbox, WRONG, version, stacks=[wire.name + pattern, "unseen"])
    wire.run(state(1, {"a": THING}))
    wire.plan({"a": THING}, {"a": THING}, provider=version)
    assert (is_listed(wire, version), "host" in hidden(wire)) == (is_lent, is_lent)
    assert is_listed(sandbox, version)
    assert "unseen" not in json.dumps(wire.daemon.events(sandbox.name))


def test_the_right_schema_mends_what_is_hidden_and_found(wire, version):
    upload(wire, WRONG, version)
    wire.run(state(1, {"a": THING}))
    later = {"a": THING | {"word": "planted-second"}}
    wire.deploy(later)
    wire.plan({"a": THING | {"word": "planted-third"}}, later, stored=later)
    wire.run(state(2, {"a": THING | {"word": "planted-fourth", "copy": "was planted-first"}}))
    assert not wire.daemon.get("/v1/search", stack=wire.name, value=THING["host"])["resources"]

    assert upload(wire, RIGHT, version, "state:read")["id"]
    assert hidden(wire) == ["word", "copy"]
    assert wire.daemon.get("/v1/search", stack=wire.name, value=THING["host"])["resources"]
    assert wire.get("findings") and "planted" not in json.dumps(wire.daemon.events(wire.name))
    assert upload(wire, RIGHT, version, "state:read")["id"] is None


@pytest.mark.sqlite_only
@pytest.mark.parametrize("marked_at", [1, 3])
def test_what_anything_else_marked_stays_hidden(wire, version, marked_at):
    for serial in range(1, 5):
        wire.run(state(serial, {"a": THING}, sensitive=["host"] * (serial == marked_at)))
        if serial == 2:
            upload(wire, WRONG, version)
    upload(wire, RIGHT, version, "state:read")
    assert hidden(wire) == ["host", "word"]


@pytest.mark.sqlite_only
def test_only_an_uploader_who_may_read_the_state_can_unhide(wire, version):
    other = Stack(wire.daemon, f"{wire.name}-other")
    upload(other, WRONG, version)
    wire.run(state(1, {"a": THING}))
    wire.plan({"a": THING}, {"a": THING}, provider=version)
    upload(other, RIGHT, version)
    wire.plan({"a": THING}, {"a": THING}, provider=version)
    assert hidden(wire) == ["host", "word"]
    upload(wire, RIGHT, version)
    assert hidden(wire) == ["host", "word"]
    upload(wire, RIGHT, version, "state:read")
    assert hidden(wire) == ["word"]


@pytest.mark.parametrize("is_pruned", [False, True])
def test_a_schema_whose_uploader_is_unknown_is_asked_for_again_and_mended(store, is_pruned):
    batch = store.blobs.batch(SHARED)
    stored = SchemaRecorded(providers={PROVIDER: SchemaRef(batch.add(read_schemas(WRONG)[PROVIDER]).hex(), "1")})
    batch.prepare()
    store.writer.run(lambda append: (batch.write(append.connection), append.append("prod", stored, "ci")))
    for serial in range(1, 4):
        record_copy(store, Upload(DAEMON, state(serial, {"a": THING | {"n": serial}})), OneStack(stack="prod"))
    assert THING["host"] in known_secrets(store, "prod").secrets
    assert list_schemas(store, DAEMON, OneStack(stack="prod")).schemas == []
    if is_pruned:
        assert prune(store, DAEMON, "prod", Policy(keep=1))[0].versions
    record_schemas(store, Upload(DAEMON, RIGHT), WithProviders(stack="prod", provider=(f"{PROVIDER}=1",)))
    assert known_secrets(store, "prod").secrets == {THING["word"], *[THING["host"]] * is_pruned}
