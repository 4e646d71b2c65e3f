"""Walking two values beside their schema."""

from store.terraform.schema import Shape
from store.values.diff import Difference, diff, is_map
from store.values.model import ABSENT, Sensitive, Value, mark
from store.values.paths import Key, Path, step_name


def differences(before: Value, after: Value, shape: Shape | None) -> list[Difference]:
    """List where two values differ.

    A map that comes or goes is taken key by key, so that a key has one path whether the map was null or empty.
    """
    found = []
    for difference in diff(before, after, shape):
        old, new, path = difference.before, difference.after, difference.path
        present = new if old is None else old if new is None else None
        if isinstance(present, dict) and present and is_map(shape_at(shape, path), path):
            inner = (Difference((Key(key),), _member(old, key), _member(new, key)) for key in sorted(present))
            found += [Difference((*path, *it.path), it.before, it.after) for it in inner]
        else:
            found.append(difference)
    return found


def _member(value: Value, key: str) -> Value:
    return value[key] if isinstance(value, dict) else ABSENT


def shape_at(shape: Shape | None, path: Path) -> Shape | None:
    for step in path:
        if shape is None or shape.kind == "dynamic":
            return None
        shape = shape.child(step_name(step))
    return shape


def without_computed(value: Value, shape: Shape | None) -> Value:
    """Return the value without the members that only the provider sets."""
    if shape is None:
        return value
    if isinstance(value, Sensitive):
        return mark(without_computed(value.value, shape))
    if isinstance(value, list):
        return type(value)(without_computed(element, shape.element) for element in value)
    if not isinstance(value, dict):
        return value
    members = ((name, member, shape.child(name)) for name, member in value.items())
    return {name: without_computed(member, it) for name, member, it in members if not (it and it.computed_only)}
