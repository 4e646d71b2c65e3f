"""Bringing a database to this release's schema."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from store.errors import SetupError
from store.events.envelope import TYPES, current_version
from store.log import tables
from store.log.database import Database

_PACKAGE = Path(__file__).parent.parent
_ADVISORY_LOCK = 0x64726966_746C6F67


def migrate(database: Database) -> None:
    """Run the missing migrations in one transaction, and in one daemon at a time."""
    config = alembic_config()
    script = ScriptDirectory.from_config(config)
    try:
        _refuse_newer_events(database)
        with database.write() as connection:
            take_schema_lock(connection)
            current = MigrationContext.configure(connection).get_current_revision()
            if current is not None and current not in {revision.revision for revision in script.walk_revisions()}:
                raise SetupError(
                    f"the database is at schema {current}, from a newer driftlog or another program."
                    " It was left untouched: upgrade driftlog"
                )
            if current != script.get_current_head():
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
    except sa.exc.DatabaseError as error:
        raise SetupError(f"cannot set up the database {database}: {error.orig}") from None


def _refuse_newer_events(database: Database) -> None:
    """Refuse a log that a newer release wrote.

    A release can add an event type or version and leave the schema alone.
    """
    events = tables.events.c
    with database.read() as connection:
        if not sa.inspect(connection).has_table(tables.events.name):
            return
        for name, version in connection.execute(sa.select(events.type, events.version).distinct()).all():
            if name not in TYPES or version > current_version(name):
                raise SetupError(
                    f"the log holds `{name}` version {version}, from a newer driftlog."
                    " It was left untouched: upgrade driftlog"
                )


def take_schema_lock(connection: sa.Connection) -> None:
    """Lock the schema to the end of the transaction. SQLite's write transaction is exclusive already."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))


def alembic_config() -> Config:
    # A wheel carries the migrations inside the package; a checkout has them beside it.
    folder = next(it for it in (_PACKAGE / "_migrations", _PACKAGE.parent / "migrations") if (it / "env.py").exists())
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
