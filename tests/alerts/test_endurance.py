import os
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from standardwebhooks import Webhook

from tests.alerts.helpers import MOVED, V1
from tests.support.daemon import eventually
from tests.support.files import Stack

ALERTS = int(os.environ.get("ALERTS", "200"))
STACKS = 20
CONFIG = "[delivery]\ntimeout_seconds = 2\nfirst_retry_seconds = 0.01\nlongest_retry_seconds = 0.1"


def test_every_alert_arrives_in_order_through_failures_and_two_kills(start_daemon, receiver):
    daemon, chance = start_daemon(CONFIG), random.Random(0)
    secret = daemon.post("/v1/webhooks", json={"url": receiver.url})["secret"]
    wires = [Stack(daemon, f"stack-{number}") for number in range(STACKS)]
    for wire in wires:
        wire.deploy(V1)

    def flap(wire, turns):
        for turn in turns:
            wire.plan(V1 if turn % 2 else MOVED, V1, stored=V1)

    def flaky(_):
        return chance.choice((200, 500))

    def kill_in_mid_send(_):
        daemon.process.kill()
        return 200  # Taken, though the daemon never learns of it.

    turns = range(ALERTS // STACKS)
    receiver.answer = flaky
    for part in (turns[: len(turns) // 2], turns[len(turns) // 2 :]):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(flap, wires, [part[:-1]] * STACKS))
            receiver.answer = lambda _: 500  # So that the kill is sure to find a backlog.
            list(pool.map(flap, wires, [part[-1:]] * STACKS))
        receiver.answer = kill_in_mid_send
        daemon.process.wait(30)
        receiver.answer = flaky
        daemon.start()

    eventually(lambda: len({it.headers["webhook-id"] for it in list(receiver.messages)}) >= ALERTS, 180)
    arrived = [
        (it.headers["webhook-id"], Webhook(secret).verify(it.body, it.headers)["data"]) for it in receiver.messages
    ]
    for wire in wires:
        own = [(message_id, data["position"]) for message_id, data in arrived if data["stack"] == wire.name]
        # A repeat has the same ID, and comes before the next message.
        assert [position for (_, position), _ in groupby(own)] == [
            it["position"] for it in daemon.events(wire.name, "drift.*")
        ]
    assert len({message_id for message_id, _ in arrived}) == ALERTS < len(arrived)
    assert len(receiver.attempts) > 1.7 * ALERTS
    assert "Traceback" not in daemon.log.read_text()
