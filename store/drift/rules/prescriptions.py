"""A conclusion's remedies once the provider files have had their say."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase

from msgspec.structs import replace

from store.drift.causes import Cause
from store.drift.changes.access import widening
from store.drift.changes.attribute_change import AttributeChange
from store.drift.providers.entries import Entry, Prescription
from store.drift.remedies import ProposedRemedy, holds_objects, say, unworded
from store.drift.rules.edits import adopt, ignore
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
    fitting = (it for it in entry.remedies if _fits(it, change, cause))
    edits = [edit for it in fitting for edit in _prescribed(it, change, cause, remedies)]
    # Whatever the advice, the user may still choose to keep what someone else has done.
    optional = [it for it in remedies if it.adopts and cause == "changed-outside"]
    if "ignore_changes" in advice:
        optional += [replace(it, prescribed=False) for it in _ignoring(change, cause, remedies)]
    optional = [it for it in optional if all(it.action != edit.action for edit in edits)]
    ordered = [unworded(it) for it in sorted([*edits, *optional], key=lambda it: it.action == "ignore")]
    if edits or (ordered and remedies[:1] and remedies[0].action == ordered[0].action == "ignore"):
        return [replace(ordered[0], note=(advice,)), *ordered[1:]]
    return [say("manual", advice), *ordered]


def _ignoring(change: AttributeChange, cause: Cause, remedies: Sequence[ProposedRemedy]) -> list[ProposedRemedy]:
    """Of two owners, only the rule knows which must give way."""
    own = [it for it in remedies if it.action == "ignore"]
    return own or ([ignore(change)] if change.path and cause != "ownership-conflict" and not widening(change) else [])


def _last_resort(change: AttributeChange, cause: Cause, remedies: Sequence[ProposedRemedy]) -> list[ProposedRemedy]:
    """Offer `ignore_changes` to one who asks for it, without advising it."""
    if cause not in _MAY_BE_IGNORED or not change.path or any(it.action == "ignore" for it in remedies):
        return []
    is_managed = change.entry.mode == "managed" and not change.address.startswith("output.")
    return [unworded(ignore(change))] if is_managed and (cause == "volatile-value" or not widening(change)) else []


def _fits(prescription: Prescription, change: AttributeChange, cause: Cause) -> bool:
    return fnmatchcase(change.entry.type, prescription.on) and cause in (prescription.causes or (cause,))


def _prescribed(
    prescription: Prescription, change: AttributeChange, cause: Cause, remedies: Sequence[ProposedRemedy]
) -> Iterator[ProposedRemedy]:
    action, path = prescription.action, prescription.path or render_path(change.written_path)
    own = next((it for it in remedies if it.action == action), None)
    if action == "set" and prescription.value is not None:
        value = _value(prescription, change)
        address = f"provider.{change.entry.type.partition('_')[0]}" if prescription.in_provider else change.address
        edit = None if value is ABSENT else ProposedRemedy("set", address, path, value, prescribed=True)
    elif action == "set" and not own and change.path and cause != "plan-mismatch":
        edit = replace(adopt(change, ""), prescribed=True)
    elif action in ("set", "forget"):
        edit = own and replace(own, prescribed=True)
    elif action == "unset" and not prescription.path and holds_objects(change.after):
        # The entry is about an argument inside these blocks, and the blocks themselves must stay.
        edit = None
    elif action == "ignore" and own:
        # The rule knows which of two resources must give way, and whether that would hide a stranger's change too.
        edit = replace(own, path=prescription.path or own.path)
    else:
        edit = (
            ProposedRemedy(action, change.address, path, target=prescription.target, prescribed=True) if path else None
        )
    if edit:
        adopts = prescription.adopts or edit.widens or action == "forget"
        yield replace(edit, adopts=adopts, needs_apply=edit.needs_apply or prescription.needs_apply)


def _value(prescription: Prescription, change: AttributeChange) -> Value:
    if not prescription.times:
        value: Value = prescription.value
        return value
    factor = value_at(change.context.after(change.entry), parse_path(prescription.times))
    return int(prescription.value * factor) if isinstance(factor, int | Decimal) else ABSENT
