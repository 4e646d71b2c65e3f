"""Verdicts and findings as Markdown, for a pull request comment."""

from collections.abc import Iterator, Sequence

from store.cli.findings.view import (
    APPLY_AGAIN,
    episode_of,
    failure_note,
    families,
    notes_on,
    suppressed_note,
    survival_of,
    unapplied_heading,
    unapplied_notes,
    unapplied_values,
    value_text,
)
from store.cli.text import counted
from store.contract.findings import Finding, Judgement, PlanWarning
from store.drift.labels import certainty_note, overwritten_note, proof_note, refutation_note
from store.drift.severity_levels import headline, severity_note
from store.pipeline.outcome import Outcome, open_severities
from store.values.markdown import code, code_block, prose
from store.values.paths import place_of

MAX_LENGTH = 60_000  # GitHub refuses a comment of over 65,536 characters.
MAX_LISTED = 20


def outcome_markdown(outcome: Outcome) -> str:
    judgement = outcome.judgement
    if judgement is None:
        opening = [prose(outcome.problem or "The daemon was away."), _warned(outcome)]
        return _document([], f"{outcome.stack}: no verdict", opening)
    changes = ", ".join(f"{count} to {action}" for action, count in judgement.changes.items() if action != "output")
    note = " ".join(filter(None, [outcome.problem, judgement.reason, changes and f"Plan: {changes}."]))
    failures = judgement.failures and f"**Warning** {prose(failure_note(judgement.failures))}"
    opening = [prose(note), failures or "", _warned(outcome), _warnings(judgement.warnings), _unapplied(judgement)]
    opening.append(suppressed_note(judgement.suppressed, code("driftlog findings --suppressed")))
    verdict = headline(judgement.verdict, len(open_severities(judgement)))
    return _document(judgement.findings, f"{outcome.stack}: {verdict}", opening)


def _warnings(warnings: Sequence[PlanWarning]) -> str:
    return _cut([f"- **Warning** {code(place_of(it.address, it.path))}: {prose(it.message)}" for it in warnings])


def _warned(outcome: Outcome) -> str:
    return f"Before the apply:\n\n{_warnings(outcome.warned)}" if outcome.warned else ""


def _unapplied(judgement: Judgement) -> str:
    lines = []
    for it in judgement.unapplied[:MAX_LISTED]:
        values = unapplied_values(it)
        words = [values and code(values), prose(" ".join(filter(None, [it.explanation, it.fix])))]
        lines.append(
            " ".join(filter(None, [f"- {code(place_of(it.address, it.path))}: {unapplied_notes(it)}.", *words]))
        )
    if unlisted := judgement.unapplied_total - len(lines):
        lines.append(f"- and {unlisted} more")
    return "\n".join([unapplied_heading(judgement), "", *lines]) if judgement.unapplied else ""


def findings_markdown(findings: Sequence[Finding], title: str, note: str = "") -> str:
    return _document(findings, title, [prose(note)])


def _document(findings: Sequence[Finding], title: str, opening: list[str]) -> str:
    parts, left_out = [f"### {prose(title)}", *filter(None, opening)], 0
    room = MAX_LENGTH - sum(map(len, parts))
    for root, followers in families(findings):
        section = "\n\n".join(filter(None, _section(root, followers)))
        if left_out or len(section) > room:
            left_out += 1 + len(followers)
        else:
            parts.append(section)
            room -= len(section) + 2
    if left_out:
        parts.append(f"{counted(left_out, 'more finding')} did not fit. `driftlog findings` lists all.")
    return "\n\n".join(parts) + "\n"


def _section(finding: Finding, followers: list[Finding]) -> Iterator[str]:
    yield f"#### {code(place_of(finding.address, finding.path))}: {prose(notes_on(finding))}"
    if finding.path or finding.before != finding.after:
        yield code_block(f"- {value_text(finding.before)}\n+ {value_text(finding.after)}", "diff")
    yield prose(finding.explanation or "")
    facts = [
        finding.fix and f"**Fix:** {prose(finding.fix)}",
        *(prose(refutation_note(it)) for it in finding.refuted),
        APPLY_AGAIN[finding.apply_again_helps],
        prose(severity_note(finding.severity, finding.severity_reason)),
        prose(certainty_note(finding.cause, finding.certainty, finding.rule)),
        finding.source and f"Source: {code(finding.source)}",
        finding.location and f"At {code(finding.location)}",
        episode_of(finding),
        survival_of(finding),
        prose(overwritten_note(finding.overwritten_by)),
    ]
    following = [f"- Follows from it: {code(place_of(it.address, it.path))}, {prose(notes_on(it))}" for it in followers]
    yield "\n".join([*(f"- {fact}" for fact in facts if fact), _cut(following)]).rstrip()
    if patch := finding.patch:
        yield prose(proof_note(patch))
        yield code_block("\n".join(patch.lines()), "diff")
        yield f"To take it, run {code(patch.command)} in the stack's folder."


def _cut(items: list[str]) -> str:
    rest = [f"- and {len(items) - MAX_LISTED} more"] if len(items) > MAX_LISTED else []
    return "\n".join([*items[:MAX_LISTED], *rest])
