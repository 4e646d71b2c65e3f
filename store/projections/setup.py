"""Making the projections' tables, and telling whether this release made them."""

import sqlalchemy as sa

from store.errors import SetupError
from store.log.database import Database
from store.log.migrate import take_schema_lock
from store.log.reading import head_position
from store.projections.tables import LIVE, VERSION, Tables


def create_projections(database: Database) -> None:
    """Create the projections' tables if the log is empty. Anywhere else, missing tables call for a rebuild."""
    with database.write() as connection:
        take_schema_lock(connection)
        if head_position(connection) == 0 and not sa.inspect(connection).has_table(LIVE.version.name):
            create_tables(connection, LIVE)


def create_tables(connection: sa.Connection, tables: Tables) -> None:
    tables.metadata.create_all(connection)
    connection.execute(tables.version.insert(), {"version": VERSION})


def outdated(database: Database) -> str | None:
    """Say why the projections need a rebuild, or return None if they do not."""
    with database.read() as connection:
        if missing := sorted(LIVE.metadata.tables.keys() - sa.inspect(connection).get_table_names()):
            return f"the table {missing[0]} is missing"
        found = _version(connection)
    return None if found == VERSION else f"they are at version {found}, and this release's is {VERSION}"


def refuse_newer_projections(database: Database) -> None:
    with database.read() as connection:
        if _version(connection) > VERSION:
            raise SetupError("the database was last used by a newer driftlog. It was left untouched: upgrade driftlog")


def _version(connection: sa.Connection) -> int:
    if not sa.inspect(connection).has_table(LIVE.version.name):
        return 0
    return connection.scalar(sa.select(LIVE.version.c.version)) or 0
