"""Finding the database and its key, for the daemon and for the commands that work on the database."""

import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from store.errors import SetupError
from store.log.database import Database
from store.log.keys import has_keys, new_key, parse_key
from store.log.migrate import migrate
from store.service.store import Store
from store.settings import Settings

KEY_FILE, TOKEN_FILE, DATABASE_FILE = "encryption.key", "admin.token", "driftlog.db"


@dataclass(frozen=True)
class Location:
    folder: Path
    url: str

    @classmethod
    def of(cls, settings: Settings, env: Mapping[str, str] = os.environ) -> "Location":
        default = Path(env.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "driftlog"
        folder = Path(settings.data).expanduser().resolve() if settings.data else default
        beside = sa.URL.create("sqlite", database=str(folder / DATABASE_FILE)).render_as_string()
        return cls(folder, settings.database or beside)


def open_store(location: Location, env: Mapping[str, str] = os.environ) -> Store:
    database = Database(location.url)
    try:
        migrate(database)
        return Store(database, find_key(location, database, env))
    except BaseException:
        database.close()
        raise


def find_key(location: Location, database: Database, env: Mapping[str, str] = os.environ) -> bytes:
    if given := env.get("DRIFTLOG_KEY"):
        return parse_key(given, "DRIFTLOG_KEY")
    file = location.folder / KEY_FILE
    if not database.is_sqlite:
        raise SetupError(
            "PostgreSQL needs DRIFTLOG_KEY. For a new database, make one with `openssl rand -base64 32` and keep it"
            " safe: without it the state cannot be read"
        )
    if not file.exists() and has_keys(database):
        raise SetupError(f"the data is encrypted, but DRIFTLOG_KEY is not set and {file} is missing. Put either back")
    return parse_key(kept_secret(file, new_key), str(file))


def kept_secret(file: Path, make: Callable[[], str]) -> str:
    """Read a private file, making it first if there is none. Of two that race, both get the same one."""
    try:
        if not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _create(file, make())
        return file.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise SetupError(f"cannot use {file}: {getattr(error, 'strerror', 'it is not text')}") from None


def _create(file: Path, secret: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as partial:
        partial.write(secret + "\n")
        partial.flush()
        os.fsync(partial.fileno())
        with suppress(FileExistsError):
            os.link(partial.name, file)
    sync_folder(file.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
