"""A state version as stored: a list of its pieces' names, and the bytes that stand between the pieces.

A manifest holds addresses and names but no values, so it outlives pruning. A long one is stored as runs of the one
before it, in a chain that is kept short so that reading costs the same at any age.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import msgspec

from store.log.blobs import BlobBatch, Blobs
from store.log.cache import Cache
from store.terraform.instance import Identity
from store.terraform.state import OUTPUTS, StateFile

MAX_CHAIN = 16
_ENTRIES_A_LINK = 200  # One more blob to read is worth it only for this many entries saved.
_CACHED_ENTRIES = 400_000
_REMOTE_BYTES = 8


class ManifestEntry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    who: Identity
    glue: bytes
    blob: bytes
    # A keyed hash of its type and `id`, which shows a move for what it is.
    remote: bytes


class _Stored(msgspec.Struct):
    entries: list[ManifestEntry]
    # Pairs of start and count in `base`. A start of -1 takes that many of `entries` instead.
    runs: list[tuple[int, int]]
    tail: bytes
    whole: bool
    base: bytes | None = None


@dataclass(frozen=True)
class Manifest:
    entries: list[ManifestEntry]
    tail: bytes
    whole: bool
    name: bytes = b""
    depth: int = 0

    @cached_property
    def objects(self) -> dict[tuple[str, str], ManifestEntry]:
        """Return the resource instances by address and deposed key."""
        return _by_key(self.entries)

    @cached_property
    def current(self) -> dict[str, ManifestEntry]:
        """Return the resource instances that are not deposed, by address."""
        return {it.who.address: it for it in self.entries if it.who.address and not it.who.deposed}

    @property
    def outputs(self) -> bytes | None:
        return self.entries[0].blob if self.entries and self.entries[0].who == OUTPUTS else None

    def blob_names(self) -> set[bytes]:
        return {self.tail, *(entry.blob for entry in self.entries)}

    def same_file(self, other: "Manifest") -> bool:
        return self.tail == other.tail and self.entries == other.entries


NO_STATE = Manifest([], b"", whole=False)


class Manifests:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._cache = Cache[Manifest](blobs.database.timeline, _CACHED_ENTRIES)

    def load(self, name: str | bytes | None) -> Manifest:
        if name is None:
            return NO_STATE
        name = bytes.fromhex(name) if isinstance(name, str) else name
        if cached := self._cache.get(name):
            return cached
        stored = msgspec.msgpack.decode(self._blobs.get(name), type=_Stored)
        base = self.load(stored.base)
        depth = base.depth + 1 if stored.base else 0
        return self.remember(Manifest(_expand(stored, base), stored.tail, stored.whole, name, depth))

    def remember(self, manifest: Manifest) -> Manifest:
        return self._cache.put(manifest.name, manifest, len(manifest.entries) + 10)

    def file(self, manifest: Manifest) -> bytes:
        """Put the state file together again, byte for byte."""
        if manifest.whole:
            return self._blobs.get(manifest.tail)
        # In the file's order, which is mostly the order on disk.
        pieces = self._blobs.get_all([*(entry.blob for entry in manifest.entries), manifest.tail])
        parts = [part for entry in manifest.entries for part in (entry.glue, pieces[entry.blob])]
        return b"".join([*parts, pieces[manifest.tail]])


def add_state(batch: BlobBatch, state: StateFile, previous: Manifest) -> Manifest:
    """Add what `previous` lacks to the batch, and the manifest too."""
    known = {entry.blob: entry for entry in previous.entries}
    entries = []
    for piece in state.pieces:
        name = piece.name = piece.name or batch.name(piece.body)
        twin = known.get(name)
        if twin is None:
            batch.add(piece.body, name)
        if twin is None or twin.glue != piece.glue or twin.who != piece.who:
            identified = piece.remote_id not in (b"", b"null", b'""')
            remote = batch.name(piece.who.type.encode() + piece.remote_id)[:_REMOTE_BYTES] if identified else b""
            twin = ManifestEntry(piece.who, piece.glue, name, remote)
        entries.append(twin)
    tail = batch.add(state.tail)
    stored, depth = _Stored(entries, [(-1, len(entries))], tail, state.whole), 0
    if previous.depth < min(MAX_CHAIN, len(entries) // _ENTRIES_A_LINK) and previous.name:
        stored, depth = _against(previous, entries, tail, state.whole), previous.depth + 1
    return Manifest(entries, tail, state.whole, batch.add(msgspec.msgpack.encode(stored)), depth)


def _against(base: Manifest, entries: list[ManifestEntry], tail: bytes, whole: bool) -> _Stored:
    # An unchanged entry is the very object that the base holds.
    places = {id(entry): place for place, entry in enumerate(base.entries)}
    fresh: list[ManifestEntry] = []
    runs: list[tuple[int, int]] = []
    start, count = -1, 0
    for entry in entries:
        place = places.get(id(entry), -1)
        if place < 0:
            fresh.append(entry)
        if place == (-1 if start < 0 else start + count):
            count += 1
        else:
            runs.append((start, count))
            start, count = place, 1
    return _Stored(fresh, [*runs, (start, count)], tail, whole, base.name)


def _by_key(entries: list[ManifestEntry]) -> dict[tuple[str, str], ManifestEntry]:
    return {(entry.who.address, entry.who.deposed): entry for entry in entries if entry.who.address}


def _expand(stored: _Stored, base: Manifest) -> list[ManifestEntry]:
    entries: list[ManifestEntry] = []
    used = 0
    for start, count in stored.runs:
        if start < 0:
            entries += stored.entries[used : used + count]
            used += count
        else:
            entries += base.entries[start : start + count]
    return entries


def changes(before: Manifest, after: Manifest) -> Iterator[tuple[ManifestEntry | None, ManifestEntry | None]]:
    """Yield each resource instance that was added, changed or removed, as it was and as it is."""
    # Most entries are the very objects that the other holds.
    shared = set(map(id, before.entries)).intersection(map(id, after.entries))
    old, new = (_by_key([it for it in side.entries if id(it) not in shared]) for side in (before, after))
    for key, entry in new.items():
        was = old.get(key)
        if was is None or was.blob != entry.blob:
            yield was, entry
    yield from ((entry, None) for key, entry in old.items() if key not in new)
