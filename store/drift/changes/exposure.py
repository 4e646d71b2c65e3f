"""Picks out the widenings of access that are plain enough to be of high severity.

Advice must never adopt a value that may be wider, so `access` doubts every other value. A severity must not cry
wolf, so this sets aside what can be seen to be narrower.
"""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_network

from store.drift.changes.access import Widening, leaf_widenings, lifted_limit
from store.drift.changes.attribute_change import AttributeChange, Leaf
from store.drift.changes.blanks import is_blank
from store.drift.equivalence.traits import guessed, words
from store.values.model import Value, bare, unmarked

_EVERYONE = ("*", "0.0.0.0/0", "::/0")
_DESCRIPTIVE = guessed("descriptive")
# Each new value is held against this many of the values that it may have replaced.
_MAX_COMPARED = 200


def exposure(change: AttributeChange) -> Widening | None:
    if unlimited := lifted_limit(change):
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
        for wider in _widenings(change, leaf)
        if not (wider.kind == "grants" and only_denies and leaf.in_new_element)
        and not (wider.kind == "grants" and _is_narrower(leaf, lost, one_element=one_element))
        and (wider.entry or _is_plain(leaf, wider))
    ]
    return max(found, key=lambda it: it.entry is not None, default=None)


def _widenings(change: AttributeChange, leaf: Leaf) -> Iterable[Widening]:
    own = words(leaf.names[-1]) if leaf.names else ()
    entry = change.facts.first("grants", leaf.names)
    # An entry for a rule covers its description too. One for the description alone would be meant.
    if entry and _DESCRIPTIVE.intersection(own[-1:]) and entry in change.facts.stating("grants", leaf.names[:-1]):
        return ()
    if entry and "port" in own and isinstance(leaf.found, int) and isinstance(leaf.wanted, int):
        # A range grows downwards too, and a single port that differs is another one opened.
        shrunk = leaf.found > leaf.wanted if "from" in own else "to" in own and leaf.found < leaf.wanted
        return () if shrunk else [Widening("grants", entry)]
    return leaf_widenings(change, leaf)


def _is_plain(leaf: Leaf, wider: Widening) -> bool:
    """Tell whether the value plainly opens access.

    With only a name to go by, one word or number in place of another says nothing of which is wider.
    """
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
    """Tell whether `found` is a network inside `wanted`, or a name that its wildcard covers."""
    found, wanted = bare(found), bare(wanted)
    if not (isinstance(found, str) and isinstance(wanted, str)):
        return False
    with suppress(ValueError, TypeError):
        inner, outer = ip_network(found, strict=False), ip_network(wanted, strict=False)
        return inner.network_address in outer and inner.broadcast_address in outer
    # A rule's protocol is -1 for all of them.
    return wanted == "-1" or (wanted.endswith("*") and found.startswith(wanted[:-1]) and found not in _EVERYONE)
