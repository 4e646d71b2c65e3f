"""Declares and creates the projections' tables. No migration owns them: a change of `VERSION` rebuilds them."""

import sqlalchemy as sa

from store.errors import SetupError
from store.log.columns import ByteOrderedText, Position
from store.log.database import Database
from store.log.migrate import take_schema_lock
from store.log.reading import head_position

# Raise this with any change to a table here or to what a fold puts in it.
VERSION = 8
# This is more than the number of findings that one plan can have.
RANKS_A_LEVEL = 10**8


class Tables:
    """This is one whole set of the tables.

    A rebuild fills a second set under a prefix, and renames it over the first.
    """

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix
        self.metadata = sa.MetaData(naming_convention={"pk": "%(table_name)s_key"})
        self.version = self._table("projection_version", sa.Column("version", sa.Integer, nullable=False))
        self.stacks = self._table(
            "stacks",
            sa.Column("name", ByteOrderedText, primary_key=True),
            # This comes from the newest event that changed which state is current.
            sa.Column("state_position", sa.BigInteger, nullable=False),
            sa.Column("summary", sa.LargeBinary, nullable=False),
            # It is archived or deleted, and so is not in the fleet.
            sa.Column("retired", sa.Boolean, nullable=False),
            sa.Column("lock_token", ByteOrderedText),
            # Every event rewrites its stack's row. With room on the page, PostgreSQL does that in place.
            fillfactor=50,
        )
        # Each name of each stack that was ever renamed, with the name that it has now and the one that it began with.
        self.names = self._table(
            "stack_names",
            sa.Column("name", ByteOrderedText, primary_key=True),
            sa.Column("stack", ByteOrderedText, nullable=False),
            sa.Column("first", ByteOrderedText, nullable=False),
        )
        # Details stay in the events at `observed`, `recorded` and `judged`.
        self.runs = self._table(
            "runs",
            sa.Column("position", Position, primary_key=True, autoincrement=False),
            sa.Column("stack", ByteOrderedText, nullable=False),
            sa.Column("id", ByteOrderedText, nullable=False),
            sa.Column("kind", ByteOrderedText, nullable=False),
            sa.Column("observed", sa.BigInteger),
            sa.Column("recorded", sa.BigInteger),
            sa.Column("judged", sa.BigInteger),
            # For a plan, the position of its apply's record.
            sa.Column("applied", sa.BigInteger),
            sa.Column("digest", ByteOrderedText),
            # How a check or an apply ended, in one word, so that a fleet's recent runs need no event.
            sa.Column("outcome", ByteOrderedText),
            sa.Column("pruned", sa.Boolean, nullable=False, default=False),
            indexes=(("stack", "position"), ("id",), ("stack", "digest")),
        )
        self.versions = self._table(
            "versions",
            sa.Column("position", Position, primary_key=True, autoincrement=False),
            sa.Column("stack", ByteOrderedText, nullable=False),
            sa.Column("time", sa.BigInteger, nullable=False),
            sa.Column("serial", sa.BigInteger),
            # Null where the state was deleted.
            sa.Column("manifest", ByteOrderedText),
            # The position of the run that wrote it.
            sa.Column("run", sa.BigInteger),
            sa.Column("late", sa.Boolean, nullable=False),
            sa.Column("pruned", sa.Boolean, nullable=False, default=False),
            indexes=(("stack", "position"),),
        )
        self.findings = self._table(
            "findings",
            sa.Column("id", ByteOrderedText, primary_key=True),
            sa.Column("stack", ByteOrderedText, nullable=False),
            sa.Column("open", sa.Boolean, nullable=False),
            # Its root's severity, with 0 for the worst.
            sa.Column("level", sa.Integer, nullable=False),
            # Its level times RANKS_A_LEVEL, plus its place in the plan that last showed it: roots first.
            sa.Column("rank", sa.Integer, nullable=False),
            sa.Column("finding", sa.LargeBinary, nullable=False),
            indexes=(("open", "stack", "rank", "id"), ("open", "level", "stack", "rank", "id")),
        )
        # Mutes and acceptances that nobody has lifted. Whether one has run out is for the reader's clock to say.
        self.mutes = self._table(
            "mutes",
            sa.Column("id", ByteOrderedText, primary_key=True),
            sa.Column("stack", ByteOrderedText, nullable=False),
            sa.Column("position", sa.BigInteger, nullable=False),
            sa.Column("until", sa.BigInteger),
            indexes=(("stack",),),
        )
        # These stay under a stack's first name, so that no reader can miss them in the midst of a rename.
        self.secrets = self._table(
            "secrets",
            sa.Column("stack", ByteOrderedText, primary_key=True),
            sa.Column("position", sa.BigInteger, primary_key=True),
            # The secrets that were learnt, and those that a wrong schema had made up.
            sa.Column("blob", ByteOrderedText, nullable=False),
            sa.Column("forgotten", ByteOrderedText),
        )
        self.receipts = self._table(
            "receipts",
            sa.Column("stack", ByteOrderedText, primary_key=True),
            sa.Column("key", ByteOrderedText, primary_key=True),
            sa.Column("request", ByteOrderedText, nullable=False),
            sa.Column("position", sa.BigInteger, nullable=False),
        )
        self.schemas = self._table(
            "schemas",
            sa.Column("provider", ByteOrderedText, primary_key=True),
            sa.Column("version", ByteOrderedText, primary_key=True),
            sa.Column("stack", ByteOrderedText, primary_key=True),
            sa.Column("blob", ByteOrderedText, nullable=False),
            sa.Column("uploader", ByteOrderedText, nullable=False),
            sa.Column("adds_only", sa.Boolean, nullable=False),
            sa.Column("position", sa.BigInteger, nullable=False),
        )
        # This is a cache, by a stack's first name. No event fills it, so a rebuild leaves it empty.
        self.packs = self._table(
            "state_packs",
            sa.Column("stack", ByteOrderedText, primary_key=True),
            sa.Column("manifest", ByteOrderedText, nullable=False),
            sa.Column("sealed", sa.LargeBinary, nullable=False),
        )
        self._index_tables()

    def _index_tables(self) -> None:
        """Declare the index's tables. They trail the log, so that indexing a large state never delays its write."""
        self.index_cursors = self._table(
            "index_cursors",
            sa.Column("stack", ByteOrderedText, primary_key=True),
            # The state version that is indexed, and how many steps toward the next one are done.
            sa.Column("position", sa.BigInteger, nullable=False),
            sa.Column("step", sa.Integer, nullable=False),
        )
        # `key` stands for stack, address and deposed key, which together can be too long for an index.
        self.resources = self._table(
            "resources",
            sa.Column("key", Position, primary_key=True, autoincrement=False),
            sa.Column("stack", ByteOrderedText, nullable=False),
            sa.Column("address", ByteOrderedText, nullable=False),
            sa.Column("deposed", ByteOrderedText, nullable=False),
            sa.Column("mode", ByteOrderedText, nullable=False),
            sa.Column("type", ByteOrderedText, nullable=False),
            sa.Column("provider", ByteOrderedText, nullable=False),
            sa.Column("blob", sa.LargeBinary, nullable=False),
            indexes=(("stack", "key"),),
        )
        self.resource_changes = self._table(
            "resource_changes",
            sa.Column("key", sa.BigInteger, primary_key=True),
            sa.Column("position", sa.BigInteger, primary_key=True),
            sa.Column("deposed", ByteOrderedText, primary_key=True),
            sa.Column("action", ByteOrderedText, nullable=False),
            # In a swap, one address has both.
            sa.Column("moved_from", ByteOrderedText),
            sa.Column("moved_to", ByteOrderedText),
            compact=True,
        )
        self.search_terms = self._table(
            "search_terms",
            sa.Column("term", sa.BigInteger, primary_key=True),
            sa.Column("key", sa.BigInteger, primary_key=True),
            compact=True,
        )

    def _table(
        self,
        name: str,
        *columns: sa.schema.SchemaItem,
        indexes: tuple[tuple[str, ...], ...] = (),
        compact: bool = False,
        fillfactor: int = 100,
    ) -> sa.Table:
        name = self.prefix + name
        made = (sa.Index(f"{name}_by_{'_'.join(index)}", *index) for index in indexes)
        storage = {"fillfactor": fillfactor}
        return sa.Table(name, self.metadata, *columns, *made, sqlite_with_rowid=not compact, postgresql_with=storage)


LIVE = Tables()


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
