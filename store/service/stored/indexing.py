"""Bringing the resource index up to the log."""

import math
import time

import sqlalchemy as sa

from store.service.store import Store


def catch_up(store: Store, *stacks: sa.ColumnElement[bool], seconds: float = math.inf) -> bool:
    """Indexes what the log has gained, and says whether that finished in the time given."""
    deadline = time.monotonic() + seconds
    for name in store.indexer.behind(*stacks):
        more = True
        while more:
            if time.monotonic() > deadline:
                return False
            with store.turn(f"index {name}"):
                more = store.indexer.advance(name)
    return True
