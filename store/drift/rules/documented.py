"""Applies what a provider file says that the service does to a value that has never read back as written."""

from store.drift.changes.access import widening
from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike, is_blank, is_zero
from store.drift.ownership.index import terms
from store.drift.providers.entries import AttributeEntry
from store.drift.providers.knowledge import values_under
from store.drift.remedies import ProposedRemedy, say
from store.drift.rules.conclusion import Conclusion
from store.drift.rules.edits import adopt, ignore, write
from store.drift.rules.wording import applied_but_holds, filled_in_as
from store.values.equality import canonical
from store.values.model import Value


def moves_by_itself(change: AttributeChange) -> Conclusion | None:
    entry = change.stated("changes_on_its_own")
    if entry is None or not (change.drifted or (change.write and is_blank(change.wanted))):
        return None
    text = (f"{change.name} is now ", change.brief(change.before), ", and the plan would set it back.")
    remedy = ignore(change, "Terraform will then leave it to whatever sets it.", prescribed=not widening(change))
    # A person can move it too, and then an apply settles it. Only a value that came back shows that it will not.
    earlier = change.earlier
    came_back = earlier and (earlier.returns or earlier.applies_survived or earlier.applies_since or not earlier.open)
    helps = None if change.drifted and not came_back else False
    return Conclusion("changed-outside" if change.drifted else "server-default", text, [remedy], helps, entry=entry)


def documented_default(change: AttributeChange) -> Conclusion | None:
    if change.settled or not change.leaves or not all(is_zero(leaf.wanted) for leaf in change.leaves):
        return None
    entry = default_found(change) or (change.stated("filled_in") if change.context.last_apply else None)
    if entry is None:
        return None
    remedy = write(change, change.before, condition="To spell out the default")
    return Conclusion("server-default", filled_in_as(change), [remedy], helps=False, entry=entry)


def default_found(change: AttributeChange) -> AttributeEntry | None:
    """Return the provider file's entry that says that everything found is the service's default."""
    entry = change.stated("default")
    if entry and (_is(change.before, entry.default) or all(_is_default(change, *it[:2]) for it in change.leaves)):
        return entry
    return None


def _is_default(change: AttributeChange, names: tuple[str, ...], found: Value) -> bool:
    return any(_is(found, entry.default) for entry in change.facts.stating("default", names))


def _is(found: Value, default: Value) -> bool:
    return alike(found, default) or found == canonical(default)


def queued(change: AttributeChange) -> Conclusion | None:
    entry = change.stated("waits") if change.write and not (change.write.fresh or change.settled) else None
    if entry is None or not (change.write and alike(change.at(change.write.before), change.before)):
        return None
    wait = say("wait", "Wait: the diff goes once the service has made the change. Do not replace the resource.")
    return Conclusion("not-persisted", applied_but_holds(change), [wait], helps=False, entry=entry)


def unreadable(change: AttributeChange) -> Conclusion | None:
    if change.settled or not (change.write or change.drifted) or not change.comparison.rest:
        return None
    entry = change.stated("reads_back_in")
    if entry and _is_in(change, target := str(entry.reads_back_in)):
        text = (*applied_but_holds(change), f" The value turns up in {target} instead.")
        move = ProposedRemedy("move", change.address, change.name, target=target)
        return Conclusion("not-persisted", text, [move], helps=False, entry=entry)
    if entry := change.stated("never_read_back"):
        later = "A later edit of it will then need -replace, for Terraform cannot see its value."
        remedy = ignore(change, later, prescribed=not change.secret)
        return Conclusion("not-persisted", applied_but_holds(change), [remedy], helps=False, entry=entry)
    return None


def _is_in(change: AttributeChange, attribute: str) -> bool:
    """Tell whether the attribute holds the wanted values. One that the history does not show at all is assumed to."""
    held = list(values_under(change.context.before(change.entry), attribute.split(".")))
    return not held or set(terms([leaf.wanted for leaf in change.leaves])) <= set(terms(held))


def documented_limit(change: AttributeChange) -> Conclusion | None:
    entry = change.stated("overridden") if change.write and not change.settled else None
    if entry is None:
        return None
    remedy = adopt(change, "If the service's value will do")
    return Conclusion("value-overridden", applied_but_holds(change), [remedy], helps=False, entry=entry)
