"""Rotating the operator's key. At every step, what is on disk or in the environment opens the database."""

import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from store.errors import SetupError
from store.events.audit import KeyRotated
from store.events.envelope import SEVERAL_STACKS
from store.log.keys import MasterKeys, new_key, parse_keys, rewrap_keys
from store.private_files import new_private_file
from store.service.access import Principal
from store.service.clock import now
from store.service.maintenance.opening import KEY_FILE, Location, kept_secret, open_existing
from store.service.store import Append, Store


def rotate_key(location: Location, by: Principal, env: Mapping[str, str] = os.environ) -> Path | None:
    """Rotate the operator's key, and return where the old key is now if it was in a file."""
    with closing(open_existing(location, env)) as store, store.database.maintenance():
        if given := env.get("DRIFTLOG_KEY"):
            keys = parse_keys(given, "DRIFTLOG_KEY")
            if len(set(keys)) < 2:
                raise SetupError("set DRIFTLOG_KEY to NEW,OLD. Make the new key with `openssl rand -base64 32`")
            _rewrap(store, by, keys)
            return None
        file = location.folder / KEY_FILE
        old, new = kept_secret(file, new_key), new_key()
        retired = file.with_name(f"{KEY_FILE}.{now():%Y%m%dT%H%M%S%f}.old")
        _write(retired, old)
        _write(file, f"{new}\n{old}")
        _rewrap(store, by, parse_keys(f"{new},{old}", str(file)))
        _write(file, new)
        return retired


def _rewrap(store: Store, by: Principal, keys: MasterKeys) -> None:
    def command(append: Append) -> None:
        rewrap_keys(append.connection, keys)
        append.append(SEVERAL_STACKS, KeyRotated(), by.name)

    store.writer.run(command)


def _write(file: Path, keys: str) -> None:
    with new_private_file(file, replacing=True) as content:
        content.write(f"{keys}\n".encode())
