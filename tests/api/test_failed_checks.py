"""Failing `check` blocks, as stored and as shown."""

import pytest

from tests.support.files import plan

pytestmark = pytest.mark.sqlite_only

THINGS = {"a": {"size": 1}}


def block(name, status, *messages, kind="check"):
    address = {"kind": kind, "to_display": f"check.{name}"}
    instance = {"address": address, "status": status, "problems": [{"message": it} for it in messages]}
    return {"address": address, "status": status, "instances": [instance]}


def send(wire, *blocks):
    return wire.daemon.post("/v1/plans", plan(THINGS, THINGS, checks=blocks), stack=wire.name, config="1")


def test_only_failures_and_errors_warn_and_the_verdict_stays(wire):
    wire.deploy(THINGS)
    quiet = [block("p", "pass"), block("u", "unknown"), block("r", "fail", kind="resource")]
    reply = send(wire, block("f", "fail", "<b>down</b>", "x" * 10_001), block("e", "error"), *quiet)
    assert (reply["verdict"], reply["findings"]) == ("converged", [])
    assert [(it["address"], it["message"]) for it in reply["warnings"]] == [
        ("check.e", "The check could not be evaluated, and the plan holds no message."),
        ("check.f", "The check failed: <b>down</b> (a message of over 10000 characters)"),
    ]
    assert wire.get("runs")[0]["warnings"] == reply["warnings"]
    assert "&lt;b&gt;down" in wire.daemon.http.get(f"/ui/stacks/{wire.name}").text


def test_a_message_is_in_no_event_and_is_hidden_once_it_turns_out_to_be_secret(wire):
    send(wire, block("f", "fail", "login with correct-horse failed"))
    assert "correct-horse" not in str(wire.daemon.events(wire.name, "*"))
    wire.plan({}, {"b": {"password": "correct-horse"}}, sensitive=["password"], speculative=True)
    assert wire.get("runs")[1]["warnings"][0]["message"] == "The check failed: (sensitive)"


def test_an_unchanged_failure_is_one_blob_and_pruning_erases_only_the_others(wire):
    daemon, same = wire.daemon, [block("a", "fail", "down"), block("b", "fail", "slow")]
    for blocks in ([block("a", "fail", "older")], same, same[::-1]):
        send(wire, *blocks)
    older, first, second = (wire.daemon.events(wire.name, "plan.recorded")[at]["data"] for at in range(3))
    assert older["body"]["checks"] != first["body"]["checks"] == second["body"]["checks"]
    daemon.cli("prune", "--stack", wire.name, "--keep", "1", *daemon.location)
    assert [len(it["warnings"]) for it in wire.get("runs")] == [2, 0, 0]
    daemon.cli("verify", *daemon.location)
