"""A digest in words, as a summary and a few tables. The terminal, Markdown, CSV, alerts and pages all show these."""

from collections.abc import Iterator
from dataclasses import dataclass

from store.contract.digest import Digest, DigestApply, DigestFinding
from store.drift.labels import cause_label
from store.values.paths import place_of

_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))


@dataclass(frozen=True)
class Section:
    # The name of its list in the digest.
    name: str
    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    total: int


def title(digest: Digest) -> str:
    return f"Drift digest, {_minute(digest.since)} to {_minute(digest.until)} UTC"


def summary(digest: Digest) -> list[str]:
    totals, still_open = digest.totals, sum(digest.open.values())
    severities = ", ".join(f"{count} {name}" for name, count in digest.open.items() if count)
    lines = [
        f"Findings: {totals['opened']} opened, {totals['resolved']} resolved, {still_open} open now"
        + (f" ({severities})." if severities else "."),
        f"Stacks: {digest.stacks - totals['not_checked']} of {digest.stacks} checked.",
        f"Applies: {totals['failed_applies']} failed, {totals['unrecorded_applies']} outside the pipeline.",
    ]
    if took := digest.time_to_resolve:
        lines.insert(1, f"Time to resolve: median {span(took.median_seconds)}, longest {span(took.longest_seconds)}.")
    return lines


def sections(digest: Digest) -> Iterator[Section]:
    """Yield those that are not empty, with what needs action first."""
    finding, apply = ("Stack", "Resource", "Cause", "Severity"), ("Stack", "When", "Status", "Who", "Commit")
    tables: dict[str, tuple[str, tuple[str, ...], list[tuple[str, ...]]]] = {
        "repeat_offenders": (
            "Repeat offenders",
            (*finding, "Opened", "Now"),
            [(*_finding(it), f"{it.times} times", it.status) for it in digest.repeat_offenders],
        ),
        "failed_applies": ("Failed applies", apply, [*map(_apply, digest.failed_applies)]),
        "unrecorded_applies": ("Applies outside the pipeline", apply, [*map(_apply, digest.unrecorded_applies)]),
        "not_checked": (
            "Stacks not checked",
            ("Stack", "Last checked", "Why"),
            [(it.stack, _minute(it.last_checked or "never"), it.reason) for it in digest.not_checked],
        ),
        "mutes_ending": (
            "Mutes about to end",
            ("Stack", "Covers", "Ends", "By", "Reason"),
            [(it.stack, it.covers, _minute(it.until), it.actor, it.reason) for it in digest.mutes_ending],
        ),
        "opened": (
            "Opened",
            (*finding, "When", "Now"),
            [(*_finding(it), _minute(it.time), it.status) for it in digest.opened],
        ),
        "resolved": (
            "Resolved",
            (*finding, "Open for", "How"),
            [(*_finding(it), span(it.seconds_open), it.resolution or "") for it in digest.resolved],
        ),
    }
    for name, (heading, header, rows) in tables.items():
        if rows:
            yield Section(name, heading, header, rows, digest.totals[name])


def span(seconds: float | None) -> str:
    if seconds is None:
        return ""
    size, unit = next((it for it in _UNITS if seconds >= it[0]), (1, "s"))
    return f"{round(seconds / size, 1 if size > 60 else None):g} {unit}"


def _finding(it: DigestFinding) -> tuple[str, ...]:
    return it.stack, place_of(it.address, it.path), cause_label(it.cause, it.certainty), it.severity or ""


def _apply(it: DigestApply) -> tuple[str, ...]:
    return it.stack, _minute(it.time), it.status, it.who or "", (it.commit or "")[:7]


def _minute(time: str) -> str:
    return time[:16].replace("T", " ")
