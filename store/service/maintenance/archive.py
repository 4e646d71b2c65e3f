"""Export and import: the backup, and the way from one database to another."""

from collections.abc import Iterator
from typing import IO

import sqlalchemy as sa

from store.errors import ConflictError
from store.log import tables
from store.log.database import Database
from store.log.keys import MasterKeys
from store.log.migrate import migrate
from store.projections.tables import LIVE
from store.service.maintenance.archive_format import FORMAT, VERSION, ArchiveReader, Header, Rows, write_archive
from store.service.maintenance.rebuild import rebuild
from store.service.maintenance.replay import Progress, rows_of, unreported
from store.service.store import Store

# Projections are left out, for an import makes them again.
TABLES = {it.name: it for it in (tables.events, tables.blobs, tables.tokens, tables.destinations, tables.deliveries)}
_BATCH_ROWS, _BATCH_BYTES = 2000, 4 * 2**20


def export_archive(store: Store, file: IO[bytes], progress: Progress = unreported) -> int:
    """Write one moment of a database that may be serving, and return its position."""
    with store.database.snapshot() as connection:
        head = connection.execute(sa.select(tables.head)).one()
        wrapped: dict[str, bytes] = dict(connection.execute(sa.select(tables.keys)).all())
        header = Header(FORMAT, VERSION, head.position, head.time, wrapped)
        write_archive(file, store.keys, header, _batches(connection, progress))
    return header.position


def _batches(connection: sa.Connection, progress: Progress) -> Iterator[tuple[str, Rows]]:
    for name, table in TABLES.items():
        total = connection.scalar(sa.select(sa.func.count()).select_from(table)) or 0
        rows: Rows = []
        size = 0
        for done, row in enumerate(rows_of(connection, table), 1):
            rows.append({str(column): value for column, value in row._mapping.items()})
            size += sum(len(value) for value in row if isinstance(value, bytes))
            if len(rows) == _BATCH_ROWS or size > _BATCH_BYTES or done == total:
                yield name, rows
                progress(f"Exporting {name}", done, total)
                rows, size = [], 0


def import_archive(url: str, key: MasterKeys, file: IO[bytes], progress: Progress = unreported) -> int:
    """The whole archive is checked before the target is touched, and then goes in by one commit."""
    size = file.seek(0, 2)
    for _ in ArchiveReader(file, key).batches():
        progress("Checking the archive", file.tell(), size)
    database = Database(url)
    try:
        database.refuse_shared_sessions()
        migrate(database)
        with database.maintenance(), database.write() as connection:
            _refuse_unless_empty(connection, database)
            archive = ArchiveReader(file, key)
            _take_head_and_keys(connection, archive)
            for name, rows in archive.batches():
                # The target numbers deliveries itself, in the same order.
                connection.execute(TABLES[name].insert(), [_without(row, "number") for row in rows])
                progress("Importing", file.tell(), size)
            # Should the rebuild below be cut short, this has the next start make it.
            LIVE.version.drop(connection, checkfirst=True)
        store = Store.of(database, key)
        try:
            return rebuild(store, progress)
        finally:
            store.close()
    finally:
        database.close()


def _refuse_unless_empty(connection: sa.Connection, database: Database) -> None:
    connection.execute(sa.select(tables.head).with_for_update())
    for name, table in TABLES.items():
        if connection.execute(sa.select(sa.literal(1)).select_from(table).limit(1)).first():
            raise ConflictError(f"{database} is not empty: it has {name}. Import into a new one. Nothing was changed")


def _take_head_and_keys(connection: sa.Connection, archive: ArchiveReader) -> None:
    header = archive.header
    connection.execute(tables.head.update().values(position=header.position, time=header.time, keys_id=archive.keys.id))
    connection.execute(tables.keys.delete())
    connection.execute(tables.keys.insert(), [{"purpose": it, "wrapped": key} for it, key in header.keys.items()])


def _without(row: dict[str, object], column: str) -> dict[str, object]:
    return {name: value for name, value in row.items() if name != column}
