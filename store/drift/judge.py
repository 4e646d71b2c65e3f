"""Gives a plan's verdict, and the findings that it opens, changes and resolves. Every caller judges here.

The verdict is about the plan, and findings are about resources. A plan holds two differences. That between the state
and what exists needs no baseline, so every plan that refreshed is searched for it. That between what exists and the
source is drift only where `scope.py` says that nothing else accounts for it.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from store.drift.causes import FROM_OUTSIDE
from store.drift.context import PlanContext
from store.drift.diagnose import diagnose
from store.drift.evidence import Evidence, PriorFinding
from store.drift.findings import Diagnosis, RuleFailure, Subject, SuppressedChange
from store.drift.scope import Scope
from store.drift.silent import silent_drift
from store.drift.transitions import Transitions, has_gone_back, is_over, is_still_there, transitions
from store.drift.unapplied import unapplied_work
from store.drift.unplanned import unplanned_changes
from store.drift.upstream.dependents import downstream
from store.drift.verdicts import DRIFT_VERDICTS, Situation, Verdict, verdict_of
from store.terraform.plan import Plan

_OBSERVED_ONLY = " The last apply was only observed, so its outcome and commit are unknown."


@dataclass
class PlanJudgement:
    verdict: Verdict
    reason: str
    # The plan holds ordinary work that is not applied yet.
    pending: bool = False
    # The whole stack was refreshed and searched for drift.
    examined: bool = False
    # The plan covers the whole stack, so a finding that it does not show may be resolved.
    complete: bool = False
    findings: Transitions = field(default_factory=Transitions)
    # What the last apply changed although its plan kept it.
    unplanned: list[Subject] = field(default_factory=list)
    # The changes made outside that applying this plan would undo. A speculative plan has these too.
    undoes: list[Diagnosis] = field(default_factory=list)
    # What one plan can say of the work that no drift explains. These are no findings.
    unapplied: list[Diagnosis] = field(default_factory=list)
    suppressed: list[SuppressedChange] = field(default_factory=list)
    failures: list[RuleFailure] = field(default_factory=list)

    @property
    def drifted(self) -> bool:
        return self.verdict in DRIFT_VERDICTS


def needs_history(situation: Situation, plan: Plan, open_findings: Sequence[bool], *, unrecorded: bool) -> bool:
    """Tell whether judging the plan needs the stack's history.

    Most plans are clean, and gathering it would only cost time. `open_findings` holds each finding's `planned`.
    """
    verdict = verdict_of(situation)[0]
    has_work = not plan.empty and (bool(open_findings) or unrecorded or situation.lists_unapplied)
    return situation.is_current and (
        bool(plan.drift) or verdict in DRIFT_VERDICTS or has_work or not all(open_findings)
    )


def judge(situation: Situation, evidence: Evidence) -> PlanJudgement:
    plan, context = evidence.plan, PlanContext(evidence)
    requested = [entry.address for entry in plan.changes if entry.action_reason == "replace_by_request"]
    touched = downstream(plan, [*evidence.edited_by_hand, *requested])
    # An action runs because `-invoke` or another change asks for it, so it is never drift itself.
    work = set(plan.addresses()).difference(plan.invocations)
    judgement = PlanJudgement(
        *verdict_of(dataclasses.replace(situation, only_touched=work <= touched, only_actions=not work))
    )
    whole = situation.refreshed and not situation.targeted
    judgement.pending = judgement.verdict == "pending" or (judgement.drifted and bool(touched))
    judgement.examined = situation.trusted and whole and not situation.destroy
    judgement.complete = (judgement.drifted or judgement.verdict == "converged") and whole
    if situation.trusted and evidence.applied_since_previous and evidence.applies:
        last = evidence.applies[0]
        judgement.unplanned = context.guarded("", partial(unplanned_changes, last, evidence.schemas, plan))
    searched = situation.is_current and situation.refreshed and not situation.destroy
    if searched or judgement.complete or judgement.drifted:
        _find(judgement, situation, context, Scope(context, judgement.verdict, touched), searched=searched)
    if judgement.verdict == "pending" and situation.lists_unapplied and not situation.destroy:
        judgement.unapplied = context.guarded("", partial(unapplied_work, evidence, judgement.findings.shown))
    judgement.failures = context.failures
    return judgement


def _find(
    judgement: PlanJudgement, situation: Situation, context: PlanContext, scope: Scope, *, searched: bool
) -> None:
    evidence = context.evidence
    planned = context.guarded("", partial(diagnose, context, scope.examines))
    reported = [_with_caveat(it, situation) for it in scope.reportable(planned)]
    still_open = [it for it in evidence.earlier if it.open]
    if searched:
        # Only a complete plan can say that a perpetual diff has become something else.
        unsure = (it for it in still_open if situation.refresh_only or it.cause not in FROM_OUTSIDE)
        held = set() if judgement.complete else {it.subject for it in unsure if it.planned and not _is_stale(it)}
        for it in context.guarded("", partial(silent_drift, context, tuple(reported), scope)):
            if isinstance(it, SuppressedChange):
                judgement.suppressed.append(it)
            elif it.subject not in held:
                reported.append(it)
    judgement.undoes = [it for it in reported if it.planned and it.cause in FROM_OUTSIDE]
    if not situation.trusted:
        return
    shown, in_plan = {it.subject for it in reported}, {it.subject for it in planned}
    work, failed = set(evidence.plan.addresses()), {it.address for it in context.failures}

    def closes(it: PriorFinding) -> bool:
        if it.subject in shown or not failed.isdisjoint(("", it.address)):
            return False
        if not it.planned:
            return searched
        if judgement.verdict != "inconclusive" and searched and it.cause in FROM_OUTSIDE and has_gone_back(it, context):
            return True
        is_gone = judgement.complete and it.subject not in in_plan and it.address not in scope.touched
        return is_gone and not is_still_there(it, context) and is_over(it, work, evidence, situation)

    judgement.findings = transitions(reported, list(filter(closes, still_open)), evidence, situation)


def _is_stale(finding: PriorFinding) -> bool:
    """Tell whether an unexplained finding predates an apply, which may have done its work by now."""
    return finding.cause == "unexplained" and finding.applies_since > 0


def _with_caveat(found: Diagnosis, situation: Situation) -> Diagnosis:
    if situation.follows != "observed apply" or found.cause == "applied-elsewhere":
        return found
    return replace(found, explanation=(*found.explanation, _OBSERVED_ONLY))
