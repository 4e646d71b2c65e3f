"""What a plan left out as noise, as stored. The list holds no value, and the same list is the same blob."""

from collections.abc import Sequence

import msgspec

from store.drift.findings import SuppressedChange
from store.events.types import PlanJudged
from store.log.blobs import BlobBatch
from store.service.store import Store

MAX_LISTED = 5000


def add_suppressed(batch: BlobBatch, suppressed: Sequence[SuppressedChange]) -> str | None:
    listed = sorted(suppressed, key=lambda it: (it.address, it.path))[:MAX_LISTED]
    return batch.add(msgspec.msgpack.encode(listed)).hex() if listed else None


def load_suppressed(store: Store, judged: PlanJudged) -> list[SuppressedChange]:
    stored = judged.suppressed_list and store.blobs.get(bytes.fromhex(judged.suppressed_list))
    return msgspec.msgpack.decode(stored, type=list[SuppressedChange]) if stored else []
