"""The body that each kind of destination takes, within that service's limits."""

import html
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

import msgspec

from store.alerts.content import Alert
from store.alerts.destinations import Destination
from store.alerts.wording import cut, encode, finding_link, fitted, in_words, stack_link, value_text
from store.contract.findings import EventFinding
from store.drift.severity_levels import level
from store.service.fields import Json
from store.settings import WebhookFormat

# Standard Webhooks advises it. Teams allows 28 KB, but counts more than it is sent.
MAX_BODY_BYTES = 20_000
MAX_FINDING_BYTES = 6000
_MAX_LISTED = 1000  # More than fit, so that a huge plan is not encoded whole.
_SLACK_HEADER, _SLACK_TEXT, _PAGERDUTY_SUMMARY = 150, 3000, 1024
_PAGERDUTY_SEVERITIES: dict[str | None, str] = {"high": "critical", "low": "warning"}
_TEAMS_LINE = 700
_TEAMS_MARKUP = re.compile(r"[\\`*_\[\]<>~{}&#|]|^[-+]|(?<=\d)[.)](?= )")


def standard(alert: Alert, _: Destination, base_url: str) -> bytes:
    data: Json = alert.data | {"stack": alert.stack or None, "link": stack_link(base_url, alert.stack)}
    data |= {"severity": alert.severity} if alert.findings else {}
    for kind, findings in alert.findings.items():
        data["findings" if kind == alert.type else kind.removeprefix("drift.")] = findings
    lists = sorted((key for key, value in data.items() if isinstance(value, list)), key=lambda key: key != "findings")
    total = sum(len(data[key]) for key in lists)
    items = [(key, item) for key in lists for item in data[key]]
    if alert.findings:
        # What does not fit is the least severe, whether it is new or changed.
        items.sort(key=lambda it: (it[0] == "resolved", level(it[1].severity)))
    del items[_MAX_LISTED:]
    items = [(key, _compact(it, base_url) if alert.findings or key == "findings" else it) for key, it in items]

    def body(shown: int) -> bytes:
        kept = {key: [item for owner, item in items[:shown] if owner == key] for key in lists}
        return encode({"type": alert.type, "timestamp": alert.time, "data": data | kept | {"omitted": total - shown}})

    return fitted(body, len(items), MAX_BODY_BYTES)


def _compact(finding: EventFinding, base_url: str) -> Json:
    """One huge value must not crowd out the root cause, or the other findings."""
    fields: Json = msgspec.to_builtins(finding, builtin_types=[Decimal])
    if len(encode(finding)) > MAX_FINDING_BYTES:
        fields |= {key: cut(value, 600) for key, value in fields.items() if isinstance(value, str)}
        fields |= {"before": value_text(finding.before), "after": value_text(finding.after)}
        fields |= {"trail": {}, "route": [], "remedies": [], "evidence": [], "cut": True}
    return fields | {"link": finding_link(base_url, finding)}


def slack(alert: Alert, _: Destination, base_url: str) -> bytes:
    words, escape = in_words(alert, base_url), partial(html.escape, quote=False)

    def plain(kind: str, text: str, limit: int = _SLACK_TEXT) -> Json:
        # Slack has no escape for `*` and `_`, so other people's text is never Markdown.
        return {"type": kind, "text": {"type": "plain_text", "text": cut(text, limit, escape), "emoji": False}}

    def link(url: str, label: str) -> Json:
        return {"type": "context", "elements": [{"type": "mrkdwn", "text": f"<{escape(url)}|{label}>"}]}

    def body(shown: int) -> bytes:
        blocks = [plain("header", words.title, _SLACK_HEADER)]
        blocks += [plain("section", words.summary)] if words.summary else []
        for entry in words.entries[:shown]:
            blocks += [plain("section", "\n".join([entry.heading, *entry.lines])), link(entry.link, "Open the finding")]
        blocks += [plain("section", rest)] if (rest := words.left_out(shown)) else []
        blocks.append(link(words.link, "Open in driftlog"))
        return encode({"text": escape(words.title), "mrkdwn": False, "blocks": blocks})

    return fitted(body, len(words.entries), MAX_BODY_BYTES)


def teams(alert: Alert, _: Destination, base_url: str) -> bytes:
    words = in_words(alert, base_url)

    def block(text: str, **style: object) -> Json:
        escaped = cut(text, _TEAMS_LINE, partial(_TEAMS_MARKUP.sub, r"\\\g<0>"))
        return {"type": "TextBlock", "text": escaped, "wrap": True, **style}

    def body(shown: int) -> bytes:
        colour = "Good" if alert.is_all_clear else "Attention"
        blocks = [block(words.title, weight="Bolder", size="Medium", color=colour)]
        blocks += [block(words.summary)] if words.summary else []
        for entry in words.entries[:shown]:
            blocks.append(block(entry.heading, weight="Bolder", separator=True))
            blocks += [block(line, spacing="None") for line in entry.lines]
            blocks.append({"type": "TextBlock", "text": f"[Open the finding]({entry.link})", "spacing": "None"})
        blocks += [block(rest)] if (rest := words.left_out(shown)) else []
        card = {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "body": blocks,
            "actions": [{"type": "Action.OpenUrl", "title": "Open in driftlog", "url": words.link}],
            "msteams": {"width": "full"},
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        # In ASCII, so that the size measured here is the most that it can grow to.
        return json.dumps({"type": "message", "attachments": [attachment]}).encode()

    return fitted(body, len(words.entries), MAX_BODY_BYTES)


def pagerduty(alert: Alert, destination: Destination, base_url: str) -> bytes:
    # With the destination in the key, two of them on one service do not end each other's pages.
    key = f"driftlog/{destination.id}/{alert.stack}/{alert.topic}"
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
            f"{words.title}. {words.entries[0].heading if words.entries else words.summary}", _PAGERDUTY_SUMMARY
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


def _page_severity(alert: Alert) -> str:
    if alert.findings:
        return _PAGERDUTY_SEVERITIES.get(alert.severity, "error")
    return "warning" if alert.stack else "info"


@dataclass(frozen=True)
class Format:
    body: Callable[[Alert, Destination, str], bytes]
    # Messages a second that the service takes.
    rate: float | None = None
    # Answers that say this message will never be taken.
    refusals: tuple[int, ...] = (400, 413)


FORMATS: dict[WebhookFormat, Format] = {
    "standard": Format(standard, refusals=()),
    "slack": Format(slack, rate=1),
    "teams": Format(teams, rate=4),
    "pagerduty": Format(pagerduty, rate=2),
}
