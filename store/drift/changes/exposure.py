"""The widenings that are worth waking someone for.

Advice must never adopt a value that may be wider, so `access` doubts every other value. A severity must not cry
wolf, so this sets aside what can be seen to be narrower.
"""

from contextlib import suppress
from ipaddress import ip_network

from store.drift.changes.access import Widening, leaf_widenings
from store.drift.changes.attribute_change import AttributeChange, Leaf
from store.drift.changes.blanks import is_blank
from store.drift.equivalence.traits import guessed, words
from store.drift.providers.patterns import names_of
from store.values.model import Value, bare, unmarked

_EVERYONE = ("*", "0.0.0.0/0", "::/0")
_GRANTS = guessed("grants")
# Each new value is held against this many of the values that it may have replaced.
_MAX_COMPARED = 200


def exposure(change: AttributeChange) -> Widening | None:
    if unlimited := _lifted_limits(change):
        return unlimited
    leaves = [it._replace(found=unmarked(it.found), wanted=unmarked(it.wanted)) for it in change.leaves]
    effects = {it.found.lower() for it in leaves if it.in_new_element and isinstance(it.found, str)}
    only_denies = "deny" in effects and "allow" not in effects
    lost = [it for it in leaves if it.in_lost_element][:_MAX_COMPARED]
    # Among several edited elements, the same values may have been paired in a new way.
    one_element = len(change.comparison.rest) <= 2
    found = [
        wider
        for leaf in leaves
        for wider in leaf_widenings(change, leaf)
        if not (wider.kind == "grants" and only_denies and leaf.in_new_element)
        and not (wider.kind == "grants" and _is_narrower(leaf, lost, one_element=one_element))
        and (wider.entry or _is_plain(leaf, wider))
    ]
    return max(found, key=lambda it: it.entry is not None, default=None)


def _lifted_limits(change: AttributeChange) -> Widening | None:
    """A rule that names nothing matches everything, and has no leaf to show for it."""
    names = names_of(change.path)
    entries = list(change.facts.stating("grants", names))
    emptied = next((it for it in entries if "[]" in it.values), None)
    if emptied and change.before in ([], None) and change.after:
        return Widening("grants", emptied)
    if not _has_empty_rule(change.before) or _has_empty_rule(change.after):
        return None
    named = bool(names) and not _GRANTS.isdisjoint(words(names[-1]))
    return Widening("grants", next(iter(entries), None), added=True) if entries or named else None


def _has_empty_rule(value: Value) -> bool:
    rules = unmarked(value)
    return isinstance(rules, list) and any(isinstance(it, dict) and all(map(is_blank, it.values())) for it in rules)


def _is_plain(leaf: Leaf, wider: Widening) -> bool:
    """With only a name to go by, one word or number in place of another says nothing of which is wider."""
    if wider.kind == "protects":
        return is_blank(leaf.found) or leaf.found in (False, "false")
    opened = leaf.found is True or leaf.found in ("true", *_EVERYONE) or str(leaf.found).startswith("public")
    return wider.added or opened or _is_within(leaf.wanted, leaf.found)


def _is_narrower(leaf: Leaf, lost: list[Leaf], *, one_element: bool) -> bool:
    if not leaf.in_new_element:
        return _is_within(leaf.found, leaf.wanted)
    olds = [it.wanted for it in lost if it.names == leaf.names]
    return one_element and any(old == leaf.found or _is_within(leaf.found, old) for old in olds)


def _is_within(found: Value, wanted: Value) -> bool:
    """A network inside another, or a name that a wildcard covered."""
    found, wanted = bare(found), bare(wanted)
    if not (isinstance(found, str) and isinstance(wanted, str)):
        return False
    with suppress(ValueError, TypeError):
        inner, outer = ip_network(found, strict=False), ip_network(wanted, strict=False)
        return inner.network_address in outer and inner.broadcast_address in outer
    return wanted.endswith("*") and found.startswith(wanted[:-1]) and found not in _EVERYONE
