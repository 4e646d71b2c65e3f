from typing import get_args

import pytest

from store.contract.findings import Finding, Remedy
from store.drift.remedies import Action
from store.fix import policy
from store.fix.candidates import Candidates

SECRET = {"sensitive": True, "fingerprint": "abc"}


@pytest.mark.parametrize(
    ("cause", "planned", "remedy", "tried"),
    [
        ("normalization", True, Remedy(action="set"), ["plain", "adopt", "named"]),
        ("normalization", True, Remedy(action="set", adopts=True), ["adopt", "named"]),
        ("changed-outside", True, Remedy(action="unset"), ["adopt", "named"]),
        ("changed-outside", True, Remedy(action="set", adopts=True, widens=True), ["named"]),
        ("changed-outside", True, Remedy(action="ignore"), ["named"]),
        ("changed-outside", True, Remedy(action="ignore", prescribed=True), ["plain", "adopt", "named"]),
        ("changed-outside", False, Remedy(action="set", adopts=True), ["named"]),
        ("changed-outside", False, Remedy(action="ignore"), []),
        ("normalization", True, Remedy(action="set", value=SECRET), []),
        ("normalization", True, Remedy(action="set", value=[{"inner": SECRET}]), []),
    ],
)
def test_what_is_tried_without_being_asked_for(cause, planned, remedy, tried):
    finding = Finding(
        id="f", stack="s", address="a.b", path="c", cause=cause, status="open", planned=planned, remedies=[remedy]
    )
    for way in ("plain", "adopt", "named"):
        candidates = Candidates([finding], ["f"] if way == "named" else [], adopt=way == "adopt")
        assert candidates.remedies["f"] == ([remedy] if way in tried else [])
        assert way in tried or candidates.reasons["f"]


def test_every_action_that_the_daemon_sends_is_written_or_is_known_to_leave_the_source_alone():
    left = {it for it in get_args(Action) if not policy.edits_source(Remedy(action=it))}
    assert left == {"apply", "wait", "undo", "report", "fix-root", "manual"}
