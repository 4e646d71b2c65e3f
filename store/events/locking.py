"""The backend's decisions: who gets the lock, and which write is let in. Each returns events or refuses."""

from datetime import datetime

from msgspec.structs import replace

from store.errors import ConflictError
from store.events import types
from store.events.envelope import iso
from store.events.stack import HeldLock, StackSummary

APPLY, PLAN, REFRESH = "OperationTypeApply", "OperationTypePlan", "OperationTypeRefresh"
# A lock of the `cloud` backend says nothing of what it is for.
UNNAMED = "unknown"
_OBSERVED = {APPLY: types.ApplyObserved, PLAN: types.PlanObserved, REFRESH: types.RefreshObserved}


class LockedError(ConflictError):
    status = 423

    def __init__(self, held: HeldLock, attempt: str) -> None:
        holder = f"{held.lock.who or held.actor} has held lock {held.lock.id} since {iso(held.since)}"
        super().__init__(f"{attempt}: {holder}")
        self.held = held


def acquire(stack: StackSummary, lock: types.LockAcquired) -> list[types.Payload]:
    if stack.lock is None:
        return [lock]
    if stack.lock.lock.id == lock.id:
        return []  # The reply was lost and the client is asking again.
    raise LockedError(stack.lock, "the stack is locked")


def release(
    stack: StackSummary, lock_id: str | None, now: datetime, *, forced: bool, reason: str = ""
) -> list[types.Payload]:
    """Release the lock.

    Terraform's force-unlock names no ID. An unlock with nothing to unlock succeeds, for it may be a retry.
    """
    held = stack.lock
    if held is None:
        return []
    if lock_id is not None and lock_id != held.lock.id:
        if lock_id in stack.released and not forced:
            return []
        raise LockedError(held, f"unlocking {lock_id} was refused")
    ended = (
        types.LockForced(id=held.lock.id, who=held.lock.who, reason=reason)
        if forced
        else types.LockReleased(id=held.lock.id)
    )
    return [*_observed(stack, held, now, forced), ended]


def _observed(stack: StackSummary, held: HeldLock, now: datetime, forced: bool) -> list[types.Payload]:
    inferred = held.lock.operation == UNNAMED
    kind = _OBSERVED.get((APPLY if held.changed else PLAN) if inferred else held.lock.operation)
    if kind is None or (forced and not held.changed):
        return []
    before, after, last = held.state_before, stack.state, stack.last_apply
    # The daemon was away for the unlock, and the pipeline's record got here first.
    recorded = last and after and last.order > after.position > held.position and last.version_after == after.position
    observed = kind(
        lock=held.lock.id,
        who=held.lock.who,
        started=iso(held.since),
        seconds=round(max((now - held.since).total_seconds(), 0), 3),
        lineage=after.lineage if after else None,
        serial_before=before.serial if before else None,
        serial_after=after.serial if after else None,
        version_before=before.position if before else None,
        version_after=after.position if after else None,
        changed=held.changed,
        forced=forced,
        inferred=inferred,
        joins=last.recorded_at if last and recorded and kind is types.ApplyObserved else None,
    )
    return [replace(observed, alerts=True) if isinstance(observed, types.ApplyObserved) else observed]


def check_holder(stack: StackSummary, lock_id: str | None, attempt: str) -> None:
    """Refuse a change to the state unless it names the lock that is held, or no lock is held and it names none."""
    if stack.lock is not None and stack.lock.lock.id != lock_id:
        how = f"under lock {lock_id}" if lock_id else "without a lock"
        raise LockedError(stack.lock, f"{attempt} {how} was refused")
    if stack.lock is None and lock_id is not None:
        raise ConflictError(
            f"{attempt} under lock {lock_id} was refused: that lock is no longer held, perhaps after a force-unlock."
            " If Terraform left errored.tfstate, check it and run `terraform state push errored.tfstate`"
        )


def check_serial(stack: StackSummary, serial: int | None, lineage: str | None) -> None:
    """Refuse a write without a lock that does not move the serial forward.

    Under a lock any serial is accepted, because `state push -force` looks like any other write.
    """
    current = stack.state
    if stack.lock is not None or not stack.backend or current is None or current.serial is None or serial is None:
        return
    if serial == current.serial or (serial < current.serial and lineage == current.lineage):
        raise ConflictError(
            f"a write of serial {serial} without a lock was refused: another writer has already stored serial"
            f" {current.serial}. Set lock_address and unlock_address, and do not pass -lock=false"
        )


def check_succession(stack: StackSummary, serial: int | None, lineage: str | None) -> None:
    """Refuse a state that does not follow the current one. The `cloud` backend says when a write is forced."""
    current = stack.state
    if current is None or not stack.backend:
        return
    advice = "Plan again. To put an earlier state back, use `driftlog state rollback`"
    if lineage and current.lineage and lineage != current.lineage:
        raise ConflictError(f"a write of lineage {lineage} was refused: the state's is {current.lineage}. {advice}")
    if serial is not None and current.serial is not None and serial <= current.serial:
        raise ConflictError(f"a write of serial {serial} was refused: serial {current.serial} is stored. {advice}")
