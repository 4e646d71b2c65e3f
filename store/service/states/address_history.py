"""The addresses that one resource has had, and the index's rows for it at each."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from store.projections.tables import LIVE
from store.service.fields import MAX_INTEGER
from store.service.store import Store

_changes = LIVE.resource_changes.c


@dataclass(frozen=True)
class Step:
    address: str
    deposed: str
    position: int
    action: str
    moved_from: str | None


def address_history(store: Store, stack: str, address: str) -> list[Step]:
    """List the changes, newest first, to the resource that has the address now, or else had it last."""
    known: dict[str, list[Any]] = {}
    first_name = store.stack(stack).first_name

    def rows(address: str) -> list[Any]:
        if address not in known:
            query = sa.select(LIVE.resource_changes).where(_changes.key == store.terms.key(first_name, address))
            with store.database.read() as connection:
                known[address] = list(connection.execute(query.order_by(_changes.position.desc(), _changes.deposed)))
        return known[address]

    end = MAX_INTEGER
    row = next((it for it in rows(address) if not it.deposed), None)
    row = row if row and row.action == "moved away" else None
    while row and row.moved_to:
        address, since = row.moved_to, row.position
        later = (it for it in reversed(rows(address)) if it.position > since and not it.deposed)
        row = next((it for it in later if it.moved_to or it.moved_from), None)
        if row and not row.moved_to:
            end = row.position  # Another resource was moved into its place.

    steps: list[Step] = []
    earlier: str | None = address
    while earlier:
        address, here = earlier, [it for it in rows(earlier) if it.position < end]
        # What lies before a move, to this address or from it, happened to another resource.
        edge = next((it for it in here if not it.deposed and (it.moved_from or it.moved_to)), None)
        end, earlier = (edge.position, edge.moved_from) if edge else (0, None)
        steps += [
            Step(address, it.deposed, it.position, it.action, it.moved_from)
            for it in here
            if it.position >= end and it.action != "moved away"
        ]
    return steps
