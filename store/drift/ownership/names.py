"""The names by which two resources can be told to concern one remote object."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from store.drift.providers.knowledge import Knowledge, values_under
from store.values.model import Value

_IDENTIFYING = ("id", "arn", "name", "self_link", "url", "bucket", "filename")
_ALSO_NAMING = ("number", "unique_id", "uuid", "node_id", "email", "slug", "accessor")
_POINTING = ("_id", "_arn", "_name", "_url", "role", "user", "group")
_SHORTEST = 2
_LONGEST = 2048


class Lookup(NamedTuple):
    """A lookup searches the other stacks for resources that hold a value, and whose type fits a glob."""

    value: str
    types: str = "*"


def lookups_for(resource_type: str, value: Value, knowledge: Knowledge, *, gone: bool = False) -> set[Lookup]:
    """Return every search that is needed to rule out that another stack manages this resource."""
    found = set(map(Lookup, identifiers(value) | pointers(value) if gone else identifiers(value)))
    for path, other_type in _joins(resource_type, knowledge):
        found |= {Lookup(it, other_type) for it in texts_under(value, path)}
    return found


@lru_cache(maxsize=1024)
def _joins(resource_type: str, knowledge: Knowledge) -> set[tuple[str, str]]:
    return set(_each_join(resource_type, knowledge))


def _each_join(resource_type: str, knowledge: Knowledge) -> Iterator[tuple[str, str]]:
    for _, child, entry in knowledge.children_of(resource_type):
        if entry.parent_key:
            yield entry.parent_key, child.type
    for parent, child, _ in knowledge.parents_of(resource_type):
        yield ".".join(child.names), parent.type
    for side in knowledge.rivals_of(resource_type):
        yield from ((mine, side.theirs.type) for mine, _ in side.pairs(side.entry.same))


def texts_under(value: Value, path: str) -> set[str]:
    return _texts(list(values_under(value, path.split("."), unmark=False)))


def identifiers(value: Value) -> set[str]:
    """Return the resource's own IDs and names. Sensitive ones are left out."""
    return _texts([value.get(name) for name in _IDENTIFYING]) if isinstance(value, dict) else set()


def pointers(value: Value) -> set[str]:
    """Return the names of the objects that a resource is attached to."""
    return _texts([it for name, it in value.items() if name.endswith(_POINTING)]) if isinstance(value, dict) else set()


def aliases(resource_type: str, value: Value) -> set[str]:
    """Return every name of the object that a resource describes, such as a key's `key_id` or an alias's target."""
    if not isinstance(value, dict):
        return set()
    noun = resource_type.rpartition("_")[2]
    own = (*_ALSO_NAMING, *(f"{noun}_{it}" for it in ("id", "arn", "name", "number")))
    named = [it for name, it in value.items() if name in own or (noun == "alias" and name.startswith("target"))]
    return identifiers(value) | _texts([str(it) if isinstance(it, int) else it for it in named])


def _texts(values: list[Value]) -> set[str]:
    return {value for value in values if isinstance(value, str) and _SHORTEST <= len(value) <= _LONGEST}
