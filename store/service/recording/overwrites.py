"""Drift that an apply overwrites: announcing what no plan has announced, and naming the apply when it resolves."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from store.events import types
from store.events.stack import StackSummary
from store.events.tracked_findings import TrackedFinding
from store.projections.findings import findings_by_id
from store.service.recording.evidence import load_log
from store.service.store import Store
from store.service.stored.plans import judgement_of
from store.terraform.stream import ApplyLog


class AppliedDrift:
    """This finds the drift that an apply undoes, if its plan was speculative or still waited for a second one."""

    def __init__(self, store: Store, apply: types.ApplyRecorded, log: ApplyLog | None) -> None:
        self._apply, self._log = apply, log
        self._judged = judged = judgement_of(store, apply.plan.position)
        undone = [] if apply.status == "stale" else judged.undone()
        # The values of a plan that was pruned are gone, and an event may name no blob that is.
        present = store.blobs.get_present(bytes.fromhex(it.detail) for it in undone)
        undone = [it for it in undone if bytes.fromhex(it.detail) in present]
        with store.database.read() as connection:
            known = findings_by_id(connection, (it.id for it in undone))
        self._opened: list[types.FindingRecord] = []
        self._changed: list[types.FindingRecord] = []
        for record in undone:
            was, cited = known.get(record.id), replace(record, confirmed=True)
            is_newer = was is None or was.last_plan < apply.plan.position
            if was is None or not was.record.confirmed or (is_newer and not was.open):
                self._opened.append(cited)
            elif is_newer and was.record.signature not in (None, record.signature):
                self._changed.append(cited)

    def events(self, position: int) -> Iterator[types.Payload]:
        """`position` is that of the apply's record."""
        plan, verdict = self._apply.plan, self._judged.verdict
        for kind, records in ((types.DriftDetected, self._opened), (types.DriftChanged, self._changed)):
            if records:
                yield kind(plan=plan.id, verdict=verdict, findings=tuple(records), applied_plan=plan.position)
        # The plans that would have resolved these came before a late record.
        gone = [it for it in self._opened if self._apply.late and _wrote(self._apply, self._log, it.address)]
        if gone:
            overwritten = dict.fromkeys((it.id for it in gone), position)
            yield types.DriftResolved(plan=plan.id, verdict=verdict, findings=tuple(gone), overwritten=overwritten)


def overwritten_among(store: Store, stack: StackSummary, resolved: Sequence[TrackedFinding]) -> dict[str, int]:
    """Maps each finding's ID to the position of the record of the apply that wrote over it."""
    found: dict[str, int] = {}
    for apply in stack.applies:
        shown_before = [it.record for it in resolved if it.last_plan < apply.order]
        if not (shown_before and apply.plan and apply.recorded_at):
            continue
        undoes = set(judgement_of(store, apply.plan.position).undoes)
        if undone := [it for it in shown_before if it.id in undoes]:
            recorded = store.event(apply.recorded_at).data_as(types.ApplyRecorded)
            log = load_log(store, recorded) if recorded.status != "succeeded" else None
            # The oldest apply is the last to be looked at, and it is the one that found the drift still there.
            found |= {it.id: apply.recorded_at for it in undone if _wrote(recorded, log, it.address)}
    return found


def unannounced_among(store: Store, stack: StackSummary, resolved: Sequence[TrackedFinding]) -> list[TrackedFinding]:
    """Finds the drift that still waited for a second plan when an unrecorded apply ran that would have undone it."""
    waiting = [it for it in resolved if not it.record.confirmed]
    unrecorded = max((it.order for it in stack.applies if it.plan is None), default=0)
    plans = {it.last_plan for it in waiting if it.last_plan < unrecorded}
    undoes = {name for position in plans for name in judgement_of(store, position).undoes}
    return [it for it in waiting if it.record.id in undoes]


def _wrote(apply: types.ApplyRecorded, log: ApplyLog | None, address: str) -> bool:
    return apply.status == "succeeded" or (log is not None and address in log.completed)
