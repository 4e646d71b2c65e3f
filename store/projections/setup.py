"""Making the projections' tables."""

import sqlalchemy as sa

from store.log.database import Database
from store.log.migrate import take_schema_lock
from store.log.reading import head_position
from store.projections.tables import LIVE, VERSION


def create_projections(database: Database) -> None:
    """Only beside an empty log. Anywhere else, missing tables call for a rebuild."""
    with database.write() as connection:
        take_schema_lock(connection)
        if head_position(connection) == 0 and not sa.inspect(connection).has_table(LIVE.version.name):
            LIVE.metadata.create_all(connection)
            connection.execute(LIVE.version.insert(), {"version": VERSION})
