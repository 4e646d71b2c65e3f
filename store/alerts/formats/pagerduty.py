"""PagerDuty's Events API v2. A page stays open until it is resolved, so each trigger needs an event that ends it.

A stack has one page for all of its drift, and one for each other condition, such as a stale lock.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from store.alerts.content import Alert, created_at, drifting_stacks, news, open_findings
from store.alerts.formats.base import Format
from store.alerts.model import (
    DETECTED,
    DRIFT_TYPES,
    REMINDER,
    RESOLVED,
    TEST,
    DeliveryClaim,
    Destination,
    NewDestination,
    Subject,
)
from store.alerts.wording import cut, encode, in_words
from store.errors import BadRequestError
from store.events import conditions
from store.events.conditions import CLEARED
from store.events.envelope import LogEvent
from store.log.columns import matches, matching
from store.log.reading import of_types
from store.log.tables import events
from store.service.store import Store

# A delivery of this type tells of no event. It resolves the stack's page if no finding is left.
_REVIEW = "page.review"
_MUTINGS = ("finding.muted", "finding.accepted")
_CONDITIONS = tuple(name for name, kind in conditions.TYPES.items() if issubclass(kind, conditions.Raised))
_SEVERITIES: dict[str | None, str] = {"high": "critical", "low": "warning"}
_MAX_SUMMARY = 1024


class PagerDuty(Format):
    default_url = "https://events.pagerduty.com/v2/enqueue"
    event_types = (*DRIFT_TYPES, *conditions.TYPES)
    rate = 2
    after_test = (TEST + CLEARED,)

    def reason(self, answer: bytes) -> str:
        """A bad routing key gets plain text, and a bad event a list of errors."""
        found = re.search(rb'"errors"\s*:\s*\[\s*"([^"]+)"|\A(Invalid routing key)', answer)
        return (found[1] or found[2]).decode(errors="replace") if found else ""

    def check(self, wanted: NewDestination) -> None:
        if wanted.digest:
            raise BadRequestError("a digest would page someone. Send it to Slack, Teams or a standard webhook")
        if not re.fullmatch(r"[!-~]{32}", wanted.routing_key or ""):
            raise BadRequestError(
                "PagerDuty needs a `routing_key`: the 32 characters of an Events API v2 integration key"
            )

    def follows(self, wanted: NewDestination) -> sa.ColumnElement[bool]:
        """Whatever its filter says, it follows the events that end the pages that it gets."""
        raised = [name for name in _CONDITIONS if matches(name, wanted.types)]
        types = [*(DRIFT_TYPES if _pages_for_drift(wanted) else ()), *raised, *(name + CLEARED for name in raised)]
        return sa.and_(of_types(types), matching(events.c.stack, wanted.stacks)) | events.c.type.in_(_MUTINGS)

    def deliveries(
        self, connection: sa.Connection, wanted: NewDestination, message: Sequence[LogEvent]
    ) -> Iterator[tuple[str, str, Subject]]:
        if message[0].type not in _MUTINGS:
            yield from super().deliveries(connection, wanted, message)
        elif _pages_for_drift(wanted):
            # A mute's pattern may have silenced the last finding of any stack's page.
            yield from ((stack, _REVIEW, Subject()) for stack in sorted(drifting_stacks(connection, wanted)))

    def alert(self, store: Store, wanted: NewDestination, claim: DeliveryClaim) -> Alert | None:
        # A page ends by what is open, so a finding that has left the filters needs no further word.
        alert = None if claim.type == _REVIEW else news(store, wanted, claim, only_matching=True)
        if claim.type in (*DRIFT_TYPES, REMINDER, _REVIEW):
            return _drift_page(store, wanted, claim, alert)
        return None if alert and claim.stack and claim.subject.resent and _is_overtaken(store, alert, claim) else alert

    def body(self, alert: Alert, destination: Destination, base_url: str) -> bytes:
        # With the destination in the key, two of them on one service do not end each other's pages.
        key = f"driftlog/{destination.id}/{alert.first_name or alert.stack}/{_topic(alert)}"
        event = {"routing_key": destination.wanted.routing_key, "dedup_key": key}
        if alert.is_all_clear:
            return encode(event | {"event_action": "resolve"})
        words = in_words(alert, base_url)
        details = {
            "summary": words.summary,
            "findings": [{"finding": it.heading, "details": it.lines, "link": it.link} for it in words.entries],
            "omitted": words.total - len(words.entries),
        }
        payload = {
            "summary": cut(
                f"{words.title}. {words.entries[0].heading if words.entries else words.summary}", _MAX_SUMMARY
            ),
            "source": alert.stack or "driftlog",
            "severity": _page_severity(alert),
            "timestamp": alert.time,
            "class": alert.type,
            "custom_details": details,
        }
        links = [{"href": it.link, "text": "Open the finding"} for it in words.entries[:1]]
        links.append({"href": words.link, "text": "Open in driftlog"})
        return encode(event | {"event_action": "trigger", "payload": payload, "client": "driftlog", "links": links})


def _pages_for_drift(wanted: NewDestination) -> bool:
    return bool(wanted.remind_seconds) or any(matches(name, wanted.types) for name in DRIFT_TYPES)


def _topic(alert: Alert) -> str:
    """A trigger and the message that resolves it have the same topic."""
    return "drift" if alert.type.startswith("drift.") else alert.type.removesuffix(CLEARED)


def _drift_page(store: Store, wanted: NewDestination, claim: DeliveryClaim, alert: Alert | None) -> Alert | None:
    """A stack has one page. Only what is open now decides that it ends, so no order of retries can end it early."""
    trigger = None
    if alert and not alert.is_all_clear:
        trigger = replace(alert, findings={kind: found for kind, found in alert.findings.items() if kind != RESOLVED})
    # In its turn a trigger is safe, for the delivery that ends it is behind it. Sent again, it is not.
    if trigger and not claim.subject.resent:
        return trigger
    if open_findings(store, wanted, claim.stack):
        return trigger
    if claim.type == REMINDER or (claim.type == DETECTED and len(claim.subject.positions) == 1):
        return None
    return Alert(RESOLVED, claim.stack, created_at(claim), {})


def _is_overtaken(store: Store, alert: Alert, claim: DeliveryClaim) -> bool:
    later = sa.select(events.c.position).where(
        events.c.stack.in_(store.stack(claim.stack).names),
        events.c.position > claim.subject.positions[-1],
        events.c.type.in_((_topic(alert), _topic(alert) + CLEARED)),
    )
    with store.database.read() as connection:
        return connection.scalar(later.limit(1)) is not None


def _page_severity(alert: Alert) -> str:
    if alert.findings:
        return _SEVERITIES.get(alert.severity, "error")
    return "warning" if alert.stack else "info"
