import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from store.errors import ConflictError, DamagedError
from store.events.types import StackConfigured
from store.log import tables
from store.log.reading import scan
from store.log.writer import chain_hash
from store.projections.tables import LIVE
from store.service.access import DAEMON
from store.service.recording.plans import PlanDetails, record_plan
from store.service.recording.receipts import Upload
from store.service.states import backend
from store.service.triage.muting import Selection, accept_findings
from store.watch.requests import Claim, Pace, Roster, Schedule
from store.watch.scheduling.leases import claim_lease
from store.watch.scheduling.watches import set_roster
from tests.support.daemon import eventually
from tests.support.files import plan, state


def configure(store, stack):
    return store.writer.run(lambda append: append.append(stack, StackConfigured(), "test"))


def test_migrations_make_the_declared_schema(store):
    options = {"include_name": lambda name, kind, _: kind != "table" or name not in LIVE.metadata.tables}
    with store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata) == []


@pytest.mark.parametrize("statement", [tables.events.update().values(actor="x"), tables.events.delete()])
def test_the_database_refuses_to_change_an_event(store, statement):
    configure(store, "a")
    with pytest.raises(sa.exc.DatabaseError, match="never updated"), store.database.write() as connection:
        connection.execute(statement)


def test_commands_that_share_a_commit_fail_alone_and_leave_no_gap(store):
    def run(number):
        def command(append):
            if number % 5 == 0:
                raise ConflictError("refused")
            append.append(f"stack-{number % 3}", StackConfigured(), str(number))
            if number % 7 == 0:
                raise ZeroDivisionError

        return store.writer.run(command)

    with ThreadPoolExecutor(16) as pool:
        failures = [pool.submit(run, number) for number in range(100)]
    succeeded = {str(number) for number, future in enumerate(failures) if future.exception() is None}
    assert succeeded == {str(number) for number in range(100) if number % 5 and number % 7}
    with store.database.read() as connection:
        rows = list(scan(connection))
    assert [row.position for row in rows] == list(range(1, len(succeeded) + 1))
    assert {row.actor for row in rows} == succeeded
    previous = {}
    for row in rows:
        assert row.hash == chain_hash(store.keys.subkey("chain"), previous.get(row.stack, b""), row)
        previous[row.stack] = row.hash


def sharing_a_commit(store, *calls):
    """The writer is kept busy until each call, in turn, is waiting for it."""
    busy, release, futures = threading.Event(), threading.Event(), []
    with ThreadPoolExecutor(len(calls) + 1) as pool:
        pool.submit(store.writer.run, lambda _: busy.set() or release.wait(60))
        busy.wait(60)
        for call in calls:
            futures.append(pool.submit(call))
            eventually(lambda: store.writer._jobs.qsize() == len(futures))
        release.set()
    return [future.result() for future in futures]


def test_a_command_finds_a_plan_that_shares_its_commit(store):
    def recording(body):
        return lambda: record_plan(store, Upload(DAEMON, body), PlanDetails(stack="a", config="1", commit="abc1234"))

    closed, opened = {"a": {"port": 443}}, {"a": {"port": 22}}
    pace = Pace(replan_delay_seconds=0, confirm_seconds=0, retry_seconds=0, lease_seconds=60)
    set_roster(store, DAEMON, Roster(watcher="w", pace=pace, stacks={"a": Schedule(interval=3600)}))
    _, offer = sharing_a_commit(
        store, recording(plan(closed, closed)), lambda: claim_lease(store, DAEMON, Claim(watcher="w", stacks=("a",)))
    )
    assert offer.lease.commits == ("abc1234",)
    _, accepted = sharing_a_commit(
        store,
        recording(plan(opened, opened, stored=closed, written=closed)),
        lambda: accept_findings(store, DAEMON, Selection(stack="a", reason="on purpose")),
    )
    assert len(accepted.findings) == 1


@pytest.mark.parametrize("compact", [False, True])
def test_an_unchanged_instance_is_stored_once_and_encrypted(store, compact):
    def sealed():
        with store.database.read() as connection:
            return list(connection.scalars(sa.select(tables.blobs.c.sealed)))

    things = {f"n{number}": {"note": "readable"} for number in range(50)}
    backend.write_state(store, DAEMON, "a", state(1, things, compact=compact), None)
    before = len(sealed())
    backend.write_state(store, DAEMON, "a", state(2, things | {"n7": {}}, compact=compact), None)
    assert len(sealed()) - before == 2  # The instance and the manifest.
    assert not any(b"readable" in blob or b"\x28\xb5\x2f\xfd" in blob[:20] for blob in sealed())


def test_a_blob_under_anothers_name_does_not_open(store):
    batch = store.blobs.batch("a")
    with pytest.raises(DamagedError):
        store.blobs.open(batch.name(b"two"), store.blobs.seal(batch.name(b"one"), b"one"))


@pytest.mark.parametrize("appends", [False, True])
def test_a_refused_command_leaves_nothing_and_its_neighbours_keep_everything(store, appends):
    def command(name, refuses):
        def run(append):
            append.connection.execute(tables.refusals.insert(), {"stack": name, "time": 0, "reason": ""})
            if appends or not refuses:
                append.append("app", StackConfigured(ignore_variables=(name,)), name)
            if refuses:
                raise ConflictError("refused")

        return run

    held, release = threading.Event(), threading.Event()
    with ThreadPoolExecutor(5) as pool:
        # The others queue up behind this one, and so share a commit.
        pool.submit(store.writer.run, lambda _: (held.set(), release.wait()))
        held.wait()
        futures = []
        for name, refuses in (("a", False), ("b", True), ("c", False), ("d", True)):
            futures.append(pool.submit(store.writer.run, command(name, refuses)))
            eventually(lambda: store.writer._jobs.qsize() == len(futures))
        release.set()
    assert [isinstance(future.exception(), ConflictError) for future in futures] == [False, True, False, True]
    with pytest.raises(ConflictError):
        store.writer.run(command("alone", True))
    with store.database.read() as connection:
        assert set(connection.scalars(sa.select(tables.refusals.c.stack))) == {"a", "c"}
        assert [(row.position, row.actor) for row in scan(connection)] == [(1, "a"), (2, "c")]
    assert store.stack("app").position == 2
