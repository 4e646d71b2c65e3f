"""Listing findings."""

from typing import Annotated, Literal

import sqlalchemy as sa
from msgspec import Meta
from msgspec.structs import asdict, replace

from store.contract.findings import EventFinding, Finding, FindingPage, PlanOrigin
from store.drift.causes import Cause
from store.drift.severity_levels import Severity, reaches
from store.errors import NotFoundError
from store.events.envelope import LogEvent, iso, plan_record
from store.events.tracked_findings import TrackedFinding
from store.log.reading import events_at
from store.projections.findings import decode_finding, findings_by_id, stack_findings
from store.projections.tables import LIVE, RANKS_A_LEVEL
from store.service.access import Principal
from store.service.fields import TimedListing, filled_page
from store.service.store import Store
from store.service.triage.finding_view import overwriting_applies, show_records
from store.service.triage.mutes import Mutes

Status = Literal["open", "muted", "resolved"]

_findings = LIVE.findings.c


class FindingQuery(TimedListing, frozen=True, kw_only=True):
    """`since` and `until` select the findings that last opened, or were resolved, between those times."""

    status: tuple[Status | Literal["all"], ...] = ("open",)
    cause: Cause | None = None
    min_severity: Severity | None = None
    after: Annotated[str, Meta(pattern=r"^[\w./-]{1,200}:[0-9]{1,9}:[0-9a-f]{16}\Z")] | None = None


def list_findings(store: Store, by: Principal, wanted: FindingQuery) -> FindingPage:
    statuses = {"open", "muted", "resolved"} if "all" in wanted.status else set(wanted.status)
    order = (_findings.level, _findings.stack, _findings.rank, _findings.id)
    query = sa.select(*order, _findings.finding).where(
        _findings.open.in_({status != "resolved" for status in statuses}), by.within(_findings.stack, wanted.stack)
    )
    stack, rank, finding_id = (wanted.after or ":0:").split(":")
    after, mutes = (int(rank) // RANKS_A_LEVEL, stack, int(rank), finding_id), Mutes(store)
    found: list[tuple[tuple[int, str, int, str], TrackedFinding]] = []
    with store.database.read() as connection:
        while len(found) <= wanted.limit:
            rest = query.where(sa.tuple_(*order) > after).order_by(*order).limit(max(wanted.limit + 1, 500))
            if not (rows := connection.execute(rest).all()):
                break
            for row in rows:
                after, finding = (row.level, row.stack, row.rank, row.id), decode_finding(row.finding)
                fits = wanted.cause in (None, finding.record.cause)
                fits = fits and reaches(finding.record.severity, wanted.min_severity)
                times = (finding.returned_at or finding.first_seen, finding.resolved_at)
                if fits and any(map(wanted.covers, times)) and status_of(finding, mutes) in statuses:
                    found.append((after, finding))
    shown, following = filled_page(
        found,
        wanted.limit,
        cursor=lambda it: ":".join(map(str, it[0][1:])),
        show=lambda some: show_findings(store, by, [finding for _, finding in some], mutes),
    )
    return FindingPage(findings=shown, next=following)


def find_finding(store: Store, by: Principal, finding_id: str) -> TrackedFinding:
    with store.database.read() as connection:
        finding = findings_by_id(connection, [finding_id]).get(finding_id)
    if finding is None:
        raise NotFoundError(f"there is no finding with the ID {finding_id!r}")
    by.require_sight(finding.stack)
    return finding


def family_of(store: Store, finding: TrackedFinding) -> tuple[TrackedFinding, list[TrackedFinding]]:
    """Returns the finding's root, which may be itself, and all that followed from that in the same plan."""
    with store.database.read() as connection:
        known = stack_findings(connection, finding.stack, open_only=finding.open)
    root = next((it for it in known if it.record.id == finding.record.root), finding)
    return root, [it for it in known if it.record.root == root.record.id and it.last_plan == finding.last_plan]


def get_finding(store: Store, by: Principal, finding_id: str) -> Finding:
    return show_findings(store, by, [find_finding(store, by, finding_id)])[0]


def unresolved_findings(store: Store, by: Principal, stack: str) -> list[Finding]:
    with store.database.read() as connection:
        findings = stack_findings(connection, stack, open_only=True)
    return show_findings(store, by, findings)


def status_of(finding: TrackedFinding, mutes: Mutes) -> Status:
    if not finding.open:
        return "resolved"
    return "muted" if mutes.covering(finding.stack, finding.record) else "open"


def show_findings(
    store: Store, by: Principal, findings: list[TrackedFinding], mutes: Mutes | None = None
) -> list[Finding]:
    applies = overwriting_applies(store, (it.overwritten_by for it in findings))
    records, tracked = [(it.stack, it.record) for it in findings], {it.record.id: it for it in findings}
    shown = with_history(store, show_records(store, by, records, tracked=tracked, mutes=mutes), findings)
    return [
        replace(
            view,
            status=view.status if finding.open else "resolved",
            resolution=finding.resolution,
            resolved_at=finding.resolved_at and iso(finding.resolved_at),
            overwritten_by=applies.get(finding.overwritten_by or 0),
        )
        for finding, view in zip(findings, shown, strict=True)
    ]


def with_history(store: Store, shown: list[EventFinding], tracked: list[TrackedFinding]) -> list[Finding]:
    """Adds to each finding when it was seen and how often it has returned. The two lists are in the same order."""
    with store.database.read() as connection:
        plans = events_at(connection, (at for it in tracked for at in (it.first_plan, it.returned_plan)))
    return [_with_history(view, finding, plans) for view, finding in zip(shown, tracked, strict=True)]


def _with_history(view: EventFinding, finding: TrackedFinding, plans: dict[int, LogEvent]) -> Finding:
    fields, since = asdict(view), _origin(plans[finding.first_plan], finding)
    fields["overwritten_by"] = view.overwritten_by or None
    fields["first_seen"], fields["last_seen"] = iso(finding.first_seen), iso(finding.last_seen)
    fields["open_since"] = iso(finding.returned_at) if finding.returned_at else fields["first_seen"]
    fields["opened_by"] = _origin(plans[finding.returned_plan], finding) if finding.returned_plan else since
    fields["since"], fields["returns"] = since, finding.returns
    return Finding(**fields)


def _origin(plan: LogEvent, finding: TrackedFinding) -> PlanOrigin:
    record = plan_record(plan)
    assert record is not None
    version = record.providers.get(finding.record.provider)
    return PlanOrigin(plan=plan.id, run=record.run, commit=record.commit, url=record.url, provider_version=version)
