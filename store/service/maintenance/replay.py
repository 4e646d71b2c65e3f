"""Folding the whole log into a scratch database, which rebuilding copies from and verifying compares with."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import sqlalchemy as sa

from store.log import tables
from store.log.database import Database, batches, sqlite_url
from store.log.reading import StoredEvent, decoded, scan
from store.projections.index import Indexer
from store.projections.projector import Projector
from store.projections.tables import LIVE, Tables, create_tables
from store.service.store import Store

# What is being done, how much of it is done, and how much there is.
Progress: TypeAlias = Callable[[str, int, int], None]
Row: TypeAlias = sa.Row[*tuple[Any, ...]]


def unreported(stage: str, done: int, total: int) -> None:
    pass


@contextmanager
def replayed(store: Store, through: int, progress: Progress) -> Iterator[Indexer]:
    """Build the projections as of a position, in a scratch database. The caller advances the index."""
    with tempfile.TemporaryDirectory(prefix="driftlog-") as folder:
        scratch = Database(sqlite_url(Path(folder) / "scratch.db"), durable=False)
        try:
            with scratch.write() as connection:
                create_tables(connection, LIVE)
            with store.database.read() as source:
                for rows in batches(scan(source, 0, tables.events.c.position <= through), 2000):
                    with scratch.write() as connection:
                        fold(connection, LIVE, rows, source)
                    progress("Replaying events", rows[-1].position, through)
            yield replace(store.indexer, database=scratch)
        finally:
            scratch.close()


def fold(
    connection: sa.Connection, into: Tables, rows: Iterable[StoredEvent], log: sa.Connection | None = None
) -> None:
    projector = Projector(connection, into, log)
    for row in rows:
        projector.apply(decoded(row))
    projector.flush()


def rows_of(connection: sa.Connection, table: sa.Table) -> Iterator[Row]:
    """Yield all of a table in the order of its key, a page at a time."""
    key = list(table.primary_key.columns)
    size = 200 if table is tables.blobs else 2000
    query = sa.select(table).order_by(*key).limit(size)
    rows = connection.execute(query).all()
    while rows:
        yield from rows
        last = tuple(rows[-1]._mapping[column] for column in key)
        rows = connection.execute(query.where(sa.tuple_(*key) > last)).all() if len(rows) == size else []
