"""The bounds of what a request may carry outside its body, and the paging that every list shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Annotated, Any, TypeAlias, TypeVar

from msgspec import Meta, Struct, json

T = TypeVar("T")
Item = TypeVar("Item")

MAX_PAGE = 10_000
MAX_PAGE_BYTES = 16 * 2**20
_FILLED_AT_ONCE = 250
MAX_INTEGER = 2**63 - 1
_ONE_LINE = r"^[^\x00-\x1f\x7f]*\Z"

Json: TypeAlias = dict[str, Any]
Name = Annotated[str, Meta(min_length=1, max_length=200, pattern=_ONE_LINE)]
Line = Annotated[str, Meta(max_length=2000, pattern=_ONE_LINE)]
Number = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]
StackName = Annotated[str, Meta(min_length=1, max_length=200, description="A stack's name.")]
Moment = Annotated[datetime, Meta(tz=True, description="A time with its zone, such as 2025-01-31T09:00:00Z.")]
Globs = Annotated[tuple[Name, ...], Meta(max_length=100)]


class Request(Struct, frozen=True, kw_only=True):
    pass


class OneStack(Request, frozen=True, kw_only=True):
    stack: StackName


class Paged(Request, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 1000


class Listing(Paged, frozen=True, kw_only=True):
    stack: Annotated[Name, Meta(description="A stack's name, or a glob.")] = "*"


class TimedListing(Listing, frozen=True, kw_only=True):
    since: Moment | None = None
    until: Moment | None = None

    def covers(self, moment: datetime | None) -> bool:
        return moment is not None and (self.since or moment) <= moment and not (self.until and moment >= self.until)


def page(rows: Sequence[T], limit: int, cursor: Callable[[T], Any]) -> tuple[Sequence[T], Any]:
    """Return a page and the cursor of the next. `rows` holds one more than the limit if there is a next page."""
    return rows[:limit], cursor(rows[limit - 1]) if len(rows) > limit else None


def within_bytes(items: Iterable[T]) -> tuple[list[T], bool]:
    """Return as many items as fit a page, and whether any was left off.

    The first is always taken, however large it is.
    """
    taken: list[T] = []
    size = 0
    for item in items:
        size += len(json.encode(item))
        if taken and size > MAX_PAGE_BYTES:
            return taken, True
        taken.append(item)
    return taken, False


def filled_in(rows: Sequence[T], show: Callable[[list[T]], Iterable[Item]]) -> Iterator[Item]:
    """Fill in rows a few at a time, fewer at first, so that little is read past a page of large values."""
    start = 0
    while start < len(rows):
        end = start + min(start + 4, _FILLED_AT_ONCE)
        yield from show(list(rows[start:end]))
        start = end


def filled_page(
    rows: Sequence[T], limit: int, cursor: Callable[[T], Any], show: Callable[[list[T]], Iterable[Item]]
) -> tuple[list[Item], Any]:
    """Cut a page from rows whose size is known only once their values are filled in."""
    shown, _ = within_bytes(filled_in(rows[:limit], show))
    return shown, page(rows, len(shown), cursor)[1]


def first_page(items: Iterable[tuple[str, Item]], limit: int) -> tuple[list[Item], str | None]:
    """Cut a page from items that are made as they are asked for. Each comes with the cursor that leads past it."""
    taken, is_cut = within_bytes(islice(items, limit + 1))
    has_more, taken = is_cut or len(taken) > limit, taken[:limit]
    return [item for _, item in taken], taken[-1][0] if has_more else None
