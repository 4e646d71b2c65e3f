"""What a plan left out as noise. The stored list holds no value, and the same list is the same blob."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
import sqlalchemy as sa
from msgspec import Meta
from msgspec.structs import replace

from store.contract.findings import (
    Suppressed,
    SuppressedPage,
)
from store.drift.findings import SuppressedChange
from store.drift.showing import shown_suppressed
from store.errors import PrunedError
from store.events.stack import StackSummary
from store.events.types import PlanJudged
from store.log.blobs import BlobBatch
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import Listing, first_page
from store.service.store import Store, again_if_pruned
from store.service.stored.plans import judgement_of, load_plan, record_of
from store.service.stored.secrets import Redactors

MAX_LISTED = 5000


def add_suppressed(batch: BlobBatch, suppressed: Sequence[SuppressedChange]) -> str | None:
    listed = sorted(suppressed, key=lambda it: (it.address, it.path))[:MAX_LISTED]
    return batch.add(msgspec.msgpack.encode(listed)).hex() if listed else None


def load_suppressed(store: Store, judged: PlanJudged) -> list[SuppressedChange]:
    stored = judged.suppressed_list and store.blobs.get(bytes.fromhex(judged.suppressed_list))
    return msgspec.msgpack.decode(stored, type=list[SuppressedChange]) if stored else []


class SuppressedQuery(Listing, frozen=True, kw_only=True):
    after: Annotated[str, Meta(pattern=r"^[\w./-]{1,200}:[0-9]{1,9}\Z")] | None = None


@again_if_pruned
def list_suppressed(store: Store, by: Principal, wanted: SuppressedQuery) -> SuppressedPage:
    first, seen = (wanted.after or ":0").split(":")
    name = LIVE.stacks.c.name
    with store.database.read() as connection:
        names = connection.scalars(sa.select(name).where(by.within(name, wanted.stack), name >= first).order_by(name))
        starts = {stack: int(seen) if stack == first else 0 for stack in names}
    every = (it for stack, start in starts.items() for it in _left_out(store, store.stack(stack), start))
    shown, following = first_page(every, wanted.limit)
    return SuppressedPage(suppressed=shown, next=following)


def _left_out(store: Store, stack: StackSummary, start: int) -> Iterator[tuple[str, Suppressed]]:
    """Yields each change with the cursor that leads past it. Pruning keeps the last examined plan."""
    if (examined := stack.last_examined) is None:
        return
    judged = judgement_of(store, examined.position)
    if not (listed := load_suppressed(store, judged)[start:]):
        return
    if (plan := load_plan(store, record_of(store, examined), "drift")) is None:
        raise PrunedError(f"the plan {examined.id} was pruned while it was being read: ask again")
    shown = shown_suppressed(listed, plan, store.schemas(stack), Redactors(store).of(stack.name))
    for number, change in enumerate(shown, start + 1):
        yield f"{stack.name}:{number}", replace(change, stack=stack.name, plan=examined.id, total=judged.suppressed)
