"""Leases on checks. Each change is made under the log's head, so one watcher gets each check."""

import secrets
from datetime import timedelta
from functools import partial

import sqlalchemy as sa

from store.contract.watches import KnownState, Lease, LeaseOffer, LeaseReceipt, LeaseRenewal
from store.errors import NotFoundError
from store.events import conditions, types
from store.events.envelope import plan_record
from store.events.locking import APPLY, UNNAMED
from store.events.stack import StackSummary
from store.log.columns import micros
from store.log.tables import tokens, watches
from store.projections.projector import decode_stack, read_stack
from store.projections.tables import LIVE
from store.service import clock
from store.service.access import Principal, Scope
from store.service.fields import OneStack
from store.service.store import Append, Store
from store.service.tokens import issue_token
from store.watch.requests import FAILURES, Claim, Report
from store.watch.scheduling.conditions import announce, comparability, stop_counting
from store.watch.scheduling.watch_plan import (
    Running,
    Watch,
    confirmation_due,
    decode_watch,
    may_start,
    next_start,
    read_watch,
    save_watches,
)
from store.watch.scheduling.watches import end_lease, unwatchable, watcher_name

CHECK_SCOPES: tuple[Scope, ...] = ("read", "record", "state:read")
ATTEMPTS = 2  # One failure is as likely the network's as the stack's.


def claim_lease(store: Store, by: Principal, wanted: Claim) -> LeaseOffer:
    """Lease the check that has waited longest, if any is due. An idle call writes nothing."""
    names, now = {by.stack(name) for name in wanted.stacks}, clock.now()
    query = sa.select(watches, LIVE.stacks.c.summary).outerjoin(LIVE.stacks, LIVE.stacks.c.name == watches.c.stack)
    with store.database.read() as connection:
        rows = [row for row in connection.execute(query) if row.stack in names]
        missing = names - {row.stack for row in rows}
        refused = {name: why for name, why in unwatchable(connection).items() if name in missing} if missing else {}
    pairs = [
        (decode_watch(it.watch), decode_stack(it.summary) if it.summary else StackSummary(name=it.stack)) for it in rows
    ]
    unknown = tuple(sorted(missing - refused.keys()))
    ready = [pair for pair in pairs if may_start(*pair, now, forced=wanted.now)]
    for watch, _ in sorted(ready, key=lambda pair: next_start(*pair)):
        if lease := store.writer.run(partial(_take, watch.stack, by, wanted)):
            return LeaseOffer(lease=lease, unknown=unknown, unwatchable=refused)
    return LeaseOffer(unknown=unknown, unwatchable=refused)


def renew_lease(store: Store, by: Principal, lease_id: str, which: OneStack) -> LeaseRenewal:
    name = by.stack(which.stack)

    def extend(append: Append) -> None:
        watch, running = leased(append.connection, name, lease_id)
        running.until = append.now + timedelta(seconds=watch.pace.lease_seconds)
        append.connection.execute(tokens.update().where(tokens.c.id == lease_id).values(expires=micros(running.until)))
        save_watches(append.connection, watch)

    with store.database.read() as connection:
        (watch, running), stack = leased(connection, name, lease_id), read_stack(connection, name)
    if (running.until - clock.now()).total_seconds() < watch.pace.lease_seconds * 0.75:
        store.writer.run(extend)
    return LeaseRenewal(give_way=is_overtaken(stack, running))


def finish_lease(store: Store, by: Principal, lease_id: str, which: OneStack, report: Report) -> LeaseReceipt:
    name = by.stack(which.stack)

    def command(append: Append) -> LeaseReceipt:
        (watch, running), stack = leased(append.connection, name, lease_id), append.fold.stack(name)
        end_lease(append, watch)
        if report.result == "checked" and not running.compared and not is_overtaken(stack, running):
            stop_counting(append, stack)
        # A plan that an apply ran over may fail for that reason alone.
        was_skipped = report.result == "yielded" or (report.result != "checked" and is_overtaken(stack, running))
        was_skipped |= report.result == "inconclusive" and stack.backend and stack.state_position > running.position
        if not was_skipped:
            watch.failures = 0 if report.result == "checked" else watch.failures + 1
        if was_skipped or 0 < watch.failures < ATTEMPTS:
            watch.retry = append.now + timedelta(seconds=watch.pace.retry_seconds)
        else:
            _conclude(append, watch, running, FAILURES.get(report.result))
        save_watches(append.connection, watch)
        follows = not was_skipped and bool(watch.retry or confirmation_due(watch, stack))
        return LeaseReceipt(again=follows, skipped=was_skipped)

    return store.writer.run(command)


def _take(name: str, by: Principal, wanted: Claim, append: Append) -> Lease | None:
    watch = read_watch(append.connection, name)
    if watch is None or not may_start(watch, stack := append.fold.stack(name), append.now, forced=wanted.now):
        return None
    end_lease(append, watch)
    lease_id, commits = f"chk_{secrets.token_hex(8)}", _commits(append, stack)
    until = append.now + timedelta(seconds=watch.pace.lease_seconds)
    confirms = confirmation_due(watch, stack) is not None
    watch.running = Running(id=lease_id, until=until, position=stack.position, confirms=confirms)
    watch.watcher = watcher_name(by, wanted.watcher)
    save_watches(append.connection, watch)
    scopes = [scope for scope in CHECK_SCOPES if by.has(scope) or (scope == "state:read" and by.has("state:write"))]
    bearer = Principal(f"check for {by.name}", frozenset(scopes), (name,))
    token = issue_token(append.connection, lease_id, bearer, micros(until))
    state = KnownState(
        serial=stack.state.serial if stack.state else None,
        lineage=stack.state.lineage if stack.state else None,
        has_moved=bool(stack.unrecorded),
        pipeline_commit=stack.commit if stack.has_pipeline else None,
    )
    return Lease(id=lease_id, stack=name, token=token, commits=commits, state=state)


def _commits(append: Append, stack: StackSummary) -> tuple[str, ...]:
    """An empty plan since the last apply is the baseline, so its commit comes first."""
    found = []
    # A revert may have run from any commit, and applied none of its work.
    last = next((it for it in stack.applies if not it.reverts), None)
    applied_at = last.order if last else 0
    if stack.adopted and stack.adopted.position > applied_at:
        found.append(append.event(stack.adopted.position).data_as(types.PlanRecorded).commit)
    is_current = stack.baseline_order > applied_at
    if stack.baseline and is_current and (plan := plan_record(append.event(stack.baseline.position))):
        found.append(plan.commit)
    if last and last.recorded_at and last.plan:
        applied = plan_record(append.event(last.plan.position))
        found.append(applied.commit if applied else None)
        found.append(append.event(last.recorded_at).data_as(types.ApplyRecorded).commit)
    return tuple(dict.fromkeys(filter(None, found)))


def leased(connection: sa.Connection, stack: str, lease_id: str) -> tuple[Watch, Running]:
    """A lease that ran out is still good until another watcher takes the check."""
    watch = read_watch(connection, stack)
    if watch is None or watch.running is None or watch.running.id != lease_id:
        raise NotFoundError(f"this lease on {stack} has ended")
    return watch, watch.running


def is_overtaken(stack: StackSummary, running: Running) -> bool:
    is_applying = stack.lock is not None and stack.lock.lock.operation in (APPLY, UNNAMED)
    return is_applying or (stack.last_apply is not None and stack.last_apply.order > running.position)


def _conclude(append: Append, watch: Watch, running: Running, failure: str | None) -> None:
    stack = append.fold.stack(watch.stack)
    watch.due, watch.retry, watch.covered = watch.schedule.after(append.now), None, running.position
    if watch.first_wait is not None:
        watch.due, watch.first_wait = append.now + timedelta(seconds=watch.first_wait), None
    if running.confirms or failure:
        watch.confirmed = stack.position
    outcome = (
        conditions.CheckFailed(reason=f"{failure} The details are in the log of its watcher.")
        if failure
        else conditions.CheckFailedCleared(reason="A check has succeeded.")
    )
    for condition in (conditions.CheckOverdueCleared(reason="A check has run."), outcome, *comparability(stack, watch)):
        announce(append, watch.stack, condition)
