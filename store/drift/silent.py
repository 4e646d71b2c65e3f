"""Drift that only the refresh shows: a port opened by hand on a group whose rules are separate resources."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike, loosely
from store.drift.changes.differences import without_mirrors
from store.drift.changes.paths import differences, without_computed
from store.drift.context import PlanContext
from store.drift.equivalence.compare import compare
from store.drift.evidence import PriorFinding
from store.drift.findings import Diagnosis, Subject, SuppressedChange
from store.drift.noise import left_out, noise
from store.drift.ownership.index import terms
from store.drift.providers.patterns import Names, names_of
from store.drift.rules.unplanned import changed_silently, deleted_silently, overwritten
from store.drift.scope import Scope
from store.drift.upstream.source_facts import with_source
from store.terraform.plan import Change, ResourceChange
from store.values.diff import Difference
from store.values.model import UNKNOWN, Value, bare
from store.values.pairing import unmatched
from store.values.paths import Path, parse_path, render_path, value_at

# These show that an open finding is none, however it came to be opened.
_CLOSING = ("moves-by-itself", "as-configured", "owned-elsewhere")


class _AlreadyReported:
    """The findings for planned changes already say these things, so silent drift does not repeat them."""

    def __init__(self, context: PlanContext, reported: Sequence[Diagnosis], scope: Scope) -> None:
        self._context, self._scope = context, scope
        self._sources = [it.route[0] for it in reported if it.route]
        self._names: dict[str, set[Names]] = defaultdict(set)
        self._around: dict[str, set[Names]] = defaultdict(set)
        for it in reported:
            names = names_of(parse_path(it.path))
            # A finding for a whole resource says nothing of what had drifted inside it.
            if names or it.undoes_drift:
                self._names[it.address].add(names)
                self._around[it.address].update(names[:depth] for depth in range(len(names)))

    def has_finding(self, address: str, path: Path) -> bool:
        names = names_of(path)
        inside = any(names[:depth] in self._names.get(address, ()) for depth in range(len(names) + 1))
        return inside or names in self._around.get(address, ())

    def covers(self, address: str, path: Path) -> bool:
        context = self._context
        if self.has_finding(address, path):
            return True
        if not context.is_planned(address, path):
            return False
        action = context.changes[address].change.action
        was_diagnosed = action == "update" and self._scope.must_be_drift(address)
        return (
            was_diagnosed or action not in ("update", "replace", "delete") or address in context.evidence.edited_by_hand
        )

    def has_follower(self, address: str) -> bool:
        return any(source.startswith(f"{address}.") for source in self._sources)


def silent_drift(
    context: PlanContext, reported: Sequence[Diagnosis], scope: Scope
) -> list[Diagnosis | SuppressedChange]:
    """Return what the refresh found beyond the findings already reported, and what was left out as noise.

    Where the plan leaves a change alone, the finding's `before` is the value expected and `after` the one found.
    """
    told = _AlreadyReported(context, reported, scope)
    seen: dict[Subject, Diagnosis | SuppressedChange] = {}
    for entry in context.plan.drift:
        for found in context.guarded(entry.address, partial(_new_in, context, entry, told)):
            seen[found.address, found.path] = found
    for earlier in context.evidence.earlier:
        if earlier.open and not earlier.planned:
            if isinstance(seen.get(earlier.subject), Diagnosis):
                del seen[earlier.subject]
            for kept in context.guarded(earlier.address, partial(_carried_over, context, earlier, told)):
                seen[earlier.subject] = kept
    findings = [it for it in seen.values() if isinstance(it, Diagnosis)]
    return [
        *with_source(findings, context.evidence.source),
        *(it for it in seen.values() if isinstance(it, SuppressedChange)),
    ]


def _new_in(
    context: PlanContext, entry: ResourceChange, told: _AlreadyReported
) -> Iterator[Diagnosis | SuppressedChange]:
    if entry.mode != "managed" or entry.deposed:
        return
    if entry.change.action == "delete":
        if context.plan.mode == "refresh-only" and _is_new_loss(context, entry):
            yield deleted_silently(AttributeChange(context, entry, (), context.before(entry), None))
        return
    drifted = differences(_expected(context, entry), context.after(entry), entry.shape(context.schemas))
    unplanned = [it for it in drifted if it.path and not told.covers(entry.address, it.path)]
    restated = _restated(drifted)
    signs = 0
    for it in unplanned:
        earlier = context.earlier.get((entry.address, render_path(it.path)))
        accepted = _is_accepted(earlier) and earlier and alike(earlier.before, it.before)
        change = AttributeChange(
            context, entry, it.path, it.after, earlier.after if earlier and accepted else it.before
        )
        if earlier and _is_accepted(earlier) and alike(earlier.after, it.after):
            yield left_out(change, "accepted", "Someone accepted this value.")
        elif it.path in restated:
            yield left_out(change, "restated", "It repeats a change in another attribute.")
        elif suppressed := noise(change):
            yield suppressed
        elif change.stated("shows_outside_change") and ((signs := signs + 1) > 1 or told.has_follower(entry.address)):
            yield left_out(change, "restated", "Another finding tells of this change.")
        elif context.is_planned(entry.address, it.path):
            yield overwritten(change)
        else:
            yield changed_silently(change)


def _restated(drifted: list[Difference]) -> set[Path]:
    """Return the paths that only repeat another change.

    A provider keeps tags beside their merged copy, and often an old boolean beside the word that replaced it.
    """
    worded = {(_switch(it.before), _switch(it.after)) for it in drifted}
    switches = (it for it in drifted if isinstance(it.after, bool) and isinstance(it.before, bool | None) and it.path)
    flags = {it.path for it in switches if "enable" in str(it.path[-1]) and (it.before, it.after) in worded}
    return flags | ({it.path for it in drifted} - {it.path for it in without_mirrors(drifted)})


def _switch(value: Value) -> bool | None:
    return {"enabled": True, "disabled": False}.get(value.lower()) if isinstance(value, str) else None


def _seen_before(context: PlanContext, entry: ResourceChange) -> ResourceChange | None:
    previous = context.evidence.previous
    return context.entry_in(previous.drift, entry.address) if previous else None


def _expected(context: PlanContext, entry: ResourceChange) -> Value:
    """Return what the state holds, unless a rollback or the like put values there that may never have been real."""
    if entry.address not in context.evidence.edited_by_hand:
        return context.before(entry)
    seen = _seen_before(context, entry)
    if seen and seen.change.action != "delete" and not context.evidence.applied_since_previous:
        return context.after(seen)
    left = context.left_by_last_apply(entry.address)
    return context.after(entry) if left is UNKNOWN else left


def _is_new_loss(context: PlanContext, entry: ResourceChange) -> bool:
    accepted = _is_accepted(context.earlier.get((entry.address, "")))
    return not (accepted or entry.address in context.evidence.edited_by_hand)


def _is_accepted(earlier: PriorFinding | None) -> bool:
    return earlier is not None and not (earlier.open or earlier.planned or earlier.returned)


def _carried_over(context: PlanContext, earlier: PriorFinding, told: _AlreadyReported) -> Iterator[Diagnosis]:
    """Keep an open finding whose drifted value an apply has saved to the state, for that does not undo the drift."""
    path = parse_path(earlier.path)
    if told.has_finding(earlier.address, path):
        return
    resource = context.refreshed.get(earlier.address)
    entry = context.drift.get(earlier.address) or context.entry_in(context.plan.unchanged, earlier.address)
    entry = entry or ResourceChange(
        address=earlier.address,
        type=resource.type if resource else "",
        provider_name=resource.provider_name if resource else "",
        change=Change(("no-op",), resource.values, resource.values) if resource else Change(("no-op",)),
    )
    if not path:
        if resource is None and (context.plan.targeted or _is_wanted(context, earlier.address)):
            yield deleted_silently(AttributeChange(context, entry, (), earlier.before, None))
    elif context.plan.targeted and earlier.address not in context.drift:
        yield changed_silently(AttributeChange(context, entry, path, earlier.after, earlier.before))
    elif resource is not None:
        change = AttributeChange(context, entry, path, value_at(resource.value(context.schemas), path), earlier.before)
        if not _is_over(change, earlier):
            yield changed_silently(change)


def _is_over(change: AttributeChange, earlier: PriorFinding) -> bool:
    # A counter such as a release's revision never goes back, but an apply of the resource writes over the change.
    if change.stated("shows_outside_change") and earlier.applies_since and change.context.last_write(change.address):
        return True
    suppressed = noise(change)
    return _returned(change, earlier) or (suppressed is not None and suppressed.rule in _CLOSING)


def _is_wanted(context: PlanContext, address: str) -> bool:
    if context.plan.mode == "refresh-only":
        return context.configuration.declares(address)
    return address in context.changes


def _returned(change: AttributeChange, earlier: PriorFinding) -> bool:
    """Tell whether the drifted value has gone back.

    In a collection, other elements may have come and gone by apply in the meantime.
    """
    sides = [bare(without_computed(it, change.shape)) for it in (earlier.before, earlier.after, change.before)]
    if compare(sides[2], sides[0], change.traits(read_back=True)).equivalent:
        return True
    if not any(isinstance(side, list) for side in sides):
        return False
    expected, drifted, now = (side if isinstance(side, list) else [] for side in sides)
    removed, added = unmatched(expected, drifted, loosely)
    held = {loosely(element) for element in now}
    if not (removed or added) or any(loosely(it) in held for it in added):
        return False
    if any(loosely(it) not in held for it in removed):
        return False
    # The stray element may only have been edited.
    newcomers = unmatched(now, expected, loosely)[0]
    stray = set(terms(added)) - set(terms(expected))
    return 2 * len(stray & set(terms(newcomers))) <= len(stray)
