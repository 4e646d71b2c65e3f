"""When `apply.failed` and `apply.unrecorded` are raised, and when they clear."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from store.events import conditions
from store.events.conditions import ConditionEvent
from store.events.envelope import NAMES, LogEvent, iso
from store.events.stack import StackSummary, UnrecordedMove
from store.events.types import ApplyRecorded

_FAILED, _UNRECORDED = NAMES[conditions.ApplyFailed], NAMES[conditions.ApplyUnrecorded]


def after_record(stack: StackSummary, event: LogEvent) -> Iterator[ConditionEvent]:
    """Yield the conditions that an apply's record raises or clears.

    Only the arrival of a record raises `apply.failed`, so an upgrade tells of no old failure.
    """
    data, is_last = event.data_as(ApplyRecorded), stack.last_apply and stack.last_apply.id == event.id
    if is_last and data.status != "succeeded" and _FAILED not in stack.conditions and not stack.converged:
        yield conditions.ApplyFailed(
            reason=f"The apply {'failed' if data.status == 'failed' else 'was interrupted'}, so work may be left.",
            apply=event.id,
            recorded_at=event.position,
            status=data.status,
            commit=data.commit,
        )
    else:
        yield from recovery(stack)


def recovery(stack: StackSummary) -> Iterator[ConditionEvent]:
    if _FAILED not in stack.conditions:
        return
    apply = stack.last_apply
    if apply and apply.status == "succeeded" and not apply.targeted:
        yield conditions.ApplyFailedCleared(reason="A later apply has succeeded.")
    elif stack.converged:
        yield conditions.ApplyFailedCleared(reason="A later plan is empty.")
    elif stack.baseline is None and apply and stack.baseline_order > apply.order:
        yield conditions.ApplyFailedCleared(reason="The stack's state is gone.")


def unrecorded(stack: StackSummary, now: datetime, grace: float, longest_apply: float) -> Iterator[ConditionEvent]:
    """Yield the changes to `apply.unrecorded`.

    A pipeline's own apply is seen before its record arrives, so each write first waits for one.
    """

    def is_overdue(move: UnrecordedMove) -> bool:
        planned_at, serial = stack.awaited_apply or (move.position, None)
        is_awaited = planned_at < move.position and (serial is None or serial == stack.untold[-1].serial_before)
        return now > move.time + timedelta(seconds=max(grace, longest_apply) if is_awaited else grace)

    if _UNRECORDED in stack.conditions:
        if not stack.unrecorded:
            yield conditions.ApplyUnrecordedCleared(reason="A recorded apply or a plan now accounts for the state.")
    elif stack.lock is None and (move := next(filter(is_overdue, stack.untold), None)):
        yield conditions.ApplyUnrecorded(
            reason=_told(move),
            who=move.who or None,
            seen=iso(move.time),
            serial_before=move.serial_before,
            serial_after=move.serial_after,
        )


def _told(move: UnrecordedMove) -> str:
    when, known = f"{move.time:%Y-%m-%d %H:%M} UTC", None not in (move.serial_before, move.serial_after)
    serials = f" from serial {move.serial_before} to {move.serial_after}" if known else ""
    if move.who:
        return f"{move.who} changed the state{serials} at {when}, and no pipeline recorded it."
    return f"The state changed{serials} some time before {when}, and no pipeline recorded it."
