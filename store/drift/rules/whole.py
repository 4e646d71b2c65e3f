"""Work on a resource as a whole: creates, deletes, deferred reads, moves and replacements that no attribute forces."""

from collections.abc import Iterator
from dataclasses import replace

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import is_blank
from store.drift.equivalence.traits import guessed, words
from store.drift.evidence import State
from store.drift.providers.entries import AttributeEntry
from store.drift.providers.patterns import names_of
from store.drift.remedies import ProposedRemedy, say
from store.drift.rules.conclusion import Conclusion
from store.drift.rules.outside import deleted_outside
from store.drift.rules.upstream import changed_input, from_link
from store.drift.rules.wording import remainder
from store.terraform.addresses import without_keys
from store.values.equality import canonical
from store.values.model import has_unknown
from store.values.paths import render_path, value_at
from store.values.text import Text

_LONE_PLAN = (
    " One plan cannot tell an edit that is not yet applied from a server default or a write that did not stick: "
    "that takes the plan that was applied before it."
)
_REASONS = {
    "replace_because_tainted": "is tainted, as after a create that failed part way, so the plan replaces it",
    "replace_by_request": "is replaced because the plan was made with -replace",
    "replace_by_triggers": "is replaced because of its replace_triggered_by",
    "delete_because_no_resource_config": "is in the state but not in the configuration",
}
_RENEWAL = guessed("renewal")
_BY_NAME = "it rests on that attribute's name. The provider's documentation would settle it."


def waiting(change: AttributeChange) -> Conclusion | None:
    context, address, entry = change.context, change.address, change.entry
    if entry.change.action != "read" and entry.action_reason != "replace_by_triggers":
        return None
    what = "is read only at apply" if entry.change.action == "read" else "is replaced through replace_triggered_by"
    references = [*change.origin.references, *context.configuration.prerequisites(address).references]
    resources = [it.resource for it in references] + list(context.dependencies.get(address, ()))
    named = set(resources)
    if change.origin.locals:
        resources += context.upstream.moving
    pending = [found for it in resources if it != without_keys(address) and (found := context.upstream.pending(it))]
    if not pending:
        return None
    root = max(pending, key=lambda it: it.change.action == "replace").address
    text = f"{address} {what} because {root}, which it depends on, has a pending change."
    doubt = "" if without_keys(root) in named else "a local hides what it depends on. The source would settle it."
    remedy = say("fix-root", f"Fix {root}; this goes with it.")
    return Conclusion("knock-on", (text,), [remedy], doubt=doubt, source=root, route=(root,), follows=(root, ""))


def volatile_read(change: AttributeChange) -> Conclusion | None:
    if change.entry.action_reason != "read_because_config_unknown":
        return None
    text = f"An argument of {change.address} is unknown with nothing pending upstream, so it is never read in a plan."
    remedy = say("stabilise", "Take timestamp() or uuid() out of its arguments.")
    return Conclusion("volatile-value", (text,), [remedy], helps=False)


def repetition_moved(change: AttributeChange) -> Conclusion | None:
    """Explain an instance that comes or goes because `count`, `for_each` or OpenTofu's `enabled` has another value."""
    context, entry = change.context, change.entry
    if entry.change.action not in ("create", "delete") or entry.deposed or _left_over(change):
        return None
    origin = context.configuration.prerequisites(change.address)
    if change.address == without_keys(change.address) and not context.configuration.is_conditional(change.address):
        # The plan leaves `enabled` out, so without the source only a stack that had no work for it shows one.
        if context.baseline is None or entry.action_reason not in ("", "delete_because_enabled_false"):
            return None
        origin = replace(origin, locals=[("enabled",)])
    repetition = replace(origin, written=True, references=[it for it in origin.references if not it.ordering])
    probe = AttributeChange(context, entry, (), None, None)
    link = next((it for it in context.upstream.links(probe, repetition) if not has_unknown(it.move.new)), None)
    return from_link(change, link) if link else changed_input(change, repetition)


def forced_renewal(change: AttributeChange) -> Conclusion | None:
    paths = [path for path in change.entry.change.forcing_paths if path]
    if change.entry.change.action != "replace" or not paths:
        return None
    if found := renewal(change):
        return found
    if not change.written_meanwhile(change.address):
        return None
    text = f"The provider replaces {change.address} because of {render_path(paths[0])}, whose value does not change."
    return Conclusion("phantom-change", (text,), [say("report", "Report it to the provider.")], helps=False)


def presumed_deleted(change: AttributeChange) -> Conclusion | None:
    is_lost = change.entry.change.action == "create" and change.context.drift_is_presumed
    return deleted_outside(change) if is_lost else None


def lost_from_state(change: AttributeChange) -> Conclusion | None:
    """Explain the create of what an earlier state held, although no refresh has found its object gone."""
    states = _states_before_loss(change) if change.entry.change.action == "create" else ()
    held = next((it for state in states if (it := state.get(change.address))), None)
    if held is None or is_blank(identifier := value_at(held.value, ("id",))):
        return None
    # After `state mv` the plan destroys the same object under its new address, which an import would not prevent.
    if (change.entry.type, canonical(identifier)) in change.context.destroyed_ids:
        return None
    text = f"{change.address} has left the state, as after `state rm`, and the plan would create it a second time."
    remedies = [
        ProposedRemedy("import", change.address, value=identifier, adopts=True, condition="If its object still exists"),
        say("apply", "If it is gone, apply."),
    ]
    return Conclusion("unexplained", (text,), remedies)


def _states_before_loss(change: AttributeChange) -> Iterator[State]:
    evidence = change.context.evidence
    yield from (move.state_before for move in evidence.unrecorded)
    for apply in evidence.applies if change.context.failed_at(change.address) else ():
        if not apply.failed_at(change.address):
            yield apply.state_after or {}
            return
        if apply.plan is None or change.context.entry_in(apply.plan.drift, change.address):
            return  # That plan's refresh may have found the object gone.


def _left_over(change: AttributeChange) -> bool:
    last = change.context.last_apply
    if last is None or last.plan is None or last.succeeded is not False:
        return False
    return change.context.entry_in(last.plan.changes, change.address) is not None


def unexplained_resource(change: AttributeChange) -> Conclusion:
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
    remedy = say("apply", "Apply to finish it.") if one_off else say("manual", "Read the plan before applying it.")
    return Conclusion("unexplained", (f"{change.address} {what}.",), [remedy], helps=True if one_off else None)


def unexplained_attribute(change: AttributeChange) -> Conclusion:
    lone = change.context.last_apply is None and change.context.baseline is None
    text: Text = (
        f"The plan changes {change.name} from ",
        change.quote(change.before),
        " to ",
        change.quote(change.after),
        ".",
        *remainder(change),
        _LONE_PLAN if lone else " The history shows none of the known causes.",
    )
    again = say("apply", "If the plan is safe, apply and plan again: whether it comes back tells the causes apart.")
    return Conclusion("unexplained", text, [again])


def renewal(change: AttributeChange) -> Conclusion | None:
    """Explain a replacement that the provider asks for with no difference behind it, as when a certificate is due."""
    paths = [path for path in change.entry.change.forcing_paths if path]
    entries = (change.facts.first("renews", names_of(path)) for path in (*paths, ()))
    entry = next(filter(None, entries), None)
    looks_due = any(not _RENEWAL.isdisjoint(words(name)) for path in paths for name in names_of(path))
    if entry is None and not looks_due:
        return None
    how = f"replaces it through {render_path(paths[0])}" if paths else "reports it as gone"
    return _due(change, how, entry)


def _due(change: AttributeChange, how: str, entry: AttributeEntry | None) -> Conclusion:
    write, doubt = change.write, "" if entry else _BY_NAME
    # An observed apply that makes the same object again leaves no trace in the state.
    earlier = change.earlier
    if (write and write.fresh) or (earlier and earlier.open and earlier.cause == "volatile-value"):
        text = f"{change.address} is due for renewal as soon as it is made: the provider {how} on every plan."
        longer = say("manual", "Make its life longer than its renewal period, and let that life begin now.")
        return Conclusion("volatile-value", (text,), [longer], False, doubt, entry)
    text = f"The time has come to renew {change.address}: the provider {how}."
    return Conclusion("input-changed", (text,), [say("apply", "Apply to renew it.")], True, doubt, entry)
