"""Whether the value that was found gives more access, or less protection, than the one that is wanted."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from store.drift.changes.attribute_change import AttributeChange, Leaf
from store.drift.changes.blanks import is_zero, without_blanks
from store.drift.equivalence.traits import guessed, words
from store.drift.providers.entries import AttributeEntry
from store.drift.providers.patterns import Names, names_of
from store.values.equality import canonical
from store.values.model import Value, bare

_GRANTS, _PROTECTS = guessed("grants"), guessed("protects")
_EVERYONE = ("*", "0.0.0.0/0", "::/0")


@dataclass(frozen=True)
class Widening:
    kind: Literal["grants", "protects"]
    # Without an entry it is a guess from the name or the value.
    entry: AttributeEntry | None
    # A statement, a grant or a member was added, which is more than a setting that differs.
    added: bool = False

    @property
    def words(self) -> str:
        what = "more access" if self.kind == "grants" else "less protection"
        return f"gives {what}" if self.entry else f"may give {what}"


def widening(change: AttributeChange) -> Widening | None:
    found = [it for leaf in change.leaves for it in leaf_widenings(change, leaf)]
    found += _empty_rules(change)
    return max(found, key=lambda it: (it.added, it.entry is not None), default=None)


def _empty_rules(change: AttributeChange) -> Iterator[Widening]:
    """A rule with no arguments has no value to compare, and is often the one that allows everything."""
    found, wanted = (Counter(_empty_blocks(names_of(change.path), it)) for it in (change.before, change.wanted))
    for names in found - wanted if change.comparison.rest else ():
        if entry := change.facts.first("grants", names):
            yield Widening("grants", entry, added=True)


def _empty_blocks(names: Names, value: Value) -> Iterator[Names]:
    value = bare(value)
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _empty_blocks((*names, name), member)
    elif isinstance(value, list):
        for element in value:
            is_empty = isinstance(bare(element), dict) and without_blanks(element) is None
            yield from [names] if is_empty else _empty_blocks(names, element)


def leaf_widenings(change: AttributeChange, leaf: Leaf) -> Iterator[Widening]:
    named = {word for name in leaf.names[: len(leaf.names) - _is_label(change)] for word in words(name)}
    grants, protects = (change.facts.first(fact, leaf.names) for fact in ("grants", "protects"))
    if grants and _is_more(leaf.found, leaf.wanted, grants.values):
        yield Widening("grants", grants, leaf.in_new_element)
    elif grants and leaf.in_lost_element and leaf.wanted == "Deny":
        yield Widening("grants", grants)
    elif protects:
        yield from [Widening("protects", protects)] * _is_more(leaf.wanted, leaf.found, protects.values)
    elif grants is None and (named & _GRANTS or leaf.found in _EVERYONE) and _is_more(leaf.found, leaf.wanted, ()):
        yield Widening("grants", None, leaf.in_new_element and bool(named & _GRANTS))
    elif named & _PROTECTS and _is_more(leaf.wanted, leaf.found, ()):
        yield Widening("protects", None)


def _is_label(change: AttributeChange) -> bool:
    """A tag called `Owner` or `Role` grants nothing."""
    return len(change.path) > 1 and change.traits().label


def _is_more(one: Value, other: Value, values: tuple[str, ...]) -> bool:
    if values:
        return _text(one) in values and _text(other) not in values
    if isinstance(one, int | Decimal) and isinstance(other, int | Decimal):
        return one > other
    return not is_zero(one) and one != "false"


def _text(value: Value) -> str:
    return value if isinstance(value, str) else canonical(value)
