"""Findings as Markdown."""

from collections.abc import Iterator, Sequence

from store.cli.findings.view import (
    APPLY_AGAIN,
    episode_of,
    families,
    notes_on,
    survival_of,
    value_text,
)
from store.cli.text import counted
from store.contract.findings import Finding
from store.drift.labels import certainty_note, overwritten_note, proof_note, refutation_note
from store.drift.severity_levels import severity_note
from store.values.markdown import code, code_block, prose
from store.values.paths import place_of

MAX_LENGTH = 60_000  # GitHub refuses a comment of over 65,536 characters.
MAX_LISTED = 20


def findings_markdown(findings: Sequence[Finding], title: str, note: str = "") -> str:
    parts = [f"### {prose(title)}", *filter(None, [prose(note)])]
    return "\n\n".join([*parts, *finding_sections(findings, MAX_LENGTH - sum(map(len, parts)))]) + "\n"


def finding_sections(findings: Sequence[Finding], room: int) -> Iterator[str]:
    left_out = 0
    for root, followers in families(findings):
        section = "\n\n".join(filter(None, _section(root, followers)))
        if left_out or len(section) > room:
            left_out += 1 + len(followers)
        else:
            yield section
            room -= len(section) + 2
    if left_out:
        yield f"{counted(left_out, 'more finding')} did not fit. `driftlog findings` lists all."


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
    yield "\n".join([*(f"- {fact}" for fact in facts if fact), cut_list(following)]).rstrip()
    if patch := finding.patch:
        yield prose(proof_note(patch))
        yield code_block("\n".join(patch.lines()), "diff")
        yield f"To take it, run {code(patch.command)} in the stack's folder."


def cut_list(items: list[str], limit: int = MAX_LISTED) -> str:
    rest = [f"- and {len(items) - limit} more"] if len(items) > limit else []
    return "\n".join([*items[:limit], *rest])
