"""Connections to SQLite or PostgreSQL, set up so that a commit is durable."""

import fcntl
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from store.errors import SetupError, UnavailableError
from store.log.database_url import parse_url, without_secrets
from store.log.timeline import Timeline

log = logging.getLogger(__name__)

T = TypeVar("T")

# As many again may be opened under load. Two daemons then fit PostgreSQL's default max_connections of 100.
POOL_SIZE = 20
WAIT_SECONDS = 30
CONNECT_SECONDS = 5
UNREADY_SECONDS = 5
_POSTGRESQL_OPTIONS = {
    "connect_timeout": CONNECT_SECONDS,
    "tcp_user_timeout": WAIT_SECONDS * 1000,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "fallback_application_name": "driftlog",
}
_PASSING = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)
_LOST_A_RACE = ("23505", "SQLITE_CONSTRAINT_UNIQUE", "SQLITE_CONSTRAINT_PRIMARYKEY")
_NO_ROOM = ("53100", "SQLITE_FULL")
_UNWRITABLE = (*_NO_ROOM, "25006", "SQLITE_READONLY", "SQLITE_IOERR_WRITE")
_MAINTENANCE_LOCK = 0x64726966_746C6F68
_POOLER_PROBES = 5
_SHORT_LIST = 16
_SQLITE_PRAGMAS = ("case_sensitive_like=ON", "secure_delete=ON")


class Database:
    def __init__(self, url: str, *, durable: bool = True) -> None:
        self.url = parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(self.url, durable) if self.is_sqlite else _postgresql_engine(self.url)
        self.timeline = Timeline()
        self._watchdog = None
        if not self.is_sqlite:
            from store.log.watchdog import Watchdog  # Only PostgreSQL's users pay for importing its driver.

            self._watchdog = Watchdog(self.engine, _POSTGRESQL_OPTIONS)
        # The driver's words name hosts and users. Once errors go to clients, those words go to the log alone.
        self.conceals_causes = False
        self._last_logged = ("", 0.0)
        self._unwritable_until = 0.0
        # SQLite's own waiting sleeps and retries, which would starve a lock request beside a large upload.
        self._writing = threading.Lock()
        # A daemon's workers replace this, to wait in the daemon's line.
        self.turn_to_write: Callable[[], AbstractContextManager[None]] = self._turn

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Open a connection on which each statement sees all that is committed, and holds nothing afterwards."""
        if self._watchdog and self._watchdog.server_is_silent:
            raise self._unavailable(f"it has not answered for {CONNECT_SECONDS} seconds")
        watched = self._watchdog.watching() if self._watchdog else nullcontext()
        with self._available(), watched, self.engine.connect() as connection:
            try:
                yield connection
            except sa.exc.InternalError:
                connection.invalidate()  # After a failover it may lead to a server that is now read-only.
                raise

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        turn, begin = (self.turn_to_write(), "BEGIN IMMEDIATE") if self.is_sqlite else (nullcontext(), "BEGIN")
        with turn, self._transaction(begin) as connection:
            yield connection

    def reclaim(self, table: sa.Table) -> None:
        """Free the room of the table's replaced rows now, as SQLite does by itself. It waits for no lock."""
        if not self.is_sqlite:
            with self.read() as connection:
                connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {table.name}")

    def check_ready(self) -> None:
        """Raise unless the database can serve.

        A full or read-only database still answers reads, so a write that it lately refused counts too.
        """
        if time.monotonic() < self._unwritable_until:
            raise UnavailableError("the database is not available: it takes no writes")
        with self.read() as connection:
            connection.execute(sa.select(1))

    def refuse_shared_sessions(self) -> None:
        """A pooler in transaction mode would lose our settings, prepared statements and maintenance lock.

        It does not say what it is. But it gives two clients the same server process if it reuses the last one, and one
        client several if it takes them in turn or is busy. A session of our own does neither.
        """
        if self.is_sqlite:
            return
        with self.read() as one, self.read() as other:
            owners: dict[int, sa.Connection] = {}
            for turn, connection in enumerate((one, one, other, other) * _POOLER_PROBES):
                # Each text differs, so that the driver prepares none.
                process = connection.exec_driver_sql(f"SELECT pg_backend_pid(), {turn}").scalar_one()
                if owners.setdefault(process, connection) is not connection or len(owners) > len({*owners.values()}):
                    raise SetupError(
                        f"{self} is behind a pooler that shares sessions between clients, as PgBouncer does in"
                        " transaction or statement mode. driftlog needs its own, for settings and locks. Set"
                        " pool_mode=session for this database, or connect to PostgreSQL directly"
                    )

    def snapshot(self) -> AbstractContextManager[sa.Connection]:
        """Open a read-only transaction in which every statement sees the same moment."""
        return self._transaction("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def maintenance(self) -> Iterator[None]:
        """Hold the lock that allows one rebuild, verify, prune or import at a time, across processes.

        Serving goes on.
        """
        if self.is_sqlite:
            # A file of its own: closing any descriptor of the database would drop SQLite's locks on it.
            with os.fdopen(os.open(f"{self.url.database}.lock", os.O_CREAT | os.O_WRONLY, 0o600), "w") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield
            return
        with self.read() as connection:
            try:
                while not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_MAINTENANCE_LOCK))):
                    time.sleep(0.2)
                yield
            finally:
                connection.invalidate()  # The lock ends with the session.

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.close()
        self.engine.dispose()

    @staticmethod
    def is_missing(url: str) -> bool:
        """Tell whether the URL names a SQLite file that is not there, which opening would create."""
        parsed = parse_url(url)
        return parsed.get_backend_name() == "sqlite" and not Path(str(parsed.database)).exists()

    def __str__(self) -> str:
        return without_secrets(self.url)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._writing.acquire(timeout=WAIT_SECONDS):
            raise self._unavailable(f"another write has taken over {WAIT_SECONDS} seconds")
        try:
            yield
        finally:
            self._writing.release()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        with self.read() as connection:
            connection.exec_driver_sql(begin)
            try:
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                _roll_back(connection)
                raise

    @contextmanager
    def _available(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.SQLAlchemyError as error:
            original = getattr(error, "orig", error)
            code = getattr(original, "sqlstate", None) or getattr(original, "sqlite_errorname", None)
            if not (isinstance(error, _PASSING) or code in _LOST_A_RACE):
                raise
            if code in _UNWRITABLE:
                self._unwritable_until = time.monotonic() + UNREADY_SECONDS
            # Only the first line: those after it can quote a row.
            cause = str(original).strip().partition("\n")[0]
            raise self._unavailable(cause, "its disk is full" if code in _NO_ROOM else None) from error

    def _unavailable(self, cause: str, for_clients: str | None = None) -> UnavailableError:
        if self.conceals_causes:
            logged, when = self._last_logged
            if cause != logged or time.monotonic() - when > WAIT_SECONDS:
                self._last_logged = (cause, time.monotonic())
                log.warning("the database is not available: %s", cause)
            cause = for_clients or "the daemon's log has the cause"
        return UnavailableError(f"the database is not available: {cause}")


def sqlite_url(file: Path) -> str:
    return sa.URL.create("sqlite", database=str(file)).render_as_string()


def insert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """Return the dialect's own insert, which has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        statement = insert(connection, table)
        key = table.primary_key.columns
        changes = {name: statement.excluded[name] for name in rows[0] if name not in key}
        connection.execute(statement.on_conflict_do_update(index_elements=list(key), set_=changes), rows)


def batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def _roll_back(connection: sa.Connection) -> None:
    try:
        if not connection.invalidated:
            connection.exec_driver_sql("ROLLBACK")
    except sa.exc.DBAPIError:
        connection.invalidate()


def _engine(url: sa.URL, **options: Any) -> sa.Engine:
    # Transactions are begun by hand: neither driver can be told to begin one in the way that we need.
    return sa.create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_size=POOL_SIZE,
        max_overflow=POOL_SIZE,
        pool_timeout=WAIT_SECONDS,
        pool_use_lifo=True,
        **options,
    )


def _sqlite_engine(url: sa.URL, durable: bool) -> sa.Engine:
    path = Path(str(url.database))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            os.close(os.open(path, os.O_CREAT, 0o600))
    except OSError as error:
        raise SetupError(f"cannot make the database {path}: {error.strerror}") from None
    engine = _engine(url, connect_args={"timeout": WAIT_SECONDS})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        _use_wal(connection)
        for pragma in (*_SQLITE_PRAGMAS, f"synchronous={'FULL' if durable else 'OFF'}"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _use_wal(connection: sqlite3.Connection) -> None:
    """Switch to write-ahead logging, with retries.

    Of two processes that switch a new file together, SQLite refuses one without waiting.
    """
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    # The ping replaces a pooled connection that died while idle, which would otherwise cost a request.
    engine = _engine(url, connect_args=_POSTGRESQL_OPTIONS, pool_pre_ping=True)

    @sa.event.listens_for(engine, "do_connect")
    def connect(dialect: Any, _: object, arguments: Any, options: Any) -> Any:
        """Refuse a database that has no encoding.

        The driver would give bytes for text, and SQLAlchemy's first query would fail.
        """
        connection = dialect.connect(*arguments, **options)
        if connection.info.parameter_status("client_encoding") == "SQL_ASCII":
            connection.close()
            raise SetupError(
                f"the encoding of {without_secrets(url)} is SQL_ASCII, and driftlog needs UTF8. Make a database with"
                " `CREATE DATABASE driftlog ENCODING 'UTF8' TEMPLATE template0`"
            )
        return connection

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A reply of success means durable, whatever the server's default.
        connection.execute(
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.execute(f"SET lock_timeout = '{WAIT_SECONDS}s'")
        # Compiling a query that only looks costly takes a hundred times as long as running it.
        connection.execute("SET jit = off")
        connection.commit()

    @sa.event.listens_for(engine, "do_execute")
    def execute(cursor: Any, statement: str, parameters: Any, context: Any) -> bool:
        """Ask for binary rows where a query wants them, and for a fresh plan where it holds a list.

        Bytes otherwise come as hexadecimal text, which is slow to decode. And a plan that was made while a table was
        small compares every row with every member of the list, however the table grows.
        """
        binary = bool(context and context.execution_options.get("binary_rows"))
        has_list = "= ANY" in statement or (len(parameters) > _SHORT_LIST and " IN (" in statement)
        cursor.execute(statement, parameters, binary=binary, prepare=False if has_list else None)
        return True

    return engine
