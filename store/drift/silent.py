"""Drift that no plan will undo: a port opened by hand on a group whose rules are separate resources."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from store.drift.attributes import differences, without_mirrors
from store.drift.causes.wording import remainder
from store.drift.equivalence.compare import compare, loosely
from store.drift.holdings import terms
from store.drift.inquiry import Inquiry
from store.drift.model import Diagnosis, Earlier, History
from store.drift.noise import Noise, without_computed
from store.drift.source_facts import is_ignored, with_source
from store.drift.symptom import Finding, Symptom, alike
from store.terraform.plan import Change, PriorResource, ResourceChange
from store.values.diff import diff
from store.values.model import ABSENT, UNKNOWN, Value, bare, has_sensitive, mark
from store.values.pairing import unmatched
from store.values.paths import Path, parse_path, value_at
from store.values.text import Text


def silent_drift(history: History) -> list[Diagnosis]:
    """Every unplanned finding that is open after this plan. `before` is the value expected, `after` the one found."""
    still_open = [it for it in history.earlier if it.open and not it.planned]
    if not (history.plan.drift or still_open):
        return []
    watch = _Watch(Inquiry(history))
    found = {it.subject: it for entry in history.plan.drift for it in watch.new_in(entry)}
    for earlier in still_open:
        found.pop((earlier.address, earlier.path), None)
        if diagnosis := watch.carried_over(earlier):
            found[diagnosis.subject] = diagnosis
    return with_source(
        [_ignored(it) if is_ignored(it, history.source) else it for it in found.values()], history.source
    )


class _Watch:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._noise = Noise(inquiry)

    @cached_property
    def _refreshed(self) -> dict[str, PriorResource]:
        return {resource.address: resource for resource in self._inquiry.plan.prior}

    def new_in(self, entry: ResourceChange) -> Iterator[Diagnosis]:
        inquiry, history = self._inquiry, self._inquiry.history
        if entry.mode != "managed" or entry.deposed or not (history.previous or history.rounds):
            return
        if entry.change.action == "delete":
            if inquiry.plan.mode == "refresh-only" and self._is_new_loss(entry):
                yield _deleted(Symptom(inquiry, entry, (), inquiry.before(entry), None))
            return
        shape = entry.shape(inquiry.schemas)
        drifted = list(without_mirrors(differences(self._expected(entry), inquiry.after(entry), shape)))
        # A provider often keeps an old boolean beside the word that replaced it: one change, not two.
        worded = {(_switch(it.before), _switch(it.after)) for it in drifted}
        for it in drifted:
            if not it.path or alike(it.before, it.after) or self._is_planned(entry.address, it.path):
                continue
            is_switch = isinstance(it.after, bool) and isinstance(it.before, bool | None)
            if is_switch and "enable" in str(it.path[-1]) and (it.before, it.after) in worded:
                continue
            symptom = Symptom(inquiry, entry, it.path, it.after, it.before)
            may_be_adopted = not history.comparable and not symptom.origin.constant
            if may_be_adopted or self._adopted(symptom) or _accepted(symptom.earlier, it.after):
                continue
            if not self._noise.explains(symptom):
                yield _changed(symptom)

    def _seen_before(self, entry: ResourceChange) -> ResourceChange | None:
        previous = self._inquiry.history.previous
        return self._inquiry.entry_in(previous.drift, entry.address) if previous else None

    def _expected(self, entry: ResourceChange) -> Value:
        """What the previous plan found, unless an apply or a refresh has written the state since."""
        inquiry, seen = self._inquiry, self._seen_before(entry)
        if seen and seen.change.action == "delete":
            seen = None
        if seen and alike(inquiry.before(seen), inquiry.before(entry)):
            return inquiry.after(seen)
        if entry.address not in inquiry.history.edited_by_hand:
            return inquiry.before(entry)
        if seen and not inquiry.history.applied_since_previous:
            return inquiry.after(seen)
        left = inquiry.left_by_last_apply(entry.address)
        return inquiry.after(entry) if left is UNKNOWN else left

    def _is_new_loss(self, entry: ResourceChange) -> bool:
        inquiry, seen = self._inquiry, self._seen_before(entry)
        if (seen and seen.change.action == "delete") or _accepted(inquiry.earlier.get((entry.address, "")), None):
            return False
        if entry.address in inquiry.history.edited_by_hand:
            return False
        return not self._noise.may_follow_apply(Symptom(inquiry, entry, (), None, None), own_write=False)

    def _is_planned(self, address: str, path: Path) -> bool:
        inquiry = self._inquiry
        entry = inquiry.changes.get(address)
        if entry is None or entry.change.action in ("no-op", "read"):
            return False
        if entry.change.action != "update" or not path:
            return True
        return bool(diff(value_at(inquiry.before(entry), path), value_at(inquiry.after(entry), path)))

    def _adopted(self, symptom: Symptom) -> bool:
        """The configuration was edited, and now spells out the value that was found."""
        literal = symptom.origin.literal
        if self._inquiry.history.comparable or literal is ABSENT:
            return False
        return compare(symptom.before, literal, symptom.path).equivalent

    def carried_over(self, earlier: Earlier) -> Diagnosis | None:
        inquiry, path = self._inquiry, parse_path(earlier.path)
        if inquiry.history.comparable and self._is_planned(earlier.address, path):
            return None
        resource = self._refreshed.get(earlier.address)
        entry = inquiry.drift.get(earlier.address) or ResourceChange(
            address=earlier.address,
            type=resource.type if resource else "",
            provider_name=resource.provider_name if resource else "",
            change=Change(("no-op",)),
        )
        if not path:
            gone = resource is None and (inquiry.plan.targeted or self._is_wanted(earlier.address))
            return _deleted(Symptom(inquiry, entry, (), earlier.before, None)) if gone else None
        if inquiry.plan.targeted and earlier.address not in inquiry.drift:
            return _changed(Symptom(inquiry, entry, path, earlier.after, earlier.before))
        if resource is None:
            return None
        symptom = Symptom(inquiry, entry, path, value_at(resource.value(inquiry.schemas), path), earlier.before)
        return None if _returned(symptom, earlier) or self._adopted(symptom) else _changed(symptom)

    def _is_wanted(self, address: str) -> bool:
        plan = self._inquiry.plan
        if plan.mode == "refresh-only":
            return self._inquiry.configuration.declares(address)
        return address in self._inquiry.changes


def _ignored(found: Diagnosis) -> Diagnosis:
    """`ignore_changes` stops Terraform from reverting a change, not the change from mattering."""
    fix = ("It is under ignore_changes. Undo it at the service, accept it, or mute the attribute if it moves often.",)
    return replace(found, fix=fix)


def _switch(value: Value) -> bool | None:
    return {"enabled": True, "disabled": False}.get(value.lower()) if isinstance(value, str) else None


def _accepted(earlier: Earlier | None, found: Value) -> bool:
    return (
        earlier is not None
        and not (earlier.open or earlier.planned or earlier.returned)
        and alike(earlier.after, found)
    )


def _returned(symptom: Symptom, earlier: Earlier) -> bool:
    """In a collection, other elements may have come and gone by apply in the meantime."""
    sides = [bare(without_computed(it, symptom.shape)) for it in (earlier.before, earlier.after, symptom.before)]
    if compare(sides[2], sides[0], symptom.path, strict=True).equivalent:
        return True
    if not any(isinstance(side, list) for side in sides):
        return False
    expected, drifted, now = (side if isinstance(side, list) else [] for side in sides)
    removed, added = unmatched(expected, drifted, loosely)
    held = {loosely(element) for element in now}
    if (
        not (removed or added)
        or any(loosely(it) in held for it in added)
        or any(loosely(it) not in held for it in removed)
    ):
        return False
    # The stray element may only have been edited.
    newcomers = unmatched(now, expected, loosely)[0]
    stray = set(terms(added)) - set(terms(expected))
    return 2 * len(stray & set(terms(newcomers))) <= len(stray)


def _changed(symptom: Symptom) -> Diagnosis:
    """The symptom runs from the value found to the one expected, as a plan that reverted it would."""
    found, expected = symptom.before, symptom.after
    if has_sensitive([found, expected]):
        found, expected = mark(found), mark(expected)
    if symptom.inquiry.plan.mode == "refresh-only":
        outlook = "A refresh does not show whether a plan would undo it."
    else:
        outlook = "The plan will not undo it: the configuration leaves it unset or ignores it."
    detail = remainder(symptom)
    values: Text = () if detail else (" from ", symptom.brief(expected), " to ", symptom.brief(found))
    text: Text = (f"{symptom.name} changed", *values, ", and no recorded apply changed it.", *detail, f" {outlook}")
    fix = ("Undo it at the service, or accept the finding if the change is wanted.",)
    helps = None if symptom.inquiry.plan.mode == "refresh-only" else False
    diagnosis = symptom.diagnosis(Finding("changed-outside", text, fix, helps), planned=False)
    return replace(diagnosis, before=expected, after=found)


def _deleted(symptom: Symptom) -> Diagnosis:
    text = (f"The refresh did not find {symptom.address}, and no recorded apply deleted it.",)
    fix = ("Apply to recreate it, or remove it from the configuration.",)
    return symptom.diagnosis(Finding("deleted-outside", text, fix, helps=True), planned=False)
