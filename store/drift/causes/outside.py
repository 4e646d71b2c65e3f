"""What no recorded apply did: `changed-outside` and `deleted-outside`."""

from store.drift.blanks import is_blank, is_zero
from store.drift.causes.upstream import changed_input
from store.drift.causes.wording import remainder
from store.drift.symptom import Finding, Symptom, alike
from store.terraform.addresses import without_keys
from store.values.model import Value
from store.values.text import Text

_LONE_PLAN = " One plan cannot prove that: a provider that rewrites the value on every read looks the same."


def changed_outside(symptom: Symptom) -> Finding | None:
    earlier = symptom.earlier
    # A refresh that was saved to the state leaves no drift entry.
    saved = earlier and earlier.open and earlier.cause == "changed-outside" and symptom.write is None
    if not (symptom.drifted or (saved and earlier and _holds(earlier.before, earlier.after, symptom))):
        return None
    inquiry = symptom.inquiry
    unread = is_zero(symptom.stored) and is_zero(symptom.after)
    if unread and inquiry.provider_move(symptom.entry.provider_name):
        return changed_input(symptom, symptom.origin)
    left = symptom.wanted if alike(symptom.applied, symptom.before) else symptom.applied
    # The part that differs says more than two whole lists or documents.
    detail = remainder(symptom)
    values: Text = (" was left as ", symptom.brief(left), " and is now ", symptom.brief(symptom.before))
    text: Text = (
        symptom.name,
        *((" has changed",) if detail else values),
        ". No recorded apply changed it.",
        *detail,
        _LONE_PLAN if inquiry.last_round is None and inquiry.baseline is None else "",
    )
    if earlier and not earlier.open and alike(earlier.before, symptom.before):
        text += (" It had this value before and was put back: something keeps setting it, a cycle of period two.",)
    fix: Text = ("Apply to revert it, or adopt it by writing ", symptom.brief(symptom.before), ".")
    if detail or symptom.secret or is_blank(symptom.before):
        fix = ("Apply to revert it, or adopt the change in the configuration.",)
    return Finding("changed-outside", text, fix, helps=True)


def _holds(one: Value, other: Value, symptom: Symptom) -> bool:
    return alike(one, symptom.before) or alike(other, symptom.before)


def deleted_outside(symptom: Symptom) -> Finding:
    inquiry, address = symptom.inquiry, symptom.address
    if inquiry.history.converged is None:
        if parent := _replaced_parent(symptom):
            text = f"The last apply replaced {parent}, and {address} went with the old object."
            fix = f"Apply again. To need one apply only, add replace_triggered_by = [{without_keys(parent)}]."
            return Finding("knock-on", (text,), (fix,), helps=True, source=parent)
        if _vanishes_every_time(symptom):
            text = f"{address} was created by each of the last two applies, and the next refresh never finds it."
            fix = "Check whether the object exists. If it does, report the failing read to the provider."
            return Finding("not-persisted", (text,), (fix,), helps=False)
    text = f"The refresh did not find {address}, and no recorded apply deleted it."
    return Finding("deleted-outside", (text,), ("Apply to recreate it, or remove it from the configuration.",), True)


def _replaced_parent(symptom: Symptom) -> str | None:
    inquiry = symptom.inquiry
    if inquiry.last_write(symptom.address):
        return None
    writes = ((it.resource, inquiry.last_write(it.resource)) for it in symptom.origin.references)
    return next((address for address, write in writes if write and write.fresh and write.before is not None), None)


def _vanishes_every_time(symptom: Symptom) -> bool:
    inquiry, earlier = symptom.inquiry, symptom.earlier
    writes = [inquiry.write_in(round, symptom.address) for round in inquiry.history.rounds[:2]]
    return len(writes) == 2 and all(it and it.before is None for it in writes) and earlier is not None and earlier.open
