"""Equality as Terraform means it. Python's own holds that `True == 1` and that order always matters."""

from decimal import Decimal

import msgspec

from store.values.model import Absent, Sensitive, SetValue, Unknown, Value, bare

_PLAIN_EXPONENT = 400  # Past this, writing the zeros out would let a short number fill the memory.
_AS_JSON = frozenset({str, bool, type(None)})
_encode = msgspec.json.Encoder().encode


def number_text(number: int | Decimal) -> str:
    """Give each number one spelling, without rounding it."""
    if isinstance(number, int) or not number.is_finite():
        return str(number)
    if not number:
        return "0"
    sign, digits, exponent = number.as_tuple()
    significant = "".join(map(str, digits)).rstrip("0")
    shift = int(exponent) + len(digits) - len(significant)
    shortest = f"{'-' if sign else ''}{significant}e{shift}"
    return shortest if abs(shift) > _PLAIN_EXPONENT else format(Decimal(shortest), "f")


def canonical(value: Value) -> str:
    """Return text that two values share exactly when they are the same. Marks and the order of sets do not count."""
    if type(value) in _AS_JSON:
        return _encode(value).decode()
    if isinstance(value, Sensitive):
        return canonical(value.value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{canonical(key)}:{canonical(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        members = [canonical(member) for member in value]
        return "[" + ",".join(sorted(members) if isinstance(value, SetValue) else members) + "]"
    if isinstance(value, (int, Decimal)):
        return number_text(value)
    return "?" if isinstance(value, Unknown) else Absent.ABSENT.value


def same(left: Value, right: Value) -> bool:
    """Compare two values by structure. An unknown is the same as an unknown, and as nothing else."""
    left, right = bare(left), bare(right)
    if type(left) in _AS_JSON or type(right) in _AS_JSON or isinstance(left, dict) != isinstance(right, dict):
        return type(left) is type(right) and left == right
    return identical(left, right) or canonical(left) == canonical(right)


def identical(left: Value, right: Value) -> bool:
    """Tell quickly that two values are the same. They may also be the same if this says no."""
    # Python's equality takes `true` for 1, and JSON takes a decimal for a string.
    return left is right or (left == right and (type(left) is str or _encode(left) == _encode(right)))
