"""The work in a pending plan that no drift explains. It is stored as one blob, and the same work is the same blob."""

import msgspec
from msgspec.structs import replace

from store.contract.findings import (
    EventFinding,
    Unapplied,
)
from store.drift.causes import CAUSES
from store.drift.findings import Diagnosis
from store.drift.judge import PlanJudgement
from store.events.stack import StackSummary
from store.events.types import FindingRecord, PlanJudged
from store.log.blobs import BlobBatch
from store.service.access import Principal
from store.service.store import Store
from store.service.stored.finding_details import finding_record, packed_detail, unpacked_detail
from store.service.triage.finding_view import show_records

MAX_LISTED = 1000


class UnappliedChange(msgspec.Struct, frozen=True):
    # The diff would come back after an apply.
    perpetual: bool
    # It has a finding's form so that it is redacted as one. Its `detail` names no blob.
    record: FindingRecord
    detail: bytes


def add_unapplied(store: Store, batch: BlobBatch, first_name: str, judgement: PlanJudgement) -> str | None:
    """Perpetual diffs come first, so that the limit cuts ordinary work."""
    changes = judgement.unapplied
    causes = {it.subject: it.cause for it in (*judgement.findings.shown, *changes)}

    def is_perpetual(it: Diagnosis) -> bool:
        return CAUSES[it.cause].perpetual or CAUSES[causes.get(it.root or it.subject, it.cause)].perpetual

    kept = sorted(changes, key=lambda it: (not is_perpetual(it), it.subject))[:MAX_LISTED]
    listed = [
        UnappliedChange(is_perpetual(it), finding_record(store, first_name, it, str(number)), packed_detail(it))
        for number, it in enumerate(kept)
    ]
    return batch.add(msgspec.msgpack.encode(listed)).hex() if listed else None


def load_unapplied(store: Store, judged: PlanJudged) -> list[UnappliedChange]:
    stored = store.blobs.find(judged.unapplied_list)
    return msgspec.msgpack.decode(stored, type=list[UnappliedChange]) if stored else []


def unapplied_in(store: Store, by: Principal, stack: str, judged: PlanJudged) -> list[Unapplied]:
    changes = load_unapplied(store, judged)
    details = {it.record.detail: unpacked_detail(it.detail) for it in changes}
    shown = show_records(store, by, [(stack, it.record) for it in changes], details)
    return [_unapplied(it, perpetual=change.perpetual) for change, it in zip(changes, shown, strict=True)]


def unapplied_now(store: Store, by: Principal, stack: StackSummary) -> tuple[list[Unapplied], int]:
    """Returns what the last conclusive plan listed and how many it had in all, unless an apply has run since."""
    if stack.last_conclusive_at <= (stack.last_apply.order if stack.last_apply else 0):
        return [], 0
    judged = store.event(stack.last_conclusive_at).data_as(PlanJudged)
    return unapplied_in(store, by, stack.name, judged), judged.unapplied


def _unapplied(it: EventFinding, *, perpetual: bool) -> Unapplied:
    """Only a perpetual diff has a diagnosis. The rest is simply not applied yet."""
    change = Unapplied(
        kind="unapplied",
        address=it.address,
        path=it.path,
        before=it.before,
        after=it.after,
        replaces=it.replaces,
        location=it.location,
    )
    if not perpetual:
        return change
    return replace(
        change,
        kind="perpetual",
        cause=it.cause,
        certainty=it.certainty,
        rule=it.rule,
        explanation=it.explanation,
        fix=it.fix,
    )
