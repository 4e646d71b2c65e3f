"""Reads and writes many rows in one statement, without SQLAlchemy's work for each row."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from store.log.columns import ByteOrderedText


def insert_rows(
    connection: sa.Connection,
    table: sa.Table,
    rows: Sequence[tuple[Any, ...]],
    *,
    skip_existing: bool = False,
    replace: bool = False,
) -> None:
    """Insert many rows at once.

    Each row has every column, in the table's order, as a number, text, bytes, a boolean or None.
    """
    if not rows:
        return
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
    for at, column in enumerate(table.columns):
        if isinstance(column.type, ByteOrderedText) and "\0" in "".join(filter(None, columns[at])):
            columns[at] = [column.type.process_bind_param(text, connection.dialect) for text in columns[at]]
    statement = _statement(table, connection.dialect) + (" ON CONFLICT DO NOTHING" if skip_existing else "")
    statement += _replacing(table) if replace else ""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(statement, list(zip(*columns, strict=True)))
    else:
        connection.exec_driver_sql(statement, tuple(map(list, columns)))


def among(
    dialect: sa.Dialect, column: sa.ColumnElement[Any], values: Sequence[int] | Sequence[str]
) -> sa.ColumnElement[bool]:
    """This is `IN`. PostgreSQL takes the values as one array, so that the statement is parsed only once."""
    if dialect.name == "sqlite" or len(values) < 2:
        return column.in_(values)
    kind = sa.BigInteger() if isinstance(values[0], int) else ByteOrderedText()
    return column == sa.any_(sa.bindparam(None, list(values), sa.ARRAY(kind)))


def plain_rows(connection: sa.Connection, query: sa.Executable) -> list[Any]:
    """Return the driver's own tuples, which is faster. The columns must be numbers, text or bytes."""
    with connection.execute(query, execution_options={"binary_rows": True}) as result:
        return list(result.cursor.fetchall())


@lru_cache(100)
def _statement(table: sa.Table, dialect: sa.Dialect) -> str:
    quote = dialect.identifier_preparer.quote
    start = f"INSERT INTO {quote(table.name)} ({', '.join(quote(column.name) for column in table.columns)})"
    if dialect.name == "sqlite":
        return f"{start} VALUES ({', '.join('?' * len(table.columns))})"
    kinds = [column.type.compile(dialect).split()[0] for column in table.columns]
    arrays = ", ".join(f"%b::{kind}[]" for kind in kinds)
    return f"{start} SELECT * FROM unnest({arrays})"


@lru_cache(100)
def _replacing(table: sa.Table) -> str:
    key = ", ".join(f'"{it.name}"' for it in table.primary_key)
    changes = ", ".join(f'"{it.name}" = excluded."{it.name}"' for it in table.columns if not it.primary_key)
    return f" ON CONFLICT ({key}) DO UPDATE SET {changes}"
