import json
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import msgpack
import msgspec

from store.service.overview.feed import event_data_types
from tests.support.files import Stack, state

V1, MOVED = {"a": {"size": 1}}, {"a": {"size": 9}}


def read(wire, accept, **query):
    return wire.daemon.http.get("/v1/events", params={"stack": wire.name, **query}, headers={"Accept": accept})


def frames(reply):
    return (json.loads(line.removeprefix("data: ")) for line in reply.iter_lines() if line.startswith("data: "))


def test_every_encoding_gives_the_same_events(wire):
    wire.run(state(1, V1))
    wire.plan(MOVED, V1, stored=V1, check=True)
    page = read(wire, "*/*").json()
    assert page["events"][-1]["data"]["findings"][0]["before"] == 9
    assert [json.loads(line) for line in read(wire, "application/x-ndjson").iter_lines()] == page["events"]
    assert msgpack.unpackb(read(wire, "application/json;q=0.5, application/msgpack").content) == page


def test_each_events_data_is_exactly_what_its_type_describes(wire):
    wire.run(state(1, V1))
    wire.plan(MOVED, V1, stored=V1, check=True)
    wire.plan(V1, V1, stored=V1, check=True)
    events, kinds = read(wire, "*/*").json()["events"], event_data_types()
    assert {"state.written", "plan.judged", "drift.detected", "drift.resolved"} <= {it["type"] for it in events}
    for event in events:
        typed = msgspec.convert(event["data"], kinds[event["type"]])
        assert json.loads(msgspec.json.encode(typed)) == event["data"]


def test_numbers_stay_exact(wire):
    wire.deploy(V1)
    wire.plan({"a": {"size": 10**30 + 1}}, V1, stored=V1)
    assert read(wire, "*/*").json()["events"][-1]["data"]["findings"][0]["before"] == 10**30 + 1
    assert msgpack.unpackb(read(wire, "application/msgpack").content)["events"][-1]["data"]["findings"][0][
        "before"
    ] == str(10**30 + 1)


def test_filters_take_globs_and_nothing_else(daemon, stack):
    for name in ("a_b", "aXb", "A_b"):
        Stack(daemon, f"{stack}/{name}").run()
    assert [event["stack"] for event in daemon.events(f"{stack}/a_*", "lock.a*")] == [f"{stack}/a_b"]
    assert len(daemon.events(f"{stack}/???", "*.observed,lock.released")) == 6


def test_a_long_poll_returns_with_the_next_event(wire):
    after = read(wire, "*/*").json()["next"]
    assert read(wire, "*/*", after=after, wait=0.05).json() == {"events": [], "next": after}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(read, wire, "*/*", after=after, wait=200)
        Stack(wire.daemon, f"{wire.name}-other").run()
        wire.lock("a")
        assert [event["type"] for event in waiting.result().json()["events"]] == ["lock.acquired"]


def test_a_stream_resumes_from_its_last_event(wire):
    wire.run()
    first, *rest = wire.daemon.events(wire.name)
    headers = {"Accept": "text/event-stream", "Last-Event-ID": str(first["position"])}
    with wire.daemon.http.stream("GET", "/v1/events", params={"stack": wire.name}, headers=headers) as reply:
        events = frames(reply)
        assert [next(events) for _ in rest] == rest
        wire.lock("live")
        assert next(events)["data"]["id"] == "live"


def test_a_reader_following_sixteen_writers_sees_every_position_once_and_in_order(daemon, stack):
    start, rounds = daemon.get("/v1/events", stack=stack)["next"], 10

    def write(number):
        for serial in range(rounds):
            Stack(daemon, f"{stack}/{number}").run(state(serial, {"a": {"size": serial}}))

    headers, total = {"Accept": "text/event-stream"}, 16 * rounds * 4
    with (
        ThreadPoolExecutor(16) as pool,
        daemon.http.stream("GET", "/v1/events", params={"after": start, "limit": 7}, headers=headers) as reply,
    ):
        writers, events = [pool.submit(write, number) for number in range(16)], frames(reply)
        assert [next(events)["position"] for _ in range(total)] == list(range(start + 1, start + total + 1))
        assert [writer.result() for writer in writers] == [None] * 16


def test_readers_at_one_place_share_a_page_only_if_they_have_the_same_rights(daemon, stack):
    def follow(pattern):
        return daemon.client(daemon.new_token("read", stacks=[pattern])).stream(
            "GET", "/v1/events", params={"after": start}, headers={"Accept": "text/event-stream"}
        )

    start = daemon.get("/v1/events", stack=stack)["next"]
    with follow(f"{stack}/*") as both, follow(f"{stack}/*") as again, follow(f"{stack}/b") as one:
        for name in "ab":
            Stack(daemon, f"{stack}/{name}").lock("one")
        seen = [
            [it["stack"][-1] for it in islice(frames(reply), count)]
            for reply, count in ((both, 2), (again, 2), (one, 1))
        ]
    assert seen == [["a", "b"], ["a", "b"], ["b"]]


def test_lists_page_without_loss(daemon, stack):
    things = {name: {"size": 1} for name in "abc"}
    for name in ("x", "y"):
        wire = Stack(daemon, f"{stack}/{name}")
        wire.run(state(1, things, outputs={name: {"value": 1} for name in things}))
        wire.plan({name: {"size": 2} for name in things}, things, check=True)
    for route in ("stacks", "runs", "findings", "resources", "outputs", "versions"):
        paged, page = [], {"next": ""}
        while page["next"] is not None:
            page = daemon.get(f"/v1/{route}", stack=f"{stack}/*", limit=1, after=page["next"])
            paged += page[route]
        assert len(paged) > 1
        assert paged == daemon.get(f"/v1/{route}", stack=f"{stack}/*")[route]
