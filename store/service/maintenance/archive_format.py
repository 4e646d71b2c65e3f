"""The archive: a stream of msgpack maps. A header, then rows in batches, then a keyed hash of all that came before.

Blobs and keys stay encrypted as they are stored, so an archive opens only with the key of the database it came from.
"""

import hashlib
import hmac
from collections.abc import Iterable, Iterator
from typing import IO, Any, TypeAlias

import msgpack
import msgspec

from store.errors import UnreadableError
from store.log.keys import Keys, MasterKeys, unwrap_keys

FORMAT, VERSION = "driftlog-archive", 1
# Above the largest blob, which is a state that could not be cut into pieces.
MAX_RECORD_BYTES = 2**31 - 1
_CHUNK = 2**20

Rows: TypeAlias = list[dict[str, Any]]


class Header(msgspec.Struct):
    format: str
    version: int
    position: int
    time: int
    keys: dict[str, bytes]


def write_archive(file: IO[bytes], keys: Keys, header: Header, batches: Iterable[tuple[str, Rows]]) -> None:
    digest = hashlib.sha256()

    def write(record: dict[str, Any]) -> None:
        packed = msgpack.packb(record)
        digest.update(packed)
        file.write(packed)

    write(msgspec.structs.asdict(header))
    for table, rows in batches:
        write({"table": table, "rows": rows})
    file.write(msgpack.packb({"end": keys.hash("archive", digest.digest())}))


class ArchiveReader:
    """Trust nothing that `batches` gave until it has ended without an error."""

    def __init__(self, file: IO[bytes], key: MasterKeys) -> None:
        file.seek(0)
        self._file = file
        self._records = msgpack.Unpacker(file, max_buffer_size=MAX_RECORD_BYTES, read_size=_CHUNK, max_array_len=_CHUNK)
        try:
            first = self._next()
        except UnreadableError:
            first = {}
        if first.get("format") != FORMAT:
            raise UnreadableError("this is not a driftlog archive. Make one with `driftlog export`")
        if first.get("version") != VERSION:
            raise UnreadableError("this archive is from a newer driftlog: upgrade this one")
        try:
            self.header = msgspec.convert(first, Header)
        except msgspec.ValidationError:
            raise self._damaged("its header cannot be read") from None
        self.keys = Keys(**unwrap_keys(self.header.keys, key))

    def batches(self) -> Iterator[tuple[str, Rows]]:
        end = self._records.tell()
        while "end" not in (record := self._next()):
            if record.keys() != {"table", "rows"}:
                raise self._damaged("a record cannot be read")
            yield record["table"], record["rows"]
            end = self._records.tell()
        expected = self.keys.hash("archive", self._digest_of_first(end))
        if not (isinstance(record["end"], bytes) and hmac.compare_digest(record["end"], expected)):
            raise self._damaged("its checksum does not match")
        if self._file.seek(0, 2) != self._records.tell():
            raise self._damaged("something follows its end")

    def _next(self) -> dict[str, Any]:
        try:
            record = self._records.unpack()
        except msgpack.OutOfData:
            raise self._damaged("it is cut off") from None
        except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
            record = None
        if not isinstance(record, dict):
            raise self._damaged("a record cannot be read")
        return record

    def _digest_of_first(self, size: int) -> bytes:
        digest = hashlib.sha256()
        self._file.seek(0)
        for start in range(0, size, _CHUNK):
            digest.update(self._file.read(min(_CHUNK, size - start)))
        return digest.digest()

    def _damaged(self, how: str) -> UnreadableError:
        return UnreadableError(f"the archive is damaged: {how}. Nothing was imported")
