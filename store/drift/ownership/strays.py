"""Finds the parts of a drifted attribute that no other resource accounts for."""

from dataclasses import dataclass, field

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.paths import without_computed
from store.drift.ownership.documented import owns_part
from store.drift.ownership.parts import surplus
from store.drift.providers.entries import Attachment
from store.values.model import Value, bare


@dataclass
class Strays:
    gained: list[Value] = field(default_factory=list)
    lost: list[Value] = field(default_factory=list)
    # How many parts have an owner, and the provider file's entry that found one.
    owned: int = 0
    entry: Attachment | None = None


def strays_in(change: AttributeChange) -> Strays:
    """Find the added and removed parts that no other resource owns.

    `before` is the value found, and `after` the one expected.
    """
    context, parent, path = change.context, change.indexed, change.path
    children = context.documented.children(parent, path)
    if whole := next((entry for _, entry in children if entry.whole), None):
        return Strays(owned=1, entry=whole)
    found, expected = (without_computed(it, change.shape) for it in (change.before, change.after))
    gained = list(surplus(found, expected, change.shape))
    lost = list(surplus(expected, found, change.shape)) if isinstance(bare(expected), list) or not gained else []
    # A child that has gone is in no index any more, and it reports its own loss.
    left_to_children = (
        None if change.origin.written else next(context.documented.attachments_at(parent.type, path), None)
    )
    strays = Strays()
    for parts, unowned, former in ((gained, strays.gained, False), (lost, strays.lost, True)):
        for part in parts:
            fitting = (it for it in children if it[0].former == former and owns_part(*it, parent, path, part))
            documented = next(fitting, None) or (
                left_to_children if former and isinstance(bare(expected), list) else None
            )
            if documented or any(context.ownership.owners(parent, path, part, former=former)):
                strays.owned, strays.entry = strays.owned + 1, documented[1] if documented else strays.entry
            else:
                unowned.append(part)
    return strays
