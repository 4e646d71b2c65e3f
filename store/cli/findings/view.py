"""Verdicts and findings as text."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from store.cli.text import counted, printable, short_time, styled
from store.contract.findings import Finding, Judgement, MuteSummary, Suppressed, Unapplied
from store.contract.fixes import ProvedPatch
from store.drift.labels import (
    cause_label,
    certainty_note,
    command_note,
    overwritten_note,
    proof_note,
    refutation_note,
    returns_note,
)
from store.drift.severity_levels import headline, severity_note
from store.pipeline.outcome import open_severities
from store.values.paths import place_of
from store.values.redaction import display

MAX_VALUE_LENGTH = 200  # `--json` has the whole value.
MAX_NAMED_FAILURES = 20
MAX_UNAPPLIED = 50
_COLOURS = {"converged": "green", "not-converged": "red", "external-drift": "red", "apply-failed": "red"}
APPLY_AGAIN = {True: "Applying again will help.", False: "Applying again will not help.", None: ""}


def verdict_lines(stack: str, judgement: Judgement) -> Iterator[str]:
    words = headline(judgement.verdict, len(open_severities(judgement)))
    verdict = styled(f"{stack}: {words}", _COLOURS.get(words, "yellow"), bold=True)
    yield f"{verdict}. {printable(judgement.reason)}".rstrip()
    yield from finding_lines(judgement.findings)
    yield from _unapplied_lines(judgement)
    if judgement.suppressed:
        yield from ("", suppressed_note(judgement.suppressed, f"`driftlog findings --suppressed --stack {stack}`"))


def _unapplied_lines(judgement: Judgement) -> Iterator[str]:
    listed = judgement.unapplied[:MAX_UNAPPLIED]
    if listed:
        yield from ("", unapplied_heading(judgement))
    for it in listed:
        yield f"  {styled(place_of(it.address, it.path), bold=True)}  {styled(unapplied_notes(it), 'yellow')}"
        details = [unapplied_values(it), it.explanation, it.fix and f"Fix: {it.fix}"]
        yield from (f"    {printable(detail)}" for detail in details if detail)
    if listed and (unlisted := judgement.unapplied_total - len(listed)):
        yield f"  And {unlisted} more."


def unapplied_heading(judgement: Judgement) -> str:
    return f"{counted(judgement.unapplied_total, 'planned change')} that no drift explains:"


def unapplied_notes(change: Unapplied) -> str:
    cause = change.cause and cause_label(change.cause, change.certainty)
    return ", ".join(filter(None, [change.kind, cause, "forces replacement" if change.replaces else ""]))


def unapplied_values(change: Unapplied) -> str:
    if change.path or change.address.startswith("output."):
        return f"{value_text(change.before)} -> {value_text(change.after)}"
    return "to be created" if change.before is None else "to be deleted" if change.after is None else ""


def suppressed_note(count: int, command: str) -> str:
    return f"Left out as noise: {counted(count, 'change')}. See {command}." if count else ""


def failure_note(addresses: Sequence[str]) -> str:
    if not addresses:
        return ""
    named = ", ".join(address or "the plan as a whole" for address in addresses[:MAX_NAMED_FAILURES])
    more = f" and {len(addresses) - MAX_NAMED_FAILURES} more" if len(addresses) > MAX_NAMED_FAILURES else ""
    return (
        f"A fault in driftlog cost the explanation of {named}{more}. "
        "No finding there was resolved, and drift there may have been missed."
    )


def suppressed_lines(suppressed: Sequence[Suppressed]) -> Iterator[str]:
    for it in suppressed:
        yield ""
        yield f"  {styled(place_of(it.address, it.path), bold=True)}  {styled(it.rule, 'yellow')}"
        yield printable(f"    {value_text(it.before)} -> {value_text(it.after)}")
        yield printable(f"    {it.reason}")
    if suppressed and (unlisted := suppressed[0].total - len(suppressed)) > 0:
        yield from ("", f"  And {unlisted} more, which were counted but not kept.")


def warning_lines(judgement: Judgement) -> Iterator[str]:
    for warning in judgement.warnings:
        yield styled(f"Warning: {place_of(warning.address, warning.path)}: {warning.message}", "yellow")
    if judgement.failures:
        yield styled(f"Warning: {failure_note(judgement.failures)} The daemon's log has the fault.", "yellow")


def finding_lines(findings: Sequence[Finding]) -> Iterator[str]:
    """Prints each root, with what follows from it indented below."""
    for root, followers in families(findings):
        yield ""
        yield from (f"  {line}" for line in _describe(root))
        for follower in followers:
            yield from (f"      {line}" for line in _describe(follower))


def families(findings: Sequence[Finding]) -> list[tuple[Finding, list[Finding]]]:
    roots = {finding.id for finding in findings if finding.root is None}
    followers: dict[str | None, list[Finding]] = {}
    for finding in findings:
        followers.setdefault(finding.root if finding.root in roots else None, []).append(finding)
    return [(root, followers.get(root.id, [])) for root in followers.get(None, [])]


def notes_on(finding: Finding) -> str:
    notes = [
        cause_label(finding.cause, finding.certainty),
        "forces replacement" if finding.replaces else "",
        "" if finding.planned else "not in the plan",
        "" if finding.status == "open" else finding.status,
    ]
    return ", ".join(filter(None, notes))


def _describe(finding: Finding) -> Iterator[str]:
    place = styled(place_of(finding.address, finding.path), bold=True)
    yield f"{place}  {styled(notes_on(finding), 'yellow')}"
    history = [
        f"Finding {finding.id}, first seen {short_time(finding.first_seen)}.",
        episode_of(finding),
        survival_of(finding),
        APPLY_AGAIN[finding.apply_again_helps],
    ]
    details = [
        f"{value_text(finding.before)} -> {value_text(finding.after)}"
        if finding.path or finding.before != finding.after
        else "",
        finding.explanation,
        severity_note(finding.severity, finding.severity_reason),
        certainty_note(finding.cause, finding.certainty, finding.rule),
        finding.source and f"Source: {finding.source}",
        finding.location and f"At: {finding.location}",
        finding.mute and f"Muted by {finding.mute['actor']}{_until(finding.mute)}: {finding.mute['reason']}",
        overwritten_note(finding.overwritten_by),
        finding.fix and f"Fix: {finding.fix}",
        *map(refutation_note, finding.refuted),
        *(_patch_lines(finding.patch) if finding.patch else ()),
        " ".join(filter(None, history)),
    ]
    yield from (f"  {printable(detail)}" for detail in details if detail)


def _patch_lines(patch: ProvedPatch) -> list[str]:
    return [proof_note(patch), *(f"  {line}" for line in patch.lines()), command_note(patch)]


def episode_of(finding: Finding) -> str:
    if not finding.returns:
        return ""
    commit = f" at commit {commit[:8]}" if (commit := finding.opened_by.get("commit")) else ""
    return f"{returns_note(finding.returns)} It last opened {short_time(finding.open_since)}{commit}."


def survival_of(finding: Finding) -> str:
    survived = finding.applies_survived
    return f"It has survived {counted(survived, 'apply', 'applies')}." if survived else ""


def _until(mute: MuteSummary) -> str:
    return f" until {short_time(mute['until'])}" if mute.get("until") else ""


def value_text(value: object) -> str:
    text = display(value, fingerprints=True)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}... ({len(text)} characters)"


def around_difference(*texts: str) -> list[str]:
    """Cut long texts at the same place, so that what is left of each shows where they first differ."""
    shared = sum(1 for _ in takewhile(lambda it: len(set(it)) == 1, zip(*texts, strict=False))) if texts[1:] else 0
    start = shared - MAX_VALUE_LENGTH // 4 if shared > MAX_VALUE_LENGTH * 3 // 4 else 0
    end = start + MAX_VALUE_LENGTH
    return [f"{'…' * bool(start)}{text[start:end]}{'…' * (len(text) > end)}" for text in texts]
