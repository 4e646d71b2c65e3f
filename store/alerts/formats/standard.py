"""Signed JSON for any program, in the form that Standard Webhooks advises."""

from typing import cast

from msgspec.structs import asdict, replace

from store.alerts.content import Alert
from store.alerts.formats.base import MAX_BODY_BYTES, Format
from store.alerts.model import Destination
from store.alerts.wording import cut, encode, finding_link, fitted, stack_link, value_text
from store.contract.alerts import WebhookData, WebhookFinding, WebhookMessage
from store.contract.digest import Digest
from store.contract.findings import EventFinding
from store.drift.severity_levels import level
from store.service.fields import Json

MAX_FINDING_BYTES = 6000
_MAX_LISTED = 1000  # This is more than fit, and spares encoding a huge plan whole.


class Standard(Format):
    refusals = ()

    def body(self, alert: Alert, destination: Destination, base_url: str) -> bytes:
        if alert.digest:
            return _digest_body(alert, alert.digest, base_url)
        data: Json = alert.data | {"stack": alert.stack or None, "link": stack_link(base_url, alert.stack)}
        data |= {"severity": alert.severity} if alert.findings else {}
        for kind, findings in alert.findings.items():
            data["findings" if kind == alert.type else kind.removeprefix("drift.")] = findings
        lists = sorted(
            (key for key, value in data.items() if isinstance(value, list)), key=lambda key: key != "findings"
        )
        total = sum(len(data[key]) for key in lists)
        items = [(key, item) for key in lists for item in data[key]]
        if alert.findings:
            # What does not fit is the least severe, whether it is new or changed.
            items.sort(key=lambda it: (it[0] == "resolved", level(it[1].severity)))
        del items[_MAX_LISTED:]
        items = [
            (key, _webhook_finding(it, base_url) if alert.findings or key == "findings" else it) for key, it in items
        ]

        def with_first(shown: int) -> bytes:
            kept = {key: [item for owner, item in items[:shown] if owner == key] for key in lists}
            # The event's own fields differ by its type, and pass through beside those that `WebhookData` names.
            fields = cast(WebhookData, data | kept | {"omitted": total - shown})
            return encode(WebhookMessage(type=alert.type, timestamp=alert.time, data=fields))

        return fitted(with_first, len(items), MAX_BODY_BYTES)


def _digest_body(alert: Alert, digest: Digest, base_url: str) -> bytes:
    """Every list is cut to the same length, so that a long one crowds out no other."""

    def with_first(shown: int) -> bytes:
        kept = {name: getattr(digest, name)[:shown] for name in digest.totals}
        omitted = sum(digest.totals.values()) - sum(map(len, kept.values()))
        data = WebhookData(stack=None, link=stack_link(base_url, ""), omitted=omitted, report=replace(digest, **kept))
        return encode(WebhookMessage(type=alert.type, timestamp=alert.time, data=data))

    return fitted(with_first, max(len(getattr(digest, name)) for name in digest.totals), MAX_BODY_BYTES)


def _webhook_finding(finding: EventFinding, base_url: str) -> WebhookFinding:
    """One huge value must not crowd out the root cause, or the other findings."""
    fields = asdict(finding)
    if len(encode(finding)) > MAX_FINDING_BYTES:
        fields |= {key: cut(value, 600) for key, value in fields.items() if isinstance(value, str)}
        fields |= {"before": value_text(finding.before), "after": value_text(finding.after)}
        fields |= {"trail": {}, "route": [], "remedies": [], "evidence": [], "cut": True}
        fields |= {"refuted": [replace(it, reason=cut(it.reason, 200)) for it in finding.refuted]}
        if (patch := finding.patch) and len(encode(patch)) > MAX_FINDING_BYTES:
            fields["patch"] = replace(patch, diff=cut(patch.diff, 1000), summary=cut(patch.summary, 600), redacted=True)
    return WebhookFinding(**fields, link=finding_link(base_url, finding))
