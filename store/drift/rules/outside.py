"""What no recorded apply did: `changed-outside` and `deleted-outside`."""

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike, is_zero
from store.drift.remedies import ProposedRemedy, say
from store.drift.rules.conclusion import Conclusion
from store.drift.rules.edits import adopt
from store.drift.rules.upstream import changed_input
from store.drift.rules.wording import remainder
from store.terraform.addresses import without_keys
from store.values.text import Text

CUT_LOOKUP = (
    "the search of other stacks for an owner was cut short, so one of them may manage it. `driftlog search` for its"
    " value would settle it."
)
FIND_OWNER = say("manual", "Find out whether another stack manages it before you undo anything.")
_NEVER_CLEAN = (
    "no plan has found it clean yet, and a provider that rewrites it on every read looks the same. The plan after an"
    " apply would settle it."
)


def changed_outside(change: AttributeChange) -> Conclusion | None:
    context = change.context
    if not change.drifted:
        return None
    if is_zero(change.stored) and is_zero(change.after) and context.provider_move(change.entry.provider_name):
        return changed_input(change, change.origin)
    left = change.wanted if alike(change.applied, change.before) else change.applied
    # The part that differs says more than two whole lists or documents.
    detail = remainder(change)
    values: Text = (" was left as ", change.brief(left), " and is now ", change.brief(change.before))
    doubt = outsider_doubt(change)
    text: Text = (change.name, *((" has changed",) if detail else values), f". {nobody(doubt, 'changed')}", *detail)
    text += returning(change)
    if doubt == CUT_LOOKUP:
        return Conclusion("changed-outside", text, [FIND_OWNER], doubt=doubt)
    revert = "Apply to revert it" + (", which replaces the resource." if change.forces_replacement else ".")
    remedies = [say("apply", revert), adopt(change, "To keep it instead")]
    return Conclusion("changed-outside", text, remedies, helps=True, doubt=doubt)


def returning(change: AttributeChange) -> Text:
    earlier = change.earlier
    times = earlier.returns + (not earlier.open) if earlier else 0
    if not times:
        return ()
    again = f" It was put right before, and has come back {'once' if times == 1 else f'{times} times'}"
    is_same = earlier is not None and not earlier.open and bool(change.path) and alike(earlier.before, change.before)
    return (again + (": something keeps setting this value." if is_same else "."),)


def nobody(doubt: str, verb: str) -> str:
    if doubt == CUT_LOOKUP:
        return "No apply of this stack planned that."
    return "No recorded apply planned that." if doubt else f"No recorded apply {verb} it."


def outsider_doubt(change: AttributeChange) -> str:
    """Say why a change may not have come from outside.

    Proof takes a clean read, no apply since, and a complete search for other owners.
    """
    context = change.context
    if not context.ownership.is_complete_for(change.indexed, gone=not change.path):
        return CUT_LOOKUP
    if change.clean_since_apply:
        return ""
    if context.last_apply is None:
        return _NEVER_CLEAN
    related = (it.address for it in context.ownership.related(change.indexed) if not it.foreign)
    suspect = next((address for address in related if context.last_write(address)), None)
    if suspect:
        return f"the last apply wrote {suspect}, which refers to it and may have done this. The next apply would show."
    return "no plan has found it clean since the last apply, which may have had this effect. The next apply would show."


def deleted_outside(change: AttributeChange) -> Conclusion:
    doubt = outsider_doubt(change)
    text = (f"The refresh did not find {change.address}. {nobody(doubt, 'deleted')}", *returning(change))
    remedies = [say("apply", "Apply to recreate it."), say("manual", "If it is not needed, take it out of the source.")]
    return Conclusion("deleted-outside", text, remedies, helps=True, doubt=doubt)


def went_with_parent(change: AttributeChange) -> Conclusion | None:
    context, address = change.context, change.address
    writes = ((it.resource, change.written_meanwhile(it.resource)) for it in change.origin.references)
    parent = next((it for it, write in writes if write and write.fresh and write.before is not None), None)
    if parent is None or context.last_write(address):
        return None
    text = f"The last apply replaced {parent}, and {address} went with the old object."
    trigger = f"To need one apply only, add replace_triggered_by = [{without_keys(parent)}] to its lifecycle."
    remedies: list[ProposedRemedy] = [say("apply", "Apply again."), say("manual", trigger)]
    return Conclusion("knock-on", (text,), remedies, helps=True, source=parent)


def never_found(change: AttributeChange) -> Conclusion | None:
    context, earlier = change.context, change.earlier
    writes = [context.write_in(apply, change.address) for apply in context.evidence.applies[:2]]
    created_twice = len(writes) == 2 and all(it and it.before is None for it in writes)
    if not (created_twice and change.write and earlier and earlier.open):
        return None
    text = f"{change.address} was created by each of the last two applies, and the next refresh never finds it."
    check = say("report", "Check whether the object exists. If it does, report the failing read to the provider.")
    doubt = "something that deletes it after each apply would look the same. The service's audit log would settle it."
    return Conclusion("not-persisted", (text,), [check], helps=False, doubt=doubt)
