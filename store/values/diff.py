"""Where two values differ, at paths that stay the same from one plan to the next."""

from collections.abc import Iterator
from typing import Protocol

import msgspec

from store.values.equality import identical, same
from store.values.model import ABSENT, Sensitive, SetValue, Unknown, Value, has_sensitive, mark
from store.values.paths import Key, Path


class Typed(Protocol):
    """A diff needs only this much of a schema."""

    @property
    def kind(self) -> str: ...

    def child(self, step: str | int) -> "Typed | None": ...


class Difference(msgspec.Struct, frozen=True):
    path: Path
    before: Value
    after: Value


def diff(before: Value, after: Value, shape: Typed | None = None) -> list[Difference]:
    """List where two values differ.

    A path ends at a set, at a list whose positions may have moved, and at a mark. Marks alone do not differ.
    """
    return list(_differences(before, after, shape, ()))


def _differences(before: Value, after: Value, shape: Typed | None, path: Path) -> Iterator[Difference]:
    if identical(before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        keyed = is_map(shape, path)
        # Most members are equal strings or nulls, which need no call.
        moved = [
            name
            for name, old in before.items()
            if not (
                old is (new := after.get(name, ABSENT)) or (old == new and (type(old) is str or identical(old, new)))
            )
        ]
        for name in sorted([*moved, *(after.keys() - before.keys())]):
            step, inner = Key(name) if keyed else name, shape.child(name) if shape else None
            yield from _differences(before.get(name, ABSENT), after.get(name, ABSENT), inner, (*path, step))
    elif isinstance(before, list) and isinstance(after, list) and _positions_hold(before, after, shape):
        for at, (old, new) in enumerate(zip(before, after, strict=True)):
            yield from _differences(old, new, shape.child(at) if shape else None, (*path, at))
    elif not _same(before, after, shape):
        yield Difference(path, *_marked_alike(before, after))


def is_map(shape: Typed | None, path: Path) -> bool:
    """Tell a map from an object.

    Without a schema, a resource and the elements of its lists are objects, and the rest are maps.
    """
    if shape and shape.kind in ("map", "object"):
        return shape.kind == "map"
    return bool(path) and not isinstance(path[-1], int)


def _is_set(before: Value, after: Value, shape: Typed | None) -> bool:
    return isinstance(before, SetValue) or isinstance(after, SetValue) or (shape is not None and shape.kind == "set")


def _same(before: Value, after: Value, shape: Typed | None) -> bool:
    if isinstance(before, list) and isinstance(after, list) and _is_set(before, after, shape):
        return same(SetValue(before), SetValue(after))
    return same(before, after)


def _positions_hold(before: list[Value], after: list[Value], shape: Typed | None) -> bool:
    if len(before) != len(after) or _is_set(before, after, shape):
        return False
    if not all(isinstance(element, dict) for element in (*before, *after)):
        return False
    if shape is None or shape.kind != "list":
        return False  # It may be a set.
    # One edited block keeps its place. Several that differ may be the same blocks in another order.
    return len(before) == 1 or sum(not same(*pair) for pair in zip(before, after, strict=True)) <= 1


def _marked_alike(before: Value, after: Value) -> tuple[Value, Value]:
    """Mark both sides if one has a secret, because its marks do not say where the secret lies in the other."""
    whole = isinstance(before, Sensitive) or isinstance(after, Sensitive)
    one_sided = any(side is None or side is ABSENT or isinstance(side, Unknown) for side in (before, after))
    if whole or (not one_sided and (has_sensitive(before) or has_sensitive(after))):
        return mark(before), mark(after)
    return before, after
