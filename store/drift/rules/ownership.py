"""`ownership-conflict`: two resources, in one stack or two, undo each other."""

from collections.abc import Callable

from store.drift.changes.access import widening
from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike, is_blank
from store.drift.ownership.documented import owns_part, path_in_rival
from store.drift.ownership.index import IndexedResource, terms
from store.drift.ownership.parts import surplus
from store.drift.providers.entries import Entry
from store.drift.remedies import ProposedRemedy, say
from store.drift.rules.conclusion import Conclusion
from store.drift.rules.wording import listing
from store.values.model import Value, has_sensitive
from store.values.paths import Key, Path, render_path, value_at
from store.values.text import Part, Text

CYCLE = " Each apply undoes the other's work: a cycle of period two."
BY_VALUES = "it rests on the values that the two share. If the other one drifts after the next apply, it was right."


def documented_attachment(change: AttributeChange) -> Conclusion | None:
    """Conclude a conflict if the plan removes what an attached resource put there."""
    children = change.context.documented.children(change.indexed, change.path) if change.comparison.rest else []
    children = [(child, entry) for child, entry in children if not child.former]
    for child, entry in children:
        # If it is out of step too, someone else has changed what both of them want.
        if entry.whole and (child.foreign or child.address not in change.context.changes) and _is_contested(change):
            text = (
                child.name,
                f" manages {change.name} too, and the plan would undo what it set.{CYCLE}",
            )
            return conflict(child, text, [leave_to(child, change.indexed, change.path, prescribed=True)], entry=entry)
    parts = [(child, entry) for child, entry in children if not entry.whole]

    def owner(part: Value) -> tuple[IndexedResource, Entry | None] | None:
        return next((it for it in parts if owns_part(*it, change.indexed, change.path, part)), None)

    return _taken_from(change, owner) if parts else None


def shared_part(change: AttributeChange) -> Conclusion | None:
    if not change.comparison.rest or not _is_contested(change):
        return None

    def owner(part: Value) -> tuple[IndexedResource, Entry | None] | None:
        found = change.context.ownership.owners(change.indexed, change.path, part)
        return next(((it, None) for it in found if not _is_consumer(change, it)), None)

    return _taken_from(change, owner)


def _taken_from(
    change: AttributeChange, owner_of: Callable[[Value], tuple[IndexedResource, Entry | None] | None]
) -> Conclusion | None:
    parts = [(part, owner_of(part)) for part in surplus(change.before, change.wanted, change.shape)]
    part, found = next((it for it in parts if it[1]), (None, None))
    if found is None:
        return None
    owner, entry = found
    text: Text = ("The plan takes ", change.quote(part), f" out of {change.name}, but ", owner.name, " owns it")
    text += (f" and will put it back.{CYCLE}",)
    if strays := [part for part, found in parts if found is None]:
        text += (" It also takes out ", *listing(change, strays), ", for which no owner was found: look at that first.")
    remedy = leave_to(owner, change.indexed, change.path, prescribed=entry is not None and not strays)
    doubt = "" if entry else BY_VALUES
    return conflict(owner, text, [remedy], doubt=doubt, entry=entry, secret=_is_secret(owner, part))


def documented_conflict(change: AttributeChange) -> Conclusion | None:
    if change.path and not (change.comparison.rest and _is_contested(change)):
        return None
    for rival, entry in change.context.documented.rivals(change.indexed, change.path):
        is_twin = rival.type == change.entry.type
        path = path_in_rival(change.indexed, change.path, rival, entry) if is_twin else ()
        if path is None:
            continue
        theirs = change.at(rival.wanted) if path == change.path else value_at(rival.wanted, path)
        if path and alike(theirs, change.wanted):
            continue
        is_behind_it = _wants_surplus(change, theirs) and not _came_before_a_clean_read(change, rival)
        if _wrote_since(change, rival) or is_behind_it or _was_rival(change, rival):
            text = (
                rival.name,
                f" writes {change.name if change.path else 'the same object'} too.{CYCLE}",
            )
            return conflict(rival, text, merge(change, rival), entry=entry)
    return None


def same_object(change: AttributeChange) -> Conclusion | None:
    twin = twin_behind(change, change.before) if change.comparison.rest and _is_contested(change) else None
    if twin is None:
        return None
    text: Text = (
        twin.name,
        f" manages the same object and last set {change.name} to ",
        change.quote(change.before),
        f"; {change.address} wants ",
        change.quote(change.wanted),
        f".{CYCLE}",
    )
    remedies = [forget(change, "To leave the object to ", twin.name), say("manual", "Or do the reverse.")]
    doubt = "its state may only mirror a change from outside. Its next plan would show." * bool(
        twin.foreign and not twin.last_write
    )
    return conflict(twin, text, remedies, doubt=doubt, secret=has_sensitive(change.at(twin.value)))


def same_target(change: AttributeChange) -> Conclusion | None:
    """Conclude a conflict if a resource of this type, with the same other arguments, just applied the value found."""
    context = change.context
    found = list(surplus(change.before, change.wanted, change.shape)) if change.drifted else []
    held = set(terms(found))
    for other in context.ownership.holding_all(held):
        if other.type != change.entry.type or other.name == change.address:
            continue
        if not held <= other.wanted_terms:
            continue
        has_same_target = other.has_same_arguments(change.indexed, but=str(change.path[0]))
        if has_same_target and _wrote_since(change, other) and _wants_surplus(change, change.at(other.wanted)):
            text = (
                other.name,
                f" has the same target, and sets {change.name} another way.{CYCLE}",
            )
            return conflict(other, text, merge(change, other), doubt=BY_VALUES)
    return None


def twin_behind(change: AttributeChange, found: Value) -> IndexedResource | None:
    """Return another resource for the same remote object, if it set the value that was found."""
    write = next(change.context.writes(change.address), None)
    ours = write.apply if write else change.context.last_apply
    for twin in change.context.ownership.twins(change.indexed):
        if not alike(change.at(twin.wanted), found):
            continue
        is_later = twin.position is None or ours is None or twin.position > ours.position
        if twin.foreign and is_later and (twin.last_write is None or _asked_for(change, *twin.last_write, found)):
            return twin
        written = change.context.configuration.origin(twin.address, change.path).written
        if not twin.foreign and (written or is_blank(found)):
            return twin
    return None


def _asked_for(change: AttributeChange, before: Value, planned: Value, found: Value) -> bool:
    """Tell whether the other resource's plan asked for the value.

    Its state cannot show that, for a refresh copies any value there.
    """
    was_kept = before is not None and alike(change.at(before), found)
    return alike(change.at(planned), found) and not (was_kept and not change.origin.written)


def _is_contested(change: AttributeChange) -> bool:
    was = change.earlier is not None and change.earlier.cause == "ownership-conflict"
    return change.drifted or was or change.write is not None


def _wrote_since(change: AttributeChange, rival: IndexedResource) -> bool:
    """Tell whether a recorded apply has written the other resource since this one was last written or found clean."""
    context = change.context
    if not rival.foreign:
        return change.written_meanwhile(rival.address) is not None
    last = context.last_apply
    return (rival.position or 0) > max(last.position if last else 0, context.evidence.previous_position)


def _came_before_a_clean_read(change: AttributeChange, rival: IndexedResource) -> bool:
    """Another stack that has not applied since then did not make the change. It may be in another cluster."""
    last = change.context.last_apply
    return rival.position is not None and last is not None and rival.position < last.position and change.settled


def _wants_surplus(change: AttributeChange, wanted: Value) -> bool:
    found = set(terms(list(surplus(change.before, change.wanted, change.shape)))) if change.path else set()
    return bool(found) and found <= set(terms(wanted))


def _was_rival(change: AttributeChange, rival: IndexedResource) -> bool:
    earlier = change.earlier
    return earlier is not None and earlier.open and earlier.owner == rival.name


def _is_consumer(change: AttributeChange, holder: IndexedResource) -> bool:
    """Tell whether the other resource has the value only because it is set from this very attribute."""
    if holder.foreign:
        return False
    references = change.context.configuration.origin(holder.address, ()).references
    return any(it.attribute[:1] == change.path[:1] and change.address.startswith(it.resource) for it in references)


def _is_secret(owner: IndexedResource, part: Value) -> bool:
    marked = [it for it in owner.value.values() if has_sensitive(it)] if isinstance(owner.value, dict) else []
    return not set(terms(part)).isdisjoint(terms(marked))


def leave_to(
    child: IndexedResource, parent: IndexedResource, path: Path, *, prescribed: bool = False
) -> ProposedRemedy:
    """Advise `ignore_changes` on the parent. Deleting either declaration would remove something at the service."""
    note: Text = ("That leaves it to ", child.name, ", and takes nothing away.")
    if not isinstance(path[-1], Key):
        note += (" Terraform will no longer enforce the attribute, so give each entry that it lists a resource too.",)
    return ProposedRemedy("ignore", parent.name, render_path(path), note=note, prescribed=prescribed)


def merge(change: AttributeChange, rival: IndexedResource) -> list[ProposedRemedy]:
    return [
        say("manual", f"Move what {change.address} should set into ", rival.name, "."),
        forget(change, "Then"),
    ]


def forget(change: AttributeChange, *condition: Part) -> ProposedRemedy:
    """Advise letting go of the object, which then keeps whatever its other owner sets."""
    widens = bool(change.path and widening(change))
    return ProposedRemedy("forget", change.address, condition=condition, adopts=True, widens=widens)


def conflict(
    owner: IndexedResource,
    text: Text,
    remedies: list[ProposedRemedy],
    *,
    doubt: str = "",
    entry: Entry | None = None,
    secret: bool = False,
) -> Conclusion:
    return Conclusion(
        "ownership-conflict",
        text,
        remedies,
        False,
        doubt,
        entry,
        owner.address or None,
        owner=owner.name,
        secret=secret,
    )
