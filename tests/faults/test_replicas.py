"""Two daemons on one database, and a database that a newer release has used."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import sqlalchemy as sa

from store.errors import SetupError
from store.log import tables
from store.log.keys import new_key
from store.projections.tables import LIVE, VERSION
from store.service.maintenance.opening import Location, open_store
from store.settings import Settings
from tests.alerts.helpers import drift, settled, subscribe
from tests.support.daemon import Daemon, eventually
from tests.support.files import Stack, state

SECRET = "correct-horse-battery-staple"


@pytest.fixture(scope="module")
def pairs():
    started = {}
    yield started
    for daemon in (it for pair in started.values() for it in pair):
        daemon.stop()
        assert "Traceback" not in daemon.log.read_text()


@pytest.fixture
def pair(pairs, engine, new_database, tmp_path, stack):
    """One stack, through each of two daemons that started together on an empty database."""
    if engine not in pairs:
        first = Daemon(tmp_path / "first", new_database() or f"sqlite:///{tmp_path}/shared.db")
        second = Daemon(tmp_path / "second", first.database, key=first.key, token=first.token)
        pairs[engine] = [it.start(wait=False) for it in (first, second)]
        for daemon in pairs[engine]:
            daemon.wait_until_ready()
    return [Stack(daemon, stack) for daemon in pairs[engine]]


def test_of_many_that_race_for_a_lock_one_gets_it(pair):
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda number: pair[number % 2].lock(str(number)), range(12)))
    [winner] = [number for number, reply in enumerate(replies) if reply.status_code == 200]
    assert {reply.json()["ID"] for reply in replies if reply.status_code != 200} == {str(winner)}
    assert pair[1 - winner % 2].unlock(str(winner)).status_code == 200
    assert pair[winner % 2].lock("next").status_code == 200


def test_no_cache_hides_the_others_write_or_shows_its_secret(pair):
    for serial in range(4):
        body = state(serial, {"a": {"note": SECRET, "size": serial}})
        pair[serial % 2].run(body)
        assert [wire.read().content for wire in pair] == [body, body]
    first, second = pair
    assert SECRET in str(second.get("resources"))
    first.run(state(4, {"a": {"note": SECRET}, "b": {"word": SECRET}}, sensitive=["word"]))
    earlier = first.daemon.events(first.name, "state.written")[-2]["position"]
    assert SECRET not in str([second.get("resources"), second.get("resources", at=earlier)])
    assert first.daemon.http.delete(first.path).is_success
    assert second.read().status_code == 404


def test_a_reader_waiting_on_one_hears_of_a_write_to_the_other(pair):
    first, second = pair
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(second.daemon.get, "/v1/events", stack=second.name, wait=60)
        eventually(lambda: "driftlog_open_streams 1" in second.daemon.http.get("/metrics").text)
        first.lock("a")
        assert waiting.result()["events"] == first.daemon.events(first.name) != []


def test_a_revocation_holds_on_the_other_at_once(pair):
    first, second = (wire.daemon for wire in pair)
    made = first.post("/v1/tokens", json={"name": "ci", "scopes": ["read"]})
    with second.client(made["token"]) as client:
        assert client.get("/v1/stacks").status_code == 200
        assert first.http.delete(f"/v1/tokens/{made['id']}").is_success
        assert client.get("/v1/stacks").status_code == 401


def test_each_alert_is_sent_once(pair, receiver):
    names = [f"{pair[0].name}/{number}" for number in range(6)]
    hook = subscribe(pair[0], receiver, stacks=names, types=["drift.detected"])
    for number, name in enumerate(names):
        drift(Stack(pair[number % 2].daemon, name))
    assert [it["attempts"] for it in settled(pair[1].daemon, hook, 6)] == [1] * 6
    assert sorted(it.json["data"]["stack"] for it in receiver.attempts) == names


@pytest.mark.postgres_only
def test_a_frozen_replica_loses_the_head_of_the_log(pair):
    frozen, healthy = pair
    waits = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with ThreadPoolExecutor() as pool, psycopg.connect(frozen.daemon.database) as gate:
        gate.execute("SELECT * FROM log_head FOR UPDATE")
        asking = pool.submit(frozen.lock, "frozen")
        eventually(lambda: gate.execute(waits).fetchall())
        frozen.daemon.process.send_signal(signal.SIGSTOP)
        try:
            gate.rollback()
            assert healthy.lock("healthy").status_code == 200
        finally:
            frozen.daemon.process.send_signal(signal.SIGCONT)
        assert asking.result().status_code == 503
    assert frozen.lock("frozen").json()["ID"] == "healthy"


def test_stores_that_start_together_agree_on_their_keys(new_database, tmp_path, engine):
    location = Location.of(Settings(data=str(tmp_path), database=new_database()))
    env, together = {"DRIFTLOG_KEY": new_key()} if engine == "postgres" else {}, threading.Barrier(4)

    def start(_):
        together.wait()
        store = open_store(location, env)
        store.close()
        return store.keys.id

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(start, range(4)))) == 1


def event(kind, version):
    row = {"position": 1, "id": "1", "stack": "a", "time": 0, "actor": "", "data": b"", "hash": b""}
    return tables.events.insert().values(type=kind, version=version, **row)


@pytest.mark.parametrize(
    "newer",
    [
        sa.text("UPDATE alembic_version SET version_num = '9999'"),
        LIVE.version.update().values(version=VERSION + 1),
        event("stack.teleported", 1),
        event("lock.acquired", 99),
    ],
    ids=["schema", "projections", "event type", "event version"],
)
def test_a_database_from_a_newer_release_is_refused_untouched(new_database, tmp_path, newer):
    location, env = Location.of(Settings(data=str(tmp_path), database=new_database())), {"DRIFTLOG_KEY": new_key()}
    store = open_store(location, env)

    def contents():
        with store.database.read() as connection:
            names = sa.inspect(connection).get_table_names()
            return {name: connection.exec_driver_sql(f"SELECT * FROM {name}").all() for name in names}

    try:
        with store.database.write() as connection:
            connection.execute(newer)
            LIVE.secrets.drop(connection)  # A start that went ahead would rebuild it.
        before = contents()
        with pytest.raises(SetupError, match="newer driftlog"):
            open_store(location, env)
        assert contents() == before
    finally:
        store.close()
