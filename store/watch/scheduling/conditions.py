"""Noticing silence. Each condition is decided under the log's head, so replicas raise it once between them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa

from store.events import apply_conditions, conditions
from store.events.conditions import CLEARED, ConditionEvent
from store.events.envelope import NAMES
from store.events.stack import StackSummary
from store.events.types import SourceCompared
from store.projections.findings import open_findings
from store.projections.projector import decode_stack
from store.projections.tables import LIVE
from store.service import clock
from store.service.access import DAEMON
from store.service.states.lifecycle import wind_up
from store.service.store import Append, Store
from store.settings import Checks
from store.watch.scheduling.watch_plan import Watch, apply_to_replan, read_watch, read_watches

UNWATCHED = "The stack is no longer watched."
_STILL_SEEN = " The check still finds drift against the state, but cannot tell a perpetual diff from unapplied work."


def announce(append: Append, stack: str, condition: ConditionEvent) -> None:
    if _is_news(append.fold.stack(stack), condition):
        append.append(stack, condition, DAEMON.name)


def sweep(store: Store, limits: Checks, *, just_started: bool = False) -> None:
    """A daemon that has just started accuses nobody of silence, for nobody could reach it."""

    def news(stack: StackSummary, watch: Watch | None, now: datetime) -> list[ConditionEvent]:
        if stack.archived:
            return []
        found = [*comparability(stack, watch), *_lock(stack, limits, now), *_replan(stack, watch, limits, now)]
        found += [*_schedule(stack, watch, limits, now), *_source(stack, limits, now)]
        found += apply_conditions.recovery(stack)
        found += apply_conditions.unrecorded(stack, now, limits.unrecorded_apply_seconds, limits.stale_lock_seconds)
        return [it for it in found if _is_news(stack, it) and not (just_started and isinstance(it, _OVERDUE))]

    def settle(name: str, append: Append) -> None:
        for condition in news(append.fold.stack(name), read_watch(append.connection, name), append.now):
            announce(append, name, condition)

    with store.database.read() as connection:
        watched = read_watches(connection)
        stacks = {it.name: it for it in map(decode_stack, connection.scalars(sa.select(LIVE.stacks.c.summary)))}
        deleted = [name for name, stack in stacks.items() if stack.deleted]
        left_open = {it.stack for it in open_findings(connection, LIVE.findings.c.stack.in_(deleted))}
    for name in sorted(left_open):
        store.writer.run(partial(_wind_up_deleted, name))
    now = clock.now()
    for name in sorted({*stacks, *watched}):
        if news(stacks.get(name) or StackSummary(name=name), watched.get(name), now):
            store.writer.run(partial(settle, name))


def _wind_up_deleted(name: str, append: Append) -> None:
    """An earlier release left the findings of a deleted stack open."""
    if append.fold.stack(name).deleted:
        wind_up(append, DAEMON, name, "deleted")


def comparability(stack: StackSummary, watch: Watch | None) -> Iterator[ConditionEvent]:
    if not stack.incomparable_at:
        yield conditions.CheckIncomparableCleared(reason="A check can be compared with the stack again.")
    elif watch is None and stack.last_complete and stack.last_complete.position > stack.incomparable_at:
        # No further check may ever come. A watcher's source, though, is not mended by another's plan.
        yield conditions.CheckIncomparableCleared(reason="A later plan could be compared with the stack.")
    elif stack.baseline is not None:
        yield conditions.CheckIncomparable(
            reason="The check's code or variables are not the ones last applied, or the state was edited since."
            + _STILL_SEEN
        )
    elif not stack.last_check_had_findings:  # Findings explain a first plan that is not empty, and have their alert.
        yield conditions.CheckIncomparable(
            reason="No plan has been applied or empty since the stack began, or since it was destroyed or its state"
            " deleted." + _STILL_SEEN
        )


_OVERDUE = (conditions.CheckOverdue, conditions.ReplanOverdue, conditions.ApplyUnrecorded, conditions.SourceUnapplied)


def _is_news(stack: StackSummary, condition: ConditionEvent) -> bool:
    is_raised = NAMES[type(condition)].removesuffix(CLEARED) in stack.conditions
    return is_raised == isinstance(condition, conditions.Cleared)


def _lock(stack: StackSummary, limits: Checks, now: datetime) -> Iterator[ConditionEvent]:
    raised = stack.conditions.get(NAMES[conditions.LockStale])
    if stack.lock is None or (raised and stack.lock.since > raised.since):
        yield conditions.LockStaleCleared(reason="The lock was released.")
    elif _is_past(stack.lock.since, limits.stale_lock_seconds, now):
        yield conditions.LockStale(
            reason=f"The lock has been held for more than {_span(limits.stale_lock_seconds)}."
            " If its run has died, force it with `driftlog state unlock`."
        )


def _replan(stack: StackSummary, watch: Watch | None, limits: Checks, now: datetime) -> Iterator[ConditionEvent]:
    apply = apply_to_replan(stack)
    if apply and stack.last_conclusive_at > apply.order:
        yield conditions.ReplanOverdueCleared(reason="A plan has followed the last apply.")
    elif apply is None or (watch is None and stack.last_plan is None):
        yield conditions.ReplanOverdueCleared(reason="The stack no longer needs a replan.")
    elif stack.lock is None and not (watch and watch.is_running(now)):
        allowed = limits.replan_overdue_seconds + (watch.pace.replan_delay_seconds if watch else 0)
        if _is_past(apply.time, allowed, now):
            yield conditions.ReplanOverdue(
                reason=f"No plan has followed the last apply in {_span(allowed)}, so nobody knows whether it converged."
            )


def _schedule(stack: StackSummary, watch: Watch | None, limits: Checks, now: datetime) -> Iterator[ConditionEvent]:
    if watch and not watch.is_running(now) and _is_past(watch.due, limits.check_overdue_seconds, now):
        why = "The stack is locked." if stack.lock else "Its watcher is down, or cannot keep up."
        yield conditions.CheckOverdue(
            reason=f"A scheduled check is more than {_span(limits.check_overdue_seconds)} late. {why}"
        )


def _source(stack: StackSummary, limits: Checks, now: datetime) -> Iterator[ConditionEvent]:
    waiting = stack.unapplied
    if waiting is None:
        yield conditions.SourceUnappliedCleared(reason="The stack is no longer compared with a branch.")
    elif not waiting.commits:
        yield conditions.SourceUnappliedCleared(reason="No commit that changes the stack's source is left to apply.")
    elif (
        waiting.noticed and not waiting.outdated_at and _is_past(waiting.noticed, limits.unapplied_source_seconds, now)
    ):
        count = "1 later commit changes" if waiting.commits == 1 else f"{waiting.commits} later commits change"
        yield conditions.SourceUnapplied(
            reason=f"The stack is at commit {(stack.commit or '')[:7]}, and {count} its source."
            f" That has been so for more than {_span(limits.unapplied_source_seconds)}.",
            commit=stack.commit,
            commits=waiting.commits,
            newest=waiting.newest,
            since=waiting.since,
        )


def stop_counting(append: Append, stack: StackSummary) -> None:
    """A count of commits that no watcher renews would go on being shown as true."""
    if stack.unapplied:
        append.append(stack.name, SourceCompared(commit=stack.commit, commits=None), DAEMON.name)


def _is_past(start: datetime, seconds: float, now: datetime) -> bool:
    return now > start + timedelta(seconds=seconds)


def _span(seconds: float) -> str:
    size, unit = next((it for it in ((3600, "hour"), (60, "minute")) if seconds % it[0] == 0), (1, "second"))
    return f"{seconds / size:g} {unit}{'' if seconds == size else 's'}"
