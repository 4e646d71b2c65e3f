"""Work on a resource as a whole: creates, deletes, deferred reads, moves and replacements that no attribute forces."""

from dataclasses import replace

from store.drift.causes.outside import deleted_outside
from store.drift.causes.removals import Removals
from store.drift.causes.upstream import changed_input, from_link
from store.drift.sources import Sources
from store.drift.symptom import Finding, Symptom
from store.terraform.addresses import without_keys
from store.values.model import has_unknown

_REASONS = {
    "replace_because_tainted": "is tainted, as after a create that failed part way, so the plan replaces it",
    "replace_by_request": "is replaced because the plan was made with -replace",
    "replace_by_triggers": "is replaced because of its replace_triggered_by",
    "delete_because_no_resource_config": "is in the state but not in the configuration",
}


def whole_resource(symptom: Symptom, sources: Sources, removals: Removals) -> Finding:
    inquiry, action = symptom.inquiry, symptom.entry.change.action
    drift = inquiry.drift.get(symptom.address)
    if action == "create" and ((drift and drift.change.action == "delete") or inquiry.unlisted_before(symptom.address)):
        return removals.remover(symptom) or deleted_outside(symptom)
    finding = None
    if action == "read":
        finding = _waiting(symptom, sources, "is read only at apply") or _volatile_read(symptom)
    elif symptom.entry.action_reason == "replace_by_triggers":
        finding = _waiting(symptom, sources, "is replaced through replace_triggered_by")
    elif action in ("create", "delete") and not symptom.entry.deposed:
        finding = _repetition_moved(symptom, sources)
        if finding is None and action == "create" and inquiry.drift_is_presumed:
            finding = deleted_outside(symptom)
    return finding or _unexplained(symptom)


def _waiting(symptom: Symptom, sources: Sources, what: str) -> Finding | None:
    inquiry, address = symptom.inquiry, symptom.address
    references = [*symptom.origin.references, *inquiry.configuration.prerequisites(address).references]
    resources = [it.resource for it in references] + list(inquiry.dependencies.get(address, ()))
    if symptom.origin.locals:
        resources += sources.moving
    pending = [entry for it in resources if it != without_keys(address) and (entry := sources.pending(it))]
    if not pending:
        return None
    upstream = max(pending, key=lambda entry: entry.change.action == "replace").address
    text = f"{address} {what} because {upstream}, which it depends on, has a pending change."
    fix = f"Fix {upstream}; this goes with it."
    return Finding("knock-on", (text,), (fix,), source=upstream, route=(upstream,), follows=(upstream, ""))


def _volatile_read(symptom: Symptom) -> Finding | None:
    if symptom.entry.action_reason != "read_because_config_unknown":
        return None
    text = f"An argument of {symptom.address} is unknown with nothing pending upstream, so it is never read in a plan."
    return Finding("volatile-value", (text,), ("Take timestamp() or uuid() out of its arguments.",), helps=False)


def _repetition_moved(symptom: Symptom, sources: Sources) -> Finding | None:
    """An instance comes or goes because `count` or `for_each` has another value."""
    inquiry = symptom.inquiry
    if symptom.address == without_keys(symptom.address) or _left_over(symptom):
        return None
    origin = inquiry.configuration.prerequisites(symptom.address)
    repetition = replace(origin, written=True, references=[it for it in origin.references if not it.ordering])
    probe = Symptom(inquiry, symptom.entry, (), None, None)
    link = next((it for it in sources.links(probe, repetition) if not has_unknown(it.move.new)), None)
    return from_link(symptom, link) if link else changed_input(symptom, repetition)


def _left_over(symptom: Symptom) -> bool:
    last = symptom.inquiry.last_round
    if last is None or last.plan is None or last.succeeded is not False:
        return False
    return symptom.inquiry.entry_in(last.plan.changes, symptom.address) is not None


def _unexplained(symptom: Symptom) -> Finding:
    entry = symptom.entry
    if entry.deposed:
        what = "has a deposed object left from a replacement that did not finish"
    elif entry.change.importing is not None:
        what = "is to be imported"
    elif entry.change.action == "no-op":
        what = f"is to be moved from {entry.previous_address}"
    else:
        what = _REASONS.get(
            entry.action_reason, f"has a planned {entry.change.action} that the history does not explain"
        )
    one_off = bool(entry.deposed) or entry.change.action == "no-op" or entry.action_reason == "replace_because_tainted"
    fix = "Apply to finish it." if one_off else "Read the plan before applying it."
    return Finding("unexplained", (f"{symptom.address} {what}.",), (fix,), helps=True if one_off else None)
