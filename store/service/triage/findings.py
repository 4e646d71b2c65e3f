"""Listing findings."""

from typing import Annotated, Literal

import sqlalchemy as sa
from msgspec import Meta

from store.drift.causes import Cause
from store.errors import NotFoundError
from store.events.envelope import iso, plan_record
from store.events.reconcile import Finding
from store.log.reading import events_at
from store.projections.findings import decode_finding, findings_by_id, stack_findings
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import Json, Listing, page
from store.service.store import Store
from store.service.triage.finding_view import show_records
from store.service.triage.mutes import Mutes

Status = Literal["open", "muted", "resolved"]

_findings = LIVE.findings.c


class FindingQuery(Listing, frozen=True, kw_only=True):
    status: tuple[Status | Literal["all"], ...] = ("open",)
    cause: Cause | None = None
    after: Annotated[str, Meta(pattern=r"^[\w./-]{1,200}:[0-9]{1,9}:[0-9a-f]{16}\Z")] | None = None


def list_findings(store: Store, by: Principal, wanted: FindingQuery) -> Json:
    statuses = {"open", "muted", "resolved"} if "all" in wanted.status else set(wanted.status)
    order = (_findings.stack, _findings.rank, _findings.id)
    query = sa.select(*order, _findings.finding).where(
        _findings.open.in_({status != "resolved" for status in statuses}), by.within(_findings.stack, wanted.stack)
    )
    stack, rank, finding_id = (wanted.after or ":0:").split(":")
    after, mutes = (stack, int(rank), finding_id), Mutes(store)
    found: list[tuple[tuple[str, int, str], Finding]] = []
    with store.database.read() as connection:
        while len(found) <= wanted.limit:
            rest = query.where(sa.tuple_(*order) > after).order_by(*order).limit(max(wanted.limit + 1, 500))
            if not (rows := connection.execute(rest).all()):
                break
            for row in rows:
                after, finding = (row.stack, row.rank, row.id), decode_finding(row.finding)
                if status_of(finding, mutes) in statuses and wanted.cause in (None, finding.record.cause):
                    found.append((after, finding))
    kept, following = page(found, wanted.limit, lambda it: ":".join(map(str, it[0])))
    return {"findings": show_findings(store, by, [finding for _, finding in kept]), "next": following}


def find_finding(store: Store, by: Principal, finding_id: str) -> Finding:
    with store.database.read() as connection:
        finding = findings_by_id(connection, [finding_id]).get(finding_id)
    if finding is None:
        raise NotFoundError(f"there is no finding with the ID {finding_id!r}")
    by.require_sight(finding.stack)
    return finding


def family_of(store: Store, finding: Finding) -> tuple[Finding, list[Finding]]:
    """Its root, which may be itself, and all that followed from that in the same plan."""
    with store.database.read() as connection:
        known = stack_findings(connection, finding.stack, open_only=finding.open)
    root = next((it for it in known if it.record.id == finding.record.root), finding)
    return root, [it for it in known if it.record.root == root.record.id and it.last_plan == finding.last_plan]


def get_finding(store: Store, by: Principal, finding_id: str) -> Json:
    return show_findings(store, by, [find_finding(store, by, finding_id)])[0]


def unresolved_findings(store: Store, by: Principal, stack: str) -> list[Json]:
    with store.database.read() as connection:
        findings = stack_findings(connection, stack, open_only=True)
    return show_findings(store, by, findings)


def status_of(finding: Finding, mutes: Mutes) -> Status:
    if not finding.open:
        return "resolved"
    return "muted" if mutes.covering(finding.stack, finding.record) else "open"


def show_findings(store: Store, by: Principal, findings: list[Finding]) -> list[Json]:
    with store.database.read() as connection:
        plans = events_at(connection, (finding.first_plan for finding in findings))
    shown = show_records(store, by, [(finding.stack, finding.record) for finding in findings])
    for finding, view in zip(findings, shown, strict=True):
        first = plan_record(plans[finding.first_plan])
        assert first is not None
        since = {"plan": plans[finding.first_plan].id, "run": first.run, "commit": first.commit, "url": first.url}
        view |= {
            "status": view["status"] if finding.open else "resolved",
            "resolution": finding.resolution,
            "first_seen": iso(finding.first_seen),
            "last_seen": iso(finding.last_seen),
            "resolved_at": finding.resolved_at and iso(finding.resolved_at),
            "since": since | {"provider_version": first.providers.get(finding.record.provider)},
        }
    return shown
