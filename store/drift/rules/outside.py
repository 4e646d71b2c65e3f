"""What no recorded apply did: `changed-outside` and `deleted-outside`."""

from store.drift.changes.attribute_change import AttributeChange, Conclusion, alike
from store.drift.changes.blanks import is_blank, is_zero
from store.drift.rules.upstream import changed_input
from store.drift.rules.wording import remainder
from store.terraform.addresses import without_keys
from store.values.model import Value
from store.values.text import Text

_LONE_PLAN = " One plan cannot prove that: a provider that rewrites the value on every read looks the same."


def changed_outside(change: AttributeChange) -> Conclusion | None:
    earlier = change.earlier
    # A refresh that was saved to the state leaves no drift entry.
    saved = earlier and earlier.open and earlier.cause == "changed-outside" and change.write is None
    if not (change.drifted or (saved and earlier and _holds(earlier.before, earlier.after, change))):
        return None
    context = change.context
    unread = is_zero(change.stored) and is_zero(change.after)
    if unread and context.provider_move(change.entry.provider_name):
        return changed_input(change, change.origin)
    left = change.wanted if alike(change.applied, change.before) else change.applied
    # The part that differs says more than two whole lists or documents.
    detail = remainder(change)
    values: Text = (" was left as ", change.brief(left), " and is now ", change.brief(change.before))
    text: Text = (
        change.name,
        *((" has changed",) if detail else values),
        ". No recorded apply changed it.",
        *detail,
        _LONE_PLAN if context.last_apply is None and context.baseline is None else "",
    )
    if earlier and not earlier.open and alike(earlier.before, change.before):
        text += (" It had this value before and was put back: something keeps setting it, a cycle of period two.",)
    fix: Text = ("Apply to revert it, or adopt it by writing ", change.brief(change.before), ".")
    if detail or change.secret or is_blank(change.before):
        fix = ("Apply to revert it, or adopt the change in the configuration.",)
    return Conclusion("changed-outside", text, fix, helps=True)


def _holds(one: Value, other: Value, change: AttributeChange) -> bool:
    return alike(one, change.before) or alike(other, change.before)


def deleted_outside(change: AttributeChange) -> Conclusion:
    context, address = change.context, change.address
    if context.evidence.converged is None:
        if parent := _replaced_parent(change):
            text = f"The last apply replaced {parent}, and {address} went with the old object."
            fix = f"Apply again. To need one apply only, add replace_triggered_by = [{without_keys(parent)}]."
            return Conclusion("knock-on", (text,), (fix,), helps=True, source=parent)
        if _vanishes_every_time(change):
            text = f"{address} was created by each of the last two applies, and the next refresh never finds it."
            fix = "Check whether the object exists. If it does, report the failing read to the provider."
            return Conclusion("not-persisted", (text,), (fix,), helps=False)
    text = f"The refresh did not find {address}, and no recorded apply deleted it."
    return Conclusion("deleted-outside", (text,), ("Apply to recreate it, or remove it from the configuration.",), True)


def _replaced_parent(change: AttributeChange) -> str | None:
    context = change.context
    if context.last_write(change.address):
        return None
    writes = ((it.resource, context.last_write(it.resource)) for it in change.origin.references)
    return next((address for address, write in writes if write and write.fresh and write.before is not None), None)


def _vanishes_every_time(change: AttributeChange) -> bool:
    context, earlier = change.context, change.earlier
    writes = [context.write_in(apply, change.address) for apply in context.evidence.applies[:2]]
    return len(writes) == 2 and all(it and it.before is None for it in writes) and earlier is not None and earlier.open
