"""Finds `ownership-conflict` after the other owner has applied, when its work looks like a change from outside."""

from msgspec.structs import replace

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike
from store.drift.equivalence.traits import words
from store.drift.ownership.documented import owns_part
from store.drift.ownership.index import IndexedResource, owns
from store.drift.ownership.names import pointers
from store.drift.ownership.parts import surplus
from store.drift.providers.entries import Entry
from store.drift.remedies import say
from store.drift.rules.conclusion import Conclusion
from store.drift.rules.ownership import BY_VALUES, CYCLE, conflict, leave_to, merge
from store.values.model import Value
from store.values.paths import Path, parse_path, render_path, value_at

_UNSEEN_APPLY = (
    "an apply that leaves the state as it was cannot be seen from the backend, and a removal by hand would look the"
    " same. Running applies through `driftlog apply` would settle it."
)


def undone(change: AttributeChange) -> Conclusion | None:
    if change.path and not change.drifted:
        return None
    rules = (_removed, _earlier_rival, _other_stack, _overwriter, _not_put_back)
    return next((found for rule in rules if (found := rule(change))), None)


def parted(change: AttributeChange) -> Conclusion | None:
    """Explain what is left once a conflict has ended.

    The apply that ended it may have removed what the two shared, and one more apply restores it.
    """
    earlier, context = change.earlier, change.context
    if not (earlier and earlier.open and earlier.owner and change.drifted) or earlier.rule != "documented-conflict":
        return None
    address = earlier.owner
    if not isinstance(address, str) or context.last_write(address) is None:
        return None
    if any(it.name == address for it, _ in context.documented.rivals(change.indexed, change.path)):
        return None
    text = (f"The last apply parted {address} from {change.address}, and took away what the two had shared.",)
    remedy = say("apply", "Apply again now to put it back: the two no longer overlap.")
    return Conclusion("knock-on", text, [remedy], helps=True, source=address)


def _removed(change: AttributeChange) -> Conclusion | None:
    victim, context = change.indexed, change.context
    for parent, path, part in context.removals.near(victim):
        if change.clean_since_apply and not parent.foreign:
            continue
        entry = context.documented.attachment(victim, parent, path)
        if entry and owns_part(victim, entry, parent, path, part):
            return _undone(change, parent, path, entry=entry)
        if parent.name != victim.name and owns(victim, parent, path, part):
            return _undone(change, parent, path)
    return None


def _overwriter(change: AttributeChange) -> Conclusion | None:
    """Find the resource that wrote over this file, which the provider then reports as gone."""
    context = change.context
    filename = value_at(change.indexed.value, ("filename",))
    if change.path or not isinstance(filename, str):
        return None
    for twin in context.ownership.holding(filename):
        # Another stack runs in another folder, or on another machine.
        rival = not (twin.foreign or twin.former) and twin.type == change.entry.type and twin.address != change.address
        local = twin.type.endswith("_file") and value_at(twin.value, ("filename",)) == filename
        if rival and local and change.written_meanwhile(twin.address):
            text = (f"{twin.address} writes the same file, so {change.address} no longer finds its own.{CYCLE}",)
            return conflict(twin, text, [say("manual", f"Give {change.address} and {twin.address} a file each.")])
    return None


def _earlier_rival(change: AttributeChange) -> Conclusion | None:
    """Conclude a conflict if an earlier finding said that another plan would undo this resource, and it was applied."""
    context = change.context
    rival, last = context.conflicts_by_owner.get(change.address), context.last_apply
    if rival is None or last is None or not rival.path:
        return None
    path, is_observed = parse_path(rival.path), last.plan is None
    if change.clean_since_apply and (not is_observed or context.is_planned(rival.address, path)):
        return None
    if not (is_observed or context.last_write(rival.address)):
        return None
    kind = context.refreshed[rival.address].type if rival.address in context.refreshed else ""
    doubt = _UNSEEN_APPLY if change.clean_since_apply else ""
    return _undone(change, IndexedResource(rival.address, kind, None), path, doubt=doubt)


def _other_stack(change: AttributeChange) -> Conclusion | None:
    """Conclude a conflict if another stack has since applied the parent, with an inline list that omits this one."""
    victim, write = change.indexed, next(change.context.writes(change.address), None)
    targets = {name.lower() for name in pointers(victim.value)}
    for neighbour in change.context.evidence.neighbours if write else ():
        applied = neighbour.applied
        parent = IndexedResource("", neighbour.type, applied, neighbour.name)
        later = write and (neighbour.applied_position or 0) > write.apply.position
        if not later or targets.isdisjoint(parent.names) or not isinstance(applied, dict):
            continue
        for name, member in applied.items():
            if parent.type != victim.type and _leaves_out(parent, name, member, victim):
                return _undone(change, parent, (name,), doubt=BY_VALUES)
    return None


def _not_put_back(change: AttributeChange) -> Conclusion | None:
    """Keep a conflict open after the other stack applies again.

    Its last apply no longer shows the removal, but the loss remains.
    """
    earlier, context = change.earlier, change.context
    if not (earlier and earlier.open and earlier.owner and earlier.rule == "undone-by-owner") or earlier.applies_since:
        return None
    rival = next((it for it in context.evidence.neighbours if it.name == earlier.owner), None)
    if rival is None or not alike(earlier.before, change.before):
        return None
    parent = IndexedResource("", rival.type, rival.value, rival.name)
    text = (
        "An earlier apply of ",
        parent.name,
        f" took out what {change.address} owns, and nothing has put it back.",
    )
    remedy = say("manual", "Once ", parent.name, " no longer takes it out, one apply of this stack puts it back.")
    doubt = BY_VALUES if earlier.certainty == "likely" else ""
    # Whether an apply will last depends on the other stack's source, which is not in sight.
    return replace(conflict(parent, text, [remedy], doubt=doubt), helps=None)


def _leaves_out(parent: IndexedResource, name: str, member: Value, victim: IndexedResource) -> bool:
    if not (isinstance(member, list | dict) and member) or set(words(name)[-1:]).isdisjoint(words(victim.type)):
        return False
    if isinstance(member, dict):
        return victim.terms.isdisjoint(key.lower() for key in member)
    return not any(owns(victim, parent, (name,), part) for part in surplus(member, [], None))


def _undone(
    change: AttributeChange, rival: IndexedResource, path: Path, *, doubt: str = "", entry: Entry | None = None
) -> Conclusion:
    text = (
        "This looks like a change from outside, but an apply of ",
        rival.name,
        f" made it: its {render_path(path)} leaves out what {change.address} owns.{CYCLE}",
    )
    # Of two like resources, one that ignored the attribute would have nothing left to do.
    is_twin = bool(change.path) and rival.type == change.entry.type
    remedies = merge(change, rival) if is_twin else [leave_to(change.indexed, rival, path)]
    remedies.append(say("manual", "Then one apply puts back what was taken."))
    return conflict(rival, text, remedies, doubt=doubt, entry=entry)
