"""Runs. One that was both observed and recorded is one row, in the observed one's place."""

import sqlalchemy as sa

from store.events import types
from store.events.envelope import Event, plan_record
from store.projections.tables import Tables


def project_runs(connection: sa.Connection, tables: Tables, event: Event) -> None:
    runs, data = tables.runs, event.data
    kind = event.type.partition(".")[0]

    def update(condition: sa.ColumnElement[bool], **values: object) -> None:
        connection.execute(runs.update().where(condition).values(values))

    def add(joins: int | None, joined: dict[str, object], **values: object) -> None:
        if joins is None:
            row = {"position": event.position, "stack": event.stack, "id": event.id, "kind": kind}
            connection.execute(runs.insert(), row | values)
        else:
            update(runs.c.position == joins, **joined, **values)

    if isinstance(data, types.Observed):
        add(data.joins, {}, observed=event.position)
    elif record := plan_record(event):
        add(record.joins, {"id": event.id, "kind": kind}, recorded=event.position, digest=record.digest)
    elif isinstance(data, types.ApplyRecorded):
        add(data.joins, {"id": event.id}, recorded=event.position)
        if data.status != "stale":
            update(runs.c.id == data.plan.id, applied=event.position)
    elif isinstance(data, types.PlanJudged):
        update(runs.c.id == data.plan.id, judged=event.position)
        if data.apply:
            update(sa.and_(runs.c.id == data.apply, runs.c.judged.is_(None)), judged=event.position)
