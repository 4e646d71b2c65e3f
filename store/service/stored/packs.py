"""A large stack's current state, kept whole as well, so that a daemon that has not seen it need not piece it together.

A pack is only a cache. It is encrypted like a blob, and one that is missing, old or damaged just makes a read slower.
"""

from contextlib import suppress

import sqlalchemy as sa

from store.errors import DamagedError
from store.events.stack import StackSummary, Version
from store.log.bulk import insert_rows, plain_rows
from store.projections.tables import LIVE
from store.service.store import Store
from store.service.stored.states import state_file

# A smaller state is pieced together in a few milliseconds.
MIN_RESOURCES = 500
_packs = LIVE.packs.c


def current_file(store: Store, stack: StackSummary, state: Version) -> bytes:
    if state.resources >= MIN_RESOURCES and store.files.get(state.manifest) is None:
        query = sa.select(_packs.sealed).where(_packs.stack == stack.first_name, _packs.manifest == state.manifest)
        with store.database.read() as connection:
            rows = plain_rows(connection, query)
        for (sealed,) in rows:
            with suppress(DamagedError):
                body = store.blobs.open(_context(state), sealed)
                return store.files.put(state.manifest, body, len(body))
        store.to_pack.add(stack.name)
    return state_file(store, state.manifest)


def write_packs(store: Store) -> None:
    """Pack the states that this process has written, or had to piece together, since it last did so."""
    while store.to_pack:
        stack = store.stack_once_named(store.to_pack.pop())
        if (state := stack.state) and state.resources >= MIN_RESOURCES and (body := store.files.get(state.manifest)):
            row = stack.first_name, state.manifest, store.blobs.seal(_context(state), body)
            with store.database.write() as connection:
                insert_rows(connection, LIVE.packs, [row], replace=True)
            # A write and a prune may both have come meanwhile, and what a prune erases must not live on here.
            if (now := store.stack_once_named(stack.name)).state != state:
                with store.database.write() as connection:
                    drop_old_pack(connection, now)
            # Until autovacuum came, each replaced pack would take ten times the room of the version itself.
            store.database.reclaim(LIVE.packs)


def drop_old_pack(connection: sa.Connection, stack: StackSummary) -> None:
    is_old = _packs.manifest != (stack.state.manifest if stack.state else "")
    connection.execute(LIVE.packs.delete().where(_packs.stack == stack.first_name, is_old))


def _context(state: Version) -> bytes:
    return f"pack {state.manifest}".encode()
