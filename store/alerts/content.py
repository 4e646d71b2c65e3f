"""What a delivery says. It is worked out when it is sent, so it is redacted and muted by all that is known by then."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import TypeVar

import msgspec
import sqlalchemy as sa

from store.alerts.apply_errors import apply_errors
from store.alerts.claims import DeliveryClaim
from store.alerts.destinations import DRIFT_TYPES, NewDestination
from store.alerts.outbox import REMINDER, REVIEW
from store.contract.findings import EventFinding, Finding
from store.drift.severity_levels import level, reaches, worst
from store.events.conditions import CLEARED, ApplyFailed
from store.events.envelope import NAMES, iso
from store.events.types import DriftEvent
from store.log.columns import from_micros, matches
from store.log.reading import decoded, of_types, scan_back
from store.log.tables import events
from store.projections.findings import findings_by_id
from store.service.access import DAEMON, Principal
from store.service.fields import Json
from store.service.overview.feed import FeedEvent, events_shown
from store.service.store import Store
from store.service.triage.findings import unresolved_findings, with_history

F = TypeVar("F", bound=EventFinding)

DETECTED, CHANGED, RESOLVED = DRIFT_TYPES
_TEST_REASON = "This is a test message from driftlog. Nothing is wrong."


@dataclass(frozen=True)
class Alert:
    type: str
    stack: str
    time: str
    data: Json
    # By event type, none of them empty, and each with the worst first, and then root causes.
    findings: dict[str, list[Finding]] = field(default_factory=dict)

    @property
    def is_all_clear(self) -> bool:
        return self.type == RESOLVED or self.type.endswith(CLEARED)

    @property
    def still_open(self) -> list[Finding]:
        return [it for kind, findings in self.findings.items() if kind != RESOLVED for it in findings]

    @property
    def severity(self) -> str | None:
        """The worst of the open findings that it tells of."""
        return worst(it.severity for it in self.still_open)

    @property
    def topic(self) -> str:
        """What an alert and its all-clear share."""
        return "drift" if self.type.startswith("drift.") else self.type.removesuffix(CLEARED)


def alert_for(store: Store, wanted: NewDestination, claim: DeliveryClaim) -> Alert | None:
    """None if there is nothing left to say."""
    if not claim.stack:
        return Alert(claim.type, "", _created(claim), {"reason": _TEST_REASON})
    alert = None if claim.type == REVIEW else _news(store, wanted, claim)
    if wanted.format != "pagerduty":
        return alert
    if claim.type in (*DRIFT_TYPES, REMINDER, REVIEW):
        return _drift_page(store, wanted, claim, alert)
    return None if alert and claim.subject.resent and _is_overtaken(store, alert, claim) else alert


def _news(store: Store, wanted: NewDestination, claim: DeliveryClaim) -> Alert | None:
    if claim.type == REMINDER:
        still_open = _open_findings(store, wanted, claim.stack)
        data = {"verdict": store.stack(claim.stack).verdict}
        return Alert(REMINDER, claim.stack, _created(claim), data, {REMINDER: still_open}) if still_open else None
    shown = events_shown(store, _reader(wanted), claim.subject.positions)
    if claim.type not in DRIFT_TYPES:
        alert = _alert(shown[0], {})
        if alert.type != NAMES[ApplyFailed]:
            return alert
        return replace(alert, data=alert.data | apply_errors(store, alert.data["recorded_at"]))
    lead, findings = None, dict[str, list[Finding]]()
    for event in shown:
        if not matches(event.type, wanted.types):
            continue
        if worth := _worth_telling(event.data["findings"], wanted, _once_chosen(store, wanted, event)):
            findings.setdefault(event.type, []).extend(_with_history(store, event, worth))
            lead = lead or event
    return _alert(lead, findings) if lead else None


def _reader(wanted: NewDestination) -> Principal:
    """A destination is told no more than a token for its stacks would be."""
    return replace(DAEMON.publishing(), stacks=wanted.stacks)


def _with_history(store: Store, event: FeedEvent, findings: list[EventFinding]) -> list[Finding]:
    with store.database.read() as connection:
        known = findings_by_id(connection, (it.id for it in findings))
    ending = {"resolution": event.data["resolution"], "resolved_at": event.time} if event.type == RESOLVED else {}
    return [
        msgspec.structs.replace(it, **ending) for it in with_history(store, findings, [known[it.id] for it in findings])
    ]


def _drift_page(store: Store, wanted: NewDestination, claim: DeliveryClaim, news: Alert | None) -> Alert | None:
    """A stack has one page. Only what is open now decides that it ends, so no order of retries can end it early."""
    trigger = None
    if news and not news.is_all_clear:
        trigger = replace(news, findings={kind: found for kind, found in news.findings.items() if kind != RESOLVED})
    # In its turn a trigger is safe, for the delivery that ends it is behind it. Sent again, it is not.
    if trigger and not claim.subject.resent:
        return trigger
    if _open_findings(store, wanted, claim.stack):
        return trigger
    if claim.type == REMINDER or (claim.type == DETECTED and len(claim.subject.positions) == 1):
        return None
    return Alert(RESOLVED, claim.stack, _created(claim), {})


def _is_overtaken(store: Store, alert: Alert, claim: DeliveryClaim) -> bool:
    later = sa.select(events.c.position).where(
        events.c.stack == claim.stack,
        events.c.position > claim.subject.positions[-1],
        events.c.type.in_((alert.topic, alert.topic + CLEARED)),
    )
    with store.database.read() as connection:
        return connection.scalar(later.limit(1)) is not None


def _open_findings(store: Store, wanted: NewDestination, stack: str) -> list[Finding]:
    return _worth_telling(unresolved_findings(store, _reader(wanted), stack), wanted)


def _worth_telling(findings: list[F], wanted: NewDestination, also: Container[str] = ()) -> list[F]:
    chosen = (it for it in _loud(findings) if _fits(wanted, it.cause, it.severity) or it.id in also)
    return sorted(chosen, key=lambda finding: (level(finding.severity), finding.root is not None))


def _fits(wanted: NewDestination, cause: str, severity: str | None) -> bool:
    return cause in (wanted.causes or (cause,)) and reaches(severity, wanted.min_severity)


def _loud(findings: list[F]) -> list[F]:
    return [it for it in findings if not it.muted and it.confirmed]


def _once_chosen(store: Store, wanted: NewDestination, event: FeedEvent) -> set[str]:
    """Findings that have left the destination's filters since they opened. Whoever heard of one is owed its end."""
    if not (wanted.causes or wanted.min_severity) or event.type == DETECTED or wanted.format == "pagerduty":
        return set()  # A page ends by what is open.
    sought = {it.id for it in _loud(event.data["findings"]) if not _fits(wanted, it.cause, it.severity)}
    found = set[str]()
    with store.database.read() as connection:
        rows = scan_back(connection, event.position, events.c.stack == event.stack, of_types((DETECTED, CHANGED)))
        while sought and (row := next(rows, None)):
            records = [it for it in decoded(row).data_as(DriftEvent).findings if it.id in sought]
            found |= {it.id for it in records if _fits(wanted, it.cause, it.severity)}
            sought -= {it.id for it in records if it.id in found or row.type == DETECTED}
    return found


def _alert(event: FeedEvent, findings: dict[str, list[Finding]]) -> Alert:
    data = event.data | {"position": event.position, "actor": event.actor}
    return Alert(event.type, event.stack, event.time, data, findings)


def _created(claim: DeliveryClaim) -> str:
    return iso(from_micros(claim.created))
