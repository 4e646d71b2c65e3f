"""Values from JSON, and to and from msgpack, with every number exact."""

from decimal import Decimal
from typing import Any, cast

import msgpack
import msgspec

from store.errors import UnreadableError
from store.values.model import ABSENT, UNKNOWN, Absent, Sensitive, SetValue, Unknown, Value

# Real attributes nest under 40 deep. The limit keeps every recursive walk inside Python's stack.
MAX_DEPTH = 100
# Terraform writes a third with 155 digits.
MAX_NUMBER_LENGTH = 4300
# In one resource or output. Parsed, an element of two bytes can take a hundred.
MAX_ELEMENTS = 2_000_000
_STRETCH = 2**20
_CONTAINERS = (dict, list)

_UNKNOWN, _ABSENT, _DECIMAL, _INTEGER, _SENSITIVE, _SET = range(6)


def _exact(text: str) -> Decimal:
    if len(text) > MAX_NUMBER_LENGTH:
        raise _too_long()
    return Decimal(text)


def _too_long() -> UnreadableError:
    return UnreadableError(f"a number is longer than the limit of {MAX_NUMBER_LENGTH} characters")


_json = msgspec.json.Decoder(float_hook=_exact)


def parse_value(text: bytes | str | msgspec.Raw) -> Value:
    """Parse JSON into a value. A field that the file left out is null."""
    if not len(text):
        return None
    if len(text) > MAX_ELEMENTS and holds_more(_as_bytes(text), b",[{", MAX_ELEMENTS):
        raise UnreadableError(f"a value has more than the limit of {MAX_ELEMENTS:,} elements")
    try:
        value = cast(Value, _json.decode(text))
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.DecodeError, ArithmeticError, UnicodeError) as error:
        if "out of range" in str(error):
            raise _too_long() from None
        raise UnreadableError(f"a value cannot be read: {error}") from None
    if isinstance(value, (dict, list)) and _count(_as_bytes(text), b"[{") > MAX_DEPTH:
        _check_depth(value)
    return value


def _as_bytes(text: bytes | str | msgspec.Raw) -> bytes:
    return text.encode(errors="replace") if isinstance(text, str) else bytes(text)


def holds_more(text: bytes, signs: bytes, limit: int) -> bool:
    """Tell whether JSON has more than `limit` of these signs outside its strings, without parsing it."""
    if len(text) <= limit or _count(text, signs) <= limit:
        return False
    text, count, in_string = text.replace(b"\\\\", b"").replace(b'\\"', b""), 0, 0
    for start in range(0, len(text), _STRETCH):
        parts = text[start : start + _STRETCH].split(b'"')
        count += sum(map(b"".join(parts[in_string::2]).count, signs))
        in_string = (in_string + len(parts) - 1) % 2
        if count > limit:
            return True
    return False


def _count(text: bytes, signs: bytes) -> int:
    """Count the signs a stretch at a time, so that other threads get their turn."""
    if len(text) <= _STRETCH:
        return sum(map(text.count, signs))
    return sum(text.count(sign, at, at + _STRETCH) for at in range(0, len(text), _STRETCH) for sign in signs)


def _check_depth(value: Value) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [
            member
            for parent in level
            for member in (parent.values() if isinstance(parent, dict) else parent if isinstance(parent, list) else ())
            if type(member) in _CONTAINERS
        ]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> UnreadableError:
    return UnreadableError(f"a value is nested deeper than the limit of {MAX_DEPTH} levels")


def pack_value(value: Value) -> bytes:
    return cast(bytes, msgpack.packb(value, default=_extension, strict_types=True))


def unpack_value(data: bytes) -> Value:
    return cast(Value, msgpack.unpackb(data, ext_hook=_from_extension, list_hook=_from_list))


def _extension(value: object) -> Any:
    match value:
        case Unknown():
            return msgpack.ExtType(_UNKNOWN, b"")
        case Absent():
            return msgpack.ExtType(_ABSENT, b"")
        case Decimal():
            return msgpack.ExtType(_DECIMAL, str(value).encode())
        case int():
            return msgpack.ExtType(_INTEGER, str(value).encode())
        case Sensitive():
            return msgpack.ExtType(_SENSITIVE, pack_value(value.value))
        case SetValue():
            # A head element rather than a nested packing: each level of those costs much of the C stack.
            return [msgpack.ExtType(_SET, b""), *value]
    raise TypeError(f"{type(value).__name__} is not a value")


def _from_extension(code: int, data: bytes) -> Any:
    if code == _SENSITIVE:
        return Sensitive(unpack_value(data))
    if code in (_DECIMAL, _INTEGER):
        return Decimal(data.decode()) if code == _DECIMAL else int(data)
    return {_UNKNOWN: UNKNOWN, _ABSENT: ABSENT, _SET: SetValue}[code]


def _from_list(members: list[Any]) -> list[Any]:
    return SetValue(members[1:]) if members and members[0] is SetValue else members
