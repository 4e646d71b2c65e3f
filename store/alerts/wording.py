"""An alert in plain words, and cutting it to a size. Each format escapes these words in its own way."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

import msgspec

from store.alerts.content import Alert
from store.alerts.model import CHANGED, DETECTED, PROVED, REFUTED, REMINDER, RESOLVED
from store.contract.digest import Digest
from store.contract.findings import EventFinding, Finding
from store.contract.fixes import ProvedPatch
from store.drift import digest_wording
from store.drift.labels import (
    cause_label,
    certainty_note,
    command_note,
    overwritten_note,
    proof_note,
    refutation_note,
    returns_note,
)
from store.drift.severity_levels import SEVERITIES, headline, level, severity_note
from store.events.envelope import SEVERAL_STACKS
from store.service.triage.finding_view import place
from store.values.redaction import display

MAX_FINDINGS_IN_WORDS = 10
MAX_DIGEST_ROWS = 5
MAX_VALUE_LENGTH = 200
MAX_LINE_LENGTH = 600
MAX_PATCH_LINES = 24
MAX_PATCH_LINE_LENGTH = 120

_STATES = {DETECTED: "new", CHANGED: "changed", RESOLVED: "resolved", REMINDER: "still open"}
_HEADLINES = {
    PROVED: "a plan has proved a fix",
    REFUTED: "a plan has refuted a remedy",
    "replan.overdue": "no replan followed the apply",
    "replan.overdue.cleared": "the replan has arrived",
    "check.failed": "the drift check failed",
    "check.failed.cleared": "the drift check works again",
    "check.overdue": "the drift check is overdue",
    "check.overdue.cleared": "the drift check has run again",
    "check.incomparable": "the drift check has work that it cannot judge",
    "check.incomparable.cleared": "the drift check can compare again",
    "lock.stale": "the lock has been held too long",
    "lock.stale.cleared": "the stale lock is gone",
    "apply.failed": "the apply failed",
    "apply.failed.cleared": "the failed apply is made good",
    "apply.unrecorded": "an apply ran outside the pipeline",
    "apply.unrecorded.cleared": "the apply outside the pipeline is accounted for",
    "source.unapplied": "merged commits are not applied",
    "source.unapplied.cleared": "no merged commit is waiting",
    "log.rewound": "the database went back, and its newest commits are lost",
    "webhook.test": "test message",
}
_UNPRINTABLE = dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)], " ")

encode = msgspec.json.Encoder(decimal_format="number").encode


@dataclass(frozen=True)
class FindingText:
    heading: str
    lines: list[str]
    link: str
    # The lines of a proved patch, which a format sets as code below the others.
    patch: list[str]


@dataclass(frozen=True)
class AlertText:
    title: str
    summary: str
    link: str
    entries: list[FindingText]
    total: int

    def left_out(self, shown: int) -> str:
        return f"{self.total - shown} more not shown." if self.total > shown else ""


def in_words(alert: Alert, base_url: str) -> AlertText:
    if alert.digest:
        return _digest_text(alert.digest, base_url)
    listed = [(kind, finding) for kind, findings in alert.findings.items() for finding in findings]
    listed.sort(key=lambda it: (it[0] == RESOLVED, level(it[1].severity)))
    counts = ", ".join(f"{len(found)} {_STATES[kind]}" for kind, found in alert.findings.items() if kind in _STATES)
    what = f"{counts} finding{'s' * (len(listed) > 1)}" if counts else _HEADLINES.get(alert.type, alert.type)
    what += f" ({alert.severity})" if alert.severity in SEVERITIES else ""
    verdict = alert.data.get("verdict") and headline(alert.data["verdict"], len(alert.still_open))
    summary = " ".join(filter(None, [verdict and f"Verdict: {verdict}.", alert.data.get("reason"), _error(alert)]))
    entries = [_entry(kind, finding, base_url) for kind, finding in listed[:MAX_FINDINGS_IN_WORDS]]
    title = f"{alert.stack if _is_one(alert.stack) else 'driftlog'}: {what}"
    return AlertText(title, _line(summary), stack_link(base_url, alert.stack), entries, len(listed))


def _digest_text(digest: Digest, base_url: str) -> AlertText:
    entries = []
    for section in digest_wording.sections(digest):
        rows = [cut(_line(", ".join(filter(None, row))), 250) for row in section.rows[:MAX_DIGEST_ROWS]]
        rest = [f"And {section.total - len(rows)} more."] * (section.total > len(rows))
        entries.append(FindingText(f"{section.title}: {section.total}", [*rows, *rest], "", []))
    summary = " ".join(digest_wording.summary(digest))
    return AlertText(digest_wording.title(digest), summary, stack_link(base_url, ""), entries, len(entries))


def _error(alert: Alert) -> str:
    """The first error of a failed apply. The count goes before it, where no cut can take it."""
    if not alert.data.get("errors"):
        return ""
    first, count = alert.data["errors"][0], alert.data["error_count"]
    where = f" on {cut(first['address'], 200)}" if first["address"] else ""
    rest = " (the rest may quote a secret, and is in the job's log)" * first["redacted"]
    return f"{f'First of {count} errors' if count > 1 else 'Error'}{where}: {first['message']}{rest}"


def _is_one(stack: str) -> bool:
    return stack not in ("", SEVERAL_STACKS)


def stack_link(base_url: str, stack: str) -> str:
    return f"{base_url}/ui/stacks/{quote(stack)}" if _is_one(stack) else f"{base_url}/ui/"


def finding_link(base_url: str, finding: EventFinding) -> str:
    return f"{base_url}/ui/findings/{finding.id}"


def cut(text: str, limit: int, escape: Callable[[str], str] = str) -> str:
    """Measured after escaping and in UTF-16 units, as the strictest receiver does, and never cut inside an escape."""

    def size(kept: int) -> int:
        return len(escape(text[:kept]).encode("utf-16-le", "replace")) // 2

    if len(text) <= limit and size(limit) <= limit:
        return escape(text)
    return escape(text[: bisect_right(range(1, limit), limit - 1, key=size)]) + "…"


def fitted(body: Callable[[int], bytes], count: int, limit: int) -> bytes:
    """The body with as many of its `count` items as fit."""
    if len(whole := body(count)) <= limit:
        return whole
    return body(bisect_right(range(1, count), limit, key=lambda shown: len(body(shown))))


def value_text(value: object) -> str:
    return cut(display(value, fingerprints=True), MAX_VALUE_LENGTH)


def _entry(kind: str, finding: Finding, base_url: str) -> FindingText:
    cause, certainty = finding.cause, finding.certainty
    notes = [cause_label(cause, certainty), _STATES.get(kind, "still open")]
    patch = None if kind == RESOLVED else finding.patch
    if kind == RESOLVED:
        notes.append("overwritten" if finding.overwritten_by else finding.resolution or "")
        lines: list[str | None] = [overwritten_note(finding.overwritten_by)]
    else:
        notes += ["forces replacement"] * finding.replaces
        lines = [
            f"{value_text(finding.before)} → {value_text(finding.after)}" if finding.path else "",
            finding.explanation,
            cut(severity_note(finding.severity, finding.severity_reason), 200),
            certainty_note(cause, certainty, finding.rule),
            f"{returns_note(finding.returns)} Open since {finding.open_since[:19]}Z."
            if finding.returns and finding.open_since
            else "",
            finding.fix and f"Fix: {finding.fix}",
            finding.location and f"At: {finding.location}",
            *map(refutation_note, finding.refuted if kind == REFUTED else ()),
            *((proof_note(patch), command_note(patch)) if patch else ()),
        ]
    heading = _line(f"{cut(place(finding), 300)} ({', '.join(notes)})")
    code = _patch_lines(patch) if patch else []
    return FindingText(heading, [_line(line) for line in lines if line], finding_link(base_url, finding), code)


def _patch_lines(patch: ProvedPatch) -> list[str]:
    lines = patch.lines()
    shown = [cut(line.translate(_UNPRINTABLE), MAX_PATCH_LINE_LENGTH) for line in lines[:MAX_PATCH_LINES]]
    return shown + ["… The finding's page has the rest."] * (len(lines) > len(shown))


def _line(text: str) -> str:
    return cut(text.translate(_UNPRINTABLE), MAX_LINE_LENGTH)
