"""Which stacks are watched. The daemon keeps the list, so that it notices a watcher that has died."""

from collections import defaultdict
from datetime import datetime

import sqlalchemy as sa
from msgspec.structs import asdict

from store.contract.watches import Unwatchable, WatchedStack, WatchList, WatchSchedule
from store.errors import NotFoundError
from store.events import conditions
from store.events.envelope import iso
from store.log.tables import tokens, watches
from store.projections.projector import decode_stack
from store.projections.renames import former_names
from store.projections.tables import LIVE
from store.service import clock
from store.service.access import Principal
from store.service.fields import Listing, Name, OneStack, page
from store.service.store import Append, Store
from store.watch.requests import Roster
from store.watch.scheduling.conditions import UNWATCHED, announce, stop_counting
from store.watch.scheduling.watch_plan import Watch, decode_watch, read_watch, read_watches, save_watches


class WatchQuery(Listing, frozen=True, kw_only=True):
    after: Name | None = None


def watcher_name(by: Principal, name: str) -> str:
    return f"{by.name}: {name}"


def set_roster(store: Store, by: Principal, roster: Roster) -> None:
    """What this watcher had before and no longer lists is no longer watched."""
    watcher, now = watcher_name(by, roster.watcher), clock.now()
    first = {by.stack(name): schedule.first(now) for name, schedule in roster.stacks.items()}

    def command(append: Append) -> None:
        known, listed = read_watches(append.connection), []
        refused = unwatchable(append.connection)
        for name, schedule in roster.stacks.items():
            if name in refused:
                continue
            watch = known.pop(name, None)
            if watch is None:
                watch = Watch(stack=name, watcher=watcher, schedule=schedule, pace=roster.pace, due=first[name])
                watch.has_backlog, watch.first_wait = False, schedule.interval
            elif watch.schedule != schedule:
                watch.due, watch.first_wait = first[name] if watch.due > now else watch.due, schedule.interval
            watch.watcher, watch.schedule, watch.pace = watcher, schedule, roster.pace
            listed.append(watch)
        _spread(listed)
        save_watches(append.connection, *listed)
        # A stack that is listed by a former name stays watched, so that its checks are missed and not forgotten.
        meant = {current for name, current in former_names(append.connection).items() if name in roster.stacks}
        for watch in () if roster.partial else known.values():
            if watch.watcher == watcher and by.sees(watch.stack) and watch.stack not in meant:
                _drop(append, watch)

    store.writer.run(command)


def _spread(listed: list[Watch]) -> None:
    """Share each interval out among the stacks that are all due at once, having never been checked."""
    waiting: dict[float, list[Watch]] = defaultdict(list)
    for watch in listed:
        if watch.schedule.interval and watch.first_wait is not None:
            waiting[watch.schedule.interval].append(watch)
    for interval, sharing in waiting.items():
        for number, watch in enumerate(sharing, 1):
            watch.first_wait = interval * number / len(sharing)


def unwatchable(connection: sa.Connection) -> dict[str, Unwatchable]:
    summaries = connection.scalars(sa.select(LIVE.stacks.c.summary).where(LIVE.stacks.c.retired))
    archived = {it.name: Unwatchable() for it in map(decode_stack, summaries) if it.archived}
    return archived | {name: Unwatchable(renamed_to=current) for name, current in former_names(connection).items()}


def move_watch(append: Append, old: str, new: str) -> bool:
    """Return whether the stack is watched."""
    if (watch := read_watch(append.connection, old)) is None:
        return False
    end_lease(append, watch)
    append.connection.execute(watches.delete().where(watches.c.stack == old))
    watch.stack = new
    save_watches(append.connection, watch)
    return True


def drop_watch(append: Append, name: str) -> None:
    if watch := read_watch(append.connection, name):
        _drop(append, watch)


def forget_watch(store: Store, by: Principal, which: OneStack) -> None:
    name = by.stack(which.stack)

    def command(append: Append) -> None:
        watch = read_watch(append.connection, name)
        if watch is None:
            raise NotFoundError(f"the stack {name} is not watched")
        _drop(append, watch)

    store.writer.run(command)


def list_watches(store: Store, by: Principal, wanted: WatchQuery) -> WatchList:
    query = watches.select().where(by.within(watches.c.stack, wanted.stack), watches.c.stack > (wanted.after or ""))
    with store.database.read() as connection:
        rows = connection.execute(query.order_by(watches.c.stack).limit(wanted.limit + 1)).all()
    found, following = page([decode_watch(row.watch) for row in rows], wanted.limit, lambda it: it.stack)
    now = clock.now()
    return WatchList(watches=[_watched_stack(it, now) for it in found], next=following)


def _watched_stack(watch: Watch, now: datetime) -> WatchedStack:
    return WatchedStack(
        stack=watch.stack,
        watcher=watch.watcher,
        schedule=WatchSchedule(**asdict(watch.schedule)),
        due=iso(watch.due),
        running=watch.is_running(now),
        failures=watch.failures,
    )


def end_lease(append: Append, watch: Watch) -> None:
    if watch.running:
        append.connection.execute(tokens.delete().where(tokens.c.id == watch.running.id))
        watch.running = None


def _drop(append: Append, watch: Watch) -> None:
    end_lease(append, watch)
    append.connection.execute(watches.delete().where(watches.c.stack == watch.stack))
    for cleared in (conditions.CheckFailedCleared, conditions.CheckOverdueCleared, conditions.CheckIncomparableCleared):
        announce(append, watch.stack, cleared(reason=UNWATCHED))
    stop_counting(append, append.fold.stack(watch.stack))
