"""Putting a state version into blobs, and reading its instances back."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from store.errors import TooLargeError, UnreadableError
from store.events.evolve import EVERYTHING, MAX_TOUCHED
from store.events.stack import StackSummary
from store.log.blobs import BlobBatch
from store.log.database import batches
from store.log.manifests import Manifest, ManifestEntry, add_state, changes
from store.projections.tables import LIVE
from store.service.store import Store
from store.service.stored.secrets import learn_secrets
from store.terraform.instance import Identity, Instance, read_instance, read_outputs
from store.terraform.marks import REMOTE_STATE
from store.terraform.plan_secrets import distinct_secrets
from store.terraform.schema import Schemas
from store.terraform.state import OUTPUTS, StateFile
from store.values.secrets import secrets_in


@dataclass(frozen=True)
class NewVersion:
    batch: BlobBatch
    manifest: Manifest
    changes: list[tuple[ManifestEntry | None, ManifestEntry | None]]
    # The fields that every state event has.
    fields: dict[str, Any]

    def touched(self) -> tuple[str, ...]:
        if self.fields["form"] in ("encrypted", "opaque"):
            return (EVERYTHING,)
        return addresses_of(entry for change in self.changes for entry in change)

    def removed(self) -> tuple[str, ...]:
        """Lists all that can be put down to `state rm` or `state mv` when the operation is not known."""
        return addresses_of(was for was, now in self.changes if now is None)


def addresses_of(entries: Iterable[ManifestEntry | None]) -> tuple[str, ...]:
    addresses = sorted({entry.who.address for entry in entries if entry})
    return tuple(addresses) if len(addresses) <= MAX_TOUCHED else (EVERYTHING,)


def current_manifest(store: Store, stack: StackSummary) -> Manifest:
    return store.manifests.load(stack.state.manifest if stack.state else None)


def new_version(
    store: Store,
    stack: StackSummary,
    state: StateFile,
    size: int,
    *,
    even_if_same: bool = False,
    previous: Manifest | None = None,
) -> NewVersion | None:
    """Returns None if the stack's state is these very bytes already. The batch is yet to be prepared."""
    previous, batch = previous or current_manifest(store, stack), store.blobs.batch(stack.first_name)
    manifest = add_state(batch, state, previous)
    if manifest.same_file(previous) and not even_if_same:
        return None
    changed = list(changes(previous, manifest))
    fresh = {now.blob for _, now in changed if now} | ({manifest.outputs} - {previous.outputs})
    pieces = [
        (it.who, it.body) for it, entry in zip(state.pieces, manifest.entries, strict=True) if entry.blob in fresh
    ]
    # What is recorded stays hidden for good, so a guess is not.
    schemas = store.schemas(stack).guessing(False)
    try:
        secrets = distinct_secrets(state_secrets(((who, bytes(body)) for who, body in pieces), schemas))
    except TooLargeError:
        # It must be stored all the same, and nothing is shown of an opaque state.
        return new_version(store, stack, state.as_opaque(), size, even_if_same=even_if_same, previous=previous)
    fields = {
        "manifest": manifest.name.hex(),
        "form": state.form,
        "size": size,
        "serial": state.serial,
        "lineage": state.lineage,
        "terraform_version": state.terraform_version,
        "resources": sum(entry.who.mode == "managed" for entry in manifest.entries),
        "added": sum(was is None for was, _ in changed),
        "updated": sum(was is not None and now is not None for was, now in changed),
        "removed": sum(now is None for _, now in changed),
        "changed": bool(changed) or manifest.outputs != previous.outputs or state.form in ("encrypted", "opaque"),
        "secrets": learn_secrets(store, batch, stack.name, secrets),
    }
    return NewVersion(batch, manifest, changed, fields)


def state_secrets(pieces: Iterable[tuple[Identity, bytes]], schemas: Schemas) -> Iterator[str]:
    for who, body in pieces:
        # What cannot be read here cannot be shown either, and must not keep the state from being stored.
        with suppress(UnreadableError):
            if who == OUTPUTS:
                yield from secrets_in(read_outputs(body))
            elif _may_hold_secrets(who, body, schemas):
                yield from secrets_in(read_instance(who, body, schemas).value)


def _may_hold_secrets(who: Identity, body: bytes, schemas: Schemas) -> bool:
    unmarked = body.count(b'"sensitive_') == 1 and (
        b'"sensitive_attributes": []' in body or b'"sensitive_attributes":[]' in body
    )
    return not unmarked or who.type == REMOTE_STATE or schemas.holds_sensitive(who.provider, who.mode, who.type)


def stored_pieces(store: Store, entries: list[ManifestEntry]) -> Iterator[tuple[Identity, bytes]]:
    for batch in batches(entries, 2000):
        bodies = store.blobs.get_all(entry.blob for entry in batch)
        yield from ((entry.who, bodies[entry.blob]) for entry in batch)


class StoredState(Mapping[str, Instance]):
    """This maps addresses to current objects, and reads each when it is first asked for."""

    _READ_AHEAD_AFTER = 50

    def __init__(self, store: Store, manifest: Manifest, schemas: Schemas, likely: Collection[str] = ()) -> None:
        """The `likely` addresses are fetched together."""
        self._store, self._schemas, self._likely, self._fetches = store, schemas, likely, 0
        self._entries = manifest.current
        self._bodies: dict[bytes, bytes] = {}
        self._read: dict[str, Instance] = {}

    def __getitem__(self, address: str) -> Instance:
        if address not in self._read:
            entry = self._entries[address]
            if entry.blob not in self._bodies:
                self._fetches += 1
                nearby = (self._entries[it] for it in self._likely if it in self._entries and self._fetches == 1)
                wanted = self._entries.values() if self._fetches > self._READ_AHEAD_AFTER else [entry, *nearby]
                self._bodies |= self._store.blobs.get_present(it.blob for it in wanted)
            self._read[address] = instance_or_blank(entry.who, self._bodies.get(entry.blob), self._schemas)
        return self._read[address]

    def __contains__(self, address: object) -> bool:
        return address in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def instance_or_blank(who: Identity, body: bytes | None, schemas: Schemas) -> Instance:
    """An instance that is pruned or cannot be read has no values."""
    with suppress(UnreadableError):
        if body is not None:
            return read_instance(who, body, schemas)
    return Instance(who.address, who.mode, who.type, who.provider, None, deposed=who.deposed)


def state_at(store: Store, position: int | None, schemas: Schemas, likely: Collection[str] = ()) -> StoredState | None:
    """Returns None where there is no such version, or nothing in it to read."""
    if position is None:
        return None
    columns = LIVE.versions.c
    with store.database.read() as connection:
        name = connection.scalar(sa.select(columns.manifest).where(columns.position == position, ~columns.pruned))
    manifest = store.manifests.load(name)
    return StoredState(store, manifest, schemas, likely) if manifest.entries else None


def state_file(store: Store, name: str) -> bytes:
    cached = store.files.get(name)
    if cached is None:
        cached = store.manifests.file(store.manifests.load(name))
        store.files.put(name, cached, len(cached))
    return cached
