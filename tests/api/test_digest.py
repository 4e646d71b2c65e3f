"""The digest, and lists by time."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.files import Stack, state

THINGS, DRIFTED = {"a": {"size": 1}}, {"a": {"size": 2}}
HOSTILE = '=cmd|"/c calc"!A1;+1 | <b>@everyone [x](http://example.com)'


def drift(wire):
    return wire.plan(DRIFTED, THINGS, stored=THINGS)["findings"][0]["id"]


@pytest.fixture
def week(daemon, stack):
    """Return the moment at which it begins. One finding is older, and one stack has had no plan since."""
    flapping, failing, old, quiet = (Stack(daemon, f"{stack}/{it}") for it in ("flapping", "failing", "old", "quiet"))
    for wire in (flapping, failing, old, quiet):
        wire.deploy(THINGS)
    drift(old)
    start = datetime.now(UTC)
    old.plan(THINGS, THINGS)
    drift(flapping)
    flapping.plan(THINGS, THINGS)
    finding = drift(flapping)
    daemon.cli("mute", finding, "--reason", HOSTILE, "--until", "3d")
    daemon.cli("mute", "--stack", old.name, "--reason", "far off", "--until", "90d")
    failing.apply(failing.plan(THINGS, DRIFTED, config="2"), "failed", commit="abc1234def")
    failing.run(state(7, DRIFTED))
    return start.isoformat()


def test_a_digest_has_each_kind_of_news_of_its_period(daemon, stack, week):
    digest = json.loads(daemon.cli("digest", "--since", week, "--stack", f"{stack}/*", "--json").stdout)
    named = {name: [it["stack"].rpartition("/")[2] for it in digest[name]] for name in digest["totals"]}
    assert named == {
        "opened": ["flapping", "flapping"],
        "resolved": sorted(["old", "flapping"], key=named["resolved"].index),
        "repeat_offenders": ["flapping"],
        "failed_applies": ["failing"],
        "unrecorded_applies": ["failing"],
        "not_checked": ["quiet"],
        "mutes_ending": ["flapping"],
    }
    assert (digest["repeat_offenders"][0]["times"], digest["unrecorded_applies"][0]["who"]) == (2, "runner@ci")
    [old] = daemon.findings(f"{stack}/old", status="resolved")
    took = datetime.fromisoformat(old["resolved_at"]) - datetime.fromisoformat(old["first_seen"])
    [seconds] = [it["seconds_open"] for it in digest["resolved"] if it["id"] == old["id"]]
    assert (seconds, digest["time_to_resolve"]["findings"]) == (round(took.total_seconds(), 3), 2)


@pytest.mark.sqlite_only
def test_a_users_text_stays_text_in_every_form(daemon, stack, week):
    text, markdown, table = (
        daemon.cli("digest", "--stack", f"{stack}/*", *form).stdout for form in ([], ["--markdown"], ["--csv"])
    )
    assert HOSTILE in text and "Findings: 3 opened, 2 resolved, 0 open now." in text
    [row] = [line for line in markdown.splitlines() if "calc" in line]
    assert row.replace("\\|", "").count("|") == 6 and "`<b>@everyone`" in row and "`[x](http://example.com)`" in row
    [mute] = [it for it in csv.DictReader(io.StringIO(table)) if it["section"] == "mutes_ending"]
    assert mute["reason"] == "'" + HOSTILE.replace(";", ";'")


def test_findings_and_runs_are_listed_by_time(daemon, stack, week):
    def listed(command, *words):
        found = json.loads(daemon.cli(command, "--stack", f"{stack}/*", "--json", *words).stdout)[command]
        return sorted({it["stack"].rpartition("/")[2] for it in found})

    assert listed("runs", "--since", week) == ["failing", "flapping", "old"]
    assert listed("runs", "--since", week, "--kind", "apply") == ["failing"]
    assert listed("runs", "--until", week) == ["failing", "flapping", "old", "quiet"]
    assert listed("findings", "--status", "all", "--since", week) == ["flapping", "old"]
    assert listed("findings", "--status", "all", "--until", week) == ["old"]
    assert listed("runs", "--until", "1d") == listed("findings", "--status", "all", "--until", "1d") == []


@pytest.mark.parametrize("form", ["standard", "slack", "teams"])
def test_replicas_send_each_scheduled_digest_once_and_only_of_its_stacks(start_daemon, receiver, form):
    daemon = start_daemon()
    start_daemon(beside=daemon)
    for name in ("own", "other"):
        Stack(daemon, name).run(state(1, THINGS))
    words = ("--format", form, "--stack", "own", "--type", "digest", "--digest", "*/2 * * * * *")
    daemon.cli("webhook", "add", receiver.url, *words)
    messages = receiver.wait(2)[:2]
    assert all(b"own" in it.body and b"other" not in it.body for it in messages)
    assert len({it.headers["webhook-id"] for it in messages}) == 2
    if form == "standard":
        first, second = (datetime.fromisoformat(it.json["data"]["report"]["since"]) for it in messages)
        assert second - first >= timedelta(seconds=2)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"digest": "often"}, "not a cron expression"),
        ({"digest": "0 9 * * 1", "timezone": "Nowhere"}, "not a time zone"),
        ({"types": ["digest"]}, "say when"),
        ({"digest": "0 9 * * 1", "format": "pagerduty", "routing_key": "k" * 32}, "would page"),
    ],
)
def test_a_bad_schedule_is_refused(daemon, receiver, given, complaint):
    assert complaint in daemon.http.post("/v1/webhooks", json={"url": receiver.url} | given).text
