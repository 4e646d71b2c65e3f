"""What a value is. Null is `None`; unknown, absent, sensitive and set each have a type of their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Final, TypeAlias


@dataclass(frozen=True, slots=True)
class Unknown:
    """The value is known only after the apply."""


class Absent(Enum):
    """There is no such key or element, which is not the same as null."""

    ABSENT = "absent"


@dataclass(frozen=True, slots=True)
class Sensitive:
    """The value inside is sensitive, all of it."""

    value: "Value"

    def __repr__(self) -> str:
        return "Sensitive(...)"


class SetValue(list["Value"]):
    """A schema proves that this collection has no order."""


Value: TypeAlias = "bool | int | Decimal | str | Unknown | Absent | Sensitive | list[Value] | dict[str, Value] | None"

UNKNOWN: Final = Unknown()
ABSENT: Final = Absent.ABSENT


def mark(value: Value) -> Value:
    """Mark a value as sensitive. Null and absent have nothing to hide."""
    return value if value is None or value is ABSENT or isinstance(value, Sensitive) else Sensitive(value)


_PLAIN = frozenset({str, int, bool, type(None)})


def bare(value: Value) -> Value:
    """Return the value without its outermost sensitive mark."""
    while isinstance(value, Sensitive):
        value = value.value
    return value


def unmarked(value: Value) -> Value:
    """Return the value without sensitive marks at any depth."""
    value = bare(value)
    if isinstance(value, dict):
        return {key: unmarked(member) for key, member in value.items()}
    if isinstance(value, list):
        return type(value)(unmarked(member) for member in value)
    return value


def walk(value: Value) -> Iterator[Value]:
    """Yield the value and everything inside it, marks included, in no set order."""
    pending = [value]
    while pending:
        current = pending.pop()
        yield current
        if isinstance(current, Sensitive):
            pending.append(current.value)
        elif isinstance(current, dict):
            pending.extend(current.values())
        elif isinstance(current, list):
            pending.extend(current)


def has_unknown(value: Value) -> bool:
    return type(value) not in _PLAIN and Unknown in map(type, walk(value))


def has_sensitive(value: Value) -> bool:
    return type(value) not in _PLAIN and Sensitive in map(type, walk(value))


def is_number(value: Value) -> bool:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)
