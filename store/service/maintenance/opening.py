"""Finding the database and its key, for the daemon and for the commands that work on the database."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from store.errors import SetupError
from store.log.database import Database, sqlite_url
from store.log.keys import MasterKeys, has_keys, load_keys, new_key, parse_keys
from store.log.migrate import migrate
from store.private_files import new_private_file
from store.projections.tables import refuse_newer_projections
from store.service.maintenance.rebuild import rebuild_if_outdated
from store.service.store import Store
from store.settings import Settings
from store.text import decode_text

KEY_FILE, TOKEN_FILE, DATABASE_FILE = "encryption.key", "admin.token", "driftlog.db"


@dataclass(frozen=True)
class Location:
    folder: Path
    url: str

    @classmethod
    def of(cls, settings: Settings, env: Mapping[str, str] = os.environ) -> "Location":
        default = Path(env.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "driftlog"
        folder = (settings.folder / Path(settings.data).expanduser()).resolve() if settings.data else default
        return cls(folder, settings.database or sqlite_url(folder / DATABASE_FILE))


def open_store(location: Location, env: Mapping[str, str] = os.environ) -> Store:
    """Open the store ready to serve: migrated, and with projections that this release made."""
    store = _opened(location, env, create=True)
    try:
        rebuild_if_outdated(store)
    except BaseException:
        store.close()
        raise
    return store


def open_existing(location: Location, env: Mapping[str, str] = os.environ) -> Store:
    """Open a store that must exist already.

    A mistyped path must not pass for an empty store, which would verify and export.
    """
    if Database.is_missing(location.url):
        raise SetupError(f"there is no database at {location.url}. Check --data or --database")
    return _opened(location, env, create=False)


def _opened(location: Location, env: Mapping[str, str], create: bool) -> Store:
    database = Database(location.url)
    try:
        database.refuse_shared_sessions()
        is_new = not has_keys(database)
        if is_new and not create:
            raise SetupError(f"{database} holds no driftlog data. Check --data or --database")
        key = find_key(location, env) or _first_key(location, database, is_new)
        refuse_newer_projections(database)
        if not is_new:
            load_keys(database, key)  # Before any migration, so that a wrong key changes nothing.
        migrate(database)
        return Store.of(database, key)
    except BaseException:
        database.close()
        raise


def find_key(location: Location, env: Mapping[str, str] = os.environ) -> MasterKeys | None:
    if given := env.get("DRIFTLOG_KEY"):
        return parse_keys(given, "DRIFTLOG_KEY")
    file = location.folder / KEY_FILE
    return (
        parse_keys(kept_secret(file, new_key), str(file))
        if file.exists() and location.url.startswith("sqlite")
        else None
    )


def _first_key(location: Location, database: Database, is_new: bool) -> MasterKeys:
    file = location.folder / KEY_FILE
    if not is_new:
        missing = f" and {file} is missing" if database.is_sqlite else ""
        raise SetupError(f"the data is encrypted, but DRIFTLOG_KEY is not set{missing}. Nothing opens without that key")
    if not database.is_sqlite:
        raise SetupError(
            "PostgreSQL needs DRIFTLOG_KEY. Make one with `openssl rand -base64 32` and keep it safe: without it the"
            " state cannot be read"
        )
    return parse_keys(kept_secret(file, new_key), str(file))


def kept_secret(file: Path, make: Callable[[], str]) -> str:
    """Read a private file, making it first if there is none. Of two that race, both get the same one."""
    try:
        if not file.exists():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError), new_private_file(file) as content:
                content.write(f"{make()}\n".encode())
        return decode_text(file.read_bytes()).strip()
    except (OSError, UnicodeError) as error:
        raise SetupError(f"cannot use {file}: {getattr(error, 'strerror', 'it is not text')}") from None
