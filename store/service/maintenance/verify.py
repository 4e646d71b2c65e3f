"""Checking the chain, every blob and every projection. The first thing wrong is raised as a `DamagedError`."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import msgspec
import sqlalchemy as sa

from store.errors import DamagedError
from store.events.types import StackRenamed
from store.log import tables
from store.log.database import Database
from store.log.reading import decoded, head_position, scan
from store.log.writer import chain_hash
from store.projections.index import Indexer
from store.projections.tables import LIVE, outdated
from store.service.maintenance.references import references_of
from store.service.maintenance.replay import Progress, Row, replayed, rows_of, unreported
from store.service.store import Store

_REPAIR = "`driftlog rebuild` makes the projections again"


@dataclass(frozen=True)
class Verified:
    events: int
    blobs: int
    stacks: int


def verify(store: Store, progress: Progress = unreported) -> Verified:
    """Check the whole store at one moment, without changing anything."""
    with store.database.maintenance(), store.database.snapshot() as connection:
        head = head_position(connection)
        stacks = _verify_chain(store, connection, head, progress)
        present = _verify_blobs(store, connection, progress)
        for done, (stack, names) in enumerate(stacks.items(), 1):
            _verify_references(store, connection, stack, names, present)
            progress("Following references", done, len(stacks))
        if reason := outdated(store.database):
            raise DamagedError(f"the projections are out of date: {reason}. {_REPAIR}")
        with replayed(store, head, progress) as expected:
            _index_as_far_as(connection, expected)
            _compare(connection, expected.database)
        return Verified(head, len(present), len(stacks))


def _verify_chain(store: Store, connection: sa.Connection, head: int, progress: Progress) -> dict[str, set[str]]:
    """Return each stack with all the names that it has had, as the log itself tells."""
    stacks: dict[str, set[str]] = {}
    key, position = store.keys.subkey("chain"), 0
    hashes: dict[str, bytes] = {}
    for position, row in enumerate(scan(connection), 1):
        if row.position != position:
            raise DamagedError(f"event {position} is missing")
        if not isinstance(row.data, bytes) or row.hash != chain_hash(key, hashes.get(row.stack, b""), row):
            raise DamagedError(f"event {position} ({row.type} of {row.stack}) breaks the hash chain: it was changed")
        try:
            data = decoded(row).data
        except msgspec.DecodeError as error:
            raise DamagedError(f"event {position} cannot be read: {error}") from None
        hashes[row.stack] = row.hash
        stacks.setdefault(row.stack, {row.stack})
        if isinstance(data, StackRenamed):
            stacks[data.to] = {*stacks.pop(row.stack), data.to}
        if position % 1000 == 0 or position == head:
            progress("Checking the chain", position, head)
    if position != head:
        raise DamagedError(f"the log ends at event {position}, but its head is at {head}")
    return stacks


def _verify_blobs(store: Store, connection: sa.Connection, progress: Progress) -> set[bytes]:
    total = connection.scalar(sa.select(sa.func.count()).select_from(tables.blobs)) or 0
    present: set[bytes] = set()
    for name, sealed in rows_of(connection, tables.blobs):
        store.blobs.open(name, sealed if isinstance(sealed, bytes) else b"")
        present.add(name)
        if len(present) % 1000 == 0 or len(present) == total:
            progress("Opening blobs", len(present), total)
    return present


def _verify_references(
    store: Store, connection: sa.Connection, stack: str, stack_names: set[str], present: set[bytes]
) -> None:
    found = references_of(connection, stack_names)

    def check(position: int, names: set[bytes]) -> None:
        if missing := names - present:
            raise DamagedError(f"blob {min(missing).hex()}, which event {position} of {stack} needs, is missing")

    for name, position in found.permanent.items():
        check(position, {name})
    for position, manifest in found.versions.items():
        check(position, store.manifests.load(manifest).blob_names())
    for position, names in found.runs.items():
        check(position, names)


def _index_as_far_as(connection: sa.Connection, expected: Indexer) -> None:
    """Advance the replayed index only as far as the live one, which trails the log, so that the two can be compared."""
    for stack, position, step in connection.execute(sa.select(LIVE.index_cursors)).all():
        while expected.advance(stack, until=(position, step)):
            pass


def _compare(connection: sa.Connection, scratch: Database) -> None:
    with scratch.read() as expected:
        for table in (it for it in LIVE.metadata.tables.values() if it is not LIVE.packs):
            for live, right in zip_longest(rows_of(connection, table), rows_of(expected, table)):
                if live != right:
                    raise DamagedError(f"the projection {table.name} {_difference(table, live, right)}. {_REPAIR}")


def _difference(table: sa.Table, live: Row | None, right: Row | None) -> str:
    def key(row: Row) -> tuple[Any, ...]:
        return tuple(row._mapping[column] for column in table.primary_key)

    if right is not None and (live is None or key(right) < key(live)):
        return f"lacks the row {key(right)}"
    assert live is not None
    if right is None or key(live) < key(right):
        return f"has a row {key(live)} that the log does not give"
    column = next(name for name in live._fields if live._mapping[name] != right._mapping[name])
    return f"differs from the log in {column} of the row {key(live)}"
