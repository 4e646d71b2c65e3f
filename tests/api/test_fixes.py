"""A proved or refuted fix is on record, and shows wherever its finding does."""

import html
import json
from contextlib import closing

import pytest

from store.alerts.formats.base import MAX_BODY_BYTES
from store.client import Client, FixReport
from store.contract.fixes import MAX_PATCH_LENGTH
from store.log.keys import new_key
from store.service.access import DAEMON
from store.service.maintenance.opening import Location, open_existing
from store.service.triage.findings import get_finding
from store.settings import Settings
from tests.alerts.helpers import subscribe
from tests.support.contract import Contract
from tests.support.daemon import Daemon, eventually
from tests.support.files import Stack

WANTED, REMOTE = {"a": {"location": "West Europe"}}, {"a": {"location": "westeurope"}}
PATCH = """\
--- a/main.tf
+++ b/main.tf
@@ -1,4 +1,4 @@
 resource "acme_thing" "a" {
-  location = "West Europe"
+  location = "westeurope"
   note     = "<script> *bold* <!channel> open-sesame-42"
 }
"""


def respelt(wire):
    wire.apply(wire.plan({}, WANTED))
    return wire.plan(REMOTE, WANTED)


def body(judged, **fields):
    [finding] = judged["findings"]
    named = {"finding": finding["id"], "plan": judged["id"], "remedy": finding["remedies"][0]["id"]}
    return named | {"proved": True, "patch": PATCH, "reason": "It writes the service's spelling."} | fields


def report(wire, judged, **fields):
    with Client(wire.daemon.url, wire.daemon.token) as client:
        return client.report_fix(wire.name, FixReport(**body(judged, **fields)))


def finding_of(wire):
    [finding] = wire.get("findings")
    return finding


def test_a_proof_shows_its_patch_everywhere_and_settles_a_guess(wire):
    judged, daemon = respelt(wire), wire.daemon
    assert judged["findings"][0]["certainty"] == "likely" and "a guess" in judged["findings"][0]["explanation"]
    report(wire, judged)
    finding = finding_of(wire)
    assert (finding["certainty"], finding["patch"]["diff"], finding["patch"]["redacted"]) == ("shown", PATCH, False)
    assert "a guess" not in finding["explanation"]
    Contract(daemon).check_reply(daemon.http.get(f"/v1/findings/{finding['id']}"))
    page = daemon.http.get(f"/ui/findings/{finding['id']}").text
    assert "<script> *bold*" not in page
    printed = [daemon.cli("findings", "--stack", wire.name, *form).stdout for form in ((), ("--markdown",))]
    for text in (html.unescape(page), *printed):
        assert '+  location = "westeurope"' in text and f"driftlog fix {finding['id']} --write" in text
    [event] = daemon.events(wire.name, "fix.*")
    assert (event["type"], event["data"]["action"]) == ("fix.proved", "set")
    assert "europe" not in json.dumps(event).lower() and "spelling" not in json.dumps(event)


def test_only_a_new_result_is_added_to_the_log(wire):
    first = report(wire, judged := respelt(wire))
    later = wire.plan(REMOTE, WANTED)
    again = report(wire, later, reason="Other words.")
    assert (first.new, again.new, again.id) == (True, False, first.id)
    assert report(wire, later, patch=PATCH.replace("main.tf", "moved.tf")).new
    assert not report(wire, judged).new
    assert [report(wire, later, proved=False, reason=it).new for it in ("One.", "Two.")] == [True, False]
    assert wire.types("fix.*") == ["fix.proved", "fix.proved", "fix.refuted"]
    assert finding_of(wire)["patch"] is None


@pytest.mark.sqlite_only
def test_a_patch_shows_only_while_it_fits(wire):
    report(wire, judged := respelt(wire))
    assert wire.plan(REMOTE, WANTED)["findings"][0]["patch"]
    [moved] = wire.plan({"a": {"location": "WestEurope"}}, WANTED)["findings"]
    assert (moved["id"], moved["patch"]) == (judged["findings"][0]["id"], None)
    assert wire.daemon.http.post("/v1/fixes", params={"stack": wire.name}, json=body(judged)).status_code == 409
    wire.plan(REMOTE, REMOTE, config="2")
    assert wire.daemon.get(f"/v1/findings/{moved['id']}")["patch"] is None


@pytest.mark.sqlite_only
def test_a_refuted_remedy_is_not_advised_again(wire):
    [before] = (judged := respelt(wire))["findings"]
    assert "westeurope" in before["fix"]
    report(wire, judged, proved=False, patch="", reason="The plan still changes location.")
    [after] = wire.plan(REMOTE, WANTED)["findings"]
    assert (after["remedies"], after["certainty"]) == (before["remedies"][1:], "likely")
    assert after["fix"] and "westeurope" not in after["fix"]
    assert [(it["action"], it["reason"]) for it in after["refuted"]] == [("set", "The plan still changes location.")]


@pytest.mark.sqlite_only
def test_what_turns_out_to_be_secret_is_hidden_in_an_earlier_patch(wire):
    report(wire, respelt(wire), reason="It is beside open-sesame-42.")
    other = {"b": {"code": "open-sesame-42"}}
    wire.plan(REMOTE, WANTED | other, sensitive=["code"], speculative=True)
    patch = finding_of(wire)["patch"]
    assert patch["redacted"] and "   note     = (sensitive)\n" in patch["diff"] and "westeurope" in patch["diff"]
    assert "sesame" not in json.dumps([patch, wire.daemon.events(wire.name)])


@pytest.mark.sqlite_only
def test_a_bad_report_is_refused_and_records_nothing(wire):
    judged, other = respelt(wire), respelt(Stack(wire.daemon, f"{wire.name}-other"))
    for fields, status, words in (
        ({"patch": " "}, 400, "needs its `patch`"),
        ({"patch": "x" * (MAX_PATCH_LENGTH + 1)}, 400, "patch"),
        ({"patch": "x" * 2**20}, 413, "1 MB"),
        ({"remedy": "none"}, 409, "no remedy"),
        ({"plan": other["id"]}, 404, "no recorded plan"),
        ({"finding": other["findings"][0]["id"]}, 404, "no finding"),
    ):
        reply = wire.daemon.http.post("/v1/fixes", params={"stack": wire.name}, json=body(judged, **fields))
        assert (reply.status_code, words in reply.json()["detail"]) == (status, True), reply.text
    assert wire.types("fix.*") == []


@pytest.mark.sqlite_only
@pytest.mark.parametrize("kind", ["standard", "slack", "teams"])
def test_a_destination_that_asks_is_sent_the_patch(wire, receiver, kind):
    default = subscribe(wire, receiver)
    judged = respelt(wire)
    receiver.wait(1)
    subscribe(wire, receiver, format=kind, types=["fix.proved"])
    report(wire, judged)
    message = receiver.wait(2)[1]
    text = json.dumps(json.loads(message.body), ensure_ascii=False).replace("\\", "").replace("\xa0", " ")
    assert '+  location = "westeurope"' in text and f"driftlog fix {judged['findings'][0]['id']} --write" in text
    assert ('"type": "fix.proved"' if kind == "standard" else "a plan has proved a fix") in text
    assert kind != "teams" or rb"\\*bold\\*" in message.body
    wire.plan(REMOTE, REMOTE, config="2")

    def sent():
        return [it["type"] for it in wire.daemon.get("/v1/deliveries", webhook=default["id"])["deliveries"]]

    eventually(lambda: "drift.resolved" in sent())
    assert sent() == ["drift.resolved", "drift.detected"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("kind", ["standard", "slack", "teams"])
def test_the_longest_patch_does_not_crowd_its_finding_out_of_an_alert(wire, receiver, kind):
    subscribe(wire, receiver, format=kind, types=["fix.proved"])
    lines = "".join(f"+{letter * 200}\n" for letter in "語*\\<\x1b😀" * 40)
    report(wire, judged := respelt(wire), patch=PATCH + lines, reason="語" * 2000)
    [message] = receiver.wait(1)
    assert len(message.body) <= MAX_BODY_BYTES
    assert b"westeurope" in message.body and f"driftlog fix {judged['findings'][0]['id']}".encode() in message.body


@pytest.mark.sqlite_only
def test_a_patch_outlasts_upkeep_until_its_finding_is_resolved(start_daemon, stack, tmp_path):
    wire = Stack(daemon := start_daemon(), stack)
    respelt(wire)
    report(wire, wire.plan(REMOTE, WANTED))
    for _ in range(2):
        wire.plan(REMOTE, WANTED)
    for command in (["prune", "--keep", "1"], ["rebuild"]):
        daemon.cli(*command, *daemon.location)
    assert finding_of(wire)["patch"]["diff"] == PATCH

    keys = {"DRIFTLOG_KEY": f"{(key := new_key())},{daemon.key}"}
    for command in (["rotate-key"], ["export", tmp_path / "archive"]):
        daemon.cli(*command, *daemon.location, env=keys)
    copy = Daemon(tmp_path / "copy", key=key)
    copy.cli("import", tmp_path / "archive", *copy.location)
    with closing(open_existing(Location.of(Settings(data=str(copy.data))), {"DRIFTLOG_KEY": key})) as store:
        assert get_finding(store, DAEMON, finding_of(wire)["id"]).patch.diff == PATCH

    wire.deploy(REMOTE, config="2")
    daemon.cli("prune", "--keep", "1", *daemon.location, env=keys)
    [proved] = daemon.events(stack, "fix.proved")
    assert proved["data"]["plan"]["position"] in daemon.events(stack, "history.pruned")[-1]["data"]["runs"]
    daemon.cli("verify", *daemon.location, env=keys)
