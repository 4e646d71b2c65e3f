"""The work in a pending plan that no drift explains, as stored. It is one blob, and the same work is the same blob."""

import msgspec

from store.drift.causes import CAUSES
from store.drift.findings import Diagnosis
from store.drift.judge import PlanJudgement
from store.events.types import FindingRecord, PlanJudged
from store.log.blobs import BlobBatch
from store.service.store import Store
from store.service.stored.finding_details import finding_record, packed_detail

MAX_LISTED = 1000


class UnappliedChange(msgspec.Struct, frozen=True):
    # The diff would come back after an apply.
    perpetual: bool
    # It has a finding's form so that it is redacted as one. Its `detail` names no blob.
    record: FindingRecord
    detail: bytes


def add_unapplied(store: Store, batch: BlobBatch, stack: str, judgement: PlanJudgement) -> str | None:
    """Perpetual diffs come first, so that the limit cuts ordinary work."""
    changes = judgement.unapplied
    causes = {it.subject: it.cause for it in (*judgement.findings.shown, *changes)}

    def is_perpetual(it: Diagnosis) -> bool:
        return CAUSES[it.cause].perpetual or CAUSES[causes.get(it.root or it.subject, it.cause)].perpetual

    kept = sorted(changes, key=lambda it: (not is_perpetual(it), it.subject))[:MAX_LISTED]
    listed = [
        UnappliedChange(is_perpetual(it), finding_record(store, stack, it, str(number)), packed_detail(it))
        for number, it in enumerate(kept)
    ]
    return batch.add(msgspec.msgpack.encode(listed)).hex() if listed else None


def load_unapplied(store: Store, judged: PlanJudged) -> list[UnappliedChange]:
    stored = store.blobs.find(judged.unapplied_list)
    return msgspec.msgpack.decode(stored, type=list[UnappliedChange]) if stored else []
