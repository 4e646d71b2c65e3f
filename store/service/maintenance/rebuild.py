"""Making every projection again while the daemon serves from the old ones, and switching in one commit.

Nothing is judged again and nothing is sent again: verdicts are events, and the outbox keeps its own cursors.
"""

import logging
import re
import secrets
import time

import sqlalchemy as sa

from store.log import tables
from store.log.bulk import insert_rows
from store.log.database import Database, batches
from store.log.reading import head_position, read_rows, scan
from store.projections.tables import LIVE, Tables, create_tables, outdated
from store.service.maintenance.replay import Progress, fold, replayed, rows_of, unreported
from store.service.store import Store

log = logging.getLogger(__name__)

_SHADOW = re.compile(r"next[0-9a-f]{8}_")
_TAIL = 200  # Events left to fold while appends wait.


def rebuild(store: Store, progress: Progress = unreported) -> int:
    """Rebuild every projection, and return the position at which the new tables took over."""
    with store.database.maintenance():
        return _rebuild(store, progress)


def rebuild_if_outdated(store: Store) -> None:
    if outdated(store.database):
        with store.database.maintenance():
            if reason := outdated(store.database):  # Another daemon may have done it meanwhile.
                log.info("rebuilding the projections: %s", reason)
                _rebuild(store, unreported)


def _rebuild(store: Store, progress: Progress) -> int:
    database, position, epoch = store.database, store.head(), store.timeline.epoch
    # Indexes keep their names through the switch, so each rebuild has a prefix of its own.
    shadow = Tables(f"next{secrets.token_hex(4)}_")
    _drop_leftover_tables(database)
    with replayed(store, position, progress) as indexer:
        stacks = indexer.behind()
        for done, stack in enumerate(stacks, 1):
            while indexer.advance(stack):
                pass
            progress("Indexing stacks", done, len(stacks))
        _copy(indexer.database, database, shadow, progress)
    while store.head() - position > _TAIL:
        with database.write() as connection:
            rows = read_rows(connection, position, _TAIL)
            fold(connection, shadow, rows)
        position = rows[-1].position
    return _switch(database, shadow, position, epoch)


def _copy(source: Database, target: Database, shadow: Tables, progress: Progress) -> None:
    with target.write() as connection:
        create_tables(connection, shadow)
    copied = [table for table in LIVE.metadata.tables.values() if table is not LIVE.version]
    with source.read() as reading:
        total = sum(reading.scalar(sa.select(sa.func.count()).select_from(table)) or 0 for table in copied)
        done = 0
        for table in copied:
            for rows in batches(rows_of(reading, table), 2000):
                with target.write() as connection:
                    insert_rows(connection, shadow.metadata.tables[shadow.prefix + table.name], list(map(tuple, rows)))
                progress("Writing tables", done := done + len(rows), total)
                if target.is_sqlite:
                    time.sleep(0.01)  # SQLite has no queue of writers: the daemon gets in only through a gap.


def _switch(database: Database, shadow: Tables, position: int, epoch: int) -> int:
    with database.write() as connection:
        connection.execute(sa.select(tables.head).with_for_update())
        database.timeline.require(connection, epoch)
        fold(connection, shadow, scan(connection, position))
        # The indexer writes its cursor before anything else, so taking that first cannot deadlock with it.
        for name in sorted(LIVE.metadata.tables, key=lambda name: name != LIVE.index_cursors.name):
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
            connection.exec_driver_sql(f"ALTER TABLE {shadow.prefix}{name} RENAME TO {name}")
        return head_position(connection)


def _drop_leftover_tables(database: Database) -> None:
    """Drop the tables that a killed rebuild left behind."""
    with database.write() as connection:
        for name in sa.inspect(connection).get_table_names():
            if _SHADOW.match(name):
                sa.Table(name, sa.MetaData()).drop(connection)
