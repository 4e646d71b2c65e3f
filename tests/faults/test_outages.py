"""The database is stopped, frozen, full or read-only."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from store.errors import UnavailableError
from store.log import tables
from tests.faults.proxy import Proxy
from tests.support.daemon import Daemon, eventually
from tests.support.files import Stack, state
from tests.support.postgres import Cluster
from tests.support.programs import require
from tests.support.terraform import Workspace


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    cluster = Cluster()
    proxy = Proxy(cluster.port)
    daemon = Daemon(tmp_path_factory.mktemp("outages"), cluster.url().replace(str(cluster.port), str(proxy.port)))
    try:
        yield daemon.start(), proxy, cluster
    finally:
        proxy.close()
        daemon.stop()
        cluster.remove()
    assert "Traceback" not in daemon.log.read_text()


def assert_refused(wire, proxy):
    for reply in (wire.lock("a"), wire.read(), wire.write(state(9, {})), wire.daemon.http.get("/readyz")):
        assert (reply.status_code, "Retry-After" in reply.headers) == (503, True)
        assert not any(word in reply.text for word in ("127.0.0.1", str(proxy.port), "driftlog"))
    assert wire.daemon.http.get("/healthz").status_code == 200


def test_terraform_rides_out_a_stopped_database(rig, stack, tmp_path):
    daemon, proxy, cluster = rig
    workspace = Workspace(tmp_path, require("terraform"), daemon, stack).init('resource "terraform_data" "a" {}')
    cluster.stop()
    with ThreadPoolExecutor() as pool:
        try:
            assert_refused(Stack(daemon, "other"), proxy)
            applying = pool.submit(workspace.run, "apply", "-auto-approve")
            eventually(lambda: any(stack in it and "503" in it for it in daemon.log.read_text().splitlines()))
        finally:
            cluster.start()
        applying.result()
    assert Stack(daemon, stack).read().json()["resources"][0]["type"] == "terraform_data"
    assert str(proxy.port) in daemon.log.read_text()


def test_a_frozen_database_is_refused_until_it_thaws(rig, stack):
    daemon, proxy, _ = rig
    wire = Stack(daemon, stack)
    proxy.freeze()
    try:
        assert_refused(wire, proxy)
    finally:
        proxy.thaw()
    daemon.wait_until_ready()
    wire.run(state(1, {}))


@pytest.mark.postgres_only
def test_connections_that_died_in_the_pool_cost_no_request(store, cluster):
    with store.database.read(), store.database.read(), store.database.read():
        pass
    with psycopg.connect(cluster.url(), autocommit=True) as admin:
        query = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = %s"
        assert len(admin.execute(query, [store.database.url.database]).fetchall()) >= 3
    assert store.head() == 0


def test_a_database_that_takes_no_writes_is_unavailable_and_not_ready(store, engine):
    store.database.check_ready()
    no_writes = {"sqlite": "PRAGMA max_page_count = 1", "postgres": "SET TRANSACTION READ ONLY"}[engine]
    with pytest.raises(UnavailableError, match=r"full|read-only"), store.database.write() as connection:
        connection.exec_driver_sql(no_writes)
        connection.execute(tables.blobs.insert(), {"name": b"a", "sealed": bytes(2**20)})
    with pytest.raises(UnavailableError, match="takes no writes"):
        store.database.check_ready()


def test_losing_a_race_for_a_key_can_be_retried(store):
    with pytest.raises(UnavailableError) as refusal, store.database.write() as connection:
        connection.execute(tables.refusals.insert(), [{"stack": "private", "time": 0, "reason": ""}] * 2)
    assert "private" not in str(refusal.value)


@pytest.mark.sqlite_only
def test_a_late_attempt_does_not_undo_a_later_write(wire):
    wire.run(state(7, {}))
    wire.lock("a")
    pushed, following = state(1, {"a": {}}), state(2, {"b": {}})
    assert [wire.write(it, "a").status_code for it in (pushed, following, pushed)] == [200, 200, 409]
    assert wire.read().content == following
