"""Findings that release 0.1 opened and accepted, which today's rules call by other names.

That release wrote `findings-0.1/`, which is never written again: each stack once under `open/` and once under
`accepted/`, with the last plan that each was sent.
"""

import gzip
import json
from pathlib import Path

import pytest

from tests.compatibility.snapshot import KEY
from tests.support.daemon import Daemon

FIXTURE = Path(__file__).parent / "findings-0.1"
LAST_PLANS = json.loads(gzip.decompress((FIXTURE / "last-plans.json.gz").read_bytes()))


@pytest.fixture
def upgraded(tmp_path):
    daemon = Daemon(tmp_path, key=KEY)
    daemon.data.mkdir()
    (daemon.data / "driftlog.db").write_bytes(gzip.decompress((FIXTURE / "driftlog.db.gz").read_bytes()))
    yield daemon.start()
    daemon.stop()


def replan(daemon):
    for stack, last in LAST_PLANS.items():
        daemon.post("/v1/plans", json.dumps(last["plan"]), stack=stack, **last["query"])


def standing(daemon):
    return {it["id"]: (it["status"], it["resolution"]) for it in daemon.findings("*", status="all")}


def test_they_have_no_certainty_and_still_show(upgraded):
    found = upgraded.findings("open/*")
    assert {(it["certainty"], it["rule"], len(it["remedies"])) for it in found} == {(None, None, 0)}
    for text in (upgraded.cli("findings").stdout, upgraded.http.get(f"/ui/findings/{found[0]['id']}").text):
        assert found[0]["cause"] in text
        assert "Certainty" not in text


def test_they_have_no_severity_so_no_filter_drops_them(upgraded):
    found = upgraded.findings("open/*")
    assert {(it["severity"], it["severity_reason"]) for it in found} == {(None, None)}
    assert upgraded.findings("open/*", min_severity="high") == found
    assert "(unrated)" in upgraded.cli("status").stdout
    replan(upgraded)
    assert all(it["severity"] for it in upgraded.findings("open/*"))


def test_the_same_plan_neither_alerts_again_nor_ends_an_acceptance(upgraded):
    before, news = standing(upgraded), upgraded.events("*", "drift.*")
    causes = {it["id"]: it["cause"] for it in upgraded.findings("*", status="open,muted")}
    assert {("open", None), ("muted", None), ("resolved", "accepted")} <= set(before.values())

    # The second time, what was open has been stored by this release.
    for _ in range(2):
        replan(upgraded)
        assert standing(upgraded) == before
        assert [it["id"] for it in upgraded.events("*", "drift.*")] == [it["id"] for it in news]

    found = upgraded.findings("*", status="open,muted")
    assert all(it["certainty"] and it["rule"] for it in found)
    renamed = {(it["status"], causes[it["id"]], it["cause"]) for it in found if it["cause"] != causes[it["id"]]}
    assert renamed == {
        (status, *names)
        for status in ("open", "muted")
        for names in (("changed-outside", "ownership-conflict"), ("value-overridden", "normalization"))
    }
    upgraded.cli("verify", *upgraded.location)
