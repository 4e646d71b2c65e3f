"""Providers write "not set" as null, as an empty value or not at all. These functions treat those alike."""

from decimal import Decimal

from store.values.equality import canonical
from store.values.model import ABSENT, SetValue, Value, bare


def is_blank(value: Value) -> bool:
    """Tell whether a value is null, absent or empty. `0` and `false` are not blank."""
    value = bare(value)
    return value is None or value is ABSENT or (isinstance(value, (str, list, dict)) and not value)


def is_zero(value: Value) -> bool:
    """Tell whether a value is blank, or is the `0` or `false` that the older provider SDK stores for "not set"."""
    value = bare(value)
    return is_blank(value) or (isinstance(value, (int, Decimal)) and not value)


def without_blanks(value: Value, *, zeros: bool = False) -> Value:
    """Return the value without sensitive marks or blank members, or null if nothing is left."""
    value = bare(value)
    if isinstance(value, dict):
        members = {name: without_blanks(member, zeros=zeros) for name, member in value.items()}
        return {name: member for name, member in members.items() if member is not None} or None
    if isinstance(value, list):
        elements = [without_blanks(it, zeros=zeros) if isinstance(bare(it), dict | list) else bare(it) for it in value]
        return (SetValue(elements) if isinstance(value, SetValue) else elements) or None
    return None if (is_zero(value) if zeros else is_blank(value)) else value


def set_members(value: Value) -> Value:
    return {name: it for name, it in value.items() if not is_blank(it)} if isinstance(value, dict) else value


def loosely(value: Value) -> str:
    """Return a comparison key that ignores the difference between null, absent and empty."""
    return canonical(without_blanks(value))


def alike(left: Value, right: Value) -> bool:
    """Tell whether two values are equal once null, absent and empty are taken as the same."""
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    return left is right or loosely(left) == loosely(right)
