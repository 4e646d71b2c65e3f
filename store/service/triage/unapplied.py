"""Showing the work in a pending plan that no drift explains."""

from msgspec.structs import replace

from store.contract.findings import (
    EventFinding,
    Unapplied,
)
from store.events.stack import StackSummary
from store.events.types import PlanJudged
from store.service.access import Principal
from store.service.store import Store
from store.service.stored.finding_details import unpacked_detail
from store.service.stored.unapplied import load_unapplied
from store.service.triage.finding_view import show_records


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
