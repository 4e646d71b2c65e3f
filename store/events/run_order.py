"""Puts a stack's plans and applies in the order in which they ran, which is not always the order of the log.

driftlog learns of a run in two ways:

- A run is *observed* when Terraform takes and releases the lock through the backend. That shows when it ran and which
  serials it read and wrote, but not what it planned or whether it succeeded.
- A run is *recorded* when a pipeline uploads its plan or its apply's result. That shows what it did, but the upload
  may come much later, for example after an outage.

A run that was both is one run. `observed_plan` and `observed_apply` find the observed run that a record is about, by
lineage and serials where the record has them and otherwise by time. The record then takes that run's place in the
order.

A recorded apply with no observed run, as when the state is in another backend, has only its serials and its plan to
place it. It is *late* if they show that it ran before something that is already in the log. Suppose that apply A
writes serial 5 and its upload is delayed, and then apply B writes serial 6 and is uploaded at once. When A arrives it
is kept in the history, but B remains the last apply, so the next plan is compared with B.

A plan can be overtaken in the same way. `outdated` says why it no longer describes the stack, so that it is not taken
for drift.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from store.drift.verdicts import Follows
from store.events.envelope import LogEvent
from store.events.locking import APPLY, UNNAMED
from store.events.stack import StackSummary
from store.events.types import Observed, PlanRecorded, PlanRef

CLOCK_SLACK = timedelta(seconds=5)
# A record that has no serial or time to match is taken to be about a run that ended this recently.
UPLOAD_DELAY = timedelta(minutes=10)
_LONGEST_PLAN = timedelta(hours=1)
_TIMESTAMP_STEP = timedelta(seconds=1)


def follows(stack: StackSummary) -> Follows:
    apply = stack.last_apply
    if apply is None or stack.converged:
        return "empty plan"
    if apply.plan is None:
        return "observed apply"
    if apply.status != "succeeded":
        return "failed apply"
    if apply.interrupts:
        return "revert" if apply.interrupts == "empty plan" else apply.interrupts
    return "targeted apply" if apply.targeted else "apply"


def before_reverts(stack: StackSummary) -> Follows:
    """Say what the stack's plans follow if its latest reverts, failed ones included, are left out."""
    last = stack.last_apply
    return last.interrupts if last and last.interrupts and not stack.converged else follows(stack)


def outdated(stack: StackSummary, plan: PlanRecorded, after_is_current: bool) -> str | None:
    """Say why the plan no longer describes the stack, or return None if it still does."""
    if stack.lock and stack.lock.lock.operation == APPLY and not _recorded_under_lock(stack):
        return "An apply holds the lock, so the plan may have seen it half done."
    if plan.check and stack.lock and stack.lock.lock.operation == UNNAMED and not _recorded_under_lock(stack):
        return "A run holds the lock. It may be an apply, which the plan would have seen half done."
    if not after_is_current:
        return "Another apply has run since the one that this plan follows."
    if plan.serial is not None:
        return "The state has changed since the plan read it." if _read_old_state(stack, plan) else None
    apply = stack.last_apply
    if apply and apply.started and plan.planned_at:
        planned_at = datetime.fromisoformat(plan.planned_at)
        if apply.started - _LONGEST_PLAN < planned_at < apply.time - _TIMESTAMP_STEP and plan.after is None:
            return "The plan began before the last apply ended."
    return None


def _recorded_under_lock(stack: StackSummary) -> bool:
    """Tell whether the apply that holds the lock is over, and only its unlock was lost."""
    apply, state = stack.last_apply, stack.state
    return bool(stack.lock and apply and state and apply.order > state.position > stack.lock.position)


def _read_old_state(stack: StackSummary, plan: PlanRecorded) -> bool:
    serial, state, apply = plan.serial or 0, stack.state, stack.last_apply
    if state and state.serial is not None:
        if plan.lineage and state.lineage and plan.lineage != state.lineage:
            return stack.backend
        if serial < (state.changed_serial or 0) or (stack.backend and serial > state.serial):
            return True
        if apply is None or state.position > apply.order or stack.backend:
            return False
    if apply is None or apply.serial_after in (None, apply.serial_before):
        return False
    return plan.lineage in (None, apply.lineage) and serial < (apply.serial_after or 0)


def is_late(stack: StackSummary, plan: PlanRef, lineage: str | None, before: int | None, after: int | None) -> bool:
    """Tell whether an apply that the backend did not observe ran before something that is already in the log."""
    last, converged = stack.last_apply, stack.converged
    if after is None:
        # Terraform refuses a plan that is older than an applied one, so this apply came first.
        return bool(last and last.plan and last.status == "succeeded" and plan.position < last.plan.position)
    if converged and converged.lineage == lineage and converged.position > plan.position:
        return before != after and (converged.serial or 0) >= after
    if last is None or last.lineage != lineage or last.serial_after is None:
        return False
    rewound = stack.state and stack.state.position > last.order and (stack.state.serial or 0) < last.serial_after
    return not rewound and (after < last.serial_after or (after == last.serial_before and before != after))


def observed_plan(candidates: Sequence[LogEvent], plan: PlanRecorded, now: datetime) -> int | None:
    """Find the observed plan that this record is about. `candidates` are those with no record yet, newest first."""
    if plan.serial is not None:
        candidates = [event for event in candidates if _has_serials(event, plan.lineage, None, plan.serial)]
    if plan.planned_at:
        moment = datetime.fromisoformat(plan.planned_at)
        if during := [event for event in candidates if _overlaps(event, moment, moment)]:
            return during[0].position
    recent = [event for event in candidates if plan.serial is not None or now - event.time < UPLOAD_DELAY]
    # A check takes no lock, so nothing but its own time can tie it to an observed run.
    return recent[0].position if recent and not plan.check else None


def observed_apply(
    candidates: Sequence[LogEvent],
    plan_order: int,
    serials: tuple[str | None, int | None, int | None],
    span: tuple[datetime, datetime] | None,
) -> int | None:
    """Find the observed apply that a record is about, by lineage and serials or else by time."""
    if serials[1:] != (None, None):
        candidates = [event for event in candidates if _has_serials(event, *serials)]
    elif span and (during := [event for event in candidates if _overlaps(event, *span)]):
        return min(during, key=lambda event: abs(event.time - span[1])).position
    if since_plan := [event for event in candidates if event.position > plan_order]:
        # A plan goes stale with the first apply that changes anything, so that one is its own.
        changed = [event for event in since_plan if event.data_as(Observed).changed]
        return (changed[-1] if changed else since_plan[0]).position
    # The plan was uploaded after its own apply, which only the serials can prove.
    proven = serials[2] is not None and serials[1] != serials[2]
    return next((event.position for event in candidates if proven and event.data_as(Observed).changed), None)


def _has_serials(event: LogEvent, lineage: str | None, before: int | None, after: int | None) -> bool:
    seen = event.data_as(Observed)
    return (
        lineage in (None, seen.lineage)
        and before in (None, seen.serial_before or 0)
        and after in (None, seen.serial_after or 0)
    )


def _overlaps(event: LogEvent, start: datetime, end: datetime) -> bool:
    started = datetime.fromisoformat(event.data_as(Observed).started)
    return start <= event.time + CLOCK_SLACK and end >= started - CLOCK_SLACK
