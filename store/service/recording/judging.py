"""Handing one plan to the judge, and turning its judgement into events."""

import dataclasses
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from store.drift.findings import Diagnosis, Subject
from store.drift.judge import judge
from store.drift.transitions import Transitions
from store.drift.verdicts import Situation
from store.events import run_order, types
from store.events.evolve import MAX_TOUCHED
from store.events.repeats import Judgements, Written, shortened
from store.events.stack import StackSummary
from store.events.tracked_findings import TrackedFinding, news
from store.log.blobs import BlobBatch
from store.service.recording.comparing import blind_to_locals, incomparable
from store.service.recording.evidence import gather
from store.service.recording.overwrites import overwritten_among, unannounced_among
from store.service.store import Store
from store.service.stored.finding_details import add_finding
from store.service.stored.plans import judged_at
from store.service.triage.suppressed import add_suppressed
from store.service.triage.unapplied import add_unapplied
from store.terraform.plan import Plan
from store.terraform.schema import Schemas

log = logging.getLogger(__name__)

Records = tuple[types.FindingRecord, ...]

_NOT_YET_RECORDED = types.PlanRef(id="", position=0)
_PLANS_COMPARED = 8
_BLIND = " It came without a `config` fingerprint to compare, so edits to locals cannot be seen."


@dataclass(frozen=True)
class JudgedPlan:
    """These are a judgement's events, which wait for the position of their plan. They hold no values."""

    judged: types.PlanJudged
    written: dict[str, Written]
    opened: Records
    changed: Records
    resolved: Records
    resolution: Literal["fixed", "transient"]
    overwritten: dict[str, int]

    def events(self, plan: types.PlanRef) -> Iterator[types.Payload]:
        def citing(records: Records) -> Records:
            return tuple(replace(it, evidence=(*it.evidence, plan.position)) for it in records)

        judged, verdict = self.judged, self.judged.verdict
        whole = replace(judged, plan=plan, findings=citing(judged.findings), unopened=citing(judged.unopened))
        yield shortened(whole, self.written)
        if self.opened:
            yield types.DriftDetected(plan=plan.id, verdict=verdict, findings=citing(self.opened))
        if self.changed:
            yield types.DriftChanged(plan=plan.id, verdict=verdict, findings=citing(self.changed))
        if self.resolved:
            yield types.DriftResolved(
                plan=plan.id,
                verdict=verdict,
                findings=citing(self.resolved),
                resolution=self.resolution,
                overwritten=self.overwritten,
            )


def judge_plan(
    store: Store,
    batch: BlobBatch,
    stack: StackSummary,
    plan: Plan,
    record: types.PlanRecorded,
    after: str | None,
    schemas: Schemas,
    *,
    explain: bool,
) -> JudgedPlan:
    """The findings' values go into the batch."""
    situation = _situation(store, stack, plan, record, after)
    evidence, known = gather(store, stack, plan, record, situation, schemas)
    judgement = judge(situation, evidence if explain else dataclasses.replace(evidence, tries_rules=False))
    for failure in judgement.failures if explain else ():
        log.error("a diagnosis failed", exc_info=failure.error)
    findings, cited = judgement.findings, _cited(stack)

    def stored(found: Diagnosis) -> types.FindingRecord:
        return replace(add_finding(store, batch, stack.first_name, found), evidence=cited)

    records = _records(findings, known, stored)
    shown, ended = {it.subject for it in findings.shown}, set(findings.resolved)
    unopened = tuple(stored(it) for it in judgement.undoes if it.subject not in shown)
    resolved = [it for it in known if (it.record.address, it.record.path) in ended]
    unannounced = [(it.record.address, it.record.path) for it in unannounced_among(store, stack, resolved)]
    records |= {subject: replace(records[subject], confirmed=True) for subject in unannounced}
    blind, last = judgement.drifted and after is None and blind_to_locals(store, stack, record), stack.last_apply
    judged = types.PlanJudged(
        plan=_NOT_YET_RECORDED,
        verdict=judgement.verdict,
        reason=judgement.reason + _BLIND * blind,
        pending=judgement.pending,
        examined=judgement.examined,
        complete=judgement.complete,
        check=record.check,
        findings=tuple(records[it.subject] for it in findings.shown),
        apply=last.id if last and last.plan and situation.trusted and evidence.applied_since_previous else None,
        unplanned=tuple(judgement.unplanned[:MAX_TOUCHED]),
        suppressed=len(judgement.suppressed),
        suppressed_list=add_suppressed(batch, judgement.suppressed),
        failures=tuple(sorted({it.address for it in judgement.failures})[:MAX_TOUCHED]),
        undoes=(
            *(records[it.subject].id for it in judgement.undoes if it.subject in shown),
            *(it.id for it in unopened),
        ),
        unopened=unopened,
        unapplied=len(judgement.unapplied),
        unapplied_list=add_unapplied(store, batch, stack.first_name, judgement),
    )
    overwritten = overwritten_among(store, stack, resolved)
    return JudgedPlan(
        judged,
        _written_before(store, stack, known),
        opened=tuple(records[it] for it in (*findings.opened, *unannounced)),
        changed=tuple(records[it] for it in findings.changed),
        resolved=tuple(records[it] for it in findings.resolved),
        resolution="transient" if findings.transient and not overwritten else "fixed",
        overwritten=overwritten,
    )


def _records(
    findings: Transitions, known: list[TrackedFinding], stored: Callable[[Diagnosis], types.FindingRecord]
) -> dict[Subject, types.FindingRecord]:
    records = {(it.record.address, it.record.path): it.record for it in known if it.open}
    announced = {*findings.opened, *findings.changed}
    for found in findings.shown:
        fresh, was = stored(found), records.get(found.subject)
        # An acceptance lasts until the finding is news, whatever the rules now call it.
        if was and found.subject not in announced and news(was) != news(fresh):
            fresh = replace(fresh, announced_as=news(was))
        records[found.subject] = fresh
    return records


def _written_before(store: Store, stack: StackSummary, known: list[TrackedFinding]) -> dict[str, Written]:
    # A speculative or targeted plan in between shows fewer findings than the last check did.
    last_shown = sorted({it.last_plan for it in known if it.open})[-_PLANS_COMPARED:]
    earlier = {stack.last_judged_at, *(judged_at(store, position) for position in last_shown)} - {0}
    return Judgements(store.stored_event).written_by(earlier)


def _situation(
    store: Store, stack: StackSummary, plan: Plan, record: types.PlanRecorded, after: str | None
) -> Situation:
    return Situation(
        empty=record.empty,
        follows=run_order.follows(stack),
        errored=record.errored,
        speculative=record.speculative,
        refresh_only=record.mode == "refresh-only",
        destroy=record.mode == "destroy",
        targeted=record.targeted,
        refreshed=record.refresh,
        outdated=run_order.outdated(stack, record, after in (None, stack.last_apply and stack.last_apply.id)),
        lists_unapplied=record.check or stack.baseline is None,
        incomparable=incomparable(store, stack, plan, record, after is not None),
    )


def _cited(stack: StackSummary) -> tuple[int, ...]:
    """Returns the positions of the events that a finding rests on."""
    last = stack.last_apply
    cited = (last.plan and last.plan.position, last.order, last.version_after) if last else ()
    return tuple(sorted({it for it in (*cited, stack.baseline and stack.baseline.position) if it}))
