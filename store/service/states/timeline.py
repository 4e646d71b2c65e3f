"""All that happened to a stack: its runs, and the state versions that no run accounts for."""

from typing import NamedTuple

import sqlalchemy as sa

from store.contract.stacks import Run
from store.contract.states import Version
from store.projections.tables import LIVE
from store.service.overview.runs import runs_at, runs_named
from store.service.states.versions import show_versions
from store.service.store import Store

_runs, _versions = LIVE.runs.c, LIVE.versions.c


class TimelineEntry(NamedTuple):
    """It has a run or a version. An apply comes with its plan and its replan, which have no entry of their own."""

    position: int
    run: Run | None = None
    plan: Run | None = None
    replan: Run | None = None
    version: Version | None = None


def timeline(store: Store, stack: str, before: int, limit: int, up_to: int) -> tuple[list[TimelineEntry], int | None]:
    """Return entries newest first, and the `before` of the next page. Nothing after `up_to` is shown."""
    before = min(before - 1, up_to)
    is_unapplied = _runs.applied.is_(None) | (_runs.applied > up_to)
    of_runs = sa.select(_runs.position).where(_runs.stack == stack, _runs.position <= before, is_unapplied)
    loose = sa.select(LIVE.versions).where(
        _versions.stack == stack, _versions.position <= before, _versions.run.is_(None)
    )
    with store.database.read() as connection:
        positions = connection.scalars(of_runs.order_by(_runs.position.desc()).limit(limit + 1)).all()
        rows = connection.execute(loose.order_by(_versions.position.desc()).limit(limit + 1)).all()
    newest = sorted([*positions, *(it.position for it in rows)], reverse=True)
    kept = set(newest[:limit])
    runs = runs_at(store, kept.intersection(positions)).values()
    related = runs_named(store, (it for run in runs for it in (run.plan, run.replan, run.after)))

    def named(run_id: object) -> Run | None:
        found = related.get(run_id) if isinstance(run_id, str) else None
        return found if found and found.position <= up_to else None

    def is_replan(run: Run) -> bool:
        return (apply := named(run.after)) is not None and apply.replan == run.id

    entries = [TimelineEntry(it.position, it, named(it.plan), named(it.replan)) for it in runs if not is_replan(it)]
    versions = show_versions(store, [it for it in rows if it.position in kept])
    entries += [TimelineEntry(it.position, version=it) for it in versions]
    return sorted(entries, key=lambda it: -it.position), min(kept) if len(newest) > limit else None
