"""Nothing is hidden without trace: what a plan left out as noise, and where a rule failed."""

import html
import json
from contextlib import closing

import msgspec
import pytest

from store.cli.findings.view import verdict_lines, warning_lines
from store.cli.runs.comment import run_comment
from store.client import Judgement, Outcome
from store.service.access import DAEMON
from store.service.maintenance.opening import Location, open_existing
from store.service.recording.plans import PlanDetails, record_plan
from store.service.recording.receipts import Upload
from store.service.triage import suppressed as stored
from store.service.triage.suppressed import SuppressedQuery, list_suppressed
from store.settings import Settings
from tests.support.daemon import Daemon
from tests.support.files import Stack, plan
from tests.support.knowledge import SCALED, Faulty, knowledge_of

WAS = {name: {"size": 2} for name in "abc"}
NOW = {name: {"size": 5} for name in "abc"}


@pytest.fixture
def daemon(start_daemon, tmp_path):
    (tmp_path / "acme.toml").write_text(SCALED)
    return start_daemon('provider_files = ["../acme.toml"]')


def scaled(wire, now=NOW, **options):
    return wire.plan(now, now, stored=WAS, **options)


def test_noise_is_counted_listed_and_paged_over_stacks(daemon):
    for wire in (Stack(daemon, "one"), Stack(daemon, "two")):
        wire.deploy(WAS)
        reply = scaled(wire)
        assert (reply["findings"], reply["suppressed"]) == ([], 3)
    first = wire.get("suppressed")[0]
    expected = {"stack": "two", "plan": reply["id"], "total": 3, "address": "acme_thing.a", "path": "size"}
    assert first.items() >= (expected | {"before": 2, "after": 5}).items()
    assert "The autoscaler sets it." in first["reason"]

    listed, page = [], {"next": "a:0"}
    while page["next"]:
        page = daemon.get("/v1/suppressed", limit=2, after=page["next"])
        listed += page["suppressed"]
    assert [(it["stack"], it["address"][-1]) for it in listed] == [(s, n) for s in ("one", "two") for n in "abc"]
    assert json.loads(daemon.cli("findings", "--suppressed", "--json").stdout)["suppressed"] == listed
    reader = daemon.client(daemon.new_token("read", stacks=["one"]))
    assert reader.get("/v1/suppressed").json()["suppressed"] == listed[:3]

    text = daemon.cli("findings", "--suppressed", "--stack", "two").stdout
    assert f"two: 3 changes left out as noise\n\n  acme_thing.a.size  {first['rule']}\n    2 -> 5\n" in text
    page = html.unescape(daemon.http.get("/ui/stacks/two?tab=findings").text)
    assert "<summary>The last plan left out 3 changes as noise</summary>" in page
    judgement = msgspec.convert(reply, Judgement)
    assert "Left out as noise: 3 changes." in list(verdict_lines("two", judgement))[-1]
    assert "Left out as noise: 3 changes." in run_comment(Outcome(stack="two", exit_code=0, judgement=judgement))

    wire.plan(WAS, WAS, speculative=True)
    assert len(wire.get("suppressed")) == 3
    wire.plan(WAS, WAS)
    assert wire.get("suppressed") == []


@pytest.mark.sqlite_only
def test_a_value_is_redacted_when_it_is_read(wire):
    wire.deploy(WAS)
    scaled(wire, WAS | {"a": {"size": "later-a-secret"}})
    assert wire.get("suppressed")[0]["after"] == "later-a-secret"
    wire.plan({}, {"d": {"password": "later-a-secret"}}, sensitive=["password"], speculative=True)
    (change,) = wire.get("suppressed")
    assert change["before"]["sensitive"] and change["after"]["sensitive"]


@pytest.mark.sqlite_only
def test_the_list_is_stored_once_and_outlives_a_prune_and_a_backup(daemon, wire, tmp_path):
    def lists():
        return [it["data"]["suppressed_list"] for it in daemon.events(wire.name, "plan.judged")]

    wire.deploy(WAS)
    scaled(wire, WAS | {"a": {"size": 3}})
    scaled(wire)
    scaled(wire, {name: {"size": 6} for name in "abc"})
    *clean, older, same, newest = lists()
    assert (clean, same) == ([None, None], newest)
    daemon.cli("prune", "--keep", "1", *daemon.location)
    daemon.cli("verify", *daemon.location)
    daemon.cli("export", tmp_path / "archive", *daemon.location)
    copy = Daemon(tmp_path / "copy", key=daemon.key)
    copy.cli("import", tmp_path / "archive", *copy.location)
    with closing(open_existing(Location.of(Settings(data=str(copy.data))), {"DRIFTLOG_KEY": copy.key})) as store:
        assert store.blobs.find(older) is None
        assert [it.after for it in list_suppressed(store, DAEMON, SuppressedQuery()).suppressed] == [6, 6, 6]


def send(store, before, after, stored=None):
    return record_plan(store, Upload(DAEMON, plan(before, after, stored=stored)), PlanDetails(stack="s", config="1"))


@pytest.mark.sqlite_only
def test_past_the_limit_the_rest_are_still_counted(store, monkeypatch):
    monkeypatch.setattr(stored, "MAX_LISTED", 2)
    store.knowledge = knowledge_of(SCALED)
    send(store, WAS, WAS)
    assert send(store, NOW, NOW, WAS).suppressed == 3
    assert [it.total for it in list_suppressed(store, DAEMON, SuppressedQuery()).suppressed] == [3, 3]


@pytest.mark.sqlite_only
def test_a_rule_that_raises_is_reported_by_address_and_resolves_nothing(store):
    send(store, WAS, WAS)
    opened = send(store, NOW, WAS, WAS).findings
    store.knowledge = Faulty("b")
    judgement = send(store, NOW, WAS, WAS)
    assert judgement.failures == ["acme_thing.b"]
    assert {it.id for it in opened} <= {it.id for it in judgement.findings}
    assert Faulty.WORDS not in repr([store.event(at) for at in range(1, store.head() + 1)]) + repr(judgement)
    for text in (
        "\n".join(warning_lines(judgement)),
        run_comment(Outcome(stack="s", exit_code=2, judgement=judgement)),
    ):
        assert "acme_thing.b" in text and "No finding there was resolved" in text
