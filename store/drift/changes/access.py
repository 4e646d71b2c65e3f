"""Decides whether the value that was found gives more access, or less protection, than the one that is wanted."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from store.drift.changes.attribute_change import AttributeChange, Leaf
from store.drift.changes.blanks import is_blank, is_zero
from store.drift.equivalence.traits import guessed, words
from store.drift.providers.entries import AttributeEntry
from store.drift.providers.knowledge import ResourceFacts
from store.drift.providers.patterns import Names, names_of
from store.values.equality import canonical
from store.values.model import Value, bare
from store.values.pairing import unmatched

_GRANTS, _PROTECTS = guessed("grants"), guessed("protects")
# Among an entry's `values`, this says that an empty list matches everything.
_NO_LIMIT = "[]"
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
    found += filter(None, [lifted_limit(change)])
    return max(found, key=lambda it: (it.added, it.entry is not None), default=None)


def lifted_limit(change: AttributeChange) -> Widening | None:
    return next(_lifted_limits(change.facts, names_of(change.path), change.before, change.wanted), None)


def _lifted_limits(facts: ResourceFacts, names: Names, found: Value, wanted: Value) -> Iterator[Widening]:
    """Yield the restrictions that were removed. A rule that lists nothing matches everything, yet adds no value."""
    found, wanted = bare(found), bare(wanted)
    if isinstance(found, dict) and isinstance(wanted, dict):
        for name, member in found.items():
            yield from _lifted_limits(facts, (*names, name), member, wanted.get(name))
    if not isinstance(found, list):
        return
    rules, entries = wanted if isinstance(wanted, list) else [], list(facts.stating("grants", names))
    if rules and not found:
        yield from (Widening("grants", it) for it in entries if _NO_LIMIT in it.values)
    elif (entries or _GRANTS.intersection(words(names[-1]))) and _has_empty_rule(found) and not _has_empty_rule(rules):
        yield Widening("grants", next(iter(entries), None), added=True)
    # Where one element was edited, it is certain which stands for which.
    gained, lost = unmatched(found, rules)
    if len(gained) == len(lost) == 1:
        yield from _lifted_limits(facts, names, gained[0], lost[0])


def _has_empty_rule(rules: list[Value]) -> bool:
    return any(isinstance(it, dict) and all(map(is_blank, it.values())) for it in rules)


def leaf_widenings(change: AttributeChange, leaf: Leaf) -> Iterator[Widening]:
    named = {word for name in leaf.names[: len(leaf.names) - _is_label(change)] for word in words(name)}
    grants = next((it for it in change.facts.stating("grants", leaf.names) if it.values != (_NO_LIMIT,)), None)
    protects = change.facts.first("protects", leaf.names)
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
    """Tell whether the change is inside a tag or label. A tag called `Owner` or `Role` grants nothing."""
    return len(change.path) > 1 and change.traits().label


def _is_more(one: Value, other: Value, values: tuple[str, ...]) -> bool:
    if values:
        return _text(one) in values and _text(other) not in values
    if isinstance(one, int | Decimal) and isinstance(other, int | Decimal):
        return one > other
    return not is_zero(one) and one != "false"


def _text(value: Value) -> str:
    return value if isinstance(value, str) else canonical(value)
