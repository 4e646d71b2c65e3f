import json

import pytest

from store.projections.terms import MAX_TERMS
from tests.support.files import PROVIDER, Stack, state

SECRET = "hunter2-hunter2"
NOTHING = {"resources": [], "next": None}
THINGS = {
    "web": {"id": "i-1", "tags": {"Name": "front"}, "ingress": [{"port": 443}], "public": True},
    "db": {"id": "i-2", "peer": "i-1", "public": False},
}


def search(wire, **query):
    return wire.daemon.get("/v1/search", stack=wire.name, **query)


def found(wire, **query):
    hits = search(wire, **query)["resources"]
    return {it["address"].removeprefix("acme_thing."): [at["path"] or at["in"] for at in it["matched"]] for it in hits}


def test_each_criterion_says_where_it_matched(wire):
    wire.run(state(1, THINGS))
    assert found(wire, id="i-1") == {"web": ["id"]}
    assert found(wire, value="i-1") == found(wire, q="i-1") == {"db": ["peer"], "web": ["id"]}
    assert found(wire, value="443", attribute="ingress.port") == {"web": ["ingress[0].port"]}
    assert found(wire, attribute="tags.Name") == found(wire, value="front") == {"web": ['tags["Name"]']}
    assert found(wire, value="false", attribute="public") == {"db": ["public"]}
    assert (
        found(wire, q="WEB")
        == found(wire, address="*.w?b")
        == found(wire, address="acme_thing.web")
        == {"web": ["address"]}
    )
    assert found(wire, type="acme_*") == found(wire, type="acme_thing") == {"db": ["type"], "web": ["type"]}
    for provider in ("acme", "acme/acme", PROVIDER, "ac*"):
        assert found(wire, provider=provider, id="i-2") == {"db": ["id", "provider"]}
    for miss in ({"provider": "other/acme"}, {"value": "front", "attribute": "peer"}, {"id": "i-1", "type": "x"}):
        assert search(wire, **miss) == NOTHING
    assert wire.daemon.http.get("/v1/search").status_code == 400


def test_it_follows_the_current_state(wire):
    wire.run(state(1, THINGS))
    assert found(wire, value="front")
    newer = state(2, {"db": THINGS["db"] | {"peer": "i-3"}})
    wire.run(newer)
    assert (found(wire, value="i-1"), found(wire, value="i-3")) == ({}, {"db": ["peer"]})
    wire.run(newer.replace(b"acme/acme", b"acme/fork").replace(b'"serial": 2', b'"serial": 3'))
    assert (found(wire, provider="acme"), found(wire, provider="fork")) == ({}, {"db": ["provider"]})


def test_pages_cross_the_stacks_that_the_token_sees(daemon, stack):
    for name in ("a/1", "a/2", "b"):
        Stack(daemon, f"{stack}/{name}").run(state(1, THINGS))
    client, hits, after = daemon.client(daemon.new_token("read", stacks=[f"{stack}/a/*"])), [], ""
    while after is not None:
        reply = client.get("/v1/search", params={"value": "i-1", "limit": 1, "after": after}).json()
        hits, after = hits + [(it["stack"][-3:], it["attributes"]["id"]) for it in reply["resources"]], reply["next"]
    assert hits == [("a/1", "i-2"), ("a/1", "i-1"), ("a/2", "i-2"), ("a/2", "i-1")]


def test_a_resource_with_too_many_values_to_index_is_still_found(wire):
    wire.run(state(1, {"big": {"hosts": [f"h{number}" for number in range(MAX_TERMS + 1)]}}))
    assert found(wire, value=f"h{MAX_TERMS}") == {"big": [f"hosts[{MAX_TERMS}]"]}


def test_a_secret_stops_matching_once_it_is_known(wire):
    things = {"a": {"note": SECRET, "url": f"db://{SECRET}", "tags": {SECRET: "x"}}, "b": {"id": SECRET}}
    wire.run(state(1, things))
    assert list(found(wire, value=SECRET)) == ["a", "b"]
    wire.run(state(2, things, outputs={"password": {"value": SECRET, "type": "string", "sensitive": True}}))
    for name in ("value", "q", "id"):
        assert search(wire, **{name: SECRET}, limit=1) == NOTHING
    assert search(wire, value=f"db://{SECRET}") == search(wire, attribute=f"tags.{SECRET}") == NOTHING
    assert SECRET not in json.dumps(search(wire, value="x"))


def test_a_short_secret_never_matches_under_a_mark_or_a_schema(wire):
    wire.run(state(1, {"a": {"note": "1234"}, "b": {"pin": "1234"}, "c": {"code": "1234"}}, sensitive=["pin"]))
    assert list(found(wire, value="1234")) == ["a", "c"]
    block = {"attributes": {"code": {"type": "string", "optional": True, "sensitive": True}}}
    schemas = {PROVIDER: {"resource_schemas": {"acme_thing": {"version": 0, "block": block}}}}
    wire.daemon.post("/v1/schemas", json={"format_version": "1.0", "provider_schemas": schemas}, stack=wire.name)
    reply = search(wire, value="1234", limit=1)
    assert ([it["address"] for it in reply["resources"]], reply["next"]) == (["acme_thing.a"], None)


def test_a_secret_in_an_address_cannot_be_spelled_out(wire):
    document = json.loads(state(1, {"a": {"key": SECRET}}, sensitive=["key"]))
    document["resources"][0]["instances"][0]["index_key"] = SECRET
    wire.run(json.dumps(document).encode())
    address = f'acme_thing.a["{SECRET}"]'
    for guess in (address, "*hunter*"):
        assert search(wire, address=guess) == NOTHING
        assert wire.get("resources", address=guess) == []
    assert search(wire, q="hunter") == NOTHING
    [hit] = search(wire, address="acme_thing.a")["resources"]
    right, wrong = (
        wire.daemon.http.get("/v1/history", params={"stack": wire.name, "address": it})
        for it in (address, address.replace("2", "3"))
    )
    assert (right.status_code, right.text.replace(SECRET, SECRET.replace("2", "3"))) == (404, wrong.text)
    assert len(wire.get("history", address=hit["address"])) == 1


@pytest.mark.sqlite_only
def test_the_command(wire):
    wire.run(state(1, THINGS | {"odd": {"tags": {"\x1b[2J": "front"}}}))
    text = wire.daemon.cli("search", "front", "--stack", wire.name).stdout
    assert 'acme_thing.web  tags["Name"] = "front"' in text
    assert "acme_thing.odd" in text
    assert "\x1b" not in text
    assert "No stack matches" in wire.daemon.cli("search", "front", "--stack", "mistyped", check=False).stderr
