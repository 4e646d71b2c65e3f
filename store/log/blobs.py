"""Immutable bytes, compressed, encrypted, and named by a keyed hash of their content."""

import hashlib
import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import msgspec
import sqlalchemy as sa
import zstandard

from store.errors import DamagedError, MissingBlobError
from store.log import tables
from store.log.bulk import insert_rows, plain_rows
from store.log.database import Database, batches
from store.log.keys import Keys
from store.log.timeline import went_back

Content: TypeAlias = bytes | msgspec.Raw

NAME_BYTES = 16
# The scope of what all stacks share. A stack's own blobs are in that of its first name, so it can be pruned alone.
SHARED = ""
# This much rides in the append's own transaction. More is written ahead, so that no lock request waits for it.
_RIDE_ALONG_ROWS, _RIDE_ALONG_BYTES = 300, 2**20

_AMONG = sa.text(
    f"name = ANY(ARRAY(SELECT substring(joined FROM start FOR {NAME_BYTES})"
    f" FROM (SELECT CAST(:names AS bytea) AS joined) AS given,"
    f" generate_series(1, length(joined), {NAME_BYTES}) AS start))"
)

_codecs = threading.local()


class Blobs:
    def __init__(self, database: Database, keys: Keys) -> None:
        self.database, self.keys = database, keys

    def batch(self, scope: str) -> "BlobBatch":
        return BlobBatch(self, scope)

    def get(self, name: bytes) -> bytes:
        return self.get_all([name])[name]

    def find(self, name: str | None) -> bytes | None:
        """Read a blob by its hexadecimal name. Return None if there is no name, or if pruning has erased the blob."""
        return next(iter(self.get_present([bytes.fromhex(name)]).values()), None) if name else None

    def get_all(self, names: Iterable[bytes]) -> dict[bytes, bytes]:
        wanted = dict.fromkeys(names)
        found = self.get_present(wanted)
        if missing := wanted.keys() - found.keys():
            raise MissingBlobError(min(missing))
        return found

    def get_present(self, names: Iterable[bytes]) -> dict[bytes, bytes]:
        """Read those of the named blobs that pruning has not erased."""
        with self.database.read() as connection:
            return {name: self.open(name, sealed) for name, sealed in sealed_blobs(connection, dict.fromkeys(names))}

    def open(self, name: bytes, sealed: bytes) -> bytes:
        try:
            return _decompressor().decompress(self.keys.open(sealed, name))
        except DamagedError:
            raise DamagedError(f"blob {name.hex()} is damaged") from None

    def seal(self, name: bytes, content: Content) -> bytes:
        return self.keys.seal(_compressor().compress(content), name)


class BlobBatch:
    """A batch collects blobs to store: `add` them, `prepare` outside the append, and `write` inside it."""

    def __init__(self, blobs: Blobs, scope: str) -> None:
        self._blobs = blobs
        # SHA-256 behind a block of key. A name is only half of the digest, which rules out extending it.
        self._hash = hashlib.sha256(blobs.keys.subkey(f"blob:{scope}") * 2)
        self._pending: dict[bytes, Content] = {}
        self._rows: list[tuple[bytes, bytes]] = []
        # What is found stored, here or in the version before, is stored only in this epoch.
        self._epoch = blobs.database.timeline.epoch
        # One name from each transaction written ahead. A failover can lose those without losing any event.
        self._ahead: list[bytes] = []

    def name(self, content: Content) -> bytes:
        keyed = self._hash.copy()
        keyed.update(content)
        return keyed.digest()[:NAME_BYTES]

    def add(self, content: Content, name: bytes | None = None) -> bytes:
        name = name or self.name(content)
        self._pending[name] = content
        return name

    def prepare(self) -> None:
        for names in batches(list(self._pending), _RIDE_ALONG_ROWS):
            with self._blobs.database.read() as connection:
                stored = set(connection.scalars(sa.select(tables.blobs.c.name).where(_named(connection, names))))
            self._rows += [(name, self._blobs.seal(name, self._pending[name])) for name in names if name not in stored]
            if len(self._rows) > _RIDE_ALONG_ROWS or sum(len(sealed) for _, sealed in self._rows) > _RIDE_ALONG_BYTES:
                with self._blobs.database.write() as connection:
                    SealedBlobs(self._rows, []).write(connection)
                self._ahead.append(self._rows[0][0])
                self._rows = []
        self._pending = {}

    def sealed(self) -> "SealedBlobs":
        return SealedBlobs(self._rows, self._ahead)

    def write(self, connection: sa.Connection) -> None:
        if self._epoch != self._blobs.database.timeline.epoch:
            raise went_back()
        self.sealed().write(connection)


class SealedBlobs(NamedTuple):
    """This is what is left of a prepared batch. It can pass to another process, which must check the epoch itself."""

    rows: list[tuple[bytes, bytes]]
    ahead: list[bytes]

    def write(self, connection: sa.Connection) -> None:
        for names in batches(self.ahead):
            found = connection.execute(sa.select(tables.blobs.c.name).where(_named(connection, names))).all()
            if len(found) < len(names):
                raise went_back()
        # In one order everywhere, so that two writers of the same blobs cannot deadlock.
        insert_rows(connection, tables.blobs, sorted(self.rows), skip_existing=True)


def sealed_blobs(connection: sa.Connection, names: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    for batch in batches(names, 2000):
        yield from plain_rows(connection, sa.select(tables.blobs).where(_named(connection, batch)))


def erase(connection: sa.Connection, names: set[bytes]) -> int:
    statements = (tables.blobs.delete().where(_named(connection, batch)) for batch in batches(names, 2000))
    return sum(connection.execute(statement).rowcount for statement in statements)


def _named(connection: sa.Connection, names: list[bytes]) -> sa.ColumnElement[bool] | sa.TextClause:
    if connection.dialect.name == "postgresql" and len(names) > 1:
        # As one value: the driver takes longer to write an array of names than the server does to find them.
        return _AMONG.bindparams(names=b"".join(names))
    return tables.blobs.c.name.in_(names)


def _compressor() -> zstandard.ZstdCompressor:
    if not hasattr(_codecs, "compressor"):
        _codecs.compressor = zstandard.ZstdCompressor(level=3)
    compressor: zstandard.ZstdCompressor = _codecs.compressor
    return compressor


def _decompressor() -> zstandard.ZstdDecompressor:
    if not hasattr(_codecs, "decompressor"):
        _codecs.decompressor = zstandard.ZstdDecompressor()
    decompressor: zstandard.ZstdDecompressor = _codecs.decompressor
    return decompressor
