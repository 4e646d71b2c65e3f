"""Handing one plan to the judge, and turning its judgement into events."""

import logging
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from store.drift.findings import Subject
from store.drift.judge import judge
from store.drift.verdicts import Situation
from store.events import run_order, types
from store.events.evolve import MAX_TOUCHED
from store.events.repeats import Judgements, shortened
from store.events.stack import StackSummary
from store.events.tracked_findings import news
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

log = logging.getLogger(__name__)

_PLANS_COMPARED = 8
_BLIND = " It came without a `config` fingerprint to compare, so edits to locals cannot be seen."


class JudgedPlan:
    """This judges a plan. The findings' values go into the batch at once. The events wait for the plan's position."""

    def __init__(
        self,
        store: Store,
        batch: BlobBatch,
        stack: StackSummary,
        plan: Plan,
        record: types.PlanRecorded,
        after: str | None,
    ) -> None:
        situation = _situation(store, stack, plan, record, after)
        evidence, known = gather(store, stack, plan, record, situation)
        self._judgement = judgement = judge(situation, evidence)
        for failure in judgement.failures:
            log.error("a diagnosis failed", exc_info=failure.error)
        blind = judgement.drifted and after is None and blind_to_locals(store, stack, record)
        self._reason, self._check = judgement.reason + _BLIND * blind, record.check
        last, cited = stack.last_apply, _cited(stack)
        self._apply = last.id if last and last.plan and situation.trusted and evidence.applied_since_previous else None
        self._records = {(it.record.address, it.record.path): it.record for it in known if it.open}
        self._suppressed = add_suppressed(batch, judgement.suppressed)
        announced = {*judgement.findings.opened, *judgement.findings.changed}
        for found in judgement.findings.shown:
            fresh = replace(add_finding(store, batch, stack.first_name, found), evidence=cited)
            was = self._records.get(found.subject)
            # An acceptance lasts until the finding is news, whatever the rules now call it.
            if was and found.subject not in announced and news(was) != news(fresh):
                fresh = replace(fresh, announced_as=news(was))
            self._records[found.subject] = fresh
        # A speculative or targeted plan in between shows fewer findings than the last check did.
        last_shown = sorted({it.last_plan for it in known if it.open})[-_PLANS_COMPARED:]
        earlier = {stack.last_judged_at, *(judged_at(store, position) for position in last_shown)} - {0}
        self._written = Judgements(store.stored_event).written_by(earlier)
        self._unapplied = add_unapplied(store, batch, stack.first_name, judgement)
        shown, ended = {it.subject for it in judgement.findings.shown}, set(judgement.findings.resolved)
        self._unopened = [
            replace(add_finding(store, batch, stack.first_name, it), evidence=cited)
            for it in judgement.undoes
            if it.subject not in shown
        ]
        self._undoes = [self._records[it.subject].id for it in judgement.undoes if it.subject in shown]
        resolved = [it for it in known if (it.record.address, it.record.path) in ended]
        self._overwritten = overwritten_among(store, stack, resolved)
        self._unannounced = [(it.record.address, it.record.path) for it in unannounced_among(store, stack, resolved)]
        for subject in self._unannounced:
            self._records[subject] = replace(self._records[subject], confirmed=True)

    def events(self, plan: types.PlanRef) -> Iterator[types.Payload]:
        judgement, findings = self._judgement, self._judgement.findings

        def records(subjects: Iterable[Subject]) -> tuple[types.FindingRecord, ...]:
            found = (self._records[subject] for subject in subjects)
            return tuple(replace(record, evidence=(*record.evidence, plan.position)) for record in found)

        judged = types.PlanJudged(
            plan=plan,
            verdict=judgement.verdict,
            reason=self._reason,
            pending=judgement.pending,
            examined=judgement.examined,
            complete=judgement.complete,
            check=self._check,
            findings=records(found.subject for found in findings.shown),
            apply=self._apply,
            unplanned=tuple(judgement.unplanned[:MAX_TOUCHED]),
            suppressed=len(judgement.suppressed),
            suppressed_list=self._suppressed,
            failures=tuple(sorted({it.address for it in judgement.failures})[:MAX_TOUCHED]),
            undoes=(*self._undoes, *(it.id for it in self._unopened)),
            unopened=tuple(replace(it, evidence=(*it.evidence, plan.position)) for it in self._unopened),
            unapplied=len(judgement.unapplied),
            unapplied_list=self._unapplied,
        )
        yield shortened(judged, self._written)
        if opened := [*findings.opened, *self._unannounced]:
            yield types.DriftDetected(plan=plan.id, verdict=judgement.verdict, findings=records(opened))
        if findings.changed:
            yield types.DriftChanged(plan=plan.id, verdict=judgement.verdict, findings=records(findings.changed))
        if findings.resolved:
            yield types.DriftResolved(
                plan=plan.id,
                verdict=judgement.verdict,
                findings=records(findings.resolved),
                resolution="transient" if findings.transient and not self._overwritten else "fixed",
                overwritten=self._overwritten,
            )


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
