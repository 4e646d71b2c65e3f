"""State versions, each tied to the run that wrote it."""

import sqlalchemy as sa

from store.events import types
from store.events.envelope import LogEvent
from store.events.stack import StackSummary
from store.log.columns import micros
from store.projections.tables import Tables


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
