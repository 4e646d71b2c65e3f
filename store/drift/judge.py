"""Evidence in; the verdict, and the findings that open, change and resolve, out. Every caller judges here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from store.drift.diagnose import diagnose
from store.drift.evidence import Evidence, PriorFinding
from store.drift.findings import Diagnosis, RuleFailure, Subject, Suppressed
from store.drift.silent import silent_drift
from store.drift.transitions import Transitions, is_over, transitions
from store.drift.unplanned import unplanned_changes
from store.drift.upstream.dependents import downstream
from store.drift.verdicts import Situation, Verdict, verdict_of
from store.terraform.plan import Plan
from store.values.model import ABSENT

T = TypeVar("T")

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
    if situation.trusted and evidence.applied_since_previous and evidence.applies:
        last = evidence.applies[0]
        judgement.unplanned = _guarded(judgement, lambda: unplanned_changes(last, evidence.schemas, plan)) or []
    if judgement.examined or judgement.complete or judgement.drifted:
        judgement.findings = _findings(judgement, situation, evidence, touched)
    return judgement


def _findings(judgement: Judgement, situation: Situation, evidence: Evidence, touched: set[str]) -> Transitions:
    planned: list[Diagnosis] = []
    silent = None
    if judgement.drifted:
        planned = _guarded(judgement, lambda: diagnose(evidence)) or _unexplained(evidence.plan)
    if judgement.examined and (evidence.previous or judgement.verdict != "pending"):
        silent = _guarded(judgement, lambda: silent_drift(evidence))
    reported = _reportable([it for it in planned if it.address not in touched], judgement.verdict, evidence)
    if situation.follows == "observed apply":
        reported = [replace(it, explanation=(*it.explanation, _OBSERVED_ONLY)) for it in reported]
    still_open = [it for it in evidence.earlier if it.open]
    shown = {found.subject for found in planned}
    # A refresh or a pending plan cannot say that a planned finding has stopped being one.
    held = {it.subject for it in still_open if it.planned and not judgement.complete}
    reported += [found for found in silent or () if found.subject not in shown | held]
    shown |= {found.subject for found in reported}
    work = set(evidence.plan.addresses())

    def closes(it: PriorFinding) -> bool:
        if not it.planned:
            return silent is not None
        return judgement.complete and it.address not in touched and is_over(it, work, evidence, situation)

    return transitions(
        reported, [it for it in still_open if it.subject not in shown and closes(it)], evidence, situation
    )


def _reportable(planned: list[Diagnosis], verdict: Verdict, evidence: Evidence) -> list[Diagnosis]:
    if verdict == "apply-failed":
        return _following(planned, lambda found: found.cause == "plan-mismatch")
    if verdict == "partial":
        targets = {entry.address for entry in (evidence.applies[0].plan or Plan()).changes}
        return _following(planned, lambda found: found.address in targets)
    return planned


def _following(found: list[Diagnosis], is_start: Callable[[Diagnosis], bool]) -> list[Diagnosis]:
    kept = {it.subject for it in found if is_start(it)}
    return [it for it in found if it.subject in kept or it.root in kept]


def _guarded(judgement: Judgement, analyse: Callable[[], T]) -> T | None:
    """A fault in a rule costs an explanation, never the record of a plan or its verdict."""
    try:
        return analyse()
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        judgement.failures.append(RuleFailure("", error))
        return None


def _unexplained(plan: Plan) -> list[Diagnosis]:
    why = ("driftlog could not analyse this change. The daemon's log has the fault.",)
    return [
        Diagnosis(address, "", "unexplained", ABSENT, ABSENT, why, ()) for address in dict.fromkeys(plan.addresses())
    ]
