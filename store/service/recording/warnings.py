"""Warnings before an apply: the drift that it would undo, and what it will leave over."""

from collections.abc import Iterator, Sequence

from store.contract.findings import (
    EventFinding,
    PlanWarning,
)
from store.drift.plan_warnings import AcceptedValues, leftovers, volatile_writes
from store.drift.verdicts import DRIFT_VERDICTS
from store.events.envelope import LogEvent
from store.events.tracked_findings import TrackedFinding
from store.events.types import FindingRecord, PlanJudged
from store.service.access import Principal
from store.service.recording.evidence import prior_findings
from store.service.recording.sources import load_source
from store.service.store import Store
from store.service.stored.finding_details import load_details
from store.service.stored.plans import record_of
from store.service.stored.secrets import Redactors
from store.service.triage.finding_view import show_records
from store.service.triage.mutes import accepted_drift, mute_summary
from store.terraform.plan import Plan
from store.values.redaction import MAX_QUOTE_LENGTH, display

_CHANGES = {
    "changed-outside": "a change made outside Terraform",
    "deleted-outside": "a deletion made outside Terraform",
    "applied-elsewhere": "what an apply outside the pipeline did",
}


def warnings_for(
    store: Store,
    by: Principal,
    stack: str,
    plan: Plan,
    judged: PlanJudged,
    known: list[TrackedFinding],
    unresolved: Sequence[EventFinding],
) -> list[PlanWarning]:
    """Warnings go by the acceptances in force now, which may be newer than the plan. What was accepted comes first.

    `known` are all the stack's findings. `unresolved` are the open ones, which need not be filled in again.
    """
    if not plan.changes:
        return []
    accepted = _accepted(store, stack, plan, judged, known)
    undone = {record.id: record for record, _ in accepted.values()}
    undone |= {it.id: it for it in judged.undone() if it.id not in accepted or not undone[it.id].planned}
    # The evidence ends with the plan that showed the finding.
    shown = {it.id: it for it in unresolved if it.id in undone and tuple(it.evidence) == undone[it.id].evidence}
    shown |= {
        it.id: it for it in show_records(store, by, [(stack, it) for it in undone.values() if it.id not in shown])
    }
    undoing = [_undoing(shown[it], accepted[it][1] if it in accepted else None) for it in undone]
    told = list(_leftovers(store, stack, plan, judged, known))
    return [*undoing, *told, *_volatile(store, stack, plan, judged, {it.address for it in told})]


def _accepted(
    store: Store, stack: str, plan: Plan, judged: PlanJudged, known: list[TrackedFinding]
) -> dict[str, tuple[FindingRecord, LogEvent]]:
    """Returns by ID the accepted findings whose value the plan changes."""
    candidates = list(accepted_drift(store, stack, known, judged.undone()))
    if not candidates:
        return {}
    details = load_details(store, [record for record, _ in candidates])
    values = AcceptedValues(plan, store.schemas(store.stack(stack)), refreshed=record_of(store, judged.plan).refresh)
    return {
        record.id: (record, event)
        for record, event in candidates
        if values.would_change(record.address, record.path, details[record.detail], planned=record.planned)
    }


def _undoing(finding: EventFinding, acceptance: LogEvent | None) -> PlanWarning:
    message = f"Applying this plan would undo {_CHANGES.get(finding.cause, 'this drift')}"
    found = finding.before if finding.planned else finding.after
    if finding.path and finding.planned:
        message += f": {_quoted(found)} -> {_quoted(finding.after)}"
    elif finding.path:
        message += f", which left {_quoted(found)}"
    accepted = mute_summary(acceptance) if acceptance else None
    if accepted:
        message += f". It was accepted by {accepted['actor']} on {accepted['time'][:10]}: {accepted['reason']}"
    return PlanWarning(
        kind="undoes",
        address=finding.address,
        path=finding.path,
        message=message if message.endswith(".") else f"{message}.",
        finding=finding.id,
        cause=finding.cause,
        accepted=accepted,
    )


def _quoted(shown: object) -> str:
    text = display(shown, fingerprints=True)
    return text if len(text) <= MAX_QUOTE_LENGTH else text[: MAX_QUOTE_LENGTH - 1] + "…"


def _leftovers(
    store: Store, stack: str, plan: Plan, judged: PlanJudged, known: list[TrackedFinding]
) -> Iterator[PlanWarning]:
    # Where the verdict is about these very findings, they say it better.
    told = {it.id for it in judged.findings} if judged.verdict in DRIFT_VERDICTS else set()
    addresses = set(plan.addresses())
    relevant = [it for it in known if it.record.address in addresses or it.record.cause == "late-computed"]
    if not (relevant := [it for it in relevant if it.record.id not in told]):
        return
    scrub = Redactors(store).of(stack).address
    summary = store.stack(stack)
    for it in leftovers(plan, store.schemas(summary), prior_findings(store, summary, relevant)):
        yield PlanWarning.without_finding("leftover", scrub(it.address), scrub(it.path), scrub(it.message))


def _volatile(store: Store, stack: str, plan: Plan, judged: PlanJudged, told: set[str]) -> Iterator[PlanWarning]:
    """A check lists these among its unapplied work, and a replan has them as findings."""
    record = record_of(store, judged.plan)
    if record.check or judged.verdict in DRIFT_VERDICTS or (source := load_source(store, record)) is None:
        return
    scrub, told = Redactors(store).of(stack).address, told | {it.address for it in judged.findings}
    for it in volatile_writes(plan, store.schemas(store.stack(stack)), source):
        if it.address not in told:
            yield PlanWarning.without_finding("leftover", scrub(it.address), it.path, it.message)
