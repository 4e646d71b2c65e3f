"""Runs: each refresh, plan and apply, whether observed, recorded or both."""

from typing import Any, Literal

import sqlalchemy as sa

from store.events import types
from store.events.envelope import LogEvent, iso, plan_record
from store.log.reading import events_at
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import MAX_INTEGER, Json, Listing, Name, Number, filled_page
from store.service.store import Store
from store.service.stored.failed_checks import check_warnings
from store.service.stored.secrets import Redactors

_runs = LIVE.runs.c


class RunQuery(Listing, frozen=True, kw_only=True):
    after: Number = MAX_INTEGER
    kind: Literal["refresh", "plan", "apply"] | None = None
    id: Name | None = None
    digest: Name | None = None


def list_runs(store: Store, by: Principal, wanted: RunQuery) -> Json:
    # A pipeline may ask whether its saved plan is here already.
    by.require(*(("read", "record") if wanted.digest else ("read",)))
    given = [_runs[name] == value for name in ("kind", "id", "digest") if (value := getattr(wanted, name))]
    query = sa.select(LIVE.runs).where(by.within(_runs.stack, wanted.stack), _runs.position < wanted.after, *given)
    with store.database.read() as connection:
        found = connection.execute(query.order_by(_runs.position.desc()).limit(wanted.limit + 1)).all()
    runs, following = filled_page(
        found, wanted.limit, lambda row: row.position, lambda rows: _shown(store, rows).values()
    )
    return {"runs": runs, "next": following}


def runs_at(store: Store, positions: set[int]) -> dict[int, Json]:
    with store.database.read() as connection:
        rows = connection.execute(sa.select(LIVE.runs).where(_runs.position.in_(positions))).all()
    return _shown(store, list(rows))


def _shown(store: Store, rows: list[Any]) -> dict[int, Json]:
    with store.database.read() as connection:
        events = events_at(connection, (it for row in rows for it in (row.observed, row.recorded, row.judged)))
    redactors, shown = Redactors(store), {}
    for row in rows:
        first = events[row.position]
        run: Json = dict.fromkeys(("who", "seconds", "verdict", "status", "commit", "url", "run", "lineage", "mode"))
        run |= {"id": row.id, "kind": row.kind, "stack": row.stack, "position": row.position, "pruned": row.pruned}
        run |= {
            "time": iso(first.time),
            "actor": first.actor,
            "observed": bool(row.observed),
            "recorded": bool(row.recorded),
        }
        if row.observed:
            run |= _fields(events[row.observed].data, _OBSERVED)
        if row.recorded:
            run |= _recorded(events[row.recorded])
            if record := plan_record(events[row.recorded]):
                run["warnings"] = [] if row.pruned else check_warnings(store, redactors, row.stack, record)
        if row.judged:
            judged = events[row.judged].data_as(types.PlanJudged)
            if row.kind == "apply":
                scrub = redactors.of(row.stack).address
                run["unplanned"] = [
                    {"address": scrub(address), "path": scrub(path)} for address, path in judged.unplanned
                ]
                run["replan"] = judged.plan.id
            else:
                run |= {"verdict": judged.verdict, "reason": judged.reason, "findings": len(judged.findings)}
        shown[row.position] = run
    return shown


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


def _recorded(event: LogEvent) -> Json:
    if record := plan_record(event):
        return _fields(record, _PLAN)
    apply = event.data_as(types.ApplyRecorded)
    return _fields(apply, _APPLY) | {"plan": apply.plan.id, "mode": apply.plan.mode}


def _fields(data: types.Payload, names: tuple[str, ...]) -> Json:
    return {name: value for name in names if (value := getattr(data, name)) is not None}
