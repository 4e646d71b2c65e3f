"""What a delivery says. It is worked out when it is sent, so it is redacted and muted by all that is known by then."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import TypeVar

import msgspec
import sqlalchemy as sa

from store.alerts.model import (
    CHANGED,
    DETECTED,
    DIGEST,
    DRIFT_TYPES,
    FIX_TYPES,
    PROVED,
    REMINDER,
    RESOLVED,
    DeliveryClaim,
    NewDestination,
)
from store.contract.digest import Digest
from store.contract.feed import Event
from store.contract.findings import EventFinding, Finding
from store.drift.severity_levels import level, reaches, worst
from store.events.conditions import CLEARED, ApplyFailed
from store.events.envelope import NAMES, iso
from store.events.types import DriftEvent
from store.log.columns import from_micros, matches, matching
from store.log.reading import decoded, of_types, scan_back
from store.log.tables import events
from store.projections.findings import findings_by_id
from store.projections.tables import LIVE
from store.service.access import DAEMON, Principal
from store.service.fields import Json
from store.service.overview.apply_errors import apply_errors
from store.service.overview.digest import DigestQuery, get_digest
from store.service.overview.feed import events_shown
from store.service.store import Store
from store.service.triage.findings import get_finding, unresolved_findings, with_history

F = TypeVar("F", bound=EventFinding)

_DIGEST_ROWS = 50
_TEST_REASON = "This is a test message from driftlog. Nothing is wrong."


@dataclass(frozen=True)
class Alert:
    type: str
    stack: str
    time: str
    data: Json
    # By event type, none of them empty, and each with the worst first, and then root causes.
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    # What the stack was called when it began, for whatever must outlast a rename.
    first_name: str = ""
    digest: Digest | None = None

    @property
    def is_all_clear(self) -> bool:
        return self.type == RESOLVED or self.type.endswith(CLEARED)

    @property
    def still_open(self) -> list[Finding]:
        return [it for kind, findings in self.findings.items() if kind != RESOLVED for it in findings]

    @property
    def severity(self) -> str | None:
        """An alert is as severe as the worst open finding in it."""
        return worst(it.severity for it in self.still_open)


def news(store: Store, wanted: NewDestination, claim: DeliveryClaim, *, only_matching: bool = False) -> Alert | None:
    """None means that nothing is left to say.

    A destination that heard of a finding also hears of its changes and its end, even if it no longer matches the
    filters. `only_matching` leaves those out.
    """
    if claim.type == DIGEST:
        digest = get_digest(store, _reader(wanted), DigestQuery(since=claim.subject.since, limit=_DIGEST_ROWS))
        return Alert(DIGEST, "", created_at(claim), {}, digest=digest)
    if not claim.stack:
        return Alert(claim.type, "", created_at(claim), {"reason": _TEST_REASON})
    if claim.type == REMINDER:
        still_open = open_findings(store, wanted, claim.stack)
        data = {"verdict": store.stack(claim.stack).verdict}
        return Alert(REMINDER, claim.stack, created_at(claim), data, {REMINDER: still_open}) if still_open else None
    shown = events_shown(store, _reader(wanted), claim.subject.positions)
    if claim.type in FIX_TYPES:
        return _fix_alert(store, wanted, shown[0])
    if claim.type not in DRIFT_TYPES:
        alert = _alert(shown[0], {})
        if alert.type != NAMES[ApplyFailed]:
            return alert
        return replace(alert, data=alert.data | apply_errors(store, alert.data["recorded_at"]))
    lead, findings = None, dict[str, list[Finding]]()
    for event in shown:
        if not matches(event.type, wanted.types):
            continue
        also = () if only_matching else _matched_earlier(store, wanted, event)
        if worth := _worth_telling(event.data["findings"], wanted, also):
            findings.setdefault(event.type, []).extend(_with_history(store, event, worth))
            lead = lead or event
    return _alert(lead, findings) if lead else None


def _fix_alert(store: Store, wanted: NewDestination, event: Event) -> Alert | None:
    """A result is told only while the finding still shows it."""
    finding = get_finding(store, _reader(wanted), event.data["finding"])
    results = [finding.patch] if event.type == PROVED else finding.refuted
    is_current = any(it and (it.remedy, it.time) == (event.data["remedy"], event.time) for it in results)
    return _alert(event, {event.type: [finding]}) if is_current and _worth_telling([finding], wanted) else None


def _reader(wanted: NewDestination) -> Principal:
    """A destination is told no more than a token for its stacks would be."""
    return replace(DAEMON.publishing(), stacks=wanted.stacks)


def _with_history(store: Store, event: Event, findings: list[EventFinding]) -> list[Finding]:
    with store.database.read() as connection:
        known = findings_by_id(connection, (it.id for it in findings))
    ending = {"resolution": event.data["resolution"], "resolved_at": event.time} if event.type == RESOLVED else {}
    return [
        msgspec.structs.replace(it, **ending) for it in with_history(store, findings, [known[it.id] for it in findings])
    ]


def drifting_stacks(connection: sa.Connection, wanted: NewDestination) -> set[str]:
    findings = LIVE.findings.c
    query = sa.select(findings.stack).where(findings.open, matching(findings.stack, wanted.stacks))
    return set(connection.scalars(query.distinct()))


def open_findings(store: Store, wanted: NewDestination, stack: str) -> list[Finding]:
    return _worth_telling(unresolved_findings(store, _reader(wanted), stack), wanted)


def _worth_telling(findings: list[F], wanted: NewDestination, also: Container[str] = ()) -> list[F]:
    chosen = (it for it in _loud(findings) if _fits(wanted, it.cause, it.severity) or it.id in also)
    return sorted(chosen, key=lambda finding: (level(finding.severity), finding.root is not None))


def _fits(wanted: NewDestination, cause: str, severity: str | None) -> bool:
    return cause in (wanted.causes or (cause,)) and reaches(severity, wanted.min_severity)


def _loud(findings: list[F]) -> list[F]:
    return [it for it in findings if not it.muted and it.confirmed]


def _matched_earlier(store: Store, wanted: NewDestination, event: Event) -> set[str]:
    """Find the event's findings that no longer match the destination's filters, but have done since they opened."""
    if not (wanted.causes or wanted.min_severity) or event.type == DETECTED:
        return set()
    sought = {it.id for it in _loud(event.data["findings"]) if not _fits(wanted, it.cause, it.severity)}
    found, names = set[str](), store.stack_once_named(event.stack).names
    with store.database.read() as connection:
        rows = scan_back(connection, event.position, events.c.stack.in_(names), of_types((DETECTED, CHANGED)))
        while sought and (row := next(rows, None)):
            records = [it for it in decoded(row).data_as(DriftEvent).findings if it.id in sought]
            found |= {it.id for it in records if _fits(wanted, it.cause, it.severity)}
            sought -= {it.id for it in records if it.id in found or row.type == DETECTED}
    return found


def _alert(event: Event, findings: dict[str, list[Finding]]) -> Alert:
    data = event.data | {"position": event.position, "actor": event.actor}
    return Alert(event.type, event.stack, event.time, data, findings)


def created_at(claim: DeliveryClaim) -> str:
    return iso(from_micros(claim.created))
