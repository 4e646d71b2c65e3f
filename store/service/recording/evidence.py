"""Gathering what came before a plan, for diagnosis."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import msgspec

from store.drift.evidence import ApplyRecord, Evidence, PriorFinding, RivalStack, UnrecordedApply
from store.drift.judge import needs_history
from store.drift.verdicts import Situation
from store.events import types
from store.events.evolve import EVERYTHING
from store.events.stack import Apply, StackSummary
from store.events.tracked_findings import TrackedFinding
from store.projections.findings import stack_findings
from store.service.recording.neighbours import find_neighbours
from store.service.recording.sources import load_source
from store.service.store import Store
from store.service.stored.finding_details import load_details, owner_of
from store.service.stored.plans import load_plan, record_of
from store.service.stored.states import state_at
from store.terraform.plan import Plan
from store.terraform.schema import Schemas
from store.terraform.stream import ApplyLog
from store.values.text import ForeignName


def gather(
    store: Store, stack: StackSummary, plan: Plan, record: types.PlanRecorded, situation: Situation, schemas: Schemas
) -> tuple[Evidence, list[TrackedFinding]]:
    """Returns the evidence for judging a plan, and the stored findings that it tells of."""
    with store.database.read() as connection:
        known = stack_findings(connection, stack.name, open_only=plan.empty and not plan.drift)
    addresses = {*plan.addresses(), *(entry.address for entry in plan.drift)}
    known = [it for it in known if it.open or it.record.address in addresses] if situation.is_current else []
    known = [it for it in known if not it.was_abandoned]
    last, previous = stack.last_apply, stack.last_examined
    applied = last is not None and (previous is None or last.order > previous.position)
    in_depth = needs_history(
        situation, plan, [it.record.planned for it in known if it.open], unrecorded=bool(stack.unrecorded)
    )
    applies = stack.applies if in_depth else stack.applies[:1] if applied and situation.trusted else []
    evidence = Evidence(
        plan=plan,
        schemas=schemas,
        applies=[load_apply(store, apply, schemas, addresses) for apply in applies],
        applied_since_previous=applied,
        previous_position=previous.position if previous else 0,
        comparable=situation.incomparable is None,
        edited_by_hand=addresses if EVERYTHING in stack.touched else set(stack.touched),
        earlier=prior_findings(store, stack, known),
        rivals={name: _rival(store, stack, store.stack_once_named(name)) for name in _rival_stacks(known)},
        confirm=stack.confirm,
        knowledge=store.knowledge,
    )
    if not in_depth:
        return evidence, known
    neighbours, cut = find_neighbours(store, stack, plan, schemas, evidence.knowledge)
    return replace(
        evidence,
        converged=_plan(store, stack.converged),
        previous=_plan(store, previous),
        before_refresh=_before_refresh(store, stack),
        unrecorded=list(_unrecorded(store, stack, schemas)) if stack.baseline and not plan.empty else [],
        source=load_source(store, record),
        state=state_at(store, stack.state.position, schemas, addresses) if stack.state else None,
        providers=record.providers,
        baseline_providers=record_of(store, stack.baseline).providers if stack.baseline else {},
        neighbours=neighbours,
        cut_lookups=cut,
    ), known


def _before_refresh(store: Store, stack: StackSummary) -> tuple[Plan, int] | None:
    whole = stack.last_whole_plan
    plan = _plan(store, whole) if whole != stack.last_examined else None
    return (plan, whole.position) if plan and whole else None


def _unrecorded(store: Store, stack: StackSummary, schemas: Schemas) -> Iterator[UnrecordedApply]:
    for move in stack.unrecorded:
        before, after = (state_at(store, it, schemas) for it in (move.version_before, move.version_after))
        if before is not None and after is not None:
            yield UnrecordedApply(
                before, after, move.time, move.who, move.serial_before, move.serial_after, move.inferred
            )


def _rival_stacks(known: list[TrackedFinding]) -> set[str]:
    return {it.record.owner[0] for it in known if it.open and it.record.owner and it.record.owner[0]}


def _rival(store: Store, stack: StackSummary, other: StackSummary) -> RivalStack:
    if other.archived:
        return RivalStack(has_state=False)
    last_apply = max(it.last_apply.order if it.last_apply else 0 for it in (stack, other))
    if other.last_complete is None or other.last_complete.position < last_apply:
        return RivalStack(has_state=other.state is not None)
    theirs = load_plan(store, record_of(store, other.last_complete), "work")
    return RivalStack(other.state is not None, set(theirs.addresses()) if theirs else None, has_replanned=True)


def load_apply(store: Store, apply: Apply, schemas: Schemas, likely: Collection[str] = ()) -> ApplyRecord:
    record = record_of(store, apply.plan) if apply.plan else None
    recorded = store.event(apply.recorded_at).data_as(types.ApplyRecorded) if apply.recorded_at else None
    plan = load_plan(store, record) if record else None
    written = (it.address for it in (plan.changes if plan else ()) if it.mode == "managed")
    return ApplyRecord(
        position=apply.order,
        plan=plan,
        log=load_log(store, recorded) if recorded else None,
        state_before=state_at(store, apply.version_before, schemas, likely),
        state_after=state_at(store, apply.version_after, schemas, likely),
        succeeded=apply.status == "succeeded" if apply.status else None,
        providers=record.providers if record else {},
        reverted=next(written, "") if apply.reverts else None,
    )


def load_log(store: Store, apply: types.ApplyRecorded) -> ApplyLog | None:
    stored = store.blobs.find(apply.log)
    return msgspec.msgpack.decode(stored, type=ApplyLog) if stored else None


def _plan(store: Store, plan: types.PlanRef | None) -> Plan | None:
    return load_plan(store, record_of(store, plan)) if plan else None


def prior_findings(store: Store, stack: StackSummary, findings: list[TrackedFinding]) -> list[PriorFinding]:
    details = load_details(store, [finding.record for finding in findings])
    return [
        PriorFinding(
            address=record.address,
            path=record.path,
            cause=record.cause,
            planned=record.planned,
            open=finding.open,
            returned=finding.resolution in ("fixed", "transient"),
            applies_survived=record.applies_survived,
            before=details[record.detail].before,
            after=details[record.detail].after,
            source=None if isinstance(owner_of(record), ForeignName) else record.source,
            replaces=record.replaces,
            confirmed=record.confirmed,
            owner=owner_of(record),
            rule=record.rule,
            read_back=record.read_back,
            clean_since_apply=record.clean_since_apply,
            returns=finding.returns,
            severity=record.severity,
            certainty=record.certainty,
            apply_again_helps=record.apply_again_helps,
            applies_since=_applies_since(stack, finding),
        )
        for finding, record in ((finding, finding.record) for finding in findings)
    ]


def _applies_since(stack: StackSummary, finding: TrackedFinding) -> int:
    """The revert of another finding made no attempt on this one, so it does not count."""
    count = max(stack.apply_count - finding.applies_seen, 0)
    return count - sum(it.reverts not in (None, finding.record.id) for it in stack.applies[:count])
