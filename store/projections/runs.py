"""Keeps the tables of runs and of the state versions that they wrote.

A run that was both observed and recorded is one row, in the observed one's place.
"""

from functools import lru_cache

import sqlalchemy as sa

from store.events import types
from store.events.envelope import LogEvent, plan_record
from store.events.stack import StackSummary
from store.log.columns import micros
from store.projections.tables import Tables


def project_runs(connection: sa.Connection, tables: Tables, event: LogEvent) -> None:
    runs, data = tables.runs, event.data
    kind = event.type.partition(".")[0]

    def update(where: str, which: object, /, **values: object) -> None:
        connection.execute(_updates(runs)[where], {"which": which, **values})

    def add(joins: int | None, joined: dict[str, object], **values: object) -> None:
        if joins is None:
            row = {"position": event.position, "stack": event.stack, "id": event.id, "kind": kind}
            connection.execute(runs.insert(), row | values)
        else:
            update("position", joins, **joined, **values)

    if isinstance(data, types.Observed):
        outcome = "observed" if isinstance(data, types.ApplyObserved) and data.changed and not data.joins else None
        add(data.joins, {}, observed=event.position, **({"outcome": outcome} if outcome else {}))
    elif record := plan_record(event):
        add(record.joins, {"id": event.id, "kind": kind}, recorded=event.position, digest=record.digest)
    elif isinstance(data, types.ApplyRecorded):
        outcome = None if data.plan.mode == "refresh-only" else data.status
        add(data.joins, {"id": event.id, "kind": kind}, recorded=event.position, outcome=outcome)
        if data.status != "stale":
            update("id", data.plan.id, applied=event.position)
    elif isinstance(data, types.PlanJudged):
        outcome = "silent-drift" if data.verdict == "converged" and data.findings else data.verdict
        update("id", data.plan.id, judged=event.position, **({"outcome": outcome} if data.check else {}))
        if data.apply and data.verdict == "not-converged":
            update("unjudged id", data.apply, judged=event.position, outcome=outcome)
        elif data.apply:
            update("unjudged id", data.apply, judged=event.position)


@lru_cache(4)
def _updates(runs: sa.Table) -> dict[str, sa.Update]:
    """Build the update statements once, because building one costs more than running it."""
    by_id = runs.update().where(runs.c.id == sa.bindparam("which"))
    return {
        "position": runs.update().where(runs.c.position == sa.bindparam("which")),
        "id": by_id,
        "unjudged id": by_id.where(runs.c.judged.is_(None)),
    }


def project_versions(connection: sa.Connection, tables: Tables, stack: StackSummary, event: LogEvent) -> None:
    versions, data = tables.versions, event.data
    row = {"position": event.position, "stack": event.stack, "time": micros(event.time), "late": False}

    def attribute(run: int, after: int, through: int) -> None:
        written = (versions.c.stack == event.stack, versions.c.position > after, versions.c.position <= through)
        connection.execute(versions.update().where(*written).values(run=run))

    if isinstance(data, types.StateVersion):
        late = isinstance(data, types.StateCopied) and data.late
        connection.execute(versions.insert(), row | {"serial": data.serial, "manifest": data.manifest, "late": late})
    elif isinstance(data, types.StateDeleted):
        connection.execute(versions.insert(), row)
    elif isinstance(data, types.Observed) and data.version_after not in (None, data.version_before):
        attribute(data.joins or event.position, data.version_before or 0, data.version_after or 0)
    # A copy and its apply's record can arrive in either order.
    apply = stack.last_apply
    ours = apply and apply.recorded_at == apply.order and event.position in (apply.recorded_at, apply.version_after)
    if apply and ours and apply.version_after not in (None, apply.version_before):
        attribute(apply.order, (apply.version_after or 0) - 1, apply.version_after or 0)
