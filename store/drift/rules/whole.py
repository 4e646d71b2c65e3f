"""Work on a resource as a whole: creates, deletes, deferred reads, moves and replacements that no attribute forces."""

from dataclasses import replace

from store.drift.changes.attribute_change import AttributeChange, Conclusion
from store.drift.rules.outside import deleted_outside
from store.drift.rules.removals import Removals
from store.drift.rules.upstream import changed_input, from_link
from store.drift.upstream.links import Upstream
from store.terraform.addresses import without_keys
from store.values.model import has_unknown

_REASONS = {
    "replace_because_tainted": "is tainted, as after a create that failed part way, so the plan replaces it",
    "replace_by_request": "is replaced because the plan was made with -replace",
    "replace_by_triggers": "is replaced because of its replace_triggered_by",
    "delete_because_no_resource_config": "is in the state but not in the configuration",
}


def whole_resource(change: AttributeChange, upstream: Upstream, removals: Removals) -> Conclusion:
    context, action = change.context, change.entry.change.action
    drift = context.drift.get(change.address)
    if action == "create" and ((drift and drift.change.action == "delete") or context.unlisted_before(change.address)):
        return removals.remover(change) or deleted_outside(change)
    finding = None
    if action == "read":
        finding = _waiting(change, upstream, "is read only at apply") or _volatile_read(change)
    elif change.entry.action_reason == "replace_by_triggers":
        finding = _waiting(change, upstream, "is replaced through replace_triggered_by")
    elif action in ("create", "delete") and not change.entry.deposed:
        finding = _repetition_moved(change, upstream)
        if finding is None and action == "create" and context.drift_is_presumed:
            finding = deleted_outside(change)
    return finding or _unexplained(change)


def _waiting(change: AttributeChange, upstream: Upstream, what: str) -> Conclusion | None:
    context, address = change.context, change.address
    references = [*change.origin.references, *context.configuration.prerequisites(address).references]
    resources = [it.resource for it in references] + list(context.dependencies.get(address, ()))
    if change.origin.locals:
        resources += upstream.moving
    pending = [entry for it in resources if it != without_keys(address) and (entry := upstream.pending(it))]
    if not pending:
        return None
    cause = max(pending, key=lambda entry: entry.change.action == "replace").address
    text = f"{address} {what} because {cause}, which it depends on, has a pending change."
    fix = f"Fix {cause}; this goes with it."
    return Conclusion("knock-on", (text,), (fix,), source=cause, route=(cause,), follows=(cause, ""))


def _volatile_read(change: AttributeChange) -> Conclusion | None:
    if change.entry.action_reason != "read_because_config_unknown":
        return None
    text = f"An argument of {change.address} is unknown with nothing pending upstream, so it is never read in a plan."
    return Conclusion("volatile-value", (text,), ("Take timestamp() or uuid() out of its arguments.",), helps=False)


def _repetition_moved(change: AttributeChange, upstream: Upstream) -> Conclusion | None:
    """An instance comes or goes because `count` or `for_each` has another value."""
    context = change.context
    if change.address == without_keys(change.address) or _left_over(change):
        return None
    origin = context.configuration.prerequisites(change.address)
    repetition = replace(origin, written=True, references=[it for it in origin.references if not it.ordering])
    probe = AttributeChange(context, change.entry, (), None, None)
    link = next((it for it in upstream.links(probe, repetition) if not has_unknown(it.move.new)), None)
    return from_link(change, link) if link else changed_input(change, repetition)


def _left_over(change: AttributeChange) -> bool:
    last = change.context.last_apply
    if last is None or last.plan is None or last.succeeded is not False:
        return False
    return change.context.entry_in(last.plan.changes, change.address) is not None


def _unexplained(change: AttributeChange) -> Conclusion:
    entry = change.entry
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
    return Conclusion("unexplained", (f"{change.address} {what}.",), (fix,), helps=True if one_off else None)
