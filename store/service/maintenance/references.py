"""Which blobs a stack's events name, and which of those pruning may erase."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

import sqlalchemy as sa

from store.events import types
from store.events.envelope import LogEvent, plan_record
from store.events.fixes import FixTried
from store.log import tables
from store.log.reading import decoded, judgements_in, scan


@dataclass
class References:
    """A stack's blobs are listed by the position of their event.

    `versions` and `runs` leave out what has been pruned.
    """

    # Manifests, secrets and schemas, which are never erased.
    permanent: dict[bytes, int] = field(default_factory=dict)
    versions: dict[int, str] = field(default_factory=dict)
    # A plan's parts, its findings' values and patches, what it suppressed or left unapplied, or an apply's log.
    runs: dict[int, set[bytes]] = field(default_factory=lambda: defaultdict(set))
    plans: dict[str, int] = field(default_factory=dict)
    times: dict[int, datetime] = field(default_factory=dict)

    def note(self, event: LogEvent) -> None:
        data, position = plan_record(event) or event.data, event.position
        lasting = [data.secrets] if isinstance(data, types.UploadEvent) else []
        match data:
            case types.StateVersion():
                self.versions[position] = data.manifest
                lasting.append(data.manifest)
            case types.SchemaRecorded():
                lasting += [it for schema in data.providers.values() for it in (schema.blob, schema.uploader)]
                lasting.append(data.forgotten)
            case types.PlanRecorded():
                self.plans[event.id] = position
                self.runs[position].update(map(bytes.fromhex, data.body.values()))
            case types.ApplyRecorded() if data.log:
                self.runs[position].add(bytes.fromhex(data.log))
            case types.PlanJudged():
                names = [
                    data.suppressed_list,
                    data.unapplied_list,
                    *(it.detail for it in (*data.findings, *data.unopened)),
                ]
                self.runs[data.plan.position].update(bytes.fromhex(name) for name in names if name)
            case types.DriftEvent():
                self.runs[self.plans[data.plan]].update(bytes.fromhex(it.detail) for it in data.findings)
            case FixTried():
                self.runs[data.plan.position].add(bytes.fromhex(data.detail))
            case types.HistoryPruned():
                for version in data.versions:
                    del self.versions[version]
                for run in data.runs:
                    del self.runs[run]
        self.permanent |= {bytes.fromhex(name): position for name in lasting if name}
        if position in self.versions or position in self.runs:
            self.times[position] = event.time


def references_of(connection: sa.Connection, names: Collection[str]) -> References:
    """`names` are all that one stack has had."""
    references, judgements = References(), judgements_in(connection)
    for row in scan(connection, 0, tables.events.c.stack.in_(names)):
        references.note(judgements.whole(decoded(row)))
    return references
