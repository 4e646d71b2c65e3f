import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.daemon import eventually
from tests.support.files import Stack

V1 = {"a": {"size": 1, "tags": {"Team": "x"}}, "b": {"size": 1}}


def moved(size):
    return {"a": {"size": size, "tags": {"Team": "y"}}, "b": {"size": size}}


def drift(wire, size=9):
    return {(it["address"][-1], it["path"]): it for it in wire.plan(moved(size), V1, stored=V1)["findings"]}


def statuses(wire):
    return {it["id"]: it["status"] for it in wire.get("findings", status="all")}


def test_a_muted_finding_stays_visible_and_keeps_its_mute_when_it_returns(wire):
    wire.deploy(V1)
    finding = drift(wire)["b", "size"]["id"]
    wire.daemon.cli("mute", finding, "--reason", "known")
    assert ("b", "size") not in wire.open()
    assert [(it["open_findings"], it["muted_findings"]) for it in wire.get("stacks")] == [(2, 1)]
    wire.plan(V1, V1)
    again = drift(wire, 7)["b", "size"]
    assert (again["status"], again["mute"]["reason"], again["mute"]["actor"]) == ("muted", "known", "admin")

    wire.daemon.http.delete(f"/v1/mutes/{again['mute']['id']}")
    assert statuses(wire)[finding] == "open"
    assert wire.types("finding.*") == ["finding.muted", "finding.unmuted"]


def test_a_pattern_covers_later_findings_in_many_stacks_until_its_end(daemon, stack):
    pattern = {"stack": f"{stack}/*", "address": "acme_thing.?", "path": "tags", "cause": "*-outside", "reason": "x"}
    mute = daemon.post("/v1/mutes", json=pattern)
    wire = Stack(daemon, f"{stack}/later")
    wire.deploy(V1)
    assert [key for key, it in drift(wire).items() if it["status"] == "muted"] == [("a", 'tags["Team"]')]
    assert [it["id"] for it in wire.get("mutes")] == [mute["id"]]
    assert "*" not in [it["name"] for it in daemon.get("/v1/stacks", limit=10_000)["stacks"]]

    daemon.http.delete(f"/v1/mutes/{mute['id']}")
    until = (datetime.now(UTC) + timedelta(seconds=2)).isoformat()
    assert len(daemon.post("/v1/mutes", json=pattern | {"until": until})["findings"]) == 1
    eventually(lambda: len(wire.open()) == 3)


def test_an_accepted_finding_is_quiet_until_it_changes(wire):
    wire.deploy(V1)
    drift(wire)
    wire.daemon.post("/v1/accepts", json={"stack": wire.name, "reason": "on purpose"})
    assert {it["status"] for it in drift(wire).values()} == {"muted"}
    assert [key for key, it in drift(wire, 7).items() if it["status"] == "open"] == [("a", "size"), ("b", "size")]


def test_accepted_silent_drift_is_resolved_and_stays_so(wire):
    closed, opened = {"a": {"port": 443}}, {"a": {"port": 22}}
    wire.deploy(closed)
    (finding,) = wire.plan(opened, opened, stored=closed, written=closed)["findings"]
    wire.daemon.post("/v1/accepts", json={"finding": finding["id"], "reason": "on purpose"})
    assert wire.plan(opened, opened, stored=closed, written=closed)["findings"] == []
    assert [it["resolution"] for it in wire.get("findings", status="resolved")] == ["accepted"]


def test_a_token_cannot_mute_beyond_its_stacks(daemon):
    client = daemon.client(daemon.new_token("record", stacks=["team/*", "a?"]))
    allowed = {"*": 403, "t*": 403, "a*": 403, "other": 403, "team/x*": 201, "ab": 201}
    Stack(daemon, "ab").run()
    replies = {glob: client.post("/v1/mutes", json={"stack": glob, "reason": "x"}).status_code for glob in allowed}
    assert replies == allowed


def test_a_held_finding_is_detected_only_when_a_second_plan_shows_it(wire):
    wire.daemon.cli("configure", "--stack", wire.name, "--confirm")
    wire.deploy(V1)
    assert {it["confirmed"] for it in drift(wire).values()} == {False}
    wire.plan(V1, V1)
    drift(wire)
    assert "drift.detected" not in wire.types()
    drift(wire)
    drift(wire)
    assert wire.types().count("drift.detected") == 1


@pytest.mark.sqlite_only
def test_a_mistyped_stack_is_refused_and_not_made(daemon, stack):
    assert daemon.http.post("/v1/mutes", json={"stack": stack, "reason": "typo"}).status_code == 404
    assert daemon.get("/v1/stacks", stack=stack)["stacks"] == []


def test_json_output_has_every_field_that_the_daemon_sends(wire):
    wire.deploy(V1)
    wire.daemon.cli("mute", drift(wire)["b", "size"]["id"], "--reason", "known")
    wire.plan(V1 | {"b": {"size": 9}}, V1, stored=V1)
    printed = json.loads(wire.daemon.cli("findings", "--stack", wire.name, "--status", "all", "--json").stdout)
    assert printed["findings"] == wire.get("findings", status="all")
    assert {(it["muted"], bool(it["resolved_at"])) for it in printed["findings"]} == {(True, False), (False, True)}
    assert json.loads(wire.daemon.cli("mutes", "--stack", wire.name, "--json").stdout)["mutes"] == wire.get("mutes")
