"""`apply.failed`, `apply.unrecorded` and `source.unapplied`."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from store.alerts import destinations
from store.alerts.model import NewDestination
from store.events import apply_conditions, types
from store.events.envelope import LogEvent
from store.events.evolve import evolve
from store.events.stack import StackSummary as Summary
from store.log.tables import destinations as table
from store.service.access import DAEMON
from store.watch.scheduling.watch_plan import decode_watch
from tests.alerts.helpers import MOVED, V1, settled, subscribe
from tests.support.daemon import eventually
from tests.support.files import Stack, state
from tests.watch.support import NEVER_SOON, conditions, toml
from tests.watch.test_leases import claim, enrol, finish

pytestmark = pytest.mark.sqlite_only

SECRET = "correct-horse-battery"
NOON = datetime(2030, 1, 31, 12, tzinfo=UTC)


def fail(wire, planned, **diagnostic):
    line = {"@level": "error", "type": "diagnostic", "diagnostic": {"severity": "error", **diagnostic}}
    wire.daemon.post("/v1/applies", json.dumps(line), stack=wire.name, plan=planned["id"], status="failed")


@pytest.fixture
def hasty(start_daemon):
    return Stack(start_daemon(toml(unrecorded_apply_seconds=0.05, unapplied_source_seconds=0.05)), "main")


@pytest.mark.parametrize("form", ["standard", "slack", "teams", "pagerduty"])
def test_a_failed_apply_is_told_once_with_its_error_and_cleared(wire, receiver, form):
    hook = subscribe(wire, receiver, format=form)
    for _ in range(2):
        fail(wire, wire.plan({}, V1), summary="creating a thing", detail="quota exceeded", address="acme_thing.a")
    wire.deploy(V1)

    assert [it["type"] for it in settled(wire.daemon, hook, 2)] == ["apply.failed", "apply.failed.cleared"]
    raised, cleared = receiver.messages
    assert b"creating a thing: quota exceeded" in raised.body
    assert "quota" not in str(wire.daemon.events(wire.name))
    if form == "pagerduty":
        assert (cleared.json["event_action"], cleared.json["dedup_key"]) == ("resolve", raised.json["dedup_key"])


@pytest.mark.parametrize(
    ("name", "summary", "detail", "shown"),
    [
        ("short", "setting the key: abc is too short", "", "setting the key"),
        ("short", "the key abc is too short", "", "(sensitive)"),
        ("long", "refused CORRECT-HORS...", "", "(sensitive)"),
        ("long", "refused", "it begins with correct-h", "refused"),
        ("plain", "refused", f"the URL has {SECRET}", "refused"),
        ("plain", f"refused {SECRET}", "", "(sensitive)"),
        ("plain", "local-exec provisioner error", "Output: TOKEN=unheard-of", "local-exec provisioner error"),
        ("", "Invalid function argument", "abc is no number", "Invalid function argument"),
        ("plain", "refused", "no such zone", "refused: no such zone"),
    ],
)
def test_an_error_near_a_secret_is_cut(wire, receiver, name, summary, detail, shown):
    subscribe(wire, receiver)
    wire.plan({}, {"long": {"key": SECRET}}, sensitive=["key"])
    things = {"short": {"key": "abc"}, "long": {"key": SECRET}, "plain": {"size": 1}}
    planned = wire.plan({}, things, sensitive=[] if name == "plain" else ["key"])
    fail(wire, planned, summary=summary, detail=detail, address=name and f"acme_thing.{name}")

    [error] = receiver.wait(1)[0].json["data"]["errors"]
    assert error["message"] == shown


def test_an_apply_outside_a_pipeline_is_told_even_if_an_empty_plan_follows_at_once(hasty, receiver):
    plain = Stack(hasty.daemon, "plain")
    hook = subscribe(hasty, receiver, stacks=["*"])
    plain.run(state(1, V1))
    hasty.deploy(V1)
    hasty.run(state(1, MOVED))
    hasty.plan(MOVED, MOVED, serial=1)

    settled(hasty.daemon, hook, 2)
    raised, cleared = (it.json for it in receiver.messages)
    assert (raised["type"], cleared["type"]) == ("apply.unrecorded", "apply.unrecorded.cleared")
    assert (raised["data"]["stack"], raised["data"]["who"], raised["data"]["serial_after"]) == ("main", "runner@ci", 1)


def history(*payloads):
    """A pipeline's first apply, and then these."""
    first = types.PlanRef(id="plan", position=0)
    stack = Summary(name="main")
    start = (types.ApplyRecorded(plan=first, status="succeeded", serial_after=1), copy(1))
    for position, data in enumerate((*start, *payloads), 1):
        evolve(stack, LogEvent(position, str(position), "main", NOON, "ci", data))
    return stack


def copy(serial, alerts=True):
    return types.StateCopied(manifest="", form="state", size=1, serial=serial, resources=1, changed=True, alerts=alerts)


def record(mode="normal"):
    plan = types.PlanRef(id="plan", position=3, mode=mode)
    return types.ApplyRecorded(plan=plan, status="succeeded", serial_before=1, serial_after=2)


@pytest.mark.parametrize(
    ("payloads", "told_after"),
    [
        pytest.param([copy(2)], [11, 181], id="a laptop"),
        pytest.param([copy(2, alerts=False)], [], id="before the upgrade"),
        pytest.param([copy(2), record()], [], id="the record came second"),
        pytest.param([record("refresh-only"), copy(2)], [], id="a recorded refresh"),
        pytest.param([types.PlanRecorded(body={}, serial=1), copy(2)], [181], id="a record that may be spooled"),
    ],
)
def test_a_move_of_the_state_waits_for_its_record(payloads, told_after):
    def is_told(minutes):
        return any(apply_conditions.unrecorded(history(*payloads), NOON + timedelta(minutes=minutes), 600, 10_800))

    assert list(filter(is_told, (9, 11, 181))) == told_after


def compare(wire, **told):
    lease = claim(wire.daemon, wire.name, now=True)
    reply = wire.daemon.http.put(f"/v1/leases/{lease['id']}/source", params={"stack": wire.name}, json=told)
    finish(wire.daemon, lease, "checked")
    return reply


def test_unapplied_commits_are_told_once_and_cleared_by_the_apply_of_the_last(hasty, receiver):
    hook = subscribe(hasty, receiver, types=["source.unapplied*"])
    enrol(hasty.daemon, {"main": {"cron": NEVER_SOON}})
    hasty.deploy(V1, commit="a")
    compare(hasty, commit="a", commits=1, newest="b", since="2020-01-31T09:00:00Z")
    eventually(lambda: conditions(hasty.daemon, "main") == ["source.unapplied"])
    compare(hasty, commit="a", commits=2, newest="c", since="2020-01-31T09:00:00Z")
    assert claim(hasty.daemon, "main") is None

    hasty.deploy(MOVED, commit="b", config="b")
    assert hasty.get("stacks")[0]["unapplied_commits"] is None
    lease = claim(hasty.daemon, "main")
    assert lease["commits"] == ["b"], "a check is due, to count again"
    hasty.deploy(V1, commit="c", config="c")

    assert [it["type"] for it in settled(hasty.daemon, hook, 2)] == ["source.unapplied", "source.unapplied.cleared"]
    assert hasty.get("stacks")[0]["unapplied_commits"] == 0


def test_a_count_ends_with_its_watcher_and_names_only_a_plan_of_its_commit(wire):
    enrol(wire.daemon, {wire.name: {"cron": NEVER_SOON}})
    planned = wire.plan(V1, V1, commit="a")
    assert compare(wire, commit="b", commits=0, plan=planned["id"]).status_code == 400
    compare(wire, commit="a", commits=1, newest="b", since="0001-01-01T00:00:00+10:00")
    assert wire.get("stacks")[0]["unapplied_commits"] == 1

    wire.daemon.cli("watch", "--forget", wire.name)

    assert wire.get("stacks")[0]["unapplied_commits"] is None


def test_commits_that_waited_before_the_upgrade_raise_nothing_until_another_comes():
    pace = {"replan_delay_seconds": 0, "confirm_seconds": 0, "retry_seconds": 0, "lease_seconds": 60}
    stored = {"stack": "main", "watcher": "w", "schedule": {"interval": 60}, "pace": pace, "due": NOON}
    backlog = decode_watch(msgspec.msgpack.encode(stored)).has_backlog
    old = types.SourceCompared(commit="a", commits=1, newest="b", backlog=backlog)

    assert history(old).unapplied.noticed is None
    assert history(old, types.SourceCompared(commit="a", commits=2, newest="c")).unapplied.noticed == NOON


def test_a_destination_with_the_first_releases_default_types_gets_the_new_ones(store):
    silences = ("replan.overdue", "check.failed", "check.overdue", "check.incomparable", "lock.stale")
    first = ("drift.*", *(name + end for name in silences for end in ("", ".cleared")))
    made = destinations.create_destination(store, DAEMON, NewDestination(url="http://127.0.0.1:9", types=first))
    assert destinations.read_destinations(store)[0].wanted.types == first

    stored = msgspec.msgpack.encode({"wanted": {"url": "http://127.0.0.1:9", "types": first}, "secret": made.secret})
    with store.database.write() as connection:
        connection.execute(table.update().values(sealed=store.keys.seal(stored, made.id.encode())))

    assert {"apply.failed", "source.unapplied.cleared"} < set(destinations.read_destinations(store)[0].wanted.types)
