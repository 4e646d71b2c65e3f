"""Rebuild, verify, prune, export and import."""

import io
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import pytest
import sqlalchemy as sa

from store.errors import ConflictError, DamagedError, DriftlogError, NotFoundError, PrunedError, UnavailableError
from store.events.types import LockAcquired
from store.log import tables
from store.log.keys import parse_keys
from store.projections.tables import LIVE
from store.service.access import DAEMON
from store.service.fields import OneStack
from store.service.maintenance.archive import export_archive, import_archive
from store.service.maintenance.opening import Location, open_store
from store.service.maintenance.prune import Policy, prune
from store.service.maintenance.rebuild import rebuild
from store.service.maintenance.replay import rows_of
from store.service.maintenance.verify import verify
from store.service.recording import applies, copies, plans
from store.service.recording.receipts import Upload
from store.service.states import backend
from store.service.states.resources import ResourceQuery, list_resources
from store.service.stored.indexing import catch_up
from store.service.stored.states import state_file
from store.service.triage.findings import FindingQuery, list_findings
from store.settings import Settings
from tests.conftest import KEY
from tests.support.daemon import Daemon
from tests.support.files import APPLY, PLAN, Stack, plan, send_case, state

V1, MOVED = {"a": {"size": 1}}, {"a": {"size": 9}}


def write(store, serial, things, stack="s", **options):
    backend.write_state(store, DAEMON, stack, state(serial, things, **options), None)


def judge(store, body, stack="s", **details):
    return plans.record_plan(store, Upload(DAEMON, body), plans.PlanDetails(stack=stack, **{"config": "1", **details}))


def live_history(store, chance, steps):
    """Anything that a client can do, in any order, refused or not."""
    planned = [None]

    def things():
        names = chance.sample("abcde", chance.randrange(4))
        return {name: {"id": chance.choice("xyz" + name), "word": f"word-of-{chance.randrange(4)}"} for name in names}

    for serial in range(steps):
        name, held = chance.choice(["one", "two"]), chance.choice(["lock", None])
        body = state(serial, things(), sensitive=chance.choice([[], [], ["word"]]), compact=chance.random() < 0.3)
        with suppress(ConflictError, NotFoundError):
            match chance.randrange(13):
                case 0:
                    operation = chance.choice([APPLY, APPLY, PLAN, "state-rm"])
                    backend.lock(store, DAEMON, name, LockAcquired(id="lock", operation=operation))
                case 1 | 2:
                    backend.unlock(store, DAEMON, name, held, forced=held is None)
                case 3 | 4:
                    backend.write_state(store, DAEMON, name, body, "lock" if store.stack(name).lock else None)
                case 5:
                    copies.record_copy(store, Upload(DAEMON, body, str(serial)), OneStack(stack=name))
                case 6 | 7 | 8:
                    found = things()
                    flags = {flag: chance.random() < 0.2 for flag in ("check", "speculative", "targeted")}
                    planned.append(
                        judge(store, plan(found, chance.choice([found, things()]), stored=things()), name, **flags).id
                    )
                case 9 | 10:
                    status, which = (
                        chance.choice(["succeeded", "succeeded", "failed"]),
                        chance.choice([None, *planned[-3:]]),
                    )
                    details = applies.ApplyDetails(
                        stack=name, status=status, plan=which, serial_after=chance.choice([None, serial])
                    )
                    applies.record_apply(store, Upload(DAEMON, b""), details)
                case 11:
                    prune(store, DAEMON, name, Policy(keep=chance.randint(1, 3)))
                case 12:
                    backend.delete_state(store, DAEMON, name, held)


def projections(store):
    catch_up(store)
    with store.database.read() as connection:
        return {name: list(rows_of(connection, table)) for name, table in LIVE.metadata.tables.items()}


def tamper(store, *statements):
    with store.database.write() as connection:
        drops = (
            ("events_refuse_update", "events_refuse_delete")
            if store.database.is_sqlite
            else ("events_are_immutable ON events",)
        )
        for trigger in drops:
            connection.exec_driver_sql(f"DROP TRIGGER {trigger}")
        for statement in statements:
            connection.execute(statement)


@pytest.mark.parametrize("seed", range(5))
def test_rebuilt_equals_live_for_any_history(store, seed):
    live_history(store, random.Random(seed), 120)
    live = projections(store)
    assert live["runs"]
    assert verify(store).events == store.head()
    rebuild(store)
    assert projections(store) == live


def test_the_daemon_serves_through_a_rebuild_and_sends_nothing_again(start_daemon, receiver):
    daemon, done = start_daemon(), threading.Event()
    daemon.post("/v1/webhooks", json={"url": receiver.url})
    list(send_case(daemon, "aws-normalization", "aws"))
    findings, wire = daemon.findings("aws/main"), Stack(daemon, "busy")

    def keep_busy():
        serial = 0
        while not done.is_set():
            wire.run(body := state(serial := serial + 1, {"a": {"size": serial}}))
            assert (wire.read().content, daemon.findings("aws/main")) == (body, findings)

    with ThreadPoolExecutor() as pool:
        busy = pool.submit(keep_busy)
        try:
            assert "Replaying events" in daemon.cli("rebuild", *daemon.location).stderr
            assert "All is well" in daemon.cli("verify", *daemon.location).stdout
        finally:
            done.set()
        busy.result()
    assert len(receiver.messages) == len({it["data"]["plan"] for it in daemon.events("*", "drift.*")})


@pytest.mark.parametrize("change", [LIVE.version.update().values(version=0), sa.schema.DropTable(LIVE.findings)])
def test_outdated_projections_rebuild_themselves(store, tmp_path, change):
    live_history(store, random.Random(0), 20)
    live = projections(store)
    with store.database.write() as connection:
        connection.execute(LIVE.runs.delete())
        connection.execute(change)
    with closing(
        open_store(Location(tmp_path, store.database.url.render_as_string(False)), {"DRIFTLOG_KEY": KEY})
    ) as again:
        assert projections(again) == live


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (
            tables.events.update().where(tables.events.c.position == 2).values(actor="x"),
            "event 2 .* breaks the hash chain",
        ),
        (tables.events.delete().where(tables.events.c.position == 2), "event 2 is missing"),
        (tables.events.delete().where(tables.events.c.position == 3), "ends at event 2"),
        (tables.blobs.update().values(sealed=b"\x01" + bytes(40)), "blob .* is damaged"),
        (tables.blobs.delete(), "which event 1 of s needs, is missing"),
        (
            LIVE.versions.update().where(LIVE.versions.c.position == 2).values(serial=9),
            r"versions differs .* serial of the row \(2,\)",
        ),
        (LIVE.search_terms.delete(), "search_terms lacks"),
    ],
)
def test_verify_names_the_first_thing_wrong(store, damage, words):
    for serial in (1, 2, 3):
        write(store, serial, {"a": {"size": serial}})
    catch_up(store)
    tamper(store, damage)
    with pytest.raises(DamagedError, match=words):
        verify(store)


def test_pruning_erases_only_what_nothing_kept_refers_to(store):
    shared = {"same": {"size": 0}}
    for serial in (1, 2, 3):
        write(store, serial, shared | {"a": {"password": f"password-{serial}"}}, sensitive=["password"])
    assert prune(store, DAEMON, "*", Policy(older_than=timedelta(days=1)))[0].versions == 0
    assert prune(store, DAEMON, "*", Policy(keep=1, dry_run=True))[0].blobs == 2
    assert list_resources(store, DAEMON, ResourceQuery(stack="s", at="1")).resources

    (pruned,) = prune(store, DAEMON, "*", Policy())
    assert (pruned.versions, pruned.blobs) == (2, 2)
    with pytest.raises(PrunedError, match="version 1 of s was pruned"):
        list_resources(store, DAEMON, ResourceQuery(stack="s", at="1"))
    assert store.manifests.file(store.manifests.load(store.stack("s").state.manifest)) == state_file(
        store, store.stack("s").state.manifest
    )
    write(store, 4, {"b": {"copy": "password-1"}})
    assert "password-1" not in str(list_resources(store, DAEMON, ResourceQuery(stack="s")))
    assert verify(store).events == 5


def test_pruning_keeps_the_baseline_and_an_open_findings_evidence(store):
    judge(store, plan({}, V1, variables={"n": 1}), config="0")
    judge(store, plan(V1, V1, variables={"n": 5}))
    drifted = plan(MOVED, V1, stored=V1, variables={"n": "5"})
    before = judge(store, drifted).findings
    judge(store, plan(V1, MOVED), speculative=True)
    assert prune(store, DAEMON, "s", Policy())[0].runs == 2
    assert list_findings(store, DAEMON, FindingQuery()).findings == before
    assert judge(store, drifted).verdict == "external-drift"


def test_a_backup_restores_into_the_other_database(start_daemon, cluster, tmp_path):
    source = start_daemon()
    list(send_case(source, "aws-out-of-band", "aws"))
    Stack(source, "own").run(body := state(1, V1))
    token = source.new_token("read", "state:read")
    source.cli("export", tmp_path / "backup", *source.location)
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    assert "never writes over" in source.cli("export", tmp_path / "backup", *source.location, check=False).stderr

    target = Daemon(tmp_path / "target", None if source.database else cluster.new_database(), key=source.key)
    target.cli("import", tmp_path / "backup", *target.location)
    try:
        restored = target.start().client(token)
        assert restored.get("/state/own").content == body
        for route in ("events", "stacks", "runs", "findings", "resources", "versions"):
            assert restored.get(f"/v1/{route}").json() == source.client(token).get(f"/v1/{route}").json()
        Stack(target, "own").run(state(2, MOVED))
        target.cli("verify", *target.location)
    finally:
        target.stop()


def archive_of(store):
    live_history(store, random.Random(1), 15)
    export_archive(store, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.sqlite_only
def test_a_damaged_archive_changes_nothing(store, tmp_path):
    good, chance, target = archive_of(store), random.Random(0), tmp_path / "target.db"
    flipped = (
        good[:at] + bytes([good[at] ^ 1 << chance.randrange(8)]) + good[at + 1 :] for at in range(0, len(good), 13)
    )
    for damaged in [b"", b"not an archive", good + b"\x00", *(good[:at] for at in range(1, len(good), 97)), *flipped]:
        with pytest.raises(DriftlogError, match=r"damaged|not a driftlog archive|newer|not the key"):
            import_archive(f"sqlite:///{target}", parse_keys(KEY, ""), io.BytesIO(damaged))
    assert not target.exists()


def test_a_target_that_is_not_empty_is_left_alone(store):
    archive, before = archive_of(store), projections(store)
    with pytest.raises(ConflictError, match="not empty"):
        import_archive(store.database.url.render_as_string(False), parse_keys(KEY, ""), io.BytesIO(archive))
    assert projections(store) == before


def test_a_daemon_writes_nothing_after_an_import_beneath_it(store, new_database, tmp_path):
    location = Location.of(Settings(data=str(tmp_path / "empty"), database=new_database()))
    with closing(open_store(location, {"DRIFTLOG_KEY": KEY})) as running:
        import_archive(location.url, parse_keys(KEY, ""), io.BytesIO(archive_of(store)))
        with pytest.raises(UnavailableError, match="restart it"):
            write(running, 1, V1, "fresh")


@pytest.mark.sqlite_only
def test_a_mistyped_folder_is_not_an_empty_store(daemon, tmp_path):
    done = daemon.cli("verify", "--data", tmp_path / "typo", check=False)
    assert (done.returncode, "there is no database" in done.stderr, (tmp_path / "typo").exists()) == (1, True, False)
