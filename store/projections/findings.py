"""Keeps the table of findings up to date with what each plan showed and what was resolved."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import msgspec
import sqlalchemy as sa

from store.drift.severity_levels import level
from store.events import types
from store.events.envelope import LogEvent
from store.events.fixes import FixProved, FixTried
from store.events.stack import StackSummary
from store.events.tracked_findings import MAX_TRIED_FIXES, TrackedFinding, TriedFix
from store.log.bulk import among, insert_rows
from store.log.columns import micros
from store.log.database import batches
from store.projections.tables import LIVE, RANKS_A_LEVEL, Tables

_finding = msgspec.msgpack.Decoder(TrackedFinding)


def decode_finding(stored: bytes) -> TrackedFinding:
    return _finding.decode(stored)


def findings_by_id(connection: sa.Connection, ids: Iterable[str], tables: Tables = LIVE) -> dict[str, TrackedFinding]:
    query = sa.select(tables.findings.c.id, tables.findings.c.finding)
    return {
        finding_id: decode_finding(stored)
        for batch in batches(set(ids))
        for finding_id, stored in connection.execute(
            query.where(among(connection.dialect, tables.findings.c.id, batch))
        )
    }


def stack_findings(connection: sa.Connection, stack: str, *, open_only: bool = False) -> list[TrackedFinding]:
    """List a stack's findings: open ones first, then the worst, and then in the order of the plan that showed them."""
    columns = LIVE.findings.c
    query = sa.select(columns.finding).where(
        columns.open.in_([True] if open_only else [True, False]), columns.stack == stack
    )
    return [decode_finding(it) for it in connection.scalars(query.order_by(~columns.open, columns.rank, columns.id))]


def open_findings(connection: sa.Connection, stacks: sa.ColumnElement[bool]) -> Iterator[TrackedFinding]:
    """Yield open findings by stack, then the worst first, and then in the order of the plan that showed them."""
    columns = LIVE.findings.c
    query = sa.select(columns.finding).where(columns.open == sa.true(), stacks)
    return map(decode_finding, connection.scalars(query.order_by(columns.stack, columns.rank)))


def project_findings(connection: sa.Connection, tables: Tables, stack: StackSummary, event: LogEvent) -> None:
    if isinstance(data := event.data, types.PlanJudged) and data.findings:
        _shown(connection, tables, event, data.findings, data.plan.position, stack.apply_count)
    elif isinstance(data, types.DriftResolved):
        _resolve(connection, tables, event, data)
    elif isinstance(data, types.DriftEvent) and data.applied_plan:
        # The plan saw them before its apply, which is counted already.
        _shown(connection, tables, event, data.findings, data.applied_plan, stack.apply_count - 1)
    elif isinstance(data, FixTried):
        _fix_tried(connection, tables, event, data)


def project_mutes(connection: sa.Connection, tables: Tables, event: LogEvent) -> None:
    if isinstance(data := event.data, types.FindingMuted):
        until = micros(datetime.fromisoformat(data.until)) if data.until else None
        row = {"id": event.id, "stack": event.stack, "position": event.position, "until": until}
        connection.execute(tables.mutes.insert(), row)
    elif isinstance(data, types.FindingUnmuted):
        connection.execute(tables.mutes.delete().where(tables.mutes.c.id == data.mute))


def _shown(
    connection: sa.Connection,
    tables: Tables,
    event: LogEvent,
    records: Sequence[types.FindingRecord],
    plan: int,
    applies: int,
) -> None:
    known = findings_by_id(connection, (record.id for record in records), tables)
    rows, levels = {}, {record.id: level(record.severity) for record in records}
    for rank, record in enumerate(records):
        earlier = known.get(record.id)
        finding = TrackedFinding(
            stack=event.stack,
            record=record,
            first_seen=earlier.first_seen if earlier else event.time,
            first_plan=earlier.first_plan if earlier else plan,
            last_seen=event.time,
            last_plan=plan,
            applies_seen=applies,
            accepted=earlier.accepted if earlier else None,
            accepted_at=earlier.accepted_at if earlier else None,
            fixes=earlier.fixes if earlier else {},
        )
        if earlier and earlier.open:
            finding.returns, finding.returned_at = earlier.returns, earlier.returned_at
            finding.returned_plan = earlier.returned_plan
        elif earlier:
            finding.returns, finding.returned_at = earlier.returns + (not earlier.was_abandoned), event.time
            finding.returned_plan = plan
        stored = msgspec.msgpack.encode(finding)
        family = levels.get(record.root or record.id, levels[record.id])
        rows[record.id] = (record.id, event.stack, True, family, family * RANKS_A_LEVEL + rank, stored)
    insert_rows(connection, tables.findings, list(rows.values()), replace=True)


def _resolve(connection: sa.Connection, tables: Tables, event: LogEvent, resolved: types.DriftResolved) -> None:
    rows = []
    for finding_id, finding in findings_by_id(connection, (it.id for it in resolved.findings), tables).items():
        finding.open, finding.resolved_at, finding.resolution = False, event.time, resolved.resolution
        finding.overwritten_by, finding.fixes = resolved.overwritten.get(finding_id), {}
        if resolved.resolution == "accepted":
            finding.accepted, finding.accepted_at = finding.record, event.position
        elif finding.overwritten_by:
            finding.accepted = finding.accepted_at = None
        rows.append({"which": finding_id, "open": False, "finding": msgspec.msgpack.encode(finding)})
    if rows:
        connection.execute(tables.findings.update().where(tables.findings.c.id == sa.bindparam("which")), rows)


def _fix_tried(connection: sa.Connection, tables: Tables, event: LogEvent, fix: FixTried) -> None:
    finding = findings_by_id(connection, [fix.finding], tables)[fix.finding]
    tried = TriedFix(id=event.id, position=event.position, time=event.time, proved=isinstance(fix, FixProved), fix=fix)
    others = [it for it in finding.fixes.values() if it.fix.remedy != fix.remedy]
    finding.fixes = {it.fix.remedy: it for it in [*others, tried][-MAX_TRIED_FIXES:]}
    row = tables.findings.update().where(tables.findings.c.id == fix.finding)
    connection.execute(row.values(finding=msgspec.msgpack.encode(finding)))
