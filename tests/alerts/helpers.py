from tests.support.daemon import eventually

V1, MOVED = {"a": {"size": 1}}, {"a": {"size": 9}}
ROUTING_KEY = "R0UTINGKEY" * 3 + "00"


def subscribe(wire, receiver, **options):
    paging = {"routing_key": ROUTING_KEY} if options.get("format") == "pagerduty" else {}
    return wire.daemon.post("/v1/webhooks", json={"url": receiver.url, "stacks": [wire.name]} | paging | options)


def drift(wire):
    wire.deploy(V1)
    return wire.plan(MOVED, V1, stored=V1)


def survive_an_apply(wire):
    """After `drift`, this gives its finding another cause."""
    wire.apply(wire.plan(MOVED, V1, stored=V1))
    (finding,) = wire.plan(MOVED, V1, stored=V1)["findings"]
    assert finding["cause"] != "changed-outside"


def deliveries(daemon, hook, status="pending,delivered,failed,skipped"):
    return daemon.get("/v1/deliveries", webhook=hook["id"], status=status)["deliveries"][::-1]


def settled(daemon, hook, count):
    """The deliveries, oldest first, once there are so many and none is pending."""
    return eventually(
        lambda: (
            len(found := deliveries(daemon, hook)) >= count and all(it["status"] != "pending" for it in found) and found
        )
    )
