"""Runs. One that was both observed and recorded is one row, in the observed one's place."""

from functools import lru_cache

import sqlalchemy as sa

from store.events import types
from store.events.envelope import LogEvent, plan_record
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
        add(data.joins, {}, observed=event.position)
    elif record := plan_record(event):
        add(record.joins, {"id": event.id, "kind": kind}, recorded=event.position, digest=record.digest)
    elif isinstance(data, types.ApplyRecorded):
        add(data.joins, {"id": event.id}, recorded=event.position)
        if data.status != "stale":
            update("id", data.plan.id, applied=event.position)
    elif isinstance(data, types.PlanJudged):
        update("id", data.plan.id, judged=event.position)
        if data.apply:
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
