"""The work in a pending check that no drift explains."""

import json

import msgspec
import pytest

from store.cli.findings.view import verdict_lines
from store.cli.runs.comment import run_comment
from store.contract.findings import Judgement
from store.pipeline.outcome import Outcome
from store.service.access import DAEMON
from store.service.recording.plans import PlanDetails, record_plan
from store.service.recording.receipts import Upload
from store.service.triage import unapplied as stored
from tests.support.files import plan

pytestmark = pytest.mark.sqlite_only

FOUND = {"a": {"size": 1}, "z": {"policy": '{"a":1,"b":2}'}}
WANTED = {"a": {"size": 2}, "new": {"password": "a-long-secret"}, "z": {"policy": '{ "b": 2, "a": 1 }'}}


def check(wire, wanted=WANTED):
    return wire.plan(FOUND, wanted, sensitive=["password"], check=True)


def test_it_is_listed_everywhere_and_is_no_finding(wire):
    reply = check(wire)
    assert [(it["kind"], it["address"], it["path"], it["cause"]) for it in reply["unapplied"]] == [
        ("perpetual", "acme_thing.z", "policy", "normalization"),
        ("unapplied", "acme_thing.a", "size", None),
        ("unapplied", "acme_thing.new", "", None),
    ]
    assert (reply["findings"], wire.types("drift.*")) == ([], [])
    judgement = msgspec.convert(reply, Judgement)
    markdown = run_comment(Outcome(stack="s", exit_code=2, judgement=judgement))
    page = wire.daemon.http.get(f"/ui/stacks/{wire.name}").text
    for text in ("\n".join(verdict_lines("s", judgement)), markdown, page):
        assert all(words in text for words in ("3 planned changes that no drift", "perpetual", "acme_thing.a.size"))
        assert "a-long-secret" not in text + json.dumps(reply)
    wire.apply(reply)
    assert "no drift explains" not in wire.daemon.http.get(f"/ui/stacks/{wire.name}").text


def test_the_list_is_stored_once_and_the_newest_outlives_a_prune(wire):
    daemon = wire.daemon
    older = check(wire, WANTED | {"a": {"size": 3}})
    check(wire)
    newest = check(wire)
    first, second, third = (it["data"]["unapplied_list"] for it in daemon.events(wire.name, "plan.judged"))
    assert first != second == third
    wire.plan(FOUND, FOUND, speculative=True)
    daemon.cli("prune", "--keep", "1", *daemon.location)
    daemon.cli("verify", *daemon.location)
    assert daemon.get(f"/v1/plans/{newest['id']}", stack=wire.name)["unapplied"] == newest["unapplied"]
    assert daemon.http.get(f"/v1/plans/{older['id']}", params={"stack": wire.name}).status_code == 410


def test_past_the_limit_the_rest_are_still_counted(store, monkeypatch):
    monkeypatch.setattr(stored, "MAX_LISTED", 1)
    reply = record_plan(store, Upload(DAEMON, plan(FOUND, WANTED)), PlanDetails(stack="s", check=True))
    assert ([it.kind for it in reply.unapplied], reply.unapplied_total) == (["perpetual"], 3)
