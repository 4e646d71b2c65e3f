"""Renaming, archiving and deleting a stack."""

import json

import pytest

from tests.support.daemon import eventually
from tests.support.files import Stack, state
from tests.support.programs import require
from tests.support.terraform import Workspace

SECRET = "correct-horse-battery"
THINGS = {"a": {"size": 1}, "b": {"size": 1}}
DRIFTED = {"a": {"size": 2}, "b": {"size": 2, "note": f"uses {SECRET}"}}
PACE = {"replan_delay_seconds": 0, "confirm_seconds": 0, "retry_seconds": 0, "lease_seconds": 60}


def drifted(daemon, name):
    wire = Stack(daemon, name)
    wire.run(state(1, THINGS | {"db": {"password": SECRET}}, sensitive=["password"]))
    wire.deploy(THINGS)
    wire.plan(DRIFTED, THINGS, stored=THINGS)
    return wire


def ids(wire, **query):
    return {it["id"]: it["status"] for it in wire.get("findings", **query)}


def fleet(daemon, glob, **query):
    return [it["name"] for it in daemon.get("/v1/stacks", stack=glob, **query)["stacks"]]


def test_a_rename_keeps_history_baseline_findings_and_mutes(start_daemon):
    daemon = start_daemon()
    old, new = drifted(daemon, "old"), Stack(daemon, "team/new")
    daemon.cli("mute", "--stack", "old", "--address", "acme_thing.a", "--reason", "known")
    before = ids(old, status="all"), old.read().content, len(old.get("runs")), old.types()
    old.get("resources")

    assert "/state/team/new" in daemon.cli("stack", "rename", "old", "team/new").stdout

    after = ids(new, status="all"), new.read().content, len(new.get("runs")), new.types()[:-1]
    assert after == before and set(before[0].values()) == {"open", "muted"}
    assert fleet(daemon, "*") == ["team/new"]
    assert SECRET not in json.dumps([daemon.events("*"), new.get("findings")])
    judged = new.plan(DRIFTED, THINGS, stored=THINGS)
    assert (judged["verdict"], ids(new, status="all")) == ("external-drift", before[0])
    assert new.types("drift.*") == ["drift.detected"]
    new.run(state(2, {"a": {"size": 3}, "b": {"size": 1}, "db": {"password": SECRET}}, sensitive=["password"]))
    assert daemon.events("team/new", "state.written")[-1]["data"]["updated"] == 1
    assert len(daemon.get("/v1/history", stack="team/new", address="acme_thing.a")["history"]) == 2
    assert [it["stack"] for it in daemon.get("/v1/search", id="b")["resources"]] == ["team/new"]
    [mute] = new.get("mutes")
    daemon.cli("unmute", mute["id"])
    daemon.cli("stack", "rename", "team/new", "old")
    assert ids(old).keys() == before[0].keys()
    for command in (["verify"], ["prune", "--keep", "1"], ["rebuild"], ["verify"]):
        daemon.cli(*command, *daemon.location)
    assert ids(old).keys() == before[0].keys() and old.read().json()["serial"] == 2


def test_the_old_name_is_refused_and_never_reads_as_empty(daemon, stack):
    old = drifted(daemon, f"{stack}/old")
    daemon.post("/v1/stacks/rename", stack=old.name, to=f"{stack}/new")
    http, query = daemon.http, {"stack": old.name}
    replies = [old.read(), old.lock("one"), old.write(state(9, {})), http.get(f"/outputs/{old.name}")]
    replies += [http.get(f"/v1/{it}", params=query) for it in ("findings", "stacks", "resources", "versions", "runs")]
    replies += [http.post("/v1/states", params=query, content=state(1, {})), http.put("/v1/stacks", params=query)]
    assert {(it.status_code, f"renamed to {stack}/new" in it.text) for it in replies} == {(410, True)}
    assert http.get(f"/ui/stacks/{old.name}").headers["Location"] == f"/ui/stacks/{stack}/new"
    other = drifted(daemon, f"{stack}/other")
    for taken in (old.name, f"{stack}/new"):
        assert http.post("/v1/stacks/rename", params={"stack": other.name, "to": taken}).status_code == 409
    other.lock("held")
    assert http.post("/v1/stacks/rename", params={"stack": other.name, "to": f"{stack}/free"}).status_code == 423


@pytest.mark.sqlite_only
def test_real_terraform_stops_at_the_old_address_and_goes_on_at_the_new(daemon, stack, tmp_path):
    space = Workspace(tmp_path, require("terraform"), daemon, stack).init('resource "terraform_data" "a" {}')
    space.apply()
    daemon.cli("stack", "rename", stack, f"{stack}-new")
    assert "410" in space.run("plan", expect=1).stderr
    assert f"was renamed to {stack}-new" in space.driftlog("apply", "--auto-approve", expect=1).stderr
    space.write((space.folder / "backend.tf").read_text().replace(stack, f"{stack}-new"), "backend.tf")
    space.stack = f"{stack}-new"
    space.run("init", "-reconfigure")
    assert space.json("check")["verdict"] == "converged"


@pytest.mark.sqlite_only
def test_a_rename_says_what_does_not_follow_and_takes_its_history_along(daemon, stack, receiver):
    old = drifted(daemon, f"{stack}/a/app")
    left, joined = (daemon.new_token("admin", stacks=[f"{stack}/{it}/*"], name=f"team {it}") for it in "ab")
    daemon.post("/v1/webhooks", json={"url": receiver.url, "stacks": [f"{stack}/a/*"], "name": "pager"})
    words = ("stack", "rename", old.name, f"{stack}/b/app")
    assert daemon.cli(*words, env={"DRIFTLOG_TOKEN": left}, check=False).returncode == 1
    said = daemon.cli(*words).stderr
    assert "The token team a covers" in said and "The webhook pager covers" in said and "team b" not in said
    seen = [[it["type"] for it in daemon.client(token).get("/v1/events").json()["events"]] for token in (left, joined)]
    assert seen[0] == ["stack.renamed"] and "drift.detected" in seen[1]


def test_a_page_that_was_open_ends_under_the_new_name(daemon, stack, receiver):
    daemon.post(
        "/v1/webhooks",
        json={"url": receiver.url, "format": "pagerduty", "routing_key": "k" * 32, "stacks": [f"{stack}/*"]},
    )
    drifted(daemon, f"{stack}/old")
    receiver.wait(1)
    daemon.post("/v1/stacks/rename", stack=f"{stack}/old", to=f"{stack}/new")
    Stack(daemon, f"{stack}/new").plan(THINGS, THINGS)
    trigger, resolve = (it.json for it in receiver.wait(2))
    assert (resolve["event_action"], resolve["dedup_key"]) == ("resolve", trigger["dedup_key"])


@pytest.mark.parametrize("how", ["archived", "deleted"])
def test_a_retired_stack_resolves_its_findings_leaves_the_fleet_and_comes_back(daemon, stack, receiver, how):
    daemon.post("/v1/webhooks", json={"url": receiver.url, "stacks": [stack], "types": ["drift.*"]})
    wire = drifted(daemon, stack)
    was = ids(wire)
    leave = ["stack", "archive", stack] if how == "archived" else ["state", "delete", "--stack", stack, "--yes"]
    daemon.cli(*leave)

    assert {it["resolution"] for it in wire.get("findings", status="all")} == {how}
    assert receiver.wait(2)[1].json["type"] == "drift.resolved"
    assert (fleet(daemon, f"{stack}*"), fleet(daemon, f"{stack}*", retired=True)) == ([], [stack])
    assert how in daemon.cli("status", "--stack", stack).stdout
    assert f'"{stack}"' not in daemon.http.get("/metrics").text
    assert (wire.read().status_code == 200) == (how == "archived")

    daemon.cli(
        *(["stack", "unarchive", stack] if how == "archived" else ["state", "restore", "--stack", stack, "--yes"])
    )
    assert fleet(daemon, f"{stack}*") == [stack]
    back = wire.plan(DRIFTED, THINGS, stored=THINGS, check=True)["findings"]
    assert {it["id"]: it["status"] for it in back} == was
    assert back and {it["returns"] for it in back} == {0}


def test_an_archived_stack_is_not_checked_but_work_on_it_brings_it_back(daemon, stack):
    wire = drifted(daemon, stack)
    roster = {"watcher": stack, "pace": PACE, "stacks": {stack: {"interval": 60}}}
    daemon.http.put("/v1/watches", json=roster).raise_for_status()
    daemon.post("/v1/stacks/archive", stack=stack)
    daemon.http.put("/v1/watches", json=roster).raise_for_status()
    offer = daemon.post("/v1/leases", json={"watcher": stack, "stacks": [stack]})
    assert (wire.get("watches"), offer["lease"], list(offer["unwatchable"])) == ([], None, [stack])
    with pytest.raises(AssertionError, match="is archived"):
        wire.plan(DRIFTED, THINGS, check=True)
    wire.plan(THINGS, DRIFTED, speculative=True)
    assert fleet(daemon, f"{stack}*") == []
    wire.run(state(2, DRIFTED))
    assert fleet(daemon, f"{stack}*") == [stack]


@pytest.mark.sqlite_only
def test_a_watch_under_the_old_name_goes_overdue_rather_than_silent(start_daemon):
    daemon = start_daemon("[checks]\npoll_seconds = 0.05\ncheck_overdue_seconds = 0.2")
    drifted(daemon, "old")
    roster = {"watcher": "w", "pace": PACE, "stacks": {"old": {"interval": 60}}}
    daemon.http.put("/v1/watches", json=roster).raise_for_status()
    assert "It is watched" in daemon.cli("stack", "rename", "old", "new").stderr
    daemon.http.put("/v1/watches", json=roster).raise_for_status()
    offer = daemon.post("/v1/leases", json={"watcher": "w", "stacks": ["old"]})
    assert offer["unwatchable"] == {"old": {"renamed_to": "new"}}
    eventually(lambda: "check.overdue" in [it["type"] for it in Stack(daemon, "new").get("stacks")[0]["conditions"]])
