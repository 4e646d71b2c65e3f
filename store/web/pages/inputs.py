"""What people type into a page: read generously, and where that fails, explained for each field."""

from collections.abc import Mapping
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from store.web.parameters import comma_separated

T = TypeVar("T")

_QUOTES = ('""', "''", "``", "“”", "\u2018\u2019")


def cleaned(text: str) -> str:
    """Take off the space, quotes and comma that come along when a value is copied out of code."""
    text = text.strip().strip("\u200b\ufeff").removesuffix(",").strip()
    is_quoted = len(text) > 1 and text[0] + text[-1] in _QUOTES and text[0] not in text[1:-1]
    return text[1:-1].strip() if is_quoted else text


def listed(text: str) -> list[str]:
    return [part for it in comma_separated(cleaned(text)) if (part := cleaned(it))]


def read_fields(given: Mapping[str, str], shape: type[T], problems: dict[str, str]) -> dict[str, Any]:
    """Return the fields of `shape` that can be read, and note in `problems` what is wrong with the others."""
    info, found = cast(inspect.StructType, inspect.type_info(shape)), {}
    for field, described in zip(msgspec.structs.fields(cast(Any, shape)), info.fields, strict=True):
        kind, text = _plain(described.type), cleaned(given.get(field.name, ""))
        is_list = isinstance(kind, inspect.CollectionType)
        choices = _choices(kind.item_type if isinstance(kind, inspect.CollectionType) else kind)
        text = text.lower() if choices else text
        value = listed(text) if is_list else text
        try:
            if value:
                found[field.name] = msgspec.convert(value, field.type, strict=False)
            elif field.required:
                problems[field.name] = "This is needed."
        except (msgspec.ValidationError, UnicodeError):
            problems[field.name] = f"Choose from {', '.join(choices)}." if choices else _reason(kind, text)
    return found


def _plain(kind: inspect.Type) -> inspect.Type:
    if isinstance(kind, inspect.Metadata):
        return _plain(kind.type)
    if isinstance(kind, inspect.UnionType) and kind.includes_none:
        return _plain(kind.types[0])
    return kind


def _choices(kind: inspect.Type) -> list[str]:
    if isinstance(kind, inspect.UnionType):
        return [it for member in kind.types for it in _choices(member)]
    return list(map(str, kind.values)) if isinstance(kind, inspect.LiteralType) else []


def _reason(kind: inspect.Type, text: str) -> str:
    if isinstance(kind, inspect.StrType) and kind.max_length and len(text) > kind.max_length:
        return f"It can have at most {kind.max_length:,} characters."
    if isinstance(kind, inspect.IntType):
        return "It must be a whole number, and not too large."
    return "It must be one line of text." if not text.isprintable() else "This is not in the form that it needs."
