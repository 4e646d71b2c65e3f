"""Showing the work in a pending plan that no drift explains."""

from store.events.stack import StackSummary
from store.events.types import PlanJudged
from store.service.access import Principal
from store.service.fields import Json
from store.service.store import Store
from store.service.stored.finding_details import unpacked_detail
from store.service.stored.unapplied import load_unapplied
from store.service.triage.finding_view import show_records

_FIELDS = ("address", "path", "before", "after", "replaces", "location")
_DIAGNOSIS = ("cause", "certainty", "rule", "explanation", "fix")


def unapplied_in(store: Store, by: Principal, stack: str, judged: PlanJudged) -> Json:
    """Only a perpetual diff has a diagnosis: the rest is simply not applied yet."""
    changes = load_unapplied(store, judged)
    details = {it.record.detail: unpacked_detail(it.detail) for it in changes}
    shown = show_records(store, by, [(stack, it.record) for it in changes], details)
    listed = [
        {"kind": "perpetual" if change.perpetual else "unapplied"}
        | {name: getattr(view, name) for name in _FIELDS}
        | {name: getattr(view, name) if change.perpetual else None for name in _DIAGNOSIS}
        for change, view in zip(changes, shown, strict=True)
    ]
    return {"unapplied": listed, "unapplied_total": judged.unapplied}


def unapplied_now(store: Store, by: Principal, stack: StackSummary) -> Json:
    """What the last conclusive plan listed, unless an apply has run since."""
    if stack.last_conclusive_at <= (stack.last_apply.order if stack.last_apply else 0):
        return {"unapplied": [], "unapplied_total": 0}
    return unapplied_in(store, by, stack.name, store.event(stack.last_conclusive_at).data_as(PlanJudged))
