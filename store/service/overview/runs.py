"""Runs: each refresh, plan and apply, whether observed, recorded or both."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from msgspec import UNSET
from msgspec.structs import replace

from store.contract.stacks import Run, RunPage, UnplannedChange
from store.events import types
from store.events.envelope import LogEvent, iso, plan_record
from store.log.reading import events_at, position_before
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import MAX_INTEGER, Name, Number, TimedListing, filled_page
from store.service.store import Store
from store.service.stored.failed_checks import check_warnings
from store.service.stored.secrets import Redactors

_runs = LIVE.runs.c


class RunOutcome(NamedTuple):
    id: str
    kind: str
    outcome: str


class RunQuery(TimedListing, frozen=True, kw_only=True):
    after: Number = MAX_INTEGER
    kind: Literal["refresh", "plan", "apply"] | None = None
    id: Name | None = None
    digest: Name | None = None


def list_runs(store: Store, by: Principal, wanted: RunQuery) -> RunPage:
    # A pipeline may ask whether its saved plan is here already.
    by.require(*(("read", "record") if wanted.digest else ("read",)))
    given = [_runs[name] == value for name in ("kind", "id", "digest") if (value := getattr(wanted, name))]
    query = sa.select(LIVE.runs).where(by.within(_runs.stack, wanted.stack), _runs.position < wanted.after, *given)
    with store.database.read() as connection:
        if wanted.since:
            query = query.where(_runs.position > position_before(connection, wanted.since))
        if wanted.until:
            query = query.where(_runs.position <= position_before(connection, wanted.until))
        found = connection.execute(query.order_by(_runs.position.desc()).limit(wanted.limit + 1)).all()
    runs, following = filled_page(found, wanted.limit, lambda row: row.position, lambda rows: _show_runs(store, rows))
    return RunPage(runs=runs, next=following)


def runs_at(store: Store, positions: set[int]) -> dict[int, Run]:
    with store.database.read() as connection:
        rows = connection.execute(sa.select(LIVE.runs).where(_runs.position.in_(positions))).all()
    return {run.position: run for run in _show_runs(store, list(rows))}


def runs_named(store: Store, ids: Iterable[object]) -> dict[str, Run]:
    """Anything that is no ID, such as a field that a run leaves out, is passed over."""
    query = sa.select(LIVE.runs).where(_runs.id.in_({it for it in ids if isinstance(it, str)}))
    with store.database.read() as connection:
        rows = connection.execute(query).all()
    return {run.id: run for run in _show_runs(store, list(rows))}


def recent_outcomes(store: Store, stacks: Iterable[str], count: int, up_to: int) -> dict[str, list[RunOutcome]]:
    """Return each stack's last checks and applies, the oldest first."""
    is_to_come = (_runs.kind == "apply") & (_runs.judged > up_to) & (_runs.outcome != "apply-failed")
    outcome = sa.case((is_to_come, "succeeded"), else_=_runs.outcome).label("outcome")
    query = sa.select(_runs.id, _runs.kind, outcome).order_by(_runs.position.desc()).limit(count)
    query = query.where(_runs.stack == sa.bindparam("stack"), _runs.position <= up_to, _runs.outcome.is_not(None))
    with store.database.read() as connection:
        found = {stack: connection.execute(query, {"stack": stack}).all() for stack in stacks}
    return {
        stack: [RunOutcome(it.id, "apply" if it.kind == "apply" else "check", it.outcome) for it in reversed(rows)]
        for stack, rows in found.items()
    }


def _show_runs(store: Store, rows: list[Any]) -> list[Run]:
    with store.database.read() as connection:
        events = events_at(connection, (it for row in rows for it in (row.observed, row.recorded, row.judged)))
    redactors = Redactors(store)
    return [_show_run(store, redactors, row, events) for row in rows]


def _show_run(store: Store, redactors: Redactors, row: Any, events: dict[int, LogEvent]) -> Run:
    """Each of the run's events adds to it, and the record overrides what the backend observed."""
    first = events[row.position]
    run = Run(
        id=row.id,
        kind=row.kind,
        stack=row.stack,
        position=row.position,
        time=iso(first.time),
        actor=first.actor,
        observed=bool(row.observed),
        recorded=bool(row.recorded),
        pruned=row.pruned,
        **_LEFT_OUT,
    )
    if row.observed:
        run = _with_fields(run, events[row.observed].data, _OBSERVED)
        run = (
            replace(run, inferred=True)
            if events[row.observed].data_as(types.Observed).inferred and not row.recorded
            else run
        )
    if row.recorded and (record := plan_record(events[row.recorded])):
        warnings = [] if row.pruned else check_warnings(store, redactors, row.stack, record)
        run = replace(_with_fields(run, record, _PLAN), warnings=warnings)
    elif row.recorded:
        apply = events[row.recorded].data_as(types.ApplyRecorded)
        run = replace(_with_fields(run, apply, _APPLY), plan=apply.plan.id, mode=apply.plan.mode)
    if not row.judged:
        return run
    judged = events[row.judged].data_as(types.PlanJudged)
    if row.kind != "apply":
        return replace(run, verdict=judged.verdict, reason=judged.reason, findings=len(judged.findings))
    redact = redactors.of(row.stack).address
    unplanned = [UnplannedChange(address=redact(address), path=redact(path)) for address, path in judged.unplanned]
    return replace(run, unplanned=unplanned, replan=judged.plan.id)


# A reply leaves these out where they do not apply, and a client reads that as their defaults.
_LEFT_OUT: dict[str, Any] = dict.fromkeys(("config", "targeted", "warnings"), UNSET)
_OBSERVED = ("who", "seconds", "lineage", "serial_before", "serial_after", "version_before", "version_after", "changed")
_RECORDED = ("run", "commit", "url", "lineage")
_PLAN = (
    *_RECORDED,
    *("mode", "empty", "errored", "targeted", "refresh", "speculative", "check", "config", "after", "serial"),
    *("digest", "providers", "changes", "terraform_version"),
)
_APPLY = (
    *_RECORDED,
    "status",
    "targeted",
    "late",
    "serial_before",
    "serial_after",
    "completed",
    "errors",
    "tool",
    "seconds",
)


def _with_fields(run: Run, data: types.Payload, names: tuple[str, ...]) -> Run:
    return replace(run, **{name: value for name in names if (value := getattr(data, name)) is not None})
