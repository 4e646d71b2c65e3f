import pytest

from tests.alerts.helpers import MOVED, ROUTING_KEY, V1, drift, settled, subscribe, survive_an_apply
from tests.support.daemon import eventually
from tests.support.files import Stack

pytestmark = pytest.mark.sqlite_only

BOTH = V1 | {"b": {"size": 1}}


def actions(receiver):
    return [it.json["event_action"] for it in receiver.messages]


def open_pages(receiver):
    last = {it.json["dedup_key"]: it.json["event_action"] for it in receiver.messages}
    return [key for key, action in last.items() if action == "trigger"]


def test_a_page_ends_with_its_last_finding_whatever_the_type_filter(wire, receiver):
    hook = subscribe(wire, receiver, format="pagerduty", types=["drift.detected"])
    wire.deploy(BOTH)
    wire.plan(MOVED | {"b": {"size": 9}}, BOTH, stored=BOTH)
    wire.plan(BOTH | MOVED, BOTH, stored=BOTH)
    settled(wire.daemon, hook, 2)
    assert actions(receiver) == ["trigger"]
    wire.plan(BOTH, BOTH)
    settled(wire.daemon, hook, 3)
    assert (actions(receiver), open_pages(receiver)) == (["trigger", "resolve"], [])
    assert {it.json["routing_key"] for it in receiver.messages} == {ROUTING_KEY}
    assert ROUTING_KEY not in str(wire.daemon.get("/v1/webhooks"))


@pytest.mark.parametrize("route", ["/v1/mutes", "/v1/accepts"])
def test_muting_or_accepting_the_last_finding_ends_the_page(wire, receiver, route):
    hook = subscribe(wire, receiver, format="pagerduty")
    drift(wire)
    settled(wire.daemon, hook, 1)
    wire.daemon.post(route, json={"stack": wire.name, "address": "acme_thing.a", "reason": "known"})
    settled(wire.daemon, hook, 2)
    assert (actions(receiver), open_pages(receiver)) == (["trigger", "resolve"], [])


def test_a_page_ends_when_its_finding_takes_another_cause(wire, receiver):
    hook = subscribe(wire, receiver, format="pagerduty", causes=["changed-outside"])
    drift(wire)
    settled(wire.daemon, hook, 1)
    survive_an_apply(wire)
    settled(wire.daemon, hook, 2)
    assert actions(receiver) == ["trigger", "resolve"]


def test_sending_again_neither_reopens_a_page_nor_ends_a_newer_one(wire, receiver):
    daemon, hook = wire.daemon, subscribe(wire, receiver, format="pagerduty")
    drift(wire)
    wire.plan(V1, V1)
    trigger, resolve = settled(daemon, hook, 2)
    daemon.post(f"/v1/deliveries/{trigger['id']}/resend")
    settled(daemon, hook, 2)
    assert (actions(receiver), open_pages(receiver)) == (["trigger", "resolve"], [])
    wire.plan(MOVED, V1, stored=V1)
    settled(daemon, hook, 3)
    daemon.post(f"/v1/deliveries/{resolve['id']}/resend")
    settled(daemon, hook, 3)
    assert actions(receiver) == ["trigger", "resolve", "trigger"]


def test_a_test_page_ends_by_itself(wire, receiver):
    hook = subscribe(wire, receiver, format="pagerduty")
    wire.daemon.post(f"/v1/webhooks/{hook['id']}/test")
    receiver.wait(2)
    assert (actions(receiver), open_pages(receiver)) == (["trigger", "resolve"], [])


def test_a_silence_has_a_page_of_its_own(start_daemon, receiver):
    wire = Stack(start_daemon("[checks]\nstale_lock_seconds = 0.5"), "main")
    hook = subscribe(wire, receiver, format="pagerduty", types=["drift.*", "lock.stale"])
    drift(wire)
    wire.lock("held")
    eventually(lambda: len(open_pages(receiver)) == 2)
    wire.unlock("held")
    stale = next(it for it in settled(wire.daemon, hook, 3) if it["type"] == "lock.stale")
    wire.daemon.post(f"/v1/deliveries/{stale['id']}/resend")
    settled(wire.daemon, hook, 3)
    assert open_pages(receiver) == [f"driftlog/{hook['id']}/main/drift"]
