"""A run as Markdown, for a pull request comment or a step summary. What can least be undone comes first."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from store.cli.findings.markdown import MAX_LENGTH, MAX_LISTED, cut_list, finding_sections
from store.cli.findings.view import (
    around_difference,
    failure_note,
    suppressed_note,
    unapplied_heading,
    unapplied_notes,
    unapplied_values,
)
from store.cli.text import counted
from store.contract.changes import PlannedAttribute, PlannedResource
from store.contract.findings import Judgement, PlanWarning
from store.drift.severity_levels import headline
from store.pipeline.outcome import APPLY_SUCCEEDED, AppliedChange, Outcome, RunError, open_severities
from store.terraform.plan import ACTION_ORDER
from store.values.markdown import code, code_block, folded, prose
from store.values.paths import place_of
from store.values.redaction import display

# More than a comment has room for.
MAX_CHANGES = 1000
_MAX_ERRORS, _MAX_ERROR_LENGTH = 10, 2000
_MAX_ATTRIBUTES = 30
_ROOM_FOR_ENDINGS = 1000
_UNSET = (None, {"absent": True})
_VERBS = {"delete": "destroy"}
_DESTRUCTIVE = ("delete", "replace")
_WARNINGS = {"undoes": "Drift that this would undo", "leftover": "Will not converge", "check": "Failing checks"}


def run_comment(outcome: Outcome, changes: Sequence[PlannedResource] = ()) -> str:
    """`changes` are those of a plan that someone is to review."""
    judgement = outcome.judgement
    parts = [f"### {prose(outcome.stack)}: {prose(_title(outcome))}", prose(_note(outcome)), *_errors(outcome.errors)]
    parts.append(f"Before the apply:\n\n{_warning_list(outcome.warned)}" if outcome.warned else "")
    later = [*_warnings(judgement), _unapplied(judgement, has_changes=bool(changes))] if judgement else []
    if judgement:
        later.append(suppressed_note(judgement.suppressed, code("driftlog findings --suppressed")))

    def room(share: float) -> int:
        return int((MAX_LENGTH - _ROOM_FOR_ENDINGS - sum(len(it) + 2 for it in (*parts, *later))) * share)

    parts += _applied(outcome.applied, room(0.4))
    total = sum(judgement.changes.values()) if judgement and changes else len(changes)
    parts += _by_action(changes, total, room(0.5))
    if judgement and judgement.findings:
        later += ["#### Open findings of this stack"] * judgement.speculative
        details = _attributes(changes, room(0.5))
        parts, later = [*parts, details, *later], []
        parts += finding_sections(judgement.findings, room(1))
    else:
        parts += [_attributes(changes, room(1)), *later]
    return "\n\n".join(filter(None, parts)) + "\n"


def _title(outcome: Outcome) -> str:
    judgement = outcome.judgement
    if outcome.errors and not outcome.apply:
        return "the plan failed"
    if outcome.errors and not (outcome.problem or "").startswith(APPLY_SUCCEEDED):
        return "apply-failed"
    if judgement is None:
        return "no verdict"
    if judgement.speculative:
        return _counts(judgement) or ("only outputs change" if judgement.changes else "no changes")
    return headline(judgement.verdict, len(open_severities(judgement)))


def _note(outcome: Outcome) -> str:
    judgement = outcome.judgement
    if judgement is None:
        return outcome.problem or "The daemon was away."
    if judgement.speculative or (outcome.errors and not outcome.apply):
        return outcome.problem or ""
    counts = _counts(judgement)
    return " ".join(filter(None, [outcome.problem, judgement.reason, counts and f"Plan: {counts}."]))


def _counts(judgement: Judgement) -> str:
    actions = sorted(judgement.changes.keys() - {"output"}, key=_rank)
    return ", ".join(f"{judgement.changes[action]} to {_VERBS.get(action, action)}" for action in actions)


def _rank(action: str) -> int:
    return ACTION_ORDER.index(action) if action in ACTION_ORDER else -1


def _errors(errors: Sequence[RunError]) -> Iterator[str]:
    for error in errors[:_MAX_ERRORS]:
        text = error.text or error.summary
        yield code_block(text if len(text) <= _MAX_ERROR_LENGTH else text[:_MAX_ERROR_LENGTH] + "…")
    if any(it.redacted for it in errors):
        yield "What may quote a secret is left out. The job's log has the whole text."
    if len(errors) > _MAX_ERRORS:
        yield f"And {counted(len(errors) - _MAX_ERRORS, 'more error')}."


def _applied(applied: Sequence[AppliedChange], room: int) -> Iterator[str]:
    statuses = Counter(it.status for it in applied)
    in_order = sorted(applied, key=lambda it: (it.status == "done", it.status == "skipped", _rank(it.action)))
    lines = [f"- {code(it.address)}: {prose(_VERBS.get(it.action, it.action))}, {it.status}" for it in in_order]
    if lines:
        yield "**Applied:** " + ", ".join(f"{count} {status}" for status, count in statuses.items())
        yield cut_list(lines, _fitting(lines, room))


def _by_action(changes: Sequence[PlannedResource], total: int, room: int) -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for it in changes:
        groups.setdefault("output" if it.address.startswith("output.") else it.action, []).append(_line(it))
    shown = 0
    for action, lines in groups.items():
        kept = lines[: _fitting(lines, room)]
        if not kept:
            break
        shown, room = shown + len(kept), room - sum(len(it) + 1 for it in kept) - 100
        title = "Outputs" if action == "output" else _VERBS.get(action, action).capitalize()
        if action in _DESTRUCTIVE or len(kept) <= MAX_LISTED:
            yield f"#### {':warning: ' * (action in _DESTRUCTIVE)}{prose(title)}\n\n" + "\n".join(kept)
        else:
            yield folded(f"{title}: {len(lines)}", "\n".join(kept))
        if len(kept) < len(lines):
            break
    if shown < total:
        yield f"{counted(total - shown, 'more change')} did not fit. The job's log has the whole plan."


def _line(change: PlannedResource) -> str:
    forcing = [code(it.path) for it in change.attributes if it.replaces]
    changed = [code(it.path) for it in change.attributes if it.path] if change.action == "update" else []
    notes = [
        change.reason,
        forcing and f"forced by {_few(forcing, len(forcing))}",
        changed and _few(changed, change.attributes_total),
        change.previous_address and f"moved from {code(change.previous_address)}",
        change.deposed and "a deposed object",
        change.imports and change.action != "import" and "imported",
    ]
    said = "; ".join(str(it) for it in notes if it)
    return f"- {code(change.address)}{': ' if said else ''}{said}"


def _few(names: list[str], total: int) -> str:
    return ", ".join(names[:3]) + (f" and {total - 3} more" if total > 3 else "")


def _attributes(changes: Sequence[PlannedResource], room: int) -> str:
    """A destroy's values would bury the rest, and say nothing that its address does not."""
    listed = [it for it in changes if it.attributes and it.action not in ("delete", "forget", "read")]
    blocks = ["\n".join(_attribute_lines(it)) for it in listed]
    kept = blocks[: _fitting(blocks, room - 200)]
    rest = f"\n\nThose of {counted(len(blocks) - len(kept), 'more change')} did not fit." * (len(kept) < len(blocks))
    return folded("Changed attributes", code_block("\n".join(kept), "diff") + rest) if kept else ""


def _attribute_lines(change: PlannedResource) -> Iterator[str]:
    yield f"@@ {change.address}: {_VERBS.get(change.action, change.action)} @@"
    for it in change.attributes[:_MAX_ATTRIBUTES]:
        yield from _sides(it)
    if change.attributes_total > _MAX_ATTRIBUTES:
        yield f"  and {change.attributes_total - _MAX_ATTRIBUTES} more"


def _sides(attribute: PlannedAttribute) -> Iterator[str]:
    name, note = f"{attribute.path} = " if attribute.path else "", "  # forces replacement" * attribute.replaces
    sides = [(sign, it) for sign, it in (("-", attribute.before), ("+", attribute.after)) if it not in _UNSET]
    texts = around_difference(*(display(it, fingerprints=True) for _, it in sides))
    for number, ((sign, _), text) in enumerate(zip(sides, texts, strict=True), 1):
        yield f"{sign} {name}{text}{note * (number == len(sides))}"


def _fitting(lines: Sequence[str], room: int) -> int:
    return bisect_right(list(accumulate(len(it) + 1 for it in lines)), room)


def _warnings(judgement: Judgement) -> Iterator[str]:
    if judgement.failures:
        yield f"**Warning** {prose(failure_note(judgement.failures))}"
    for kind in dict.fromkeys([*_WARNINGS, *(it.kind for it in judgement.warnings)]):
        if own := [it for it in judgement.warnings if it.kind == kind]:
            yield f"#### {_WARNINGS.get(kind, 'Warnings')}\n\n{_warning_list(own)}"


def _warning_list(warnings: Sequence[PlanWarning]) -> str:
    return cut_list([f"- {code(place_of(it.address, it.path))}: {prose(it.message[:500])}" for it in warnings])


def _unapplied(judgement: Judgement, *, has_changes: bool) -> str:
    if has_changes or not judgement.unapplied:
        return ""
    lines = []
    for it in judgement.unapplied[:MAX_LISTED]:
        values = unapplied_values(it)
        words = [values and code(values), prose(" ".join(filter(None, [it.explanation, it.fix])))]
        lines.append(
            " ".join(filter(None, [f"- {code(place_of(it.address, it.path))}: {unapplied_notes(it)}.", *words]))
        )
    if unlisted := judgement.unapplied_total - len(lines):
        lines.append(f"- and {unlisted} more")
    return "\n".join([unapplied_heading(judgement), "", *lines])
