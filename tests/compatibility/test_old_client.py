"""Release 0.1's client still reads today's daemon. Its types ignore a new field, and refuse a changed one."""

import msgspec
import pytest

from tests.compatibility import replies_0_1 as old
from tests.support.files import state

pytestmark = pytest.mark.sqlite_only


def read(reply, kind):
    """A field that went missing would quietly take its default, so each one must also be in the reply."""
    assert set(kind.__struct_fields__) - set(reply) == set()
    return msgspec.convert(reply, kind)


def test_it_reads_a_judgement_and_every_list(wire):
    wanted, found = {"a": {"size": 1}}, {"a": {"size": 2}}
    wire.deploy(wanted)
    wire.run(state(1, wanted))
    assert wire.plan(wanted, wanted)["verdict"] == "converged"

    judged = read(wire.plan(found, wanted, stored=wanted), old.Judgement)
    assert (judged.verdict, judged.empty, judged.changes["update"]) == ("external-drift", False, 1)
    [finding] = judged.findings
    assert (finding.cause, finding.path, finding.before, finding.after) == ("changed-outside", "size", 2, 1)

    wire.daemon.post("/v1/mutes", json={"finding": finding.id, "reason": "known"})
    [muted] = (read(it, old.Finding) for it in wire.daemon.findings(wire.name, status="muted"))
    assert (muted.id, muted.mute["reason"]) == (finding.id, "known")

    assert wire.lock("held").is_success
    assert not wire.write(state(2, wanted), "another").is_success
    [stack] = (read(it, old.Stack) for it in wire.get("stacks"))
    assert (stack.name, stack.serial, stack.muted_findings, stack.lock.id) == (wire.name, 1, 1, "held")

    runs = [msgspec.convert(it, old.Run) for it in wire.get("runs")]
    assert {("plan", "external-drift", None), ("apply", None, "succeeded")} <= {
        (r.kind, r.verdict, r.status) for r in runs
    }

    events = [read(it, old.Event) for it in wire.get("events")]
    assert {"plan.judged", "drift.detected", "finding.muted", "lock.acquired"} <= {it.type for it in events}
