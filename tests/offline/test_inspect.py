import json
from decimal import Decimal

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.errors import UnreadableError
from store.terraform.dumps import dump_name, read_dump
from tests.support.files import CASES

SECRET = "Correct-Horse-Battery"
UNKNOWN = msgpack.ExtType(0, b"\0")
FIELDS = ("Request_Config", "Request_PriorState", "Request_ProposedNewState", "Response_PlannedState")
ATTRIBUTES = {
    "name": {"type": "string"},
    "ratio": {"type": "number"},
    "zones": {"type": ["set", "string"]},
    "extra": {"type": "dynamic"},
    "phrase": {"type": "string", "sensitive": True},
}


def thing(**values):
    return dict.fromkeys(ATTRIBUTES) | values


def refined(facts):
    return msgpack.ExtType(12, msgpack.packb(facts))


def write(folder, time, name, value):
    (folder / f"{time}_{name}.msgpack").write_bytes(msgpack.packb(value))


def write_plan(folder, *values, times=(1, 1, 1, 2)):
    for time, name, value in zip(times, FIELDS, values, strict=True):
        if time:
            write(folder, time, f"PlanResourceChange_{name}", value)


@pytest.fixture
def schema(tmp_path):
    provider = {"resource_schemas": {"acme_thing": {"block": {"attributes": ATTRIBUTES}}}}
    (tmp_path / "schema.json").write_text(json.dumps({"format_version": "1.0", "provider_schemas": {"acme": provider}}))
    return tmp_path / "schema.json"


@pytest.fixture
def calls(run):
    return lambda *arguments: json.loads(run("inspect", *arguments, "--json"), parse_float=Decimal)["calls"]


def rows(call):
    return {row["path"]: row["values"] for row in call["differences"]}


def test_a_recorded_call(calls):
    case = CASES / "set-with-computed"
    (call,) = calls(case / "dumps", "--schema", case / "schema.json")
    assert call["types"] == ["lab_rack_type", "lab_rack_type_plain"]
    assert (call["guessed"], call["missing"]) == (False, [])
    assert rows(call)["leaf_switches"]["planned"][0]["logical_device"] == {"unknown": True}


def test_the_schema_gives_sets_and_exact_numbers(calls, tmp_path, schema):
    old = thing(zones=["a", "b"], ratio="0.1", extra=[b'"number"', "0.3"])
    new = thing(zones=["b", "a"], ratio="0.10000000000000000001", extra=[b'"number"', 4])
    write_plan(tmp_path, new, old, new, new)
    found = rows(calls(tmp_path, "--schema", schema)[0])
    assert list(found) == ["extra", "ratio"]
    assert (found["extra"]["prior"], found["ratio"]["planned"]) == (Decimal("0.3"), Decimal(new["ratio"]))
    assert "zones" in rows(calls(tmp_path)[0])


def test_refinements(run, tmp_path):
    asked = thing(name=refined({1: False, 2: "pre-"}), ratio=refined({3: ["0.1", True], 4: [9, False]}))
    write_plan(tmp_path, asked, None, asked, thing(name=UNKNOWN, ratio=UNKNOWN))
    text = run("inspect", tmp_path)
    assert 'name is unknown in config, refined: {null = false, prefix = "pre-"}' in text
    assert "{min = 0.1, exclusive_max = 9}" in text
    assert "dropped the refinements" in text


def test_interleaved_calls_pair_by_content(calls, tmp_path):
    for name, times in (("a", (1, 4, 5, 9)), ("b", (2, 3, 6, 8))):
        new = thing(name=name, ratio=2)
        write_plan(tmp_path, new, thing(name=name, ratio=1), new, new, times=times)
    assert [(list(rows(call)), call["guessed"]) for call in calls(tmp_path)] == [(["ratio"], False)] * 2


def test_calls_that_cannot_be_told_apart_are_a_guess(calls, tmp_path):
    for name, times in (("a", (1, 3, 5, 7)), ("b", (2, 4, 6, 8))):
        write_plan(tmp_path, thing(), thing(name=name), thing(), thing(ratio=times[0]), times=times)
    assert [call["guessed"] for call in calls(tmp_path)] == [True, True]


def test_a_lost_file_is_not_taken_from_another_call(calls, tmp_path):
    write_plan(tmp_path, *[thing(name="a")] * 4, times=(1, None, 4, 7))
    write_plan(tmp_path, *[thing(name="b")] * 4, times=(2, 3, 5, 6))
    assert [(call["missing"], rows(call)) for call in calls(tmp_path)] == [(["prior"], {}), ([], {})]


@pytest.mark.parametrize("form", [["--all"], ["--all", "--json"]])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ValidateResourceConfig_Request_Config", thing(phrase=SECRET)),
        ("ValidateResourceConfig_Request_Config", thing(phrase=refined({2: SECRET}))),
        ("ValidateResourceConfig_Request_Config", {"admin_password": SECRET}),
        ("ConfigureProvider_Request_Config", {"token": SECRET, "login": SECRET[::-1]}),
        ("OpenEphemeralResource_Response_Result", {"value": SECRET}),
    ],
)
def test_secrets_and_their_copies_are_hidden(run, tmp_path, schema, form, name, value):
    write(tmp_path, 1, name, value)
    copy = thing(name=f"db://{SECRET}", zones=[refined({2: SECRET})], extra=[b'["map","number"]', {SECRET: 1}])
    write_plan(tmp_path, copy, thing(extra=[b'["map","number"]', {}]), copy, copy)
    hidden = run("inspect", tmp_path, "--schema", schema, *form)
    assert SECRET not in hidden
    assert SECRET[::-1] not in hidden
    assert SECRET in run("inspect", tmp_path, "--schema", schema, "--show-secrets", *form)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"", "empty"),
        (msgpack.packb(thing())[:-3], "cut off"),
        (b"\xc0\xc0", "more follows"),
        (b"\xdd\xff\xff\xff\xff", "cut off"),
        (b"\x91" * 200 + b"\xc0", "deeper than the limit"),
        (b"\x91" * 5000 + b"\xc0", "deeper than the limit"),
        (msgpack.packb(msgpack.ExtType(7, b"abc")), "extension 7"),
        (bytes(17 * 2**20), "limit of 16 MB"),
    ],
    ids=range(8),
)
def test_a_damaged_file_is_named(run, tmp_path, body, said):
    (tmp_path / "1_ReadResource_Response_NewState.msgpack").write_bytes(body)
    error = run("inspect", tmp_path, expect=1)
    assert "1_ReadResource_Response_NewState.msgpack: " in error
    assert said in error


@given(st.binary(max_size=4), st.integers(0, 80))
def test_any_damage_gives_a_value_or_our_error(noise, at):
    body = msgpack.packb(thing(name=refined({2: "a", 3: [1, True]}), extra=[b'["set","number"]', ["0.1", 0.5]]))
    name = dump_name("1_ReadResource_Response_NewState.msgpack")
    try:
        outcome = read_dump(name, body[:at] + noise + body[at + len(noise) :]).name.text
    except UnreadableError as error:
        outcome = str(error)
    assert outcome.startswith((name.text, "this dump is", "a value"))


def test_a_lost_request_does_not_shift_the_answers_after_it(calls, tmp_path):
    for time, name in ((1, "a"), (3, "b"), (5, "c")):
        write(tmp_path, time + 3, "ReadResource_Response_NewState", thing(name=name))
        if name != "a":
            write(tmp_path, time, "ReadResource_Request_CurrentState", thing(name=name))
    found = calls(tmp_path)
    assert [call["missing"] for call in found] == [[], ["current"], []]
    assert [rows(call) for call in found if not call["missing"]] == [{}, {}]


def test_a_torn_file_does_not_cost_the_rest(run, tmp_path):
    write_plan(tmp_path, *[thing(name="a")] * 4)
    (tmp_path / "1_ValidateResourceConfig_Request_Config.msgpack").write_bytes(b"\xc0\xc0")
    said = run("inspect", tmp_path, expect=1)
    assert "Nothing differs" in said
    assert "1_ValidateResourceConfig_Request_Config.msgpack: this dump is damaged" in said
