import base64
import json

import pytest

from tests.support.files import PROVIDER, plan, state

SECRET = 'planted "Secret" value'
ROUTES = ("events", "resources", "outputs", "findings", "runs", "versions", "stacks")


def everything_shown(wire):
    return "".join(wire.daemon.http.get(f"/v1/{route}", params={"stack": wire.name}).text for route in ROUTES).lower()


def test_a_marked_value_shows_only_that_it_changed(wire):
    fingerprints = []
    for serial, pin in enumerate(["1234", "1234", "4321"]):
        wire.run(state(serial, {"a": {"pin": pin}}, sensitive=["pin"]))
        shown = wire.get("resources")[0]["attributes"]["pin"]
        assert shown.keys() == {"sensitive", "fingerprint"}
        fingerprints.append(shown["fingerprint"])
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


@pytest.mark.parametrize(
    "copy",
    [
        SECRET,
        f"postgres://app:{SECRET}@db",
        json.dumps({"p": SECRET}),
        {SECRET: 1},
        base64.b64encode(SECRET.encode()).decode(),
    ],
    ids=["whole", "inside", "json", "key", "base64"],
)
def test_an_unmarked_copy_is_hidden_even_after_the_original_is_gone(wire, copy):
    wire.run(state(1, {"a": {"password": SECRET}}, sensitive=["password"]))
    wire.run(state(2, {"b": {"copy": copy, "plain": "visible"}}, outputs={"copy": {"value": copy}}))
    shown = everything_shown(wire)
    assert "visible" in shown
    assert "planted" not in shown
    assert "cgxhbnrl" not in shown


def test_a_secret_learnt_later_is_hidden_in_earlier_events_with_its_other_spellings(wire):
    wanted, remote = {"a": {"word": SECRET}}, {"a": {"word": SECRET.lower()}}
    wire.apply(wire.plan({}, wanted))
    assert wire.plan(remote, wanted)["findings"][0]["after"] == SECRET
    configuration = {"root_module": {"variables": {"word": {"sensitive": True}}}}
    body = plan({}, {}, variables={"word": SECRET}, configuration=configuration)
    wire.daemon.post("/v1/plans", body, stack=wire.name, speculative=True)
    assert "planted" not in everything_shown(wire)


def test_a_schema_hides_what_the_state_does_not_mark(wire):
    wire.run(state(1, {"a": {"token": SECRET, "copy": f"x{SECRET}"}}))
    block = {"attributes": {"token": {"type": "string", "computed": True, "sensitive": True}}}
    schema = {
        "format_version": "1.0",
        "provider_schemas": {PROVIDER: {"resource_schemas": {"acme_thing": {"block": block}}}},
    }
    wire.daemon.post("/v1/schemas", json.dumps(schema), stack=wire.name)
    assert "planted" not in everything_shown(wire)


def test_a_remote_states_backend_password_is_hidden(wire):
    config = {"value": {"address": "http://visible", "password": SECRET}, "type": ["object", {}]}
    wire.run(state(1, {"a": {"config": config}}).replace(b"acme_thing", b"terraform_remote_state"))
    shown = everything_shown(wire)
    assert ("visible" in shown, "planted" in shown) == (True, False)
