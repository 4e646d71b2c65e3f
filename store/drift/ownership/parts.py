"""Cutting an attribute into parts that are each small enough for one resource to own."""

from collections.abc import Iterator

from store.drift.changes.blanks import alike, is_blank, loosely
from store.terraform.schema import Shape
from store.values.model import Value, bare
from store.values.pairing import pair_up, unmatched


def surplus(value: Value, other: Value, shape: Shape | None) -> Iterator[Value]:
    """Yield the parts of an attribute that the other side lacks, each small enough to be one resource."""
    value, other = bare(value), bare(other)
    if not isinstance(value, list):
        yield from [] if is_blank(value) else [value]
        return
    extra, missing = unmatched(value, other if isinstance(other, list) else [], loosely)
    pairing = pair_up(extra, missing)
    inner = shape.element if shape else None
    for element in pairing.removed:
        yield from _split_by_source(_arguments(element, inner))
    for old, new in pairing.edited:
        if isinstance(old, dict) and isinstance(new, dict):
            lists = {name: new.get(name) for name, member in old.items() if isinstance(member, list)}
            gained: dict[str, Value] = {name: unmatched(_list(old[name]), _list(had))[0] for name, had in lists.items()}
            if not alike(old | lists, new) or any(gained.values()):
                yield from _split_by_source(_arguments(old | gained if alike(old | lists, new) else old, inner))


def _split_by_source(element: Value) -> list[Value]:
    """Split a rule into one for each of its sources.

    Services merge rules that differ only in those, such as CIDR blocks.
    """
    if not isinstance(element, dict):
        return [element]
    lists = {name: it for name, it in element.items() if isinstance(it, list) and all(isinstance(x, str) for x in it)}
    rest = {name: member for name, member in element.items() if name not in lists}
    parts: list[Value] = [{**rest, name: [item]} for name, items in lists.items() for item in items]
    return parts or [element]


def _list(value: Value) -> list[Value]:
    return value if isinstance(value, list) else []


def _arguments(element: Value, shape: Shape | None) -> Value:
    if not isinstance(element, dict):
        return element
    computed = {name for name, member in shape.members.items() if member.computed_only} if shape else set()
    return {name: member for name, member in element.items() if name not in computed and not is_blank(member)}
