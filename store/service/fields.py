"""The bounds of what a request may carry outside its body, and the paging that every list shares."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias, TypeVar

from msgspec import Meta, Struct

T = TypeVar("T")

MAX_PAGE = 10_000
MAX_INTEGER = 2**63 - 1
_ONE_LINE = r"^[^\x00-\x1f\x7f]*\Z"

Json: TypeAlias = dict[str, Any]
Name = Annotated[str, Meta(min_length=1, max_length=200, pattern=_ONE_LINE)]
Line = Annotated[str, Meta(max_length=2000, pattern=_ONE_LINE)]
Number = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]
StackName = Annotated[str, Meta(min_length=1, max_length=200, description="A stack's name.")]
Globs = Annotated[tuple[Name, ...], Meta(max_length=100)]


class Request(Struct, frozen=True, kw_only=True):
    pass


class OneStack(Request, frozen=True, kw_only=True):
    stack: StackName


class Paged(Request, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 1000


class Listing(Paged, frozen=True, kw_only=True):
    stack: Annotated[Name, Meta(description="A stack's name, or a glob.")] = "*"


def page(rows: Sequence[T], limit: int, cursor: Callable[[T], Any]) -> tuple[Sequence[T], Any]:
    """`rows` holds one more than the limit if there is a next page."""
    return rows[:limit], cursor(rows[limit - 1]) if len(rows) > limit else None
