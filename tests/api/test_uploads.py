import gzip
import json

import pytest

from tests.support.files import case_file, plan, state

PLAN, STATE = case_file("late-computed/02-plan.json"), case_file("late-computed/04-state.tfstate")
STREAM, SCHEMA = case_file("late-computed/03-apply.jsonl"), case_file("late-computed/schema.json")
PLAN_STREAM = b"".join(STREAM.splitlines(keepends=True)[:2]) + (
    b'{"@level":"info","type":"change_summary","changes":{"operation":"plan"}}\n'
)
FILES = {
    "plans": (PLAN, "a plan in JSON"),
    "states": (STATE, "a state"),
    "applies": (STREAM, "an apply stream"),
    "schemas": (SCHEMA, "a provider schema"),
    "shown state": (case_file("late-computed-tofu/04-state.json"), "a state"),
    "binary": (b"PK\x03\x04\x14\x00\x08\x00", "a binary plan file"),
    "plan stream": (PLAN_STREAM, "the progress stream of `plan -json`"),
    "object": (b"{}", "an empty JSON object"),
    "text": (b"Terraform will perform the following actions:\n", "Terraform's text output"),
    "half": (PLAN[: len(PLAN) // 2], "cut off"),
}
COMMANDS = {
    "plans": "show -json",
    "states": "state pull",
    "applies": "apply -json",
    "schemas": "providers schema -json",
}
WRONG = [
    (route, name)
    for route in COMMANDS
    for name in FILES
    if name != route and (route, name) != ("states", "shown state")
]


def send(wire, route, body, headers=None, **query):
    return wire.daemon.http.post(f"/v1/{route}", content=body, params={"stack": wire.name, **query}, headers=headers)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("route", "name"), WRONG)
def test_a_wrong_file_is_named_with_the_command_that_makes_the_right_one(wire, route, name):
    body, description = FILES[name]
    reply = send(wire, route, body)
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert description in reply.json()["detail"]
    assert COMMANDS[route] in reply.json()["detail"]
    assert wire.types() == []


def wrapped(body):
    return (
        b"[command]/usr/bin/terraform-bin show -json\n"
        + body
        + b"\n::debug::stdout: "
        + body.replace(b"\n", b"%0A")
        + b"\n"
    )


SAVED = {
    "utf-16": lambda body: body.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda body: body.decode().encode("utf-16-le"),
    "byte order mark": lambda body: b"\xef\xbb\xbf" + body,
    "wrapper": wrapped,
    "gzip": gzip.compress,
}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(wire, save):
    for route, body in (("schemas", SCHEMA), ("plans", PLAN), ("applies", STREAM), ("states", STATE)):
        assert send(wire, route, save(body), config="1").status_code == 201
    reply = send(wire, "plans", save(case_file("late-computed/05-plan.json")), config="1").json()
    assert reply["verdict"] == "not-converged"
    assert [(it["address"], it["before"], it["after"]) for it in reply["findings"]] == [
        ("lab_setting.b", "serial-1", "serial-2")
    ]


def test_an_idempotency_key_records_once(wire):
    key = {"Idempotency-Key": "job-7"}
    for route, body in (("plans", PLAN), ("applies", STREAM), ("states", STATE)):
        first, second = send(wire, route, body, key), send(wire, route, body, key)
        assert (second.status_code, second.json()) == (201, first.json())
    assert wire.types() == ["refresh.recorded", "plan.recorded", "plan.judged", "apply.recorded", "state.copied"]
    assert send(wire, "plans", plan({}, {}), key).status_code == 422


def test_an_apply_must_say_which_plan_when_that_is_in_doubt(wire):
    assert "no plan" in send(wire, "applies", STREAM).json()["detail"]
    first = wire.plan({}, {"a": {}})
    assert "does not fit" in send(wire, "applies", STREAM).json()["detail"]
    wire.plan({}, {"b": {}}, config="2")
    doubt = send(wire, "applies", b"", status="succeeded")
    assert (doubt.status_code, "ambiguous" in doubt.text) == (409, True)
    assert wire.apply(first)["plan"] == first["id"]


def test_a_stream_that_just_stops_is_an_interrupted_apply(wire):
    send(wire, "plans", PLAN)
    cut = STREAM[: STREAM.index(b"apply_complete")]
    assert send(wire, "applies", cut).json()["status"] == "interrupted"
    assert send(wire, "plans", PLAN).json()["verdict"] == "apply-failed"


def test_a_refresh_only_plan_is_a_refresh_on_either_route(wire):
    for route in ("plans", "refreshes"):
        reply = send(wire, route, case_file("aws-out-of-band/refresh-only-plan.json")).json()
        assert (reply["verdict"], reply["empty"]) == ("inconclusive", False)
    assert [run["kind"] for run in wire.get("runs")] == ["refresh", "refresh"]
    assert send(wire, "refreshes", PLAN).status_code == 422


def test_a_copy_never_replaces_a_state_that_lives_here(wire):
    wire.run(own := state(1, {"a": {}}))
    assert send(wire, "states", STATE).status_code == 409
    assert wire.read().content == own


def test_a_schema_is_uploaded_once_for_all_stacks(wire):
    provider = f"{next(iter(json.loads(SCHEMA)['provider_schemas']))}=0.1.0"
    wire.daemon.post("/v1/schemas", SCHEMA, stack=f"{wire.name}-other", provider=provider)
    assert provider in [f"{it['provider']}={it['version']}" for it in wire.get("schemas")]
    send(wire, "plans", PLAN, provider=provider)
    assert wire.types("schema.*") == ["schema.recorded"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"speculativ": "true"}, "Did you mean `speculative`"),
        ({"serial": "x"}, "`serial`"),
        ({"stack": "a b"}, "stack name"),
    ],
)
def test_a_bad_parameter_is_named(wire, query, words):
    reply = send(wire, "plans", PLAN, **query)
    assert (reply.status_code, words in reply.json()["detail"]) == (400, True)
