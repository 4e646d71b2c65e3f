import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from standardwebhooks import Webhook
from standardwebhooks.webhooks import WebhookVerificationError

from store.alerts.deliveries import DeliveryQuery, list_deliveries
from store.alerts.destinations import create_destination, read_destinations
from store.alerts.model import NewDestination
from store.alerts.outbox import fill_outbox
from store.alerts.sending import retry_after
from store.service.access import DAEMON
from store.service.recording.plans import PlanDetails, record_plan
from store.service.recording.receipts import Upload
from store.service.triage.muting import Selection, accept_findings
from tests.alerts.helpers import MOVED, V1, deliveries, drift, settled, subscribe, survive_an_apply
from tests.support.daemon import eventually
from tests.support.files import Stack, plan
from tests.support.receiver import Receiver

sqlite_only = pytest.mark.sqlite_only


@pytest.fixture
def hung():
    receiver, release = Receiver(), threading.Event()
    receiver.answer = lambda _: release.wait(120) and 500
    yield receiver
    release.set()
    receiver.close()


def test_a_failed_delivery_is_retried_with_the_same_id_and_keeps_its_place(wire, receiver):
    secret = subscribe(wire, receiver)["secret"]
    receiver.answer = lambda _: 500 if len(receiver.attempts) < 3 else 200
    drift(wire)
    wire.plan(V1, V1)
    verified = [Webhook(secret).verify(message.body, message.headers) for message in receiver.wait(2)]
    assert [message["type"] for message in verified] == ["drift.detected", "drift.resolved"]
    finding = verified[0]["data"]["findings"][0]
    assert (finding["address"], finding["link"]) == ("acme_thing.a", f"{wire.daemon.url}/ui/findings/{finding['id']}")
    assert len({attempt.headers["webhook-id"] for attempt in receiver.attempts[:3]}) == 1


@sqlite_only
def test_retry_after_is_honoured_and_a_redirect_is_not_followed(wire, receiver):
    elsewhere, times = Receiver(), []
    answers = [(429, {"Retry-After": "2"}), (307, {"Location": elsewhere.url}), 200]
    receiver.answer = lambda _: times.append(time.time()) or answers.pop(0)
    subscribe(wire, receiver)
    drift(wire)
    receiver.wait(1)
    elsewhere.close()
    assert times[1] - times[0] >= 2
    assert (len(receiver.attempts), elsewhere.attempts) == (3, [])


def test_retry_after_is_seconds_or_a_date_and_is_bounded():
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert 3000 < retry_after(later) <= 3600
    assert [retry_after(it) for it in ("7", " 1.5", "9" * 400, "", "-3", "nan", "soon")] == [7, 1.5, 86400, 0, 0, 0, 0]


def test_410_disables_and_what_was_missed_can_be_sent_again(wire, receiver):
    daemon, hook = wire.daemon, subscribe(wire, receiver, name="team", url=receiver.url + "/s3cret")
    receiver.answer = lambda _: 410
    drift(wire)
    settled(daemon, hook, 1)
    wire.plan(V1, V1)
    missed = settled(daemon, hook, 2)
    assert ([it["status"] for it in missed], len(receiver.attempts)) == (["failed", "failed"], 1)
    assert daemon.http.post(f"/v1/deliveries/{missed[0]['id']}/resend").status_code == 409
    listed = daemon.cli("webhook", "list").stdout + daemon.cli("webhook", "deliveries", "team").stdout
    assert "disabled: HTTP 410" in listed
    assert "s3cret" not in listed + daemon.log.read_text() + str(daemon.events("*"))
    receiver.answer = lambda _: 200
    daemon.cli("webhook", "enable", "team")
    daemon.cli("webhook", "resend", "--failed", "team")
    assert [it.headers["webhook-id"] for it in receiver.wait(2)] == [it["id"] for it in missed]


@sqlite_only
def test_the_cli_adds_tests_rotates_and_removes(daemon, receiver):
    url = receiver.url + "?sp=%2Ftriggers&sig=s3cret"
    old = daemon.cli("webhook", "add", "-", "--name", "ci", "--remind", "1d", input=url + "\r\n").stdout.split()[-1]
    new = daemon.cli("webhook", "rotate", "ci").stdout.split()[-1]
    assert "HTTP 204" in daemon.cli("webhook", "test", "ci").stdout
    for secret in (old, new):
        assert Webhook(secret).verify(receiver.messages[0].body, receiver.messages[0].headers)["type"] == "webhook.test"

    [hook] = daemon.get("/v1/webhooks")["webhooks"]
    daemon.post(f"/v1/webhooks/{hook['id']}/rotate", json={"overlap_seconds": 0})
    receiver.answer = lambda _: 404
    failed = daemon.cli("webhook", "test", "ci", check=False)
    assert (failed.returncode, "HTTP 404" in failed.stderr, hook["remind_seconds"]) == (1, True, 86400)
    for secret in (old, new):
        with pytest.raises(WebhookVerificationError):
            Webhook(secret).verify(receiver.attempts[1].body, receiver.attempts[1].headers)
    daemon.cli("webhook", "remove", "ci")
    assert daemon.get("/v1/webhooks")["webhooks"] == []


@sqlite_only
def test_only_an_admin_sees_or_resends_deliveries(daemon):
    with daemon.client(daemon.new_token("read", "record")) as reader:
        assert {reader.get("/v1/deliveries").status_code, reader.post("/v1/deliveries/x/resend").status_code} == {403}


@sqlite_only
def test_a_hung_destination_delays_no_other_and_a_stop_gives_its_claims_back(start_daemon, receiver, hung):
    daemon = start_daemon("[delivery]\ntimeout_seconds = 600")
    for each in (hung, receiver):
        daemon.post("/v1/webhooks", json={"url": each.url})
    for number in range(12):
        drift(Stack(daemon, f"stack-{number}"))
    receiver.wait(12)
    eventually(lambda: len(hung.attempts) == 8)
    daemon.stop()
    hung.answer = lambda _: 200
    daemon.start()
    assert len({it.headers["webhook-id"] for it in hung.wait(12)}) == 12


@sqlite_only
def test_it_gives_up_in_time_and_forgets_what_was_delivered(start_daemon, receiver):
    daemon = start_daemon("[delivery]\ngive_up_seconds = 0.5\nkeep_delivered_seconds = 0.01")
    wire = Stack(daemon, "main")
    hook = subscribe(wire, receiver)
    receiver.answer = lambda message: 500 if message.json["type"] == "drift.detected" else 200
    drift(wire)
    wire.plan(V1, V1)
    assert [it["status"] for it in settled(daemon, hook, 2)] == ["failed", "delivered"]
    daemon.stop()
    daemon.start()
    eventually(lambda: [it["status"] for it in deliveries(daemon, hook)] == ["failed"])


def test_replicas_share_a_webhook_of_the_file_and_remind_once(start_daemon, receiver, tmp_path):
    secret = "whsec_" + "A" * 44
    (tmp_path / "secret").write_text(secret + "\r\n", encoding="utf-16")
    config = f"""public_url = "https://driftlog.example/"
        [[webhooks]]
        name = "team"
        url_env = "HOOK"
        secret_file = "{tmp_path / "secret"}"
        remind_seconds = 1"""
    first = start_daemon(config, env={"HOOK": receiver.url})
    second = start_daemon(config, beside=first, env={"HOOK": receiver.url})
    [hook] = second.get("/v1/webhooks")["webhooks"]
    assert first.http.delete(f"/v1/webhooks/{hook['id']}").status_code == 409
    drift(Stack(first, "main"))
    seen = [Webhook(secret).verify(it.body, it.headers) for it in receiver.wait(4)[:4]]
    assert [it["type"] for it in seen] == ["drift.detected", *["drift.reminder"] * 3]
    assert seen[1]["data"]["findings"][0]["link"].startswith("https://driftlog.example/ui/findings/")
    made = [datetime.fromisoformat(it["created"]) for it in deliveries(first, hook)]
    assert all(made[at] - made[at - 1] >= timedelta(seconds=1) for at in range(1, len(made)))


@sqlite_only
def test_filters_and_mutes_leave_findings_out(wire, receiver):
    both = V1 | {"b": {"size": 1}}
    hook = subscribe(wire, receiver, causes=["deleted-outside"], types=["drift.detected"])
    wire.deploy(both)
    wire.plan(both | MOVED, both, stored=both)
    wire.plan({"a": {"size": 8}}, both, stored=both)
    assert [it["status"] for it in settled(wire.daemon, hook, 2)] == ["skipped", "delivered"]
    assert [it["address"] for it in receiver.messages[0].json["data"]["findings"]] == ["acme_thing.b"]
    wire.plan(both, both)
    wire.daemon.post("/v1/mutes", json={"stack": wire.name, "address": "acme_thing.b", "reason": "known"})
    wire.plan(V1, both, stored=both)
    assert (settled(wire.daemon, hook, 3)[-1]["status"], len(receiver.attempts)) == ("skipped", 1)


def test_a_cause_filter_follows_a_finding_to_its_end_and_no_further(wire, receiver):
    hook = subscribe(wire, receiver, causes=["changed-outside"])
    drift(wire)
    survive_an_apply(wire)
    wire.plan(V1, V1)
    settled(wire.daemon, hook, 3)
    assert [it.json["type"] for it in receiver.messages] == ["drift.detected", "drift.changed", "drift.resolved"]

    wire.apply(wire.plan(V1, MOVED, config="2"))
    (again,) = wire.plan(V1, MOVED, stored=MOVED, config="2")["findings"]
    assert again["id"] == receiver.messages[0].json["data"]["findings"][0]["id"]
    wire.plan(MOVED, MOVED, config="2")
    assert [it["status"] for it in settled(wire.daemon, hook, 5)[3:]] == ["skipped", "skipped"]


@sqlite_only
def test_a_finding_that_is_never_confirmed_says_nothing(wire, receiver):
    assert wire.daemon.http.put("/v1/stacks", params={"stack": wire.name}, json={"confirm": True}).is_success
    hook = subscribe(wire, receiver, remind_seconds=0.2)
    drift(wire)
    eventually(lambda: deliveries(wire.daemon, hook, "skipped"))
    wire.plan(V1, V1)
    eventually(lambda: "drift.resolved" in [it["type"] for it in deliveries(wire.daemon, hook, "skipped")])
    assert receiver.attempts == []


@sqlite_only
def test_an_acceptance_is_a_message_apart_from_its_plans(store):
    def record(body):
        return record_plan(store, Upload(DAEMON, body), PlanDetails(stack="s", config="1"))

    create_destination(store, DAEMON, NewDestination(url="http://127.0.0.1:1/never-sent"))
    record(plan(V1, V1))
    (silent,) = record(plan(MOVED, MOVED, stored=V1, written=V1)).findings
    accept_findings(store, DAEMON, Selection(finding=silent.id, reason="on purpose"))
    fill_outbox(store, *read_destinations(store), store.timeline.epoch)
    queued = list_deliveries(store, DAEMON, DeliveryQuery()).deliveries
    assert [it.type for it in queued] == ["drift.resolved", "drift.detected"]
