"""Refusals that last, and the way out through a proxy. A receiver stands in for the proxy."""

import asyncio
import socket

import pytest

from store.alerts.network import LinkLocalError, Router
from store.errors import SetupError
from store.settings import Egress
from tests.access.support import AUDIENCE, Issuer, Proxy
from tests.alerts.helpers import drift
from tests.support.daemon import eventually
from tests.support.postgres import free_port

pytestmark = pytest.mark.sqlite_only
PROXY = "http://127.0.0.1:3128"


def tried(daemon, url, **wanted):
    webhook = daemon.post("/v1/webhooks", json={"url": url, **wanted})["id"]
    daemon.post(f"/v1/webhooks/{webhook}/test")
    return eventually(
        lambda: [it for it in daemon.get("/v1/deliveries", webhook=webhook)["deliveries"] if it["outcome"]]
    )


@pytest.mark.parametrize(
    ("kind", "status", "says", "outcome"),
    [
        ("slack", 404, b"no_service", "HTTP 404: no_service"),
        ("slack", 403, b"<html>/hook/s3cret</html>", "HTTP 403"),
        (
            "teams",
            404,
            b'{"error": {"code": "WorkflowNotFound", "message": "sig=s3cret"}}',
            "HTTP 404: WorkflowNotFound",
        ),
        ("pagerduty", 400, b"Invalid routing key", "HTTP 400: Invalid routing key"),
    ],
)
def test_a_lasting_refusal_ends_the_retries_and_gives_its_reason(wire, receiver, kind, status, says, outcome):
    receiver.answer, receiver.says = lambda message: status, says
    key = {"routing_key": "0" * 32} if kind == "pagerduty" else {}
    wanted = {"url": receiver.url, "format": kind, "stacks": [wire.name], **key}
    webhook = wire.daemon.post("/v1/webhooks", json=wanted)["id"]
    drift(wire)
    [failed] = eventually(lambda: wire.daemon.get("/v1/deliveries", webhook=webhook, status="failed")["deliveries"])
    assert (failed["outcome"], failed["attempts"]) == (outcome, 1)


def test_alerts_go_through_the_proxy_unless_their_host_is_direct(start_daemon, receiver):
    proxy = receiver.url.removesuffix("/hook")
    daemon = start_daemon('egress.direct = ["localhost"]', env={"DRIFTLOG_EGRESS_PROXY": proxy})
    closed = free_port()
    assert tried(daemon, f"http://127.0.0.1:{closed}/a")[0]["status"] == "delivered"
    assert receiver.messages[0].headers["host"] == f"127.0.0.1:{closed}"
    assert tried(daemon, f"http://localhost:{closed}/a")[0]["outcome"] == "cannot connect"


class Forwarder(Proxy):
    def answer(self, request):
        self.asked.append(request.path)
        return super().answer(request)


def test_an_issuers_keys_come_through_the_proxy(start_daemon):
    with Issuer() as issuer, Forwarder(int(issuer.url.rpartition(":")[2]), issuer.url, strips=True) as proxy:
        proxy.asked = []
        rule = '{ claims = { repository = "acme/app" }, scopes = ["read"], stacks = ["*"] }'
        entry = f'{{ issuer = "{issuer.url}", audience = "{AUDIENCE}", rules = [{rule}] }}'
        daemon = start_daemon(f'egress.proxy = "{proxy.url}"\noidc = [{entry}]')
        assert daemon.client(issuer.token()).get("/v1/stacks").status_code == 200
        assert proxy.asked == [f"{issuer.url}/.well-known/openid-configuration", f"{issuer.url}/keys"]


def test_the_link_local_rule_holds_before_the_proxy_is_asked():
    def look_up(host, port, *_):
        if host == "known-to-the-proxy.test":
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("169.254.7.7", port))]

    router = Router(Egress(proxy=PROXY), look_up)
    assert asyncio.run(router.proxy_for("known-to-the-proxy.test")) == PROXY
    for host in ("hooks.test", "169.254.7.7"):
        with pytest.raises(LinkLocalError):
            asyncio.run(router.proxy_for(host))


@pytest.mark.parametrize("proxy", ["proxy:3128", "socks5://me:s3cret@proxy", "http://169.254.7.7:3128", "http://a:b"])
def test_a_proxy_that_is_none_is_refused_without_being_quoted(proxy):
    with pytest.raises(SetupError, match=r"egress\.proxy") as refusal:
        Router(Egress(proxy=proxy))
    assert "s3cret" not in str(refusal.value)
