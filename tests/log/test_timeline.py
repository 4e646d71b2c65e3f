"""The database is restored from a backup beneath daemons that keep running."""

import json
import signal
import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest

from store.client import Client
from store.errors import UnavailableError
from store.events.types import StackConfigured
from store.log.reading import read_rewinds
from store.service.maintenance.verify import verify
from tests.alerts.helpers import MOVED, V1, subscribe
from tests.support.daemon import eventually
from tests.support.files import Stack, state


def back_up(url):
    """Returns the function that restores it, in one transaction and with every connection left open."""
    if url.startswith("sqlite"):
        file, copy = url.removeprefix("sqlite:///"), sqlite3.connect(":memory:")
        with closing(sqlite3.connect(file)) as live:
            live.backup(copy)

        def restore():
            with closing(sqlite3.connect(file, timeout=30)) as live, closing(copy):
                copy.backup(live)

        return restore
    url = url.replace("+psycopg", "")
    with psycopg.connect(url) as connection:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        names = [row[0] for row in connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")]
        connection.execute("CREATE SCHEMA backup")
        for name in names:
            connection.execute(f"CREATE TABLE backup.{name} AS TABLE {name}")

    def restore():
        with psycopg.connect(url) as connection:
            connection.execute("SET session_replication_role = replica")
            for name in names:
                connection.execute(f"DELETE FROM {name}; INSERT INTO {name} TABLE backup.{name}")
            connection.execute("DROP SCHEMA backup CASCADE")

    return restore


def url_of(daemon):
    return daemon.database or f"sqlite:///{daemon.data / 'driftlog.db'}"


def write(wire, *passwords):
    for password in passwords:
        serial = len(wire.types("state.written")) + 1
        things = {"db": {"password": password}}
        assert wire.write(state(serial, things, sensitive=["password"])).status_code == 200


def frames(lines):
    """Of a stream, each frame's name, and whether it has an ID."""
    numbered = False
    for line in lines:
        if line.startswith("event: "):
            yield line.removeprefix("event: "), numbered
        numbered = line.startswith("id: ")


@contextmanager
def stream(daemon, after):
    headers = {"Accept": "text/event-stream", "Last-Event-ID": str(after)}
    with daemon.http.stream("GET", "/v1/events", headers=headers, timeout=10) as reply:
        yield frames(reply.iter_lines())


def test_alerts_and_redaction_go_on_after_a_restore(start_daemon, receiver):
    daemon = start_daemon()
    app, net = Stack(daemon, "app"), Stack(daemon, "net")
    subscribe(net, receiver)
    net.deploy(V1)
    restore = back_up(url_of(daemon))
    write(app, *(f"lost-password-{number}" for number in range(12)))
    app.get("resources")
    net.plan(MOVED, V1, stored=V1)
    receiver.wait(1)
    restore()

    write(app, "brand-new-password")
    copies = {"web": {"new": "db://brand-new-password@host", "old": "db://lost-password-7@host"}}
    assert app.write(state(2, copies)).status_code == 200
    net.plan(MOVED, V1, stored=V1)
    assert receiver.wait(2)[1].json["type"] == "drift.detected"
    for _ in ("running", "restarted"):
        shown = json.dumps(app.get("resources"))
        assert "acme_thing.web" in shown and "new-password" not in shown and "lost-password" not in shown
        daemon.stop()
        daemon.start()
    assert len(daemon.events("*", "log.rewound")) == 1
    daemon.cli("verify", *daemon.location)


def test_every_kind_of_reader_is_told(start_daemon, receiver):
    daemon = start_daemon()
    daemon.post("/v1/webhooks", json={"url": receiver.url, "format": "slack", "types": ["log.rewound"]})
    app, narrow = Stack(daemon, "app"), daemon.new_token("read", stacks=["other"])
    write(app, "kept-password")
    fork, restore = daemon.get("/v1/events")["next"], back_up(url_of(daemon))
    write(app, "lost-1-password", "lost-2-password", "lost-3-password")
    before = daemon.http.get("/v1/events")
    last, mark, told = before.json()["events"][-1], before.headers["Driftlog-Mark"], []
    assert set(before.json()) == {"events", "next"}
    with Client(daemon.url, daemon.token) as client, stream(daemon, last["position"] - 1) as live:
        follower = client.follow(last["position"] - 1, on_rewind=told.append)
        assert next(follower).id == last["id"] and next(live) == ("state.written", True)
        restore()
        assert [next(live), next(live)] == [("rewound", False), ("log.rewound", True)]

        past_the_head = daemon.get("/v1/events", after=last["position"], wait=60)
        [event] = past_the_head["events"]
        assert past_the_head["rewound"] and past_the_head["next"] == event["position"] == fork + 1
        assert event["data"] == {"last_seen": last["position"], "last_seen_id": last["id"], "shared": fork}
        with daemon.client(narrow) as http:
            assert http.get("/v1/events", params={"stack": "other"}).json()["events"] == [event]

        write(app, *(f"new-{number}-password" for number in range(4)))
        assert next(follower).id == event["id"] and told == [last["position"]]
    marked = daemon.http.get("/v1/events", params={"after": last["position"], "mark": mark, "limit": 2})
    assert marked.json()["rewound"] and marked.json()["events"][0] == event
    onward = daemon.get("/v1/events", after=marked.json()["next"], mark=marked.headers["Driftlog-Mark"])
    assert "rewound" not in onward and len(onward["events"]) == 3
    assert daemon.get("/v1/events", after=last["position"])["timeline"] == event["id"]
    with stream(daemon, last["position"]) as again:
        assert [next(again), next(again)] == [("log.rewound", False), ("state.written", True)]
    assert receiver.wait(1)[0].json["text"].startswith("driftlog: the database went back")


def test_a_daemon_that_looks_only_after_the_head_has_passed_notices_and_it_is_recorded_once(start_daemon):
    first = start_daemon()
    second = start_daemon(beside=first)
    restore = back_up(url_of(first))
    write(Stack(first, "app"), "lost-1-password", "lost-2-password")
    Stack(second, "app").get("resources")
    second.process.send_signal(signal.SIGSTOP)
    try:
        restore()
        write(Stack(first, "app"), "brand-new-password", "second-password", "third-password")
    finally:
        second.process.send_signal(signal.SIGCONT)
    assert Stack(second, "app").write(state(9, {"web": {"url": "db://brand-new-password@host"}})).status_code == 200
    shown = json.dumps(Stack(second, "app").get("resources"))
    assert "acme_thing.web" in shown and "new-password" not in shown
    eventually(lambda: "went back" in second.log.read_text())
    assert len(second.events("*", "log.rewound")) == 1


def test_a_reader_with_a_mark_is_told_though_no_daemon_saw_it(start_daemon):
    daemon = start_daemon()
    app, restore = Stack(daemon, "app"), back_up(url_of(daemon))
    write(app, "lost-password")
    before = daemon.http.get("/v1/events")
    daemon.stop()
    restore()
    daemon.start()
    write(app, "first-password", "second-password")
    assert daemon.get("/v1/events", after=before.json()["next"], mark=before.headers["Driftlog-Mark"])["rewound"]


def configure(store, count=1):
    for _ in range(count):
        store.writer.run(lambda append: append.append("app", StackConfigured(), "test"))


def backed_up(store):
    return back_up(store.database.url.render_as_string(hide_password=False))


def test_blobs_that_were_found_stored_are_not_trusted_afterwards(store):
    restore, first, second = backed_up(store), store.blobs.batch("app"), store.blobs.batch("app")
    for batch in (first, second):
        batch.add(b"content")
        batch.prepare()
        store.writer.run(lambda append, batch=batch: batch.write(append.connection))
    configure(store)
    store.files.put("name", b"content")
    restore()
    with pytest.raises(UnavailableError, match="went back"):
        store.writer.run(lambda append: second.write(append.connection))
    assert store.files.get("name") is None


def test_blobs_written_ahead_are_missed_even_if_no_event_was_lost(store):
    restore, batch = backed_up(store), store.blobs.batch("app")
    for number in range(700):
        batch.add(b"%d" % number)
    batch.prepare()
    restore()
    with pytest.raises(UnavailableError, match="went back"):
        store.writer.run(lambda append: batch.write(append.connection))


def test_an_old_fork_is_placed_no_later_than_it_was(store, monkeypatch):
    monkeypatch.setattr("store.log.timeline._MARKS_KEPT", 20)
    configure(store, 60)
    restore = backed_up(store)
    configure(store, 30)
    restore()
    configure(store)
    with store.database.read() as connection:
        [event] = read_rewinds(connection)
    assert (event.position, event.data.last_seen) == (61, 90) and 0 < event.data.shared <= 60
    verify(store)
