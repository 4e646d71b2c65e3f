"""Column types and filters that mean the same in both databases."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

# SQLite makes only an INTEGER primary key the row's own ID, and its INTEGER has 64 bits.
Position = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class ByteOrderedText(sa.TypeDecorator[str]):
    """This text sorts in byte order. PostgreSQL cannot hold a NUL, so that is stored as a replacement character."""

    impl = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


def micros(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_micros(count: int) -> datetime:
    return _EPOCH + count * _MICROSECOND


def matching(column: sa.ColumnElement[Any], globs: Iterable[str]) -> sa.ColumnElement[bool]:
    """Build a filter from globs.

    `*` is any run of characters, `/` included, and `?` is one. Brackets are themselves, as addresses need.
    """
    globs = list(globs)
    names = [it for it in globs if not is_glob(it)]
    exact = [column.in_(names)] if len(names) > 1 else [column == it for it in names]
    return sa.or_(sa.false(), *exact, *(_matching(column, it) for it in globs if is_glob(it)))


def _matching(column: sa.ColumnElement[Any], glob: str) -> sa.ColumnElement[bool]:
    if glob == "*":
        return sa.true()
    escaped = re.sub(r"[%_\\]", r"\\\g<0>", re.sub(r"\*+", "*", glob))
    return column.like(escaped.replace("*", "%").replace("?", "_"), escape="\\")


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text


def matches(text: str, globs: Iterable[str]) -> bool:
    """Match globs in Python, exactly as `matching` does in the database."""
    return any(_pattern(glob).match(text) if "*" in glob or "?" in glob else glob == text for glob in globs)


@lru_cache(1024)
def _pattern(glob: str) -> re.Pattern[str]:
    first, *rest = (re.escape(part).replace(r"\?", ".") for part in glob.split("*"))
    # Atomic groups keep a pattern with many stars from backtracking.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else "") + r"\Z", re.DOTALL)
