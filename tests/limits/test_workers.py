"""Plans are judged in worker processes, which may die, and which never hold up Terraform."""

import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from store.events.types import LockAcquired
from store.projections.tables import LIVE
from store.service.access import DAEMON
from store.service.states import backend
from store.service.store import returning
from tests.support.daemon import eventually
from tests.support.files import Stack, plan, state
from tests.support.processes import descendants, is_running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")

APPLIED, MOVED = {"web": {"size": 1}}, {"web": {"size": 9}}
_WAITING = (
    "SELECT count(*) FROM pg_locks JOIN pg_database ON database = pg_database.oid"
    " WHERE NOT granted AND datname = current_database()"
)


def workers_of(daemon):
    """The first descendant only starts the others."""
    return descendants(daemon.process.pid)[1:]


def deployed(daemon, name="app"):
    wire = Stack(daemon, name)
    wire.deploy(APPLIED)
    return wire


def check(wire):
    return wire.plan(MOVED, APPLIED, stored=APPLIED, check=True)


@contextmanager
def diagnoses_held(daemon):
    """A diagnosis searches the other stacks, and stops there. This yields a function that counts those that have."""
    with psycopg.connect(daemon.database) as connection:
        connection.execute(f"LOCK TABLE {LIVE.search_terms.name}")
        yield lambda: connection.execute(_WAITING).fetchone()[0]


@pytest.mark.postgres_only
def test_terraform_is_served_while_every_worker_is_busy(start_daemon):
    daemon = start_daemon("[limits]\nworkers = 2\nworker_megabytes = 2000")
    wires = [deployed(daemon, f"app-{number}") for number in range(5)]
    with ThreadPoolExecutor(5) as pool:
        with diagnoses_held(daemon) as waiting:
            replies = [pool.submit(check, wire) for wire in wires]
            eventually(lambda: waiting() == 2)
            for wire in (wires[0], Stack(daemon, "other")):
                assert [wire.lock("one").status_code, wire.unlock("one").status_code] == [200, 200]
            assert len(workers_of(daemon)) == 2 and not any(it.done() for it in replies)
            limits = Path(f"/proc/{workers_of(daemon)[0]}/limits").read_text()
            assert re.findall(r"Max data size +(\d+)", limits) == [str(2000 * 2**20)]
        assert [[found["cause"] for found in it.result()["findings"]] for it in replies] == [["changed-outside"]] * 5


@pytest.mark.postgres_only
def test_a_workers_death_costs_one_explanation(start_daemon):
    daemon = start_daemon()
    wire = deployed(daemon)
    with ThreadPoolExecutor(1) as pool:
        with diagnoses_held(daemon) as waiting:
            reply = pool.submit(check, wire)
            eventually(waiting)
            os.kill(*workers_of(daemon), signal.SIGKILL)
        judged = reply.result()
    assert (judged["verdict"], judged["failures"]) == ("external-drift", ["acme_thing.web"])
    assert [it["cause"] for it in judged["findings"]] == ["unexplained"]
    assert [it["id"] for it in wire.get("runs", kind="plan")].count(judged["id"]) == 1 == len(wire.types("drift.*"))
    again = check(wire)
    assert (again["failures"], [it["cause"] for it in again["findings"]]) == ([], ["changed-outside"])


@pytest.mark.postgres_only
def test_a_plan_that_two_workers_cannot_judge_in_time_is_refused_and_can_be_sent_again(start_daemon):
    daemon = start_daemon("[limits]\njudging_seconds = 3")
    wire = deployed(daemon)
    recorded = wire.types()
    with diagnoses_held(daemon):
        reply = daemon.http.post("/v1/plans?stack=app&config=1", content=plan(MOVED, APPLIED, stored=APPLIED))
    assert reply.status_code == 503 and "4096 MB and 3 seconds" in reply.text
    assert wire.types() == recorded
    assert [it["cause"] for it in check(wire)["findings"]] == ["changed-outside"]


def test_an_idle_workers_death_costs_nothing_and_none_outlives_its_daemon(start_daemon):
    daemon = start_daemon()
    wire = deployed(daemon)
    os.kill(*workers_of(daemon), signal.SIGKILL)
    judged = check(wire)
    assert (judged["failures"], [it["cause"] for it in judged["findings"]]) == ([], ["changed-outside"])
    family = descendants(daemon.process.pid)
    assert len(family) == 2
    daemon.kill()
    eventually(lambda: not any(map(is_running, family)))


@pytest.mark.parametrize(("writes", "preparations"), [(False, 1), (True, 2)])
def test_a_lock_that_comes_and_goes_starts_nothing_over_unless_it_wrote(store, writes, preparations):
    backend.write_state(store, DAEMON, "app", state(1, APPLIED), None)
    seen = []

    def prepare(stack):
        seen.append(stack.state.serial)
        if len(seen) == 1:
            backend.lock(store, DAEMON, "app", LockAcquired(id="one", operation="OperationTypePlan", who="ci"))
            if writes:
                backend.write_state(store, DAEMON, "app", state(2, MOVED), "one")
            backend.unlock(store, DAEMON, "app", "one", forced=False)
        return returning(None)

    store.commit("app", prepare)
    assert seen == [1, 2][:preparations]
