"""Updates a stack's summary for each event. Every transition is in this file."""

from datetime import datetime

from msgspec.structs import replace

from store.events import conditions, run_order, types
from store.events.envelope import LogEvent, plan_record
from store.events.stack import (
    UNKNOWN_VERSION,
    Apply,
    HeldLock,
    RaisedCondition,
    StackSummary,
    UnappliedCommits,
    UnrecordedMove,
    Version,
)
from store.terraform.unmarked import writes_schema_marks

APPLIES_KEPT = 4  # Enough to see a cycle of period two twice.
RELEASES_KEPT = 8
UNRECORDED_KEPT = 8
MAX_TOUCHED = 1000
EVERYTHING = "*"


def evolve(stack: StackSummary, event: LogEvent) -> None:
    stack.position = event.position
    if not _is_only_a_lock(event.data):
        stack.last_news = event.position
    _note_missing_marks(stack, plan_record(event) or event.data)
    if is_sign_of_life(plan_record(event) or event.data):
        stack.archived = stack.deleted = None
    match data := event.data:
        case types.LockAcquired():
            stack.lock = HeldLock(
                lock=data, position=event.position, since=event.time, actor=event.actor, state_before=stack.state
            )
        case types.LockForced():
            stack.lock = None
        case types.LockReleased():
            stack.lock, stack.released = None, [data.id, *stack.released][:RELEASES_KEPT]
        case types.StateCopied(late=True):
            pass
        case types.StateVersion():
            _state_arrived(stack, event, data)
        case types.StateDeleted():
            stack.previous_state, stack.state, stack.state_position = stack.state, None, event.position
            stack.unrecorded, stack.untold, stack.commit, stack.unapplied = [], [], None, None
            stack.deleted, stack.verdict, stack.incomparable_at, stack.unconfirmed = event.time, None, 0, False
            _move_baseline(stack, None, event.position)
        case types.ApplyObserved():
            _apply_observed(stack, event, data)
        case types.ApplyRecorded():
            _apply_recorded(stack, event, data)
        case types.RefreshRecorded():
            stack.last_drift = (event.position, data.drift)
            if data.record:
                stack.last_refreshed_by = event.position
        case types.PlanRecorded():
            stack.planned_commit = data.commit
            if data.refresh:
                stack.last_refreshed_by = event.position
            if not (data.check or data.speculative or data.errored or data.empty or data.after):
                stack.awaited_apply = (event.position, data.serial)
        case types.SourceCompared():
            _source_compared(stack, event, data)
        case types.PlanJudged():
            _plan_judged(stack, event, data)
        case types.SchemaRecorded():
            stack.schemas = stack.schemas | data.providers
        case conditions.Raised():
            stack.conditions[event.type] = RaisedCondition(since=event.time, reason=data.reason)
            if isinstance(data, conditions.ApplyUnrecorded):
                stack.untold = []
        case conditions.Cleared():
            stack.conditions.pop(event.type.removesuffix(conditions.CLEARED), None)
            if isinstance(data, conditions.CheckIncomparableCleared):
                stack.incomparable_at = 0
            if isinstance(data, conditions.ApplyUnrecordedCleared):
                stack.untold = []
        case types.HistoryPruned():
            stack.prunes += 1
        case types.StackConfigured():
            stack.ignore_variables, stack.confirm = data.ignore_variables, data.confirm
        case types.StackRenamed():
            stack.former_names, stack.name = tuple(dict.fromkeys([*stack.former_names, stack.name])), data.to
        case types.StackArchived():
            stack.archived, stack.untold, stack.unapplied = event.time, [], None
            stack.verdict, stack.incomparable_at, stack.unconfirmed = None, 0, False
        case types.StackUnarchived():
            stack.archived = None
        case types.WorkspaceConfigured():
            stack.workspace = data
        case types.WorkspaceDeleted():
            stack.workspace = None
            stack.deleted = stack.deleted if stack.state else event.time


def _is_only_a_lock(data: types.Payload) -> bool:
    if isinstance(data, types.Observed):
        return not data.changed
    return isinstance(data, types.LockAcquired | types.LockReleased | types.LockForced)


def is_sign_of_life(data: types.Payload) -> bool:
    """A stack that someone works on comes back to the fleet by itself, or its drift would go unseen."""
    if isinstance(data, types.PlanRecorded):
        return not data.speculative
    return isinstance(data, types.StateVersion)


def _note_missing_marks(stack: StackSummary, data: types.Payload) -> None:
    if isinstance(data, types.StateVersion | types.PlanRecorded):
        form = data.form if isinstance(data, types.StateVersion) else "show"
        if form in ("state", "show") and not writes_schema_marks(data.terraform_version, raw_state=form == "state"):
            stack.unmarked_by = data.terraform_version or UNKNOWN_VERSION


def _state_arrived(stack: StackSummary, event: LogEvent, data: types.StateVersion) -> None:
    before = stack.state
    stack.previous_state, stack.state_position = before, event.position
    stack.state = Version(
        position=event.position,
        manifest=data.manifest,
        form=data.form,
        serial=data.serial,
        lineage=data.lineage,
        resources=data.resources,
        changed_serial=_changed_serial(before, data),
    )
    stack.backend = not isinstance(data, types.StateCopied)
    if stack.lock:
        stack.lock.changed |= data.changed
    known = (before and before.serial, stack.recorded_serial)
    if isinstance(data, types.StateCopied) and (apply := apply_awaiting_copy(stack, data.serial)):
        apply.version_after = event.position
    elif isinstance(data, types.StateCopied) and data.changed and before and data.serial not in known:
        _note_unrecorded(stack, event, before, "")
    if isinstance(data, types.StateWritten) and data.lock is None and data.changed:
        _unlocked_write(stack, event, before)
        _note_unrecorded(stack, event, before, event.actor)
    touched = sorted({*stack.touched, *data.touched})
    stack.touched = touched if len(touched) <= MAX_TOUCHED else [EVERYTHING]


def _note_unrecorded(stack: StackSummary, event: LogEvent, before: Version | None, who: str) -> None:
    move = UnrecordedMove(
        position=event.position,
        time=event.time,
        who=who,
        inferred=isinstance(event.data, types.Observed) and event.data.inferred,
        serial_before=before.serial if before else None,
        serial_after=stack.state.serial if stack.state else None,
        version_before=before.position if before else None,
        version_after=stack.state.position if stack.state else None,
    )
    stack.unrecorded = [move, *stack.unrecorded]
    if stack.has_pipeline and getattr(event.data, "alerts", False):
        stack.untold = [move, *stack.untold[1 - UNRECORDED_KEPT :]]
    if len(stack.unrecorded) > UNRECORDED_KEPT:
        # The two oldest become one, so that the state from before them all is not lost.
        *newer, older, oldest = stack.unrecorded
        stack.unrecorded = [
            *newer,
            replace(older, serial_before=oldest.serial_before, version_before=oldest.version_before),
        ]


def _changed_serial(before: Version | None, data: types.StateVersion) -> int | None:
    if before is None or data.changed or before.lineage != data.lineage or (data.serial or 0) < (before.serial or 0):
        return data.serial
    return before.changed_serial


def apply_awaiting_copy(stack: StackSummary, serial: int | None) -> Apply | None:
    """Return the recorded apply that wrote this copy of the state, if one did."""
    apply = stack.last_apply
    if apply is None or apply.version_after is not None:
        return None
    if serial is not None and apply.serial_after is not None:
        return apply if serial == apply.serial_after else None
    return apply if stack.last_judged_at < apply.order else None


def _unlocked_write(stack: StackSummary, event: LogEvent, before: Version | None) -> None:
    """Count a write without a lock as an apply.

    Nothing names its operation, and otherwise its leftovers would read as drift.
    """
    last = stack.last_apply
    if last is None or not last.unlocked or stack.last_judged_at > last.order:
        last = Apply(id=event.id, order=event.position, time=event.time, unlocked=True)
        last.version_before = before.position if before else None
        _add_apply(stack, last)
    last.version_after, last.time = event.position, event.time
    _clear_baseline_if_destroyed(stack, event)


def _apply_observed(stack: StackSummary, event: LogEvent, data: types.ApplyObserved) -> None:
    if not data.changed or data.joins is not None:
        return
    observed = Apply(
        id=event.id,
        order=event.position,
        time=event.time,
        started=datetime.fromisoformat(data.started),
        lineage=data.lineage,
        serial_before=data.serial_before,
        serial_after=data.serial_after,
        version_before=data.version_before,
        version_after=data.version_after,
    )
    _add_apply(stack, observed)
    if data.inferred:
        stack.touched = observed.touched_before  # It may have been `state rm`, whose work is still to come.
    _note_unrecorded(stack, event, stack.lock.state_before if stack.lock else None, data.who or event.actor)
    _clear_baseline_if_destroyed(stack, event)


def _clear_baseline_if_destroyed(stack: StackSummary, event: LogEvent) -> None:
    if stack.state and stack.state.form == "state" and not stack.state.resources:
        _move_baseline(stack, None, event.position)


def _apply_recorded(stack: StackSummary, event: LogEvent, data: types.ApplyRecorded) -> None:
    stack.late_serial = data.serial_after if data.late else None
    if data.status == "stale":
        return
    _account_for_moves(stack, data)
    if data.late:
        return
    order = data.joins or event.position
    twins = [it for it in stack.applies if it.order == order or (it.unlocked and it.order > data.plan.position)]
    stack.applies = [apply for apply in stack.applies if apply not in twins]
    stack.apply_count -= len(twins)
    if data.plan.mode == "refresh-only":
        return
    apply = Apply(
        id=event.id,
        order=order,
        time=twins[0].time if twins else event.time,
        started=twins[0].started if twins else None,
        recorded_at=event.position,
        plan=data.plan,
        status=data.status,
        targeted=data.targeted,
        lineage=data.lineage,
        serial_before=data.serial_before,
        serial_after=data.serial_after,
    )
    apply.version_before, apply.version_after = _versions(stack, data, twins)
    # Work touched since the backend observed this apply is still pending.
    touched = stack.touched if twins or order < stack.last_judged_at else []
    if data.reverts:
        # A revert applies none of the source's own work, so it settles nothing and leaves nothing over.
        apply.reverts, apply.interrupts = data.reverts, run_order.before_reverts(stack)
        touched = sorted({*stack.touched, *(address for twin in twins for address in twin.touched_before)})
    _add_apply(stack, apply)
    stack.touched = touched
    if order >= stack.baseline_order and not data.reverts:
        _move_baseline(stack, None if data.plan.mode == "destroy" else data.plan, order)
        _move_commit(stack, event, None if data.plan.mode == "destroy" else data.commit)


def _account_for_moves(stack: StackSummary, data: types.ApplyRecorded) -> None:
    """Drop the unrecorded writes that a record explains: its own apply's, and all earlier ones if it was whole."""

    def is_own(move: UnrecordedMove) -> bool:
        if data.serial_after is None or move.serial_after is None:
            return move.position == data.joins if data.joins else move.position > data.plan.position
        return (data.serial_before or 0) < move.serial_after <= data.serial_after

    is_whole = data.status == "succeeded" and not (data.targeted or data.late) and data.plan.mode != "refresh-only"
    kept = (it for it in stack.unrecorded if not is_own(it))
    stack.unrecorded = [it for it in kept if not (is_whole and it.position < data.plan.position)]
    stack.untold = [it for it in stack.untold if not is_own(it)]
    stack.has_pipeline, stack.recorded_serial, stack.awaited_apply = True, data.serial_after, None


def _versions(stack: StackSummary, data: types.ApplyRecorded, twins: list[Apply]) -> tuple[int | None, int | None]:
    if twins:
        return twins[-1].version_before, twins[0].version_after
    if stack.state is None:
        return None, None
    if stack.state.position > data.plan.position and data.serial_after in (None, stack.state.serial):
        return (stack.previous_state.position if stack.previous_state else None), stack.state.position
    if stack.state.position > data.plan.position:
        return None, None
    # The backend sees every write, so there an unchanged state is the apply's result. A copy may be yet to come.
    unchanged = stack.backend or (data.serial_after is not None and data.serial_after == stack.state.serial)
    return stack.state.position, stack.state.position if unchanged else None


def _add_apply(stack: StackSummary, apply: Apply) -> None:
    stack.applies = sorted([apply, *stack.applies], key=lambda it: -it.order)[:APPLIES_KEPT]
    stack.apply_count += 1
    apply.touched_before = stack.touched if apply.plan is None else []
    stack.touched = []


def _move_baseline(stack: StackSummary, plan: types.PlanRef | None, order: int, *, empty: bool = False) -> None:
    stack.baseline, stack.baseline_order, stack.baseline_is_empty = plan, order, empty
    stack.adopted = None


def _move_commit(stack: StackSummary, event: LogEvent, commit: str | None) -> None:
    if stack.unapplied and commit != stack.commit:
        caught_up = commit is not None and commit == stack.unapplied.newest
        stack.unapplied = (
            UnappliedCommits(commits=0) if caught_up else replace(stack.unapplied, outdated_at=event.position)
        )
    stack.commit = commit


def _source_compared(stack: StackSummary, event: LogEvent, data: types.SourceCompared) -> None:
    was, stack.commit = stack.unapplied, data.commit
    if data.adopted:
        stack.adopted = data.adopted
        stack.unrecorded = [] if data.explains_state else stack.unrecorded
    if not data.commits:
        stack.unapplied = None if data.commits is None else UnappliedCommits(commits=0)
        return
    if was and was.commits and (was.newest == data.newest or (was.noticed and was.since == data.since)):
        noticed = was.noticed  # A further commit does not put off the alert on those that were already waiting.
    else:
        noticed = None if data.backlog else event.time
    stack.unapplied = UnappliedCommits(commits=data.commits, newest=data.newest, since=data.since, noticed=noticed)


def _plan_judged(stack: StackSummary, event: LogEvent, data: types.PlanJudged) -> None:
    stack.last_plan, stack.last_judged_at = event.time, event.position
    if data.check:
        stack.last_check = event.time
    if data.verdict != "inconclusive":
        stack.last_conclusive_at = event.position
        if data.complete or data.findings:
            stack.unconfirmed = not all(finding.confirmed for finding in data.findings)
        if data.check:
            stack.incomparable_at = event.position if data.verdict == "pending" else 0
            stack.last_check_had_findings = bool(data.findings)
    if data.examined:
        stack.last_examined = data.plan
        stack.last_whole_plan = data.plan if data.plan.mode == "normal" else stack.last_whole_plan
    if data.complete:
        stack.last_complete = data.plan
    if data.verdict != "inconclusive" or stack.verdict is None:
        stack.verdict = data.verdict
    # An empty destroy plan proves that nothing is left, not that the configuration is in place.
    if data.verdict == "converged" and data.plan.mode == "normal":
        _move_baseline(stack, data.plan, data.plan.position, empty=True)
        stack.touched, stack.unrecorded = [], []
        _move_commit(stack, event, stack.planned_commit or stack.commit)
