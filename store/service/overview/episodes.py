"""Each stretch of time for which a finding was open. The projection keeps only the last, so these come from the log."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from store.events.types import DriftEvent, DriftResolved, FindingRecord
from store.log.reading import decoded, of_types, scan, scan_back
from store.log.tables import events
from store.projections.renames import former_names
from store.service.access import Principal
from store.service.overview.feed import events_of_stacks


@dataclass
class Episode:
    stack: str
    record: FindingRecord
    # None if it was open before the period and its start has not been looked for.
    opened: datetime | None = None
    resolved: datetime | None = None
    resolution: str | None = None


def episodes_after(
    connection: sa.Connection, by: Principal, glob: str, position: int, *, with_starts: bool = True
) -> list[Episode]:
    """List the episodes that began or ended after a position, under their stacks' current names."""
    within, former = events_of_stacks(connection, by, glob), former_names(connection)
    found: list[Episode] = []
    running: dict[str, Episode] = {}
    for row in scan(connection, position, within, of_types(["drift.detected", "drift.resolved"])):
        event = decoded(row)
        for record in event.data_as(DriftEvent).findings:
            if record.id not in running:
                found.append(running.setdefault(record.id, Episode(former.get(event.stack, event.stack), record)))
                running[record.id].opened = None if isinstance(event.data, DriftResolved) else event.time
            running[record.id].record = record
            if isinstance(event.data, DriftResolved):
                ended = running.pop(record.id)
                ended.resolved, ended.resolution = event.time, event.data.resolution
    _find_starts(connection, position, former, [it for it in found if it.opened is None and with_starts])
    return found


def _find_starts(connection: sa.Connection, position: int, former: dict[str, str], episodes: list[Episode]) -> None:
    by_stack: dict[str, dict[str, Episode]] = {}
    for episode in episodes:
        by_stack.setdefault(episode.stack, {})[episode.record.id] = episode
    for stack, sought in by_stack.items():
        names = [stack, *(name for name, current in former.items() if current == stack)]
        rows = scan_back(connection, position + 1, events.c.stack.in_(names), of_types(["drift.detected"]))
        while sought and (row := next(rows, None)):
            event = decoded(row)
            for record in event.data_as(DriftEvent).findings:
                if record.id in sought:
                    sought.pop(record.id).opened = event.time
