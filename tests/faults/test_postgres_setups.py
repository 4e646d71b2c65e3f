"""PostgreSQL as it is run in production: behind a pooler, with standbys, or made with another encoding."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest
import sqlalchemy as sa

from store.errors import SetupError
from store.log import database, watchdog
from store.log.database import Database
from tests.faults.proxy import Proxy
from tests.support.daemon import Daemon, eventually
from tests.support.files import Stack, state
from tests.support.pgbouncer import pgbouncer
from tests.support.postgres import Cluster, free_port


def refusal(folder, url):
    daemon = Daemon(folder, url).start(wait=False)
    try:
        assert daemon.process.wait(30) != 0
    finally:
        daemon.stop()
    assert "Traceback" not in daemon.log.read_text()
    return daemon.log.read_text()


@pytest.mark.parametrize(
    ("settings", "idle"),
    [
        ({"pool_mode": "transaction"}, 0),
        ({"pool_mode": "transaction"}, 3),
        ({"pool_mode": "transaction", "server_round_robin": 1}, 2),
        ({"pool_mode": "transaction", "default_pool_size": 1}, 1),
        ({"pool_mode": "statement"}, 0),
    ],
)
def test_a_pooler_that_shares_sessions_is_refused_at_the_start(cluster, tmp_path, settings, idle):
    with pgbouncer(cluster, **settings) as url:
        with ExitStack() as transactions:  # Each leaves a server process in the pool.
            for _ in range(idle):
                transactions.enter_context(psycopg.connect(url)).execute("SELECT 1")
        reason = "pool_mode=session" if settings["pool_mode"] == "transaction" else "statement pooling mode"
        assert reason in refusal(tmp_path, url)
        with psycopg.connect(url, autocommit=True) as connection:
            assert not connection.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'public'").fetchall()


def test_a_pooler_in_session_mode_takes_every_write(cluster, tmp_path):
    with pgbouncer(cluster, pool_mode="session") as url, ExitStack() as cleanup:
        daemon = Daemon(tmp_path, url)
        cleanup.callback(daemon.stop)
        stacks, states = [Stack(daemon, f"s{it}") for it in range(4)], [state(it, {}) for it in range(1, 8)]
        daemon.start()
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda stack: stack.run(*states), stacks))
        assert [stack.read().content for stack in stacks] == [states[-1]] * 4
        daemon.cli("verify", *daemon.location)


def test_a_database_without_an_encoding_is_refused_with_the_remedy(cluster, tmp_path):
    said = refusal(tmp_path, cluster.new_database("ENCODING 'SQL_ASCII' TEMPLATE template0"))
    assert "is SQL_ASCII" in said and "ENCODING 'UTF8'" in said


def test_the_daemon_finds_the_writable_host_of_a_list_and_follows_a_failover(tmp_path):
    with ExitStack() as cleanup:
        cleanup.callback((primary := Cluster()).remove)
        cleanup.callback((standby := Cluster(standby_of=primary.port)).remove)
        hosts = ",".join(f"127.0.0.1:{port}" for port in (free_port(), standby.port, primary.port))
        daemon = Daemon(tmp_path, f"postgresql://driftlog:hunter2@{hosts}/postgres")
        cleanup.callback(daemon.stop)
        wire = Stack(daemon.start(), "app")
        wire.run(state(1, {}))
        primary.stop("fast")
        assert wire.write(state(2, {})).status_code == 503
        standby.promote()
        eventually(lambda: wire.read().content == state(1, {}))
        wire.run(state(2, {}))
        assert hosts in daemon.log.read_text() and "hunter2" not in daemon.log.read_text()


def test_a_frozen_host_of_a_list_is_left_for_the_next(cluster, monkeypatch):
    monkeypatch.setitem(database._POSTGRESQL_OPTIONS, "connect_timeout", 2)
    monkeypatch.setattr(watchdog, "LOOK_SECONDS", 0.1)

    def port_in_use():
        with opened.read() as connection:
            connection.execute(sa.select(1))
            return connection.connection.driver_connection.info.port

    with ThreadPoolExecutor() as threads, closing(Proxy(cluster.port)) as first:
        url = f"postgresql://driftlog@127.0.0.1:{first.port},127.0.0.1:{cluster.port}/postgres"
        with closing(Database(url)) as opened:
            assert port_in_use() == first.port
            first.freeze()
            assert threads.submit(port_in_use).result(30) == cluster.port


@pytest.mark.parametrize(
    ("url", "host", "port", "wanted"),
    [
        ("postgresql://u:a,b@h1:1,h2:2/db", "h1,h2", "1,2", "read-write"),
        ("postgres://h1,h2/db", "h1,h2", ",", "read-write"),
        ("postgresql://u@[::1]:1,h2/db?target_session_attrs=any", "::1,h2", "1,", "any"),
        ("postgresql://u@/db?host=h1:1&host=h2:2", "h1,h2", "1,2", "read-write"),
        ("postgresql://u:a,b@h1:1/db", "h1", 1, None),
    ],
)
def test_what_the_driver_is_told_of_the_hosts(url, host, port, wanted):
    with closing(Database(url)) as opened:  # Nothing connects.
        told = opened.engine.dialect.create_connect_args(opened.url)[1]
    assert (told["host"], told.get("port"), told.get("target_session_attrs")) == (host, port, wanted)
    assert told.get("password") == ("a,b" if "a,b" in url else None)
    assert "a,b" not in str(opened)


@pytest.mark.parametrize("hosts", ["h1:x,h2:2", "h1,", "h1:1:2,h2"])
def test_a_bad_list_of_hosts_is_refused_without_quoting_the_url(hosts):
    with pytest.raises(SetupError, match="HOST:PORT,HOST:PORT") as raised:
        Database(f"postgresql://u:hunter2@{hosts}/db")
    assert "hunter2" not in str(raised.value)
