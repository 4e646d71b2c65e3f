from standardwebhooks import Webhook

from tests.support.daemon import eventually
from tests.support.files import Stack

V1, MOVED = {"a": {"size": 1}}, {"a": {"size": 9}}


def test_a_failed_delivery_is_retried_with_the_same_id_and_keeps_its_place(wire, receiver):
    secret = wire.daemon.post("/v1/webhooks", json={"url": receiver.url, "stacks": [wire.name]})["secret"]
    receiver.answer = lambda _: 500 if len(receiver.attempts) < 3 else 200
    wire.deploy(V1)
    wire.plan(MOVED, V1, stored=V1)
    wire.plan(V1, V1)
    verified = [Webhook(secret).verify(message.body, message.headers) for message in receiver.wait(2)]
    assert [message["type"] for message in verified] == ["drift.detected", "drift.resolved"]
    assert verified[0]["data"]["findings"][0]["address"] == "acme_thing.a"
    assert len({attempt.headers["webhook-id"] for attempt in receiver.attempts[:3]}) == 1


def test_an_alert_outlives_the_daemon(start_daemon, receiver):
    daemon = start_daemon("[delivery]\ntimeout_seconds = 1")
    daemon.post("/v1/webhooks", json={"url": receiver.url})
    receiver.answer = lambda _: 503
    wire = Stack(daemon, "main")
    wire.deploy(V1)
    wire.plan(MOVED, V1, stored=V1)
    eventually(lambda: receiver.attempts)
    daemon.kill()
    receiver.answer = lambda _: 200
    daemon.start()
    assert receiver.wait(1)[0].headers["webhook-id"] == receiver.attempts[0].headers["webhook-id"]
