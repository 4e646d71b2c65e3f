"""A plan's input variables, which it lists as they were given, before conversion to their types."""

from collections.abc import Collection, Mapping
from decimal import Decimal, InvalidOperation
from fnmatch import fnmatchcase

import msgspec

from store.terraform.plan import Plan
from store.values.codec import parse_value
from store.values.equality import same
from store.values.model import Value, is_number


class _Declaration(msgspec.Struct):
    default: msgspec.Raw = msgspec.Raw()


class _Root(msgspec.Struct):
    variables: dict[str, _Declaration] = {}


class _Configuration(msgspec.Struct):
    root_module: _Root = msgspec.field(default_factory=_Root)


def changed_variables(old: Plan, new: Plan, ignored: Collection[str] = ()) -> list[str]:
    """An abridged plan lists only the variables that were given, so the other plan says what the defaults are."""
    left, right = old.variables, new.variables
    if left.keys() != right.keys():
        defaults = _defaults(old) | _defaults(new)
        left, right = defaults | left, defaults | right
    return differing_variables(left, right, ignored)


def _defaults(plan: Plan) -> dict[str, msgspec.Raw]:
    try:
        declared = msgspec.json.decode(plan.configuration, type=_Configuration).root_module.variables
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return {}
    return {name: it.default for name, it in declared.items() if len(it.default)}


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
