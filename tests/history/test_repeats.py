"""A finding that stays open is written once, and every reader still gets each verdict whole."""

import gzip
import io
import random
import sqlite3
from contextlib import closing

import msgspec
import pytest
import sqlalchemy as sa

from store.events.envelope import decode_data
from store.log import tables
from store.log.keys import parse_keys
from store.service.access import DAEMON
from store.service.maintenance.archive import export_archive, import_archive
from store.service.maintenance.opening import Location, open_store
from store.service.maintenance.prune import Policy, prune
from store.service.maintenance.rebuild import rebuild
from store.service.maintenance.verify import verify
from store.service.overview.feed import FeedQuery, read_feed
from store.service.recording import judging
from store.service.stored.plans import judgement_of
from store.service.triage.findings import FindingQuery, list_findings
from store.settings import Settings
from tests.compatibility.snapshot import RELEASES
from tests.conftest import KEY
from tests.history.test_maintenance import judge
from tests.support.files import plan


def things(count):
    return {f"n{number:03}": {"size": 1} for number in range(count)}


def check(store, wanted, found, stack="s", **details):
    return judge(store, plan(wanted | found, wanted, stored=wanted), stack, **{"check": True} | details)


def last_verdict_bytes(store):
    events = tables.events.c
    query = sa.select(events.data).where(events.type == "plan.judged").order_by(events.position.desc())
    with store.database.read() as connection:
        return len(connection.scalar(query))


def verdicts(store):
    return read_feed(store, DAEMON, FeedQuery(type=("plan.judged",)), 0).events


@pytest.mark.sqlite_only
def test_a_check_costs_the_same_however_many_findings_stay_open(store):
    sizes = []
    for stack, wanted in (("few", things(2)), ("many", things(40))):
        check(store, wanted, {}, stack)
        found = {name: {"size": 2} for name in wanted}
        check(store, wanted, found, stack)
        # Every other finding moves once, and a plan that shows none of them comes between.
        found |= {name: {"size": 3} for name in list(wanted)[::2]}
        check(store, wanted, found, stack)
        check(store, wanted, {}, stack, speculative=True, check=False)
        assert len(check(store, wanted, found, stack).findings) == len(wanted)
        sizes.append(last_verdict_bytes(store))
    assert sizes[0] == sizes[1]


def test_each_verdict_reads_back_as_judged_through_prune_rebuild_and_archive(store, monkeypatch, tmp_path):
    judged, shortened = [], judging.shortened
    monkeypatch.setattr(judging, "shortened", lambda whole, written: judged.append(whole) or shortened(whole, written))
    chance, wanted, found = random.Random(7), things(8), {}
    check(store, wanted, found)
    for _ in range(30):
        found |= {name: {"size": chance.randrange(1, 5)} for name in chance.sample(list(wanted), chance.randrange(3))}
        check(store, wanted, found, **chance.choice([{}, {}, {}, {"speculative": True}, {"targeted": True}]))
    for _ in range(2):
        check(store, wanted, found)
    assert any(it.unopened for it in judged) and judged[-1].undoes
    for whole, event in zip(judged, verdicts(store), strict=True):
        assert msgspec.structs.replace(judgement_of(store, whole.plan.position), layout={}, evidence=()) == whole
        assert [(it.id, it.evidence) for it in event.data["findings"]] == [
            (it.id, list(it.evidence)) for it in whole.findings
        ]
        assert (event.version, event.data.keys() & {"layout", "evidence"}) == (1, set())

    findings, last = list_findings(store, DAEMON, FindingQuery()), verdicts(store)[-1]
    assert prune(store, DAEMON, "*", Policy(keep=1))[0].blobs
    verify(store)
    rebuild(store)
    archive = io.BytesIO()
    export_archive(store, archive)
    location = Location.of(Settings(data=str(tmp_path / "copy")))
    (tmp_path / "copy").mkdir()
    import_archive(location.url, parse_keys(KEY, "the test"), archive)
    with closing(open_store(location, {"DRIFTLOG_KEY": KEY})) as copy:
        rebuild(copy)
        for it in (store, copy):
            assert (list_findings(it, DAEMON, FindingQuery()), verdicts(it)[-1]) == (findings, last)


@pytest.mark.sqlite_only
def test_a_prune_keeps_the_values_that_a_kept_verdict_only_repeats(store):
    wanted = things(1)
    for found in ({}, *[{"n000": {"size": 2}}] * 2, {}):
        check(store, wanted, found)
    assert prune(store, DAEMON, "*", Policy(keep=2))[0].runs == 2
    assert [it.before for it in verdicts(store)[-2].data["findings"]] == [2]


@pytest.mark.parametrize("folder", [RELEASES / "0.1", RELEASES.parent / "findings-0.1"], ids=lambda it: it.name)
def test_a_released_verdict_is_upgraded_to_a_layout_of_its_own_findings(folder, tmp_path):
    (tmp_path / "db").write_bytes(gzip.decompress((folder / "driftlog.db.gz").read_bytes()))
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        rows = database.execute("SELECT version, data FROM events WHERE type = 'plan.judged'").fetchall()
    counts = [len(msgspec.msgpack.decode(stored)["findings"]) for _, stored in rows]
    assert {version for version, _ in rows} == {1} and any(counts)
    for (version, stored), count in zip(rows, counts, strict=True):
        assert decode_data("plan.judged", version, stored).layout == ({"findings": ((0, 0, count),)} if count else {})
