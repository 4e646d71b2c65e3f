"""A plan's input variables, which it lists as they were given, before conversion to their types."""

from collections.abc import Collection, Mapping
from decimal import Decimal, InvalidOperation
from fnmatch import fnmatchcase

import msgspec

from store.values.codec import parse_value
from store.values.equality import same
from store.values.model import Value, is_number


def differing_variables(
    left: Mapping[str, msgspec.Raw], right: Mapping[str, msgspec.Raw], ignored: Collection[str] = ()
) -> list[str]:
    names = (name for name in left.keys() | right.keys() if not any(fnmatchcase(name, glob) for glob in ignored))
    return sorted(name for name in names if not _convertible(_read(left, name), _read(right, name)))


def _read(variables: Mapping[str, msgspec.Raw], name: str) -> Value:
    return parse_value(variables[name]) if name in variables else None


def _convertible(left: Value, right: Value) -> bool:
    """Whether some type makes them equal. Two strings must match exactly: "1.10" is not version "1.1"."""
    if isinstance(left, dict) and isinstance(right, dict):
        return all(_convertible(left.get(key), right.get(key)) for key in left.keys() | right.keys())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_convertible, left, right))
    if isinstance(right, str) and not isinstance(left, str):
        left, right = right, left
    if isinstance(left, str) and isinstance(right, bool):
        return left in (("true", "1") if right else ("false", "0"))
    if isinstance(left, str) and is_number(right):
        try:
            return same(Decimal(left), right)
        except InvalidOperation:
            return False
    return same(left, right)
