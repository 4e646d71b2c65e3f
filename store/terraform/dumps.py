"""One file of `TF_LOG_SDK_PROTO_DATA_DIR`: what its name says, and the value in it."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgpack

from store.errors import UnreadableError
from store.values.codec import MAX_DEPTH, parse_value
from store.values.model import UNKNOWN, SetValue, Unknown, Value

_NAME = re.compile(r"([0-9]{1,14})_([A-Za-z]+)_(Request|Response)_(\w+?)(?:\.(msgpack|json|empty))?", re.ASCII)
_NUMBER = re.compile(r"-?[0-9]{1,4000}(?:\.[0-9]{1,4000})?(?:[eE][-+]?[0-9]{1,6})?")
_REFINED = 12
_MAX_REFINEMENT_BYTES = 1024
_REFINEMENTS = {1: "null", 2: "prefix", 3: "min", 4: "max", 5: "min_length", 6: "max_length"}


@dataclass(frozen=True, slots=True)
class Refined(Unknown):
    """An unknown of which something is known already."""

    facts: tuple[tuple[str, Value], ...]


@dataclass(frozen=True, slots=True)
class DumpName:
    text: str
    millisecond: int
    rpc: str
    response: bool
    field: str
    # None for a provider's private data.
    encoding: str | None

    @property
    def holds_value(self) -> bool:
        return self.encoding in ("msgpack", "json") and "Private" not in self.field


@dataclass(frozen=True, eq=False)
class Dump:
    name: DumpName
    value: Value


def dump_name(text: str) -> DumpName | None:
    found = _NAME.fullmatch(text)
    return DumpName(text, int(found[1]), found[2], found[3] == "Response", found[4], found[5]) if found else None


def read_dump(name: DumpName, body: bytes) -> Dump:
    if not body:
        raise UnreadableError("this dump is empty, so it was cut off")
    return Dump(name, parse_value(body) if name.encoding == "json" else _value(_unpacked(body), 0))


def typed(value: Value, cty_type: Any) -> Value:
    """Only the type tells a set from a list, and a number that no float holds from a string."""
    match cty_type, value:
        case "number", str(text) if _NUMBER.fullmatch(text):
            return Decimal(text)
        case ["list" | "set" as kind, element], list(members):
            return (SetValue if kind == "set" else list)(typed(member, element) for member in members)
        case ["tuple", list(types)], list(members) if len(types) == len(members):
            return list(map(typed, members, types))
        case ["map", element], dict(entries):
            return {key: typed(member, element) for key, member in entries.items()}
        case ["object", dict(types), *_], dict(entries):
            return {key: typed(member, types.get(key)) for key, member in entries.items()}
    return value


def _unpacked(body: bytes, *, text_keys: bool = True) -> Any:
    try:
        return msgpack.unpackb(body, strict_map_key=text_keys)
    except msgpack.StackError:
        raise _too_deep() from None
    except msgpack.ExtraData:
        raise _damaged("more follows its value") from None
    except UnicodeError:
        raise _damaged("a string is not UTF-8") from None
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
        raise _damaged("it is cut off, or not msgpack") from None


def _value(raw: Any, depth: int) -> Value:
    if depth > MAX_DEPTH:
        raise _too_deep()
    match raw:
        case None | bool() | int() | str():
            return raw
        case float() if not math.isnan(raw):
            # JSON has no infinite number.
            return Decimal(raw) if math.isfinite(raw) else str(Decimal(raw))
        case msgpack.ExtType():
            return _unknown(raw.code, raw.data, depth)
        case [bytes(cty_type), inner]:
            return typed(_value(inner, depth + 1), parse_value(cty_type))
        case list():
            return [_value(member, depth + 1) for member in raw]
        case dict() if all(isinstance(key, str) for key in raw):
            return {key: _value(member, depth + 1) for key, member in raw.items()}
    raise _damaged("it holds something that is no Terraform value")


def _unknown(code: int, data: bytes, depth: int) -> Unknown:
    if len(data) <= 1:
        return UNKNOWN
    if code != _REFINED or len(data) > _MAX_REFINEMENT_BYTES:
        raise _damaged(f"msgpack extension {code} of {len(data)} bytes is not an unknown value")
    refinements = _unpacked(data, text_keys=False)
    if not isinstance(refinements, dict):
        raise _damaged("the refinements of an unknown value are not a map")
    facts: list[tuple[str, Value]] = []
    for key, name in _REFINEMENTS.items():
        match name, _value(refinements.get(key), depth + 1):
            case _, None:
                continue
            case "min" | "max", [bound, bool(inclusive)]:
                facts.append((name if inclusive else f"exclusive_{name}", typed(bound, "number")))
            case _, fact:
                facts.append((name, fact))
    return Refined(tuple(facts)) if facts else UNKNOWN


def _damaged(how: str) -> UnreadableError:
    return UnreadableError(f"this dump is damaged: {how}")


def _too_deep() -> UnreadableError:
    return UnreadableError(f"this dump is nested deeper than the limit of {MAX_DEPTH} levels")
