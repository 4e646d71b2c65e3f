"""Evidence in; the verdict, and the findings that open, change and resolve, out. Every caller judges here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from store.drift.context import PlanContext
from store.drift.diagnose import diagnose
from store.drift.evidence import Evidence, PriorFinding
from store.drift.findings import Diagnosis, RuleFailure, Subject, Suppressed
from store.drift.silent import silent_drift
from store.drift.transitions import Transitions, is_over, transitions
from store.drift.unplanned import unplanned_changes
from store.drift.upstream.dependents import downstream
from store.drift.verdicts import Situation, Verdict, verdict_of
from store.terraform.plan import Plan

DRIFT_VERDICTS = ("not-converged", "external-drift", "apply-failed", "partial")
_OBSERVED_ONLY = " The last apply was only observed, so its outcome and commit are unknown."


@dataclass
class Judgement:
    verdict: Verdict
    reason: str
    # The plan holds ordinary work that is not applied yet.
    pending: bool = False
    # Its refresh was searched for silent drift.
    examined: bool = False
    # It speaks for the whole stack.
    complete: bool = False
    findings: Transitions = field(default_factory=Transitions)
    # What the last apply changed although its plan kept it.
    unplanned: list[Subject] = field(default_factory=list)
    # The changes made outside that applying this plan would undo. A speculative plan has these too.
    undoes: list[Diagnosis] = field(default_factory=list)
    # What one plan can say of the work that no drift explains. These are no findings.
    unapplied: list[Diagnosis] = field(default_factory=list)
    suppressed: list[Suppressed] = field(default_factory=list)
    failures: list[RuleFailure] = field(default_factory=list)

    @property
    def drifted(self) -> bool:
        return self.verdict in DRIFT_VERDICTS


def needs_history(situation: Situation, plan: Plan, open_findings: Sequence[bool]) -> bool:
    """Most plans are clean, and gathering history for them would only cost time. Each flag is a finding's `planned`."""
    busy = bool(plan.drift) or verdict_of(situation)[0] in DRIFT_VERDICTS
    return situation.trusted and (busy or not all(open_findings))


def judge(situation: Situation, evidence: Evidence) -> Judgement:
    plan = evidence.plan
    requested = [entry.address for entry in plan.changes if entry.action_reason == "replace_by_request"]
    touched = downstream(plan, [*evidence.edited_by_hand, *requested])
    judgement = Judgement(*verdict_of(replace(situation, only_touched=set(plan.addresses()) <= touched)))
    whole = situation.refreshed and not situation.targeted
    judgement.pending = judgement.verdict == "pending" or (judgement.drifted and bool(touched))
    judgement.examined = situation.trusted and whole and not situation.destroy
    judgement.complete = (judgement.drifted or judgement.verdict == "converged") and whole
    context = PlanContext(evidence)
    if situation.trusted and evidence.applied_since_previous and evidence.applies:
        judgement.unplanned = context.guarded(
            "", partial(unplanned_changes, evidence.applies[0], evidence.schemas, plan)
        )
    if judgement.examined or judgement.complete or judgement.drifted:
        _find(judgement, situation, context, touched)
    judgement.failures = context.failures
    return judgement


def _find(judgement: Judgement, situation: Situation, context: PlanContext, touched: set[str]) -> None:
    evidence = context.evidence
    planned = context.guarded("", partial(diagnose, context)) if judgement.drifted else []
    reported = _reportable([it for it in planned if it.address not in touched], judgement.verdict, context)
    if situation.follows == "observed apply":
        reported = [replace(it, explanation=(*it.explanation, _OBSERVED_ONLY)) for it in reported]
    still_open = [it for it in evidence.earlier if it.open]
    shown = {found.subject for found in planned}
    searched = judgement.examined and bool(evidence.previous or judgement.verdict != "pending")
    for silent, suppressed in context.guarded("", lambda: [silent_drift(context, planned)]) if searched else ():
        judgement.suppressed = suppressed
        # A refresh or a pending plan cannot say that a planned finding has stopped being one.
        held = {it.subject for it in still_open if it.planned and not judgement.complete}
        reported += [found for found in silent if found.subject not in shown and found.subject not in held]
    shown |= {found.subject for found in reported}
    work, failed = set(evidence.plan.addresses()), {it.address for it in context.failures}

    def closes(it: PriorFinding) -> bool:
        if it.subject in shown or not failed.isdisjoint(("", it.address)):
            return False
        if not it.planned:
            return searched
        return judgement.complete and it.address not in touched and is_over(it, work, evidence, situation)

    judgement.findings = transitions(reported, list(filter(closes, still_open)), evidence, situation)


def _reportable(planned: list[Diagnosis], verdict: Verdict, context: PlanContext) -> list[Diagnosis]:
    if verdict == "apply-failed":
        was_open = {it.subject for it in context.evidence.earlier if it.open}
        return _following(planned, lambda found: found.cause == "plan-mismatch" or found.subject in was_open)
    if verdict == "partial":
        targets = {entry.address for entry in (context.evidence.applies[0].plan or Plan()).changes}
        return _following(planned, lambda found: found.address in targets)
    return planned


def _following(found: list[Diagnosis], is_start: Callable[[Diagnosis], bool]) -> list[Diagnosis]:
    kept = {it.subject for it in found if is_start(it)}
    return [it for it in found if it.subject in kept or it.root in kept]
