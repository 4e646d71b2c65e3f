"""The runs that an upload names, or may be the record of."""

import sqlalchemy as sa

from store.errors import NotFoundError
from store.events.envelope import LogEvent
from store.events.types import Observed
from store.log.reading import event_at, events_at
from store.projections.tables import LIVE
from store.service.store import Store

_RUNS_SEARCHED = 200  # How far back a record looks for its observed run.
_PLANS_SEARCHED = 5
_runs = LIVE.runs.c


def find_run(store: Store, stack: str, run_id: str, *kinds: str) -> LogEvent:
    """Returns the event of a recorded run, or of an apply that was only observed."""
    query = sa.select(_runs.recorded, _runs.observed).where(
        _runs.id == run_id, _runs.stack == stack, _runs.kind.in_(kinds)
    )
    with store.database.read() as connection:
        row = connection.execute(query).first()
        if row is None or not (row.recorded or kinds == ("apply",)):
            raise NotFoundError(f"{stack} has no recorded {kinds[0]} with the ID {run_id!r}")
        return event_at(connection, row.recorded or row.observed)


def unjoined(store: Store, stack: str, kind: str) -> list[LogEvent]:
    """Returns the observed runs that have no record, newest first. A plan's record comes before the next plan's.

    An inferred plan may have been an apply that changed nothing.
    """
    query = sa.select(_runs.kind, _runs.observed, _runs.recorded).where(_runs.stack == stack)
    with store.database.read() as connection:
        rows = connection.execute(query.order_by(_runs.position.desc()).limit(_RUNS_SEARCHED)).all()
        plans = [it.observed for it in rows if it.kind == "plan" and it.recorded is None][:_PLANS_SEARCHED]
        own = plans if kind == "plan" else [it.observed for it in rows if it.kind == kind and it.recorded is None]
        events = events_at(connection, {*own, *(plans if kind == "apply" else ())})
    newest_first = (events[position] for position in sorted(events, reverse=True))
    return [it for it in newest_first if it.position in own or it.data_as(Observed).inferred]
