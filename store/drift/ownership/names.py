"""The names by which two resources can be told to concern one remote object."""

from store.terraform.plan import Plan
from store.terraform.schema import Schemas
from store.values.model import Value

_IDENTIFYING = ("id", "arn", "name", "self_link", "url", "bucket", "filename")
_POINTING = ("_id", "_arn", "_name", "_url", "role", "user", "group")
_SHORTEST = 2
_LONGEST = 2048


def lookup_keys(plan: Plan, schemas: Schemas) -> set[str]:
    """Another stack can only be to blame for what drifted, or for what the plan puts back."""
    keys: set[str] = set()
    for entry in (*plan.drift, *plan.changes):
        if entry.mode == "managed" and entry.change.action != "create":
            value = entry.before(schemas)
            keys |= identifiers(value)
            if entry.change.action == "delete":
                keys |= pointers(value)
    return keys


def identifiers(value: Value) -> set[str]:
    """What a resource is called. Marked names are left out."""
    return _texts([value.get(name) for name in _IDENTIFYING]) if isinstance(value, dict) else set()


def pointers(value: Value) -> set[str]:
    """The names of the objects that a resource is attached to."""
    return _texts([it for name, it in value.items() if name.endswith(_POINTING)]) if isinstance(value, dict) else set()


def _texts(values: list[Value]) -> set[str]:
    return {value for value in values if isinstance(value, str) and _SHORTEST <= len(value) <= _LONGEST}
