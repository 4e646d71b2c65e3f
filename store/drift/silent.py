"""Drift that no plan will undo: a port opened by hand on a group whose rules are separate resources."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from store.drift.changes.attribute_change import AttributeChange, Conclusion, alike
from store.drift.changes.blanks import loosely
from store.drift.changes.differences import differences, without_mirrors
from store.drift.context import PlanContext
from store.drift.equivalence.compare import compare
from store.drift.evidence import Evidence, PriorFinding
from store.drift.findings import Diagnosis
from store.drift.noise import Noise, without_computed
from store.drift.ownership.index import terms
from store.drift.remedies import say
from store.drift.rules.wording import remainder
from store.drift.upstream.source_facts import is_ignored, with_source
from store.terraform.plan import Change, PriorResource, ResourceChange
from store.values.diff import diff
from store.values.model import ABSENT, UNKNOWN, Value, bare, has_sensitive, mark
from store.values.pairing import unmatched
from store.values.paths import Path, parse_path, value_at
from store.values.text import Text


def silent_drift(evidence: Evidence) -> list[Diagnosis]:
    """Every unplanned finding that is open after this plan. `before` is the value expected, `after` the one found."""
    still_open = [it for it in evidence.earlier if it.open and not it.planned]
    if not (evidence.plan.drift or still_open):
        return []
    watch = _Watch(PlanContext(evidence))
    found = {it.subject: it for entry in evidence.plan.drift for it in watch.new_in(entry)}
    for earlier in still_open:
        found.pop((earlier.address, earlier.path), None)
        if diagnosis := watch.carried_over(earlier):
            found[diagnosis.subject] = diagnosis
    return with_source(
        [_ignored(it) if is_ignored(it, evidence.source) else it for it in found.values()], evidence.source
    )


class _Watch:
    def __init__(self, context: PlanContext) -> None:
        self._context = context
        self._noise = Noise(context)

    @cached_property
    def _refreshed(self) -> dict[str, PriorResource]:
        return {resource.address: resource for resource in self._context.plan.prior}

    def new_in(self, entry: ResourceChange) -> Iterator[Diagnosis]:
        context, evidence = self._context, self._context.evidence
        if entry.mode != "managed" or entry.deposed or not (evidence.previous or evidence.applies):
            return
        if entry.change.action == "delete":
            if context.plan.mode == "refresh-only" and self._is_new_loss(entry):
                yield _deleted(AttributeChange(context, entry, (), context.before(entry), None))
            return
        shape = entry.shape(context.schemas)
        drifted = list(without_mirrors(differences(self._expected(entry), context.after(entry), shape)))
        # A provider often keeps an old boolean beside the word that replaced it: one change, not two.
        worded = {(_switch(it.before), _switch(it.after)) for it in drifted}
        for it in drifted:
            if not it.path or alike(it.before, it.after) or self._is_planned(entry.address, it.path):
                continue
            is_switch = isinstance(it.after, bool) and isinstance(it.before, bool | None)
            if is_switch and "enable" in str(it.path[-1]) and (it.before, it.after) in worded:
                continue
            change = AttributeChange(context, entry, it.path, it.after, it.before)
            may_be_adopted = not evidence.comparable and not change.origin.constant
            if may_be_adopted or self._adopted(change) or _accepted(change.earlier, it.after):
                continue
            if not self._noise.explains(change):
                yield _changed(change)

    def _seen_before(self, entry: ResourceChange) -> ResourceChange | None:
        previous = self._context.evidence.previous
        return self._context.entry_in(previous.drift, entry.address) if previous else None

    def _expected(self, entry: ResourceChange) -> Value:
        """What the previous plan found, unless an apply or a refresh has written the state since."""
        context, seen = self._context, self._seen_before(entry)
        if seen and seen.change.action == "delete":
            seen = None
        if seen and alike(context.before(seen), context.before(entry)):
            return context.after(seen)
        if entry.address not in context.evidence.edited_by_hand:
            return context.before(entry)
        if seen and not context.evidence.applied_since_previous:
            return context.after(seen)
        left = context.left_by_last_apply(entry.address)
        return context.after(entry) if left is UNKNOWN else left

    def _is_new_loss(self, entry: ResourceChange) -> bool:
        context, seen = self._context, self._seen_before(entry)
        if (seen and seen.change.action == "delete") or _accepted(context.earlier.get((entry.address, "")), None):
            return False
        if entry.address in context.evidence.edited_by_hand:
            return False
        return not self._noise.may_follow_apply(AttributeChange(context, entry, (), None, None), own_write=False)

    def _is_planned(self, address: str, path: Path) -> bool:
        context = self._context
        entry = context.changes.get(address)
        if entry is None or entry.change.action in ("no-op", "read"):
            return False
        if entry.change.action != "update" or not path:
            return True
        return bool(diff(value_at(context.before(entry), path), value_at(context.after(entry), path)))

    def _adopted(self, change: AttributeChange) -> bool:
        """The configuration was edited, and now spells out the value that was found."""
        literal = change.origin.literal
        if self._context.evidence.comparable or literal is ABSENT:
            return False
        return compare(change.before, literal, change.traits()).equivalent

    def carried_over(self, earlier: PriorFinding) -> Diagnosis | None:
        context, path = self._context, parse_path(earlier.path)
        if context.evidence.comparable and self._is_planned(earlier.address, path):
            return None
        resource = self._refreshed.get(earlier.address)
        entry = context.drift.get(earlier.address) or ResourceChange(
            address=earlier.address,
            type=resource.type if resource else "",
            provider_name=resource.provider_name if resource else "",
            change=Change(("no-op",)),
        )
        if not path:
            gone = resource is None and (context.plan.targeted or self._is_wanted(earlier.address))
            return _deleted(AttributeChange(context, entry, (), earlier.before, None)) if gone else None
        if context.plan.targeted and earlier.address not in context.drift:
            return _changed(AttributeChange(context, entry, path, earlier.after, earlier.before))
        if resource is None:
            return None
        change = AttributeChange(context, entry, path, value_at(resource.value(context.schemas), path), earlier.before)
        return None if _returned(change, earlier) or self._adopted(change) else _changed(change)

    def _is_wanted(self, address: str) -> bool:
        plan = self._context.plan
        if plan.mode == "refresh-only":
            return self._context.configuration.declares(address)
        return address in self._context.changes


def _ignored(found: Diagnosis) -> Diagnosis:
    """`ignore_changes` stops Terraform from reverting a change, not the change from mattering."""
    fix = ("It is under ignore_changes. Undo it at the service, accept it, or mute the attribute if it moves often.",)
    return replace(found, remedies=[say("undo", *fix)])


def _switch(value: Value) -> bool | None:
    return {"enabled": True, "disabled": False}.get(value.lower()) if isinstance(value, str) else None


def _accepted(earlier: PriorFinding | None, found: Value) -> bool:
    return (
        earlier is not None
        and not (earlier.open or earlier.planned or earlier.returned)
        and alike(earlier.after, found)
    )


def _returned(change: AttributeChange, earlier: PriorFinding) -> bool:
    """In a collection, other elements may have come and gone by apply in the meantime."""
    sides = [bare(without_computed(it, change.shape)) for it in (earlier.before, earlier.after, change.before)]
    if compare(sides[2], sides[0], change.traits(read_back=True)).equivalent:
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


def _changed(change: AttributeChange) -> Diagnosis:
    """The change runs from the value found to the one expected, as a plan that reverted it would."""
    found, expected = change.before, change.after
    if has_sensitive([found, expected]):
        found, expected = mark(found), mark(expected)
    if change.context.plan.mode == "refresh-only":
        outlook = "A refresh does not show whether a plan would undo it."
    else:
        outlook = "The plan will not undo it: the configuration leaves it unset or ignores it."
    detail = remainder(change)
    values: Text = () if detail else (" from ", change.brief(expected), " to ", change.brief(found))
    text: Text = (f"{change.name} changed", *values, ", and no recorded apply changed it.", *detail, f" {outlook}")
    fix = ("Undo it at the service, or accept the finding if the change is wanted.",)
    helps = None if change.context.plan.mode == "refresh-only" else False
    diagnosis = change.diagnosis(Conclusion("changed-outside", text, fix, helps), planned=False)
    return replace(diagnosis, before=expected, after=found)


def _deleted(change: AttributeChange) -> Diagnosis:
    text = (f"The refresh did not find {change.address}, and no recorded apply deleted it.",)
    fix = ("Apply to recreate it, or remove it from the configuration.",)
    return change.diagnosis(Conclusion("deleted-outside", text, fix, helps=True), planned=False)
