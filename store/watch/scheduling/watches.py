"""Which stacks are watched. The daemon keeps the list, so that it notices a watcher that has died."""

from datetime import datetime

from msgspec.structs import asdict

from store.contract.watches import WatchedStack, WatchList, WatchSchedule
from store.errors import NotFoundError
from store.events import conditions
from store.events.envelope import iso
from store.log.tables import tokens, watches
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
        for name, schedule in roster.stacks.items():
            watch = known.pop(name, None)
            if watch is None:
                watch = Watch(stack=name, watcher=watcher, schedule=schedule, pace=roster.pace, due=first[name])
                watch.has_backlog = False
            elif watch.schedule != schedule and watch.due > now:
                watch.due = first[name]
            watch.watcher, watch.schedule, watch.pace = watcher, schedule, roster.pace
            listed.append(watch)
        save_watches(append.connection, *listed)
        for watch in known.values():
            if watch.watcher == watcher and by.sees(watch.stack):
                _drop(append, watch)

    store.writer.run(command)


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
