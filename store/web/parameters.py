"""Query strings and small JSON bodies as typed values."""

from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from aiohttp import web
from msgspec import inspect

from store.errors import BadRequestError
from store.settings import nearest
from store.terraform.files import as_utf8

T = TypeVar("T")

_TYPO = 0.85


def from_query(request: web.Request, shape: type[T]) -> T:
    """Parse the query string.

    An unknown name from a newer client is ignored, and so is the empty value of an unset CI variable.
    """
    fields = _fields(cast(type, shape))
    given: dict[str, Any] = {}
    for name, value in request.query.items():
        if name not in fields:
            # A misspelt `speculative` would turn a pull request's plan into an alert.
            if meant := nearest(name[:50], list(fields), _TYPO):
                raise BadRequestError(f"`{name}` is not a parameter. Did you mean `{meant}`?")
        elif value and fields[name]:
            if listed := comma_separated(value):
                given.setdefault(name, []).extend(listed)
        elif value:
            given[name] = value
    try:
        return msgspec.convert(given, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadRequestError(f"in the query: {_plain(error)}") from None


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def from_json(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(as_utf8(body), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadRequestError(f"in the body: {_plain(error)}") from None


@cache
def _fields(shape: type) -> dict[str, bool]:
    """Map each field's name to whether it takes several values."""
    info = inspect.type_info(shape)
    assert isinstance(info, inspect.StructType)
    kinds = {it.encode_name: it.type.type if isinstance(it.type, inspect.Metadata) else it.type for it in info.fields}
    return {name: isinstance(kind, inspect.CollectionType) for name, kind in kinds.items()}


def _plain(error: Exception) -> str:
    return str(error).replace("`$.", "`").replace("Object missing required field", "missing")[:500]
