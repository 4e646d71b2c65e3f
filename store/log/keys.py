"""Encryption and keyed hashes. The operator's key only wraps the two permanent keys that do the work."""

import base64
import binascii
import hmac
import os

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from store.errors import DamagedError, SetupError
from store.log import tables
from store.log.database import Database, insert

KEY_BYTES = 32
_FORMAT = b"\x01"  # AES-256-GCM: this byte, a random nonce, the ciphertext and its tag.
_HEADER = len(_FORMAT) + 12
_PURPOSES = ("hashing", "sealing")


class Sealer:
    """Authenticated encryption. `context` binds the bytes to their place, so that rows cannot be swapped."""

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
        self.id = self.subkey("identity")[:8]

    def subkey(self, purpose: str) -> bytes:
        return hmac.digest(self._hashing, purpose.encode(), "sha256")

    def hash(self, purpose: str, data: bytes) -> bytes:
        return hmac.digest(self.subkey(purpose), data, "sha256")


def new_key() -> str:
    return base64.b64encode(os.urandom(KEY_BYTES)).decode()


def parse_key(text: str, origin: str) -> bytes:
    try:
        key = base64.b64decode(text.strip().replace("-", "+").replace("_", "/"), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if len(key) != KEY_BYTES:
        raise SetupError(f"{origin} must be {KEY_BYTES} bytes in base64. Make one with `openssl rand -base64 32`")
    return key


def has_keys(database: Database) -> bool:
    try:
        with database.read() as connection:
            has_table = sa.inspect(connection).has_table(tables.keys.name)
            return has_table and connection.execute(sa.select(tables.keys.c.purpose)).first() is not None
    except sa.exc.DatabaseError as error:
        raise SetupError(f"{database} is not a driftlog database: {error.orig}") from None


def load_keys(database: Database, master: bytes) -> Keys:
    """The database's keys, made on first use."""
    if not has_keys(database):
        fresh = [
            {"purpose": it, "wrapped": Sealer(master).seal(os.urandom(KEY_BYTES), it.encode())} for it in _PURPOSES
        ]
        with database.write() as connection:
            connection.execute(insert(connection, tables.keys).on_conflict_do_nothing(), fresh)
            connection.execute(tables.head.update().values(keys_id=_stored_keys(connection, master).id))
    with database.read() as connection:
        return _stored_keys(connection, master)


def _stored_keys(connection: sa.Connection, master: bytes) -> Keys:
    return Keys(**unwrap_keys(dict(connection.execute(sa.select(tables.keys)).all()), master))


def unwrap_keys(wrapped: dict[str, bytes], master: bytes) -> dict[str, bytes]:
    try:
        return {purpose: Sealer(master).open(wrapped[purpose], purpose.encode()) for purpose in _PURPOSES}
    except (DamagedError, KeyError):
        raise SetupError(
            "this is not the key that the data was encrypted with. Set DRIFTLOG_KEY to that key: nothing was changed"
        ) from None
