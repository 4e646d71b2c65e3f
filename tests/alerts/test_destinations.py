"""The link-local rule is tested on functions that cannot connect: no test sends anything to such an address."""

import asyncio
import socket
import threading

import pytest
from msgspec.structs import replace

from store.alerts import outbox
from store.alerts.deliveries import DeliveryQuery, list_deliveries, send_test_message
from store.alerts.destination_file import adopt_webhooks
from store.alerts.destinations import checked, create_destination, read_destinations
from store.alerts.dispatcher import WebhookDispatcher
from store.alerts.model import NewDestination, Subject
from store.alerts.network import (
    DIRECT,
    LinkLocalError,
    Resolver,
    failure_words,
    guarded_socket,
    is_link_local,
    open_session,
)
from store.errors import BadRequestError, SetupError
from store.log.tables import deliveries
from store.service.access import DAEMON
from store.settings import Delivery, Webhook
from tests.alerts.helpers import ROUTING_KEY
from tests.support.daemon import eventually

LINK_LOCAL = [
    "169.254.7.7",
    "169.254.7.7.",
    "169.254.1799",
    "2851997447",
    "0xa9fe0707",
    "0251.0376.7.7",
    "%31%369.254.7.7",
    "[fe80::7]",
    "[FEBF::7%25eth0]",
    "[::ffff:169.254.7.7]",
    "[::ffff:a9fe:707]",
    "[::a9fe:707]",
    "[64:ff9b::a9fe:707]",
    "[2002:a9fe:707::1]",
]
URL = "http://127.0.0.1:9/s3cret"


def answering(*addresses):
    return lambda host, port, *_: [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (it, port)) for it in addresses]


def test_link_local_is_known_in_every_spelling():
    for host in LINK_LOCAL:
        with pytest.raises(BadRequestError, match="link-local"):
            checked(NewDestination(url=f"http://{host}/hook"))
    assert not any(map(is_link_local, ["127.0.0.1", "::1", "10.0.0.1", "169.253.0.1", "fec0::1", "example.com"]))


def test_a_name_is_refused_by_what_it_resolves_to_and_so_is_a_socket():
    with pytest.raises(LinkLocalError):
        asyncio.run(Resolver(answering("127.0.0.1", "169.254.7.7")).resolve("hooks.test", 80))
    with pytest.raises(LinkLocalError):
        guarded_socket((socket.AF_INET6, socket.SOCK_STREAM, 6, "", ("::ffff:169.254.7.7", 80, 0, 0)))


def test_the_session_asks_the_rule_about_the_address_that_it_connects_to(receiver, monkeypatch):
    monkeypatch.setattr("store.alerts.network.is_link_local", lambda host: host == "127.0.0.1")

    async def post(url):
        async with open_session(30, answering("127.0.0.1")) as session:
            await session.post(url, data=b"{}")

    for url in (receiver.url, receiver.url.replace("127.0.0.1", "hooks.test")):
        with pytest.raises(OSError) as refused:
            asyncio.run(post(url))
        assert failure_words(refused.value) == "refused: the address is link-local"
    assert receiver.attempts == []


def test_names_that_hang_delay_no_other(receiver):
    release = threading.Event()

    def look_up(host, *rest):
        if host != "quick.test":
            release.wait(120)
            raise socket.gaierror
        return answering("127.0.0.1")(host, *rest)

    async def post():
        async with open_session(30, look_up) as session:
            slow = [asyncio.ensure_future(session.post(f"http://slow-{number}.test/")) for number in range(50)]
            await asyncio.sleep(0)
            async with session.post(receiver.url.replace("127.0.0.1", "quick.test"), data=b"{}") as reply:
                assert (reply.status, any(it.done() for it in slow)) == (204, False)
            release.set()
            await asyncio.gather(*slow, return_exceptions=True)

    asyncio.run(post())


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ({"url": "ftp://127.0.0.1/s3cret"}, "http://"),
        ({"url": "http://127.0.0.1:s3cret/"}, "http://"),
        ({"url": URL + " x"}, "percent-encode"),
        ({"url": URL, "format": "pagerduty", "routing_key": "s3cret"}, "32 characters"),
        ({"url": URL, "routing_key": "s3cret"}, "only for"),
        ({"url": URL, "types": ("drfit.*",)}, "no event type"),
        ({"url": URL, "format": "pagerduty", "routing_key": ROUTING_KEY, "types": ("lock.forced",)}, "no event type"),
    ],
)
def test_a_refusal_names_the_cause_and_not_the_secret(wanted, cause):
    with pytest.raises(BadRequestError, match=cause) as refused:
        checked(NewDestination(**wanted))
    assert "s3cret" not in str(refused.value)


def test_a_webhook_of_the_file_keeps_its_row_through_every_edit(store):
    entry, old, new = Webhook(name="team", url=URL, secret_env="S"), "whsec_" + "A" * 44, "whsec_" + "B" * 44
    adopt_webhooks(store, [entry], {"S": old})
    [first] = read_destinations(store)
    adopt_webhooks(store, [], {})
    assert "no longer" in read_destinations(store)[0].disabled
    for _ in range(2):
        adopt_webhooks(store, [replace(entry, stacks=("prod/*",))], {"S": new})
    [last] = read_destinations(store)
    assert (last.id, last.disabled, last.wanted.stacks) == (first.id, None, ("prod/*",))
    assert last.target.signing_secrets() == [new, old]
    for entries, env, cause in (
        ([entry], {}, "not set"),
        ([entry], {"S": "s3cret"}, "24 to 64"),
        ([entry, entry], {"S": new}, "two"),
        ([replace(entry, causes=("nope",))], {"S": new}, "causes"),
        ([replace(entry, url=None, url_file=URL)], {"S": new}, "cannot read"),
    ):
        with pytest.raises(SetupError, match=cause) as refused:
            adopt_webhooks(store, entries, env)
        assert "s3cret" not in str(refused.value)


@pytest.mark.sqlite_only
def test_a_message_that_cannot_be_made_fails_alone(store, receiver):
    create_destination(store, DAEMON, NewDestination(url=receiver.url))
    [destination] = read_destinations(store)
    with store.database.write() as connection:
        connection.execute(deliveries.insert(), outbox.new_delivery(destination, "main", "lock.stale", Subject((404,))))
        connection.execute(deliveries.insert(), outbox.new_delivery(destination, "main", outbox.REMINDER))
    send_test_message(store, DAEMON, destination.id)
    assert outbox.backlog(store)[:2] == (3, 0)

    async def deliver():
        dispatcher = WebhookDispatcher(store, Delivery(), DIRECT)
        dispatcher.link_to("http://127.0.0.1")
        running = asyncio.create_task(dispatcher.run())
        await asyncio.to_thread(eventually, lambda: outbox.backlog(store) == (0, 1, 0))
        running.cancel()

    asyncio.run(deliver())
    [failed] = list_deliveries(store, DAEMON, DeliveryQuery(status=("failed",))).deliveries
    assert (failed.outcome.startswith("the message cannot be made"), len(receiver.messages)) == (True, 1)
