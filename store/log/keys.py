"""Encryption and keyed hashes. The operator's key only wraps the two permanent keys that do the work."""

import base64
import binascii
import hmac
import os
from contextlib import suppress
from typing import Any, TypeAlias

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from store.errors import DamagedError, SetupError
from store.log import tables
from store.log.database import Database, insert, upsert

# The operator's key. During a rotation there are two, the new one first.
MasterKeys: TypeAlias = tuple[bytes, ...]

KEY_BYTES = 32
_FORMAT = b"\x01"  # AES-256-GCM: this byte, a random nonce, the ciphertext and its tag.
_HEADER = len(_FORMAT) + 12
_PURPOSES = ("hashing", "sealing")


class Sealer:
    """A sealer encrypts and authenticates. `context` binds the bytes to their place, so that rows cannot be swapped."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def seal(self, data: bytes, context: bytes) -> bytes:
        nonce = os.urandom(_HEADER - len(_FORMAT))
        return _FORMAT + nonce + self._cipher.encrypt(nonce, data, context)

    def open(self, sealed: bytes, context: bytes) -> bytes:
        try:
            if sealed.startswith(_FORMAT):
                return self._cipher.decrypt(sealed[len(_FORMAT) : _HEADER], sealed[_HEADER:], context)
        except (InvalidTag, ValueError):
            pass
        raise DamagedError("stored data fails its authentication")


class Keys(Sealer):
    def __init__(self, hashing: bytes, sealing: bytes) -> None:
        super().__init__(sealing)
        self._hashing = hashing
        self._sealing, self._hash_keys = sealing, dict[str, bytes]()
        self.id = self.subkey("identity")[:8]

    def __reduce__(self) -> tuple[type["Keys"], tuple[bytes, bytes]]:
        """A daemon hands them to its workers, for after a rotation the operator's key may no longer open them."""
        return Keys, (self._hashing, self._sealing)

    def subkey(self, purpose: str) -> bytes:
        return hmac.digest(self._hashing, purpose.encode(), "sha256")

    def hash(self, purpose: str, data: bytes) -> bytes:
        if purpose not in self._hash_keys:
            self._hash_keys[purpose] = self.subkey(purpose)
        return hmac.digest(self._hash_keys[purpose], data, "sha256")


def new_key() -> str:
    return base64.b64encode(os.urandom(KEY_BYTES)).decode()


def parse_keys(text: str, origin: str) -> MasterKeys:
    keys = tuple(map(_decoded, text.replace(",", " ").split()))
    if not keys or any(len(key) != KEY_BYTES for key in keys):
        raise SetupError(f"{origin} must be {KEY_BYTES} bytes in base64. Make one with `openssl rand -base64 32`")
    return keys


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
    except (binascii.Error, ValueError):
        return b""


def has_keys(database: Database) -> bool:
    try:
        with database.read() as connection:
            has_table = sa.inspect(connection).has_table(tables.keys.name)
            return has_table and connection.execute(sa.select(tables.keys.c.purpose)).first() is not None
    except sa.exc.DatabaseError as error:
        raise SetupError(f"{database} is not a driftlog database: {error.orig}") from None


def load_keys(database: Database, masters: MasterKeys) -> Keys:
    """Load the database's keys, and create them on first use."""
    if not has_keys(database):
        fresh = _wrapped({purpose: os.urandom(KEY_BYTES) for purpose in _PURPOSES}, masters[0])
        with database.write() as connection:
            connection.execute(insert(connection, tables.keys).on_conflict_do_nothing(), fresh)
            connection.execute(tables.head.update().values(keys_id=Keys(**_stored_keys(connection, masters)).id))
    with database.read() as connection:
        return Keys(**_stored_keys(connection, masters))


def rewrap_keys(connection: sa.Connection, masters: MasterKeys) -> None:
    """Wrap the database's keys with the first of the operator's keys.

    A running daemon holds them unwrapped, and goes on.
    """
    upsert(connection, tables.keys, _wrapped(_stored_keys(connection, masters), masters[0]))


def unwrap_keys(wrapped: dict[str, bytes], masters: MasterKeys) -> dict[str, bytes]:
    for master in masters:
        with suppress(DamagedError, KeyError):
            return {purpose: Sealer(master).open(wrapped[purpose], purpose.encode()) for purpose in _PURPOSES}
    raise SetupError(
        "this is not the key that the data was encrypted with. Set DRIFTLOG_KEY to that key: nothing was changed"
    )


def _stored_keys(connection: sa.Connection, masters: MasterKeys) -> dict[str, bytes]:
    return unwrap_keys(dict(connection.execute(sa.select(tables.keys)).all()), masters)


def _wrapped(keys: dict[str, bytes], master: bytes) -> list[dict[str, Any]]:
    return [
        {"purpose": purpose, "wrapped": Sealer(master).seal(key, purpose.encode())} for purpose, key in keys.items()
    ]
