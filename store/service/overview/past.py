"""A stack's verdict and open findings as they were at a position in the log."""

from msgspec.structs import replace

from store.contract.findings import Finding
from store.drift.severity_levels import level
from store.events.tracked_findings import TrackedFinding
from store.events.types import DriftEvent, DriftResolved, FindingRecord, PlanJudged
from store.log.reading import decoded, judgements_in, of_types, scan, scan_back
from store.log.tables import events
from store.projections.findings import findings_by_id
from store.service.access import Principal
from store.service.store import Store
from store.service.triage.findings import show_findings


def standing_at(store: Store, stack: str, position: int) -> tuple[str | None, list[TrackedFinding]]:
    """Return the verdict, and the open findings with the values that they had then, the worst first."""
    own = events.c.stack.in_(store.stack(stack).names)
    records: dict[str, FindingRecord] = {}
    with store.database.read() as connection:
        for event in map(decoded, scan(connection, 0, own, events.c.position <= position, of_types(["drift.*"]))):
            for record in event.data_as(DriftEvent).findings:
                if isinstance(event.data, DriftResolved):
                    records.pop(record.id, None)
                else:
                    records[record.id] = record
        judgements, verdict = judgements_in(connection), None
        for event in map(decoded, scan_back(connection, position + 1, own, of_types(["plan.judged"]))):
            verdict = event.data_as(PlanJudged).verdict
            if verdict != "inconclusive":
                records |= {
                    it.id: it for it in judgements.whole(event).data_as(PlanJudged).findings if it.id in records
                }
                break
        tracked = findings_by_id(connection, records)
    # Nothing that came later belongs to them: no return, no resolution and no proved fix.
    then = [
        TrackedFinding(
            stack=stack,
            record=record,
            first_seen=tracked[name].first_seen,
            last_seen=tracked[name].first_seen,
            first_plan=tracked[name].first_plan,
            last_plan=tracked[name].first_plan,
        )
        for name, record in records.items()
    ]
    return verdict, sorted(then, key=lambda it: level(it.record.severity))


def show_as_then(store: Store, by: Principal, findings: list[TrackedFinding]) -> list[Finding]:
    """Today's mutes and proofs say nothing of the past."""
    shown = show_findings(store, by, findings)
    return [replace(it, status="open", muted=False, mute=None, patch=None, refuted=[]) for it in shown]
