"""Recording what a watcher says of a stack's branch: the commit applied, and the later ones that change its source."""

from datetime import datetime

from store.errors import BadRequestError
from store.events import types
from store.events.envelope import iso
from store.events.stack import StackSummary
from store.projections.findings import open_findings
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import OneStack
from store.service.store import Append, Store
from store.service.stored.plans import load_plan, record_of
from store.watch.requests import Comparison
from store.watch.scheduling.leases import is_overtaken, leased
from store.watch.scheduling.watch_plan import save_watches


def record_comparison(store: Store, by: Principal, lease_id: str, which: OneStack, told: Comparison) -> None:
    """It is an event only when it changes, so the other commits of a monorepo leave no trace."""
    name = by.stack(which.stack)
    adopted, work = _adopted(store, name, told) if told.plan else (None, None)

    def command(append: Append) -> None:
        (watch, running), stack = leased(append.connection, name, lease_id), append.fold.stack(name)
        if is_overtaken(stack, running):
            return
        known = stack.unapplied_now
        was = known and (stack.commit, known.commits, known.newest)
        if adopted or was != (told.commit, told.commits, told.newest if told.commits else None):
            compared = types.SourceCompared(
                commit=told.commit,
                commits=told.commits,
                newest=told.newest if told.commits else None,
                since=_since(told, append.now),
                backlog=watch.has_backlog,
                adopted=adopted,
                explains_state=work is not None and _was_known(append, stack, work),
            )
            append.append(name, compared, by.name)
        running.compared, watch.has_backlog = True, False
        save_watches(append.connection, watch)

    store.writer.run(command)


def _since(told: Comparison, now: datetime) -> str | None:
    """A committer's clock may be wrong, and a time outside these bounds may have no form in UTC."""
    if not (told.commits and told.since):
        return None
    return iso(min(max(told.since, datetime.fromtimestamp(0, now.tzinfo)), now))


def _adopted(store: Store, stack: str, told: Comparison) -> tuple[types.PlanRef, set[str] | None]:
    """The plan, and the addresses on which it has work."""
    runs = LIVE.runs.c
    query = LIVE.runs.select().where(runs.id == told.plan, runs.stack == stack, runs.kind == "plan", runs.judged > 0)
    with store.database.read() as connection:
        row = connection.execute(query).first()
    if row is None or (record := record_of(store, row.recorded)).commit != told.commit:
        raise BadRequestError(f"{stack} has no plan of the commit {told.commit} with the ID {told.plan!r}")
    work = load_plan(store, record, "work")
    addresses = {it.address for it in work.changes if it.mode == "managed"} if work else None
    return store.event(row.judged).data_as(types.PlanJudged).plan, addresses


def _was_known(append: Append, stack: StackSummary, work: set[str]) -> bool:
    """Whether all of this work had findings before the state moved. Other work may be the undoing of that move."""
    if not stack.unrecorded:
        return False
    findings = open_findings(append.connection, LIVE.findings.c.stack == stack.name)
    moved = stack.unrecorded[-1].position
    return work <= {it.record.address for it in findings if (it.returned_plan or it.first_plan) < moved}
