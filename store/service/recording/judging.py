"""Judging one plan: its verdict, and which findings open, change and close."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from store.drift.diagnose import diagnose
from store.drift.evidence import Diagnosis, Evidence, Subject
from store.drift.silent import silent_drift
from store.drift.unplanned import unplanned_changes
from store.drift.upstream.dependents import downstream
from store.drift.verdicts import Situation, Verdict, judge
from store.events import standing, types
from store.events.evolve import EVERYTHING, MAX_TOUCHED
from store.events.reconcile import Finding, Outcome, reconcile
from store.events.stack import Stack
from store.log.blobs import BlobBatch
from store.projections.findings import stack_findings
from store.service.recording.comparing import blind_to_locals, incomparable
from store.service.recording.evidence import gather, load_apply
from store.service.store import Store
from store.service.stored.finding_details import add_finding
from store.service.stored.plans import load_plan, record_of
from store.terraform.plan import Plan
from store.values.model import ABSENT
from store.values.text import Text

T = TypeVar("T")
log = logging.getLogger(__name__)

DRIFT_VERDICTS = ("not-converged", "external-drift", "apply-failed", "partial")
_OBSERVED_ONLY: Text = (" The last apply was only observed, so its outcome and commit are unknown.",)
_BLIND = " It came without a `config` fingerprint to compare, so edits to locals cannot be seen."


@dataclass
class Judgement:
    verdict: Verdict
    reason: str
    pending: bool = False
    examined: bool = False
    complete: bool = False
    outcome: Outcome = field(default_factory=Outcome)
    resolved: list[types.FindingRecord] = field(default_factory=list)
    transient: bool = False
    apply: str | None = None
    unplanned: list[Subject] = field(default_factory=list)

    def events(self, plan: types.PlanRef, check: bool) -> Iterator[types.Payload]:
        def cited(records: list[types.FindingRecord]) -> tuple[types.FindingRecord, ...]:
            return tuple(replace(record, evidence=(*record.evidence, plan.position)) for record in records)

        yield types.PlanJudged(
            plan=plan,
            verdict=self.verdict,
            reason=self.reason,
            pending=self.pending,
            examined=self.examined,
            complete=self.complete,
            check=check,
            findings=cited(self.outcome.shown),
            apply=self.apply,
            unplanned=tuple(self.unplanned[:MAX_TOUCHED]),
        )
        if self.outcome.opened:
            yield types.DriftDetected(plan=plan.id, verdict=self.verdict, findings=cited(self.outcome.opened))
        if self.outcome.changed:
            yield types.DriftChanged(plan=plan.id, verdict=self.verdict, findings=cited(self.outcome.changed))
        if self.resolved:
            yield types.DriftResolved(
                plan=plan.id,
                verdict=self.verdict,
                findings=cited(self.resolved),
                resolution="transient" if self.transient else "fixed",
            )


class Judge:
    def __init__(self, store: Store, stack: Stack, plan: Plan, record: types.PlanRecorded, after: str | None) -> None:
        self.store, self.stack, self.plan, self.record = store, stack, plan, record
        self.is_replan = after is not None
        work = set(plan.addresses())
        requested = [entry.address for entry in plan.changes if entry.action_reason == "replace_by_request"]
        touched = [*stack.touched, *requested]
        self.touched = work if EVERYTHING in touched else downstream(plan, touched) if touched else set()
        self.situation = Situation(
            empty=record.empty,
            follows=standing.follows(stack),
            errored=record.errored,
            speculative=record.speculative,
            refresh_only=record.mode == "refresh-only",
            destroy=record.mode == "destroy",
            targeted=record.targeted,
            refreshed=record.refresh,
            outdated=standing.outdated(stack, record, after in (None, stack.last_apply and stack.last_apply.id)),
            incomparable=incomparable(store, stack, plan, record, self.is_replan),
            only_touched=work <= self.touched,
        )
        self.verdict, self.reason = judge(self.situation)
        self.drifted = self.verdict in DRIFT_VERDICTS

    def judgement(self, batch: BlobBatch) -> Judgement:
        plan = self.situation
        trusted = not (plan.errored or plan.speculative or plan.outdated)
        blind = self.drifted and not self.is_replan and blind_to_locals(self.store, self.stack, self.record)
        judgement = Judgement(
            self.verdict,
            self.reason + _BLIND * blind,
            pending=self.verdict == "pending" or (self.drifted and bool(self.touched)),
            examined=trusted and plan.refreshed and not (plan.targeted or plan.destroy),
            complete=(self.drifted or self.verdict == "converged") and plan.refreshed and not plan.targeted,
        )
        if trusted:
            self._note_unplanned_changes(judgement)
        if judgement.examined or judgement.complete or self.drifted:
            self._find(judgement, batch)
        return judgement

    def _note_unplanned_changes(self, judgement: Judgement) -> None:
        """The first plan to be trusted after an apply is the one that can tell."""
        apply, previous = self.stack.last_apply, self.stack.last_examined
        if apply and apply.plan and (previous is None or previous.position < apply.order):
            schemas = self.store.schemas(self.stack)
            last_apply = load_apply(self.store, apply, schemas)
            judgement.apply = apply.id
            judgement.unplanned = _guarded(lambda: unplanned_changes(last_apply, schemas, self.plan)) or []

    def _find(self, judgement: Judgement, batch: BlobBatch) -> None:
        busy = self.drifted or bool(self.plan.drift)
        with self.store.database.read() as connection:
            known = stack_findings(connection, self.stack.name, open_only=not busy)
        planned: list[Diagnosis] = []
        reported: list[Diagnosis] = []
        silent = None
        if busy or any(not finding.record.planned for finding in known):
            comparable = self.situation.incomparable is None
            history = gather(self.store, self.stack, self.plan, self.record, known, comparable)
            if self.drifted:
                planned = _guarded(lambda: diagnose(history)) or _unexplained(self.plan)
                reported = self._reportable(planned, history)
            if judgement.examined and (self.stack.last_examined or self.verdict != "pending"):
                silent = _guarded(lambda: silent_drift(history))
        shown = {found.subject for found in planned}
        # A refresh or a pending plan cannot say that a planned finding has stopped being one.
        held = {_subject(it) for it in known if it.open and it.record.planned and not judgement.complete}
        reported += [found for found in silent or () if found.subject not in shown | held]
        shown |= {found.subject for found in reported}
        self._reconcile(judgement, batch, reported, known)
        gone = [it for it in known if it.open and _subject(it) not in shown]
        closed = [
            it for it in gone if (judgement.complete and self._is_over(it) if it.record.planned else silent is not None)
        ]
        judgement.resolved = [finding.record for finding in closed]
        judgement.transient = self.situation.incomparable is None and all(
            finding.applies_seen == self.stack.apply_count for finding in closed
        )

    def _reportable(self, planned: list[Diagnosis], history: Evidence) -> list[Diagnosis]:
        planned = [found for found in planned if found.address not in self.touched]
        if self.verdict == "apply-failed":
            return _following(planned, lambda found: found.cause == "plan-mismatch")
        if self.verdict == "partial":
            applied = history.applies[0].plan or Plan()
            targets = {entry.address for entry in applied.changes}
            return _following(planned, lambda found: found.address in targets)
        return planned

    def _reconcile(
        self, judgement: Judgement, batch: BlobBatch, reported: list[Diagnosis], known: list[Finding]
    ) -> None:
        stack, follows = self.stack, self.situation.follows
        caveat = _OBSERVED_ONLY if follows == "observed apply" else ()
        last = stack.last_apply
        cited = (last.plan and last.plan.position, last.order, last.version_after) if last else ()
        evidence = tuple(sorted({it for it in (*cited, stack.baseline and stack.baseline.position) if it}))
        records = (
            replace(add_finding(self.store, batch, stack.name, found, caveat * found.planned), evidence=evidence)
            for found in reported
        )
        by_id = {finding.record.id: finding for finding in known}
        judgement.outcome = reconcile(records, by_id, stack, follows != "empty plan")

    def _is_over(self, finding: Finding) -> bool:
        """A complete plan no longer shows it. A fight over an object alternates, so that alone is not enough."""
        record = finding.record
        if record.address in self.touched:
            return False
        if record.cause != "ownership-conflict" or record.owner is None:
            return True
        name, address = record.owner
        ours = set(self.plan.addresses())
        if not name or self.situation.destroy:
            return not {record.address, address} & ours
        other = self.store.stack(name)
        last_apply = max(it.last_apply.order if it.last_apply else 0 for it in (self.stack, other))
        if record.address in ours or other.last_complete is None or other.last_complete.position < last_apply:
            return other.state is None and record.address not in ours
        theirs = load_plan(self.store, record_of(self.store, other.last_complete), "work")
        return theirs is not None and address not in theirs.addresses()


def _subject(finding: Finding) -> Subject:
    return finding.record.address, finding.record.path


def _following(found: list[Diagnosis], is_start: Callable[[Diagnosis], bool]) -> list[Diagnosis]:
    kept = {it.subject for it in found if is_start(it)}
    while more := {it.subject for it in found if it.root in kept} - kept:
        kept |= more
    return [it for it in found if it.subject in kept]


def _guarded(analyse: Callable[[], T]) -> T | None:
    """A fault in a rule costs an explanation, never the record of a plan or its verdict."""
    try:
        return analyse()
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        log.exception("a diagnosis failed")
        return None


def _unexplained(plan: Plan) -> list[Diagnosis]:
    why: Text = ("driftlog could not analyse this change. The daemon's log has the fault.",)
    return [
        Diagnosis(address, "", "unexplained", ABSENT, ABSENT, why, ()) for address in dict.fromkeys(plan.addresses())
    ]
