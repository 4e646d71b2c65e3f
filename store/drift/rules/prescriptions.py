"""A conclusion's remedies once the provider files have had their say."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fnmatch import fnmatchcase

from store.drift.causes import Cause
from store.drift.changes.access import widening
from store.drift.changes.attribute_change import AttributeChange
from store.drift.providers.entries import Entry, Prescription
from store.drift.remedies import ProposedRemedy, say, unworded
from store.drift.rules.edits import ignore
from store.values.model import ABSENT, Value
from store.values.paths import parse_path, render_path, value_at

# With these causes the service has what the user meant, so hiding the diff loses only later edits.
_MAY_BE_IGNORED = ("normalization", "server-default", "volatile-value")


def advised(
    change: AttributeChange, cause: Cause, remedies: Sequence[ProposedRemedy], entries: Sequence[Entry]
) -> Sequence[ProposedRemedy]:
    """Return the rule's remedies, or else the advice of the last entry that has some, with the edits behind it."""
    entry = next((it for it in reversed(entries) if it.advice), None)
    if entry is None:
        return [*remedies, *_last_resort(change, cause, remedies)]
    advice = str(entry.advice)
    edits = [edit for it in entry.remedies if _fits(it, change, cause) for edit in _prescribed(it, change, remedies)]
    if not edits and remedies and remedies[0].action == "ignore" and "ignore_changes" in advice:
        edits = [replace(remedies[0], prescribed=False)]
    if edits:
        first, *rest = map(unworded, sorted(edits, key=lambda it: it.action == "ignore"))
        return [replace(first, note=(advice,)), *rest]
    # Whatever the advice, the user may still choose to keep what someone else has done.
    kept = [unworded(it) for it in remedies if it.adopts and cause == "changed-outside"]
    return [say("manual", advice), *kept]


def _last_resort(change: AttributeChange, cause: Cause, remedies: Sequence[ProposedRemedy]) -> list[ProposedRemedy]:
    """Offer `ignore_changes` to one who asks for it, without advising it."""
    if cause not in _MAY_BE_IGNORED or not change.path or any(it.action == "ignore" for it in remedies):
        return []
    is_managed = change.entry.mode == "managed" and not change.address.startswith("output.")
    return [unworded(ignore(change))] if is_managed and (cause == "volatile-value" or not widening(change)) else []


def _fits(prescription: Prescription, change: AttributeChange, cause: Cause) -> bool:
    return fnmatchcase(change.entry.type, prescription.on) and cause in (prescription.causes or (cause,))


def _prescribed(
    prescription: Prescription, change: AttributeChange, remedies: Sequence[ProposedRemedy]
) -> Iterator[ProposedRemedy]:
    action, path = prescription.action, prescription.path or render_path(change.written_path)
    own = next((it for it in remedies if it.action == action), None)
    if action == "set" and prescription.value is not None:
        value = _value(prescription, change)
        edit = None if value is ABSENT else ProposedRemedy("set", change.address, path, value, prescribed=True)
    elif action in ("set", "forget"):
        edit = own and replace(own, prescribed=True)
    elif action == "ignore" and own:
        # The rule knows which of two resources must give way, and whether that would hide a stranger's change too.
        edit = replace(own, path=prescription.path or own.path)
    else:
        edit = ProposedRemedy(action, change.address, path, prescribed=True) if path else None
    if edit:
        adopts = prescription.adopts or edit.widens or action == "forget"
        yield replace(edit, adopts=adopts, needs_apply=edit.needs_apply or prescription.needs_apply)


def _value(prescription: Prescription, change: AttributeChange) -> Value:
    if not prescription.times:
        value: Value = prescription.value
        return value
    factor = value_at(change.context.after(change.entry), parse_path(prescription.times))
    return int(prescription.value * factor) if isinstance(factor, int | Decimal) else ABSENT
