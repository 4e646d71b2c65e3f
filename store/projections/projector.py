"""Folding events into the read tables, the same way live and in a rebuild."""

from collections.abc import Iterable
from functools import cached_property, lru_cache

import msgspec
import sqlalchemy as sa

from store.events import types
from store.events.envelope import SEVERAL_STACKS, LogEvent, plan_record
from store.events.evolve import evolve
from store.events.repeats import Judgements
from store.events.stack import StackSummary
from store.log.bulk import among, insert_rows
from store.log.database import batches, upsert
from store.log.reading import judgements_in
from store.projections.findings import project_findings, project_mutes
from store.projections.renames import move_rows, refuse_former_name
from store.projections.runs import project_runs, project_versions
from store.projections.tables import LIVE, Tables

_summary, _encode = msgspec.msgpack.Decoder(StackSummary), msgspec.msgpack.Encoder().encode


def decode_stack(summary: bytes) -> StackSummary:
    return _summary.decode(summary)


def read_stacks(connection: sa.Connection, names: Iterable[str], tables: Tables = LIVE) -> dict[str, StackSummary]:
    """A stack that has no event yet, or goes by another name now, is left out."""
    found: dict[str, StackSummary] = {}
    for batch in batches(names):
        if len(batch) == 1:
            rows = connection.execute(_one_summary(tables), {"name": batch[0]})
        else:
            columns = tables.stacks.c
            rows = connection.execute(
                sa.select(columns.name, columns.summary).where(among(connection.dialect, columns.name, batch))
            )
        found |= {name: decode_stack(summary) for name, summary in rows}
    return found


@lru_cache(8)
def _one_summary(tables: Tables) -> sa.Select[str, bytes]:
    """Every append reads one, so the statement is built once."""
    columns = tables.stacks.c
    return sa.select(columns.name, columns.summary).where(columns.name == sa.bindparam("name"))


def read_stack(connection: sa.Connection, name: str, tables: Tables = LIVE) -> StackSummary:
    if found := read_stacks(connection, [name], tables):
        return found[name]
    refuse_former_name(connection, name, tables)
    return StackSummary(name=name)


class Projector:
    def __init__(self, connection: sa.Connection, tables: Tables = LIVE, log: sa.Connection | None = None) -> None:
        """Pass `log` when the events are in another database than the tables."""
        self._log = log or connection
        self._connection, self._tables = connection, tables
        self._stacks: dict[str, StackSummary] = {}
        self._moved: set[str] = set()

    @cached_property
    def _judgements(self) -> Judgements:
        return judgements_in(self._log)

    def expect(self, names: Iterable[str]) -> None:
        self._stacks = read_stacks(self._connection, names, self._tables) | self._stacks

    def stack(self, name: str) -> StackSummary:
        """Return a stack's summary as of the last event applied, whether or not that is written out yet."""
        if name not in self._stacks:
            self._stacks[name] = read_stack(self._connection, name, self._tables)
        return self._stacks[name]

    def apply(self, event: LogEvent) -> None:
        project_mutes(self._connection, self._tables, event)
        if event.stack == SEVERAL_STACKS:
            return
        stack = self.stack(event.stack)
        if isinstance(event.data, types.PlanJudged):
            event = self._judgements.whole(event)
        evolve(stack, event)
        project_runs(self._connection, self._tables, event)
        project_versions(self._connection, self._tables, stack, event)
        project_findings(self._connection, self._tables, stack, event)
        self._project_upload(stack, event)
        if isinstance(event.data, types.HistoryPruned):
            self._project_prune(event.stack, event.data)
        if isinstance(event.data, types.StackRenamed):
            move_rows(self._connection, self._tables, event.stack, stack)
            self._stacks[stack.name] = self._stacks.pop(event.stack)
            self._moved.discard(event.stack)
        self._moved.add(stack.name)

    def flush(self) -> None:
        stacks = (self._stacks[name] for name in sorted(self._moved))
        rows = [
            (
                it.name,
                it.state_position,
                _encode(it),
                it.is_retired,
                (it.lock.lock.token_id or None) if it.lock else None,
            )
            for it in stacks
        ]
        insert_rows(self._connection, self._tables.stacks, rows, replace=True)
        self._moved.clear()

    def _project_prune(self, stack: str, pruned: types.HistoryPruned) -> None:
        versions, runs = self._tables.versions, self._tables.runs
        for table, named in (
            (versions, versions.c.position.in_(pruned.versions)),
            (runs, runs.c.recorded.in_(pruned.runs)),
        ):
            self._connection.execute(table.update().where(table.c.stack == stack, named).values(pruned=True))

    def _project_upload(self, stack: StackSummary, event: LogEvent) -> None:
        upload, where = plan_record(event) or event.data, {"stack": event.stack, "position": event.position}
        if not isinstance(upload, types.UploadEvent):
            return
        forgotten = upload.forgotten if isinstance(upload, types.SchemaRecorded) else None
        if upload.secrets:
            row = {**where, "stack": stack.first_name, "blob": upload.secrets, "forgotten": forgotten}
            self._connection.execute(self._tables.secrets.insert(), row)
        if upload.receipt:
            key, request = upload.receipt
            upsert(self._connection, self._tables.receipts, [{**where, "key": key, "request": request}])
        if isinstance(upload, types.SchemaRecorded):
            rows = [
                {
                    **where,
                    "provider": provider,
                    "version": schema.version,
                    "blob": schema.blob,
                    "uploader": schema.uploader,
                    "adds_only": schema.adds_only,
                }
                for provider, schema in upload.providers.items()
                if schema.version and schema.uploader
            ]
            upsert(self._connection, self._tables.schemas, rows)
