"""One watched stack, and the decision of when its next check may start."""

from datetime import datetime, timedelta

import msgspec
import sqlalchemy as sa

from store.events.stack import Apply, StackSummary
from store.log.database import upsert
from store.log.tables import watches
from store.watch.requests import Pace, Schedule


class Running(msgspec.Struct, kw_only=True):
    id: str
    until: datetime
    # The stack's position in the log when the check began.
    position: int
    confirms: bool
    # The watcher has said how the stack's commit compares with its branch.
    compared: bool = False


class Watch(msgspec.Struct, kw_only=True):
    stack: str
    watcher: str
    schedule: Schedule
    pace: Pace
    due: datetime
    running: Running | None = None
    # After a check failed or was skipped for an apply, the next starts at this time and no sooner.
    retry: datetime | None = None
    failures: int = 0
    # What the last finished check had seen of the log. An apply before that has had its replan.
    covered: int = 0
    # The stack's position in the log after the last confirming check, which is not confirmed in its turn.
    confirmed: int = 0
    # It was stored by a release that counted no commits, and none have been counted since.
    has_backlog: bool = True
    # Until its first check has ended, the seconds from that to the second. They differ by stack, to spread the checks.
    first_wait: float | None = None

    def is_running(self, now: datetime) -> bool:
        return self.running is not None and now < self.running.until


def decode_watch(stored: bytes) -> Watch:
    return msgspec.msgpack.decode(stored, type=Watch)


def read_watch(connection: sa.Connection, stack: str) -> Watch | None:
    stored = connection.scalar(sa.select(watches.c.watch).where(watches.c.stack == stack))
    return decode_watch(stored) if stored else None


def read_watches(connection: sa.Connection) -> dict[str, Watch]:
    return {row.stack: decode_watch(row.watch) for row in connection.execute(sa.select(watches))}


def save_watches(connection: sa.Connection, *changed: Watch) -> None:
    upsert(connection, watches, [{"stack": it.stack, "watch": msgspec.msgpack.encode(it)} for it in changed])


def apply_to_replan(stack: StackSummary) -> Apply | None:
    """The last apply, unless it left nothing to converge."""
    apply, state = stack.last_apply, stack.state
    is_gone = (state.form == "state" and not state.resources) if state else bool(stack.state_position)
    is_destroy = apply and apply.plan and apply.plan.mode == "destroy"
    return None if is_destroy or (is_gone and stack.backend) else apply


def confirmation_due(watch: Watch, stack: StackSummary) -> datetime | None:
    if not stack.unconfirmed or stack.last_plan is None or stack.last_conclusive_at <= watch.confirmed:
        return None
    return stack.last_plan + timedelta(seconds=watch.pace.confirm_seconds)


def next_start(watch: Watch, stack: StackSummary) -> datetime:
    apply = apply_to_replan(stack)
    replanned = max(watch.covered, stack.last_complete.position if stack.last_complete else 0)
    if apply and apply.order > replanned:
        # Even a scheduled check waits, for the pipeline's own replan is better evidence.
        replan = apply.time + timedelta(seconds=watch.pace.replan_delay_seconds)
        return max(replan, watch.retry or replan)
    if (waiting := stack.unapplied) and waiting.commits and waiting.outdated_at > watch.covered and stack.last_plan:
        # Only a check can say whether the commit just applied was the last that was waiting.
        return watch.retry or min(watch.due, stack.last_plan + timedelta(seconds=watch.pace.replan_delay_seconds))
    return watch.retry or min(watch.due, confirmation_due(watch, stack) or watch.due)


def may_start(watch: Watch, stack: StackSummary, now: datetime, *, forced: bool) -> bool:
    return not watch.is_running(now) and stack.lock is None and (forced or next_start(watch, stack) <= now)
