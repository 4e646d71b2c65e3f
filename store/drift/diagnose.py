"""Makes one finding for each attribute that a plan changes, using the stack's history."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.differences import attribute_changes
from store.drift.context import PlanContext
from store.drift.findings import Diagnosis
from store.drift.remedies import say
from store.drift.roots import Rooted, under_roots
from store.drift.rules import table
from store.drift.rules.conclusion import Conclusion, diagnosis
from store.drift.rules.mismatch import mismatch, mismatch_errors
from store.drift.rules.table import Rule, conclude
from store.drift.upstream.source_facts import with_source
from store.terraform.plan import Change, ResourceChange
from store.values.diff import diff
from store.values.equality import same
from store.values.model import ABSENT, has_sensitive, mark
from store.values.text import Quote, Text

_Examined = tuple[AttributeChange, Conclusion]
_KEEPS_RETURNING = "Find what sets it, in the service's audit log, or report it to the provider."
_FAILS = "Deal with that error first: as things stand, another apply will fail in the same way."


def diagnose(context: PlanContext, examines: Callable[[str], bool] = lambda address: True) -> list[Diagnosis]:
    """Explain each change in the plan.

    Root causes come first, each followed by what it causes, and replacements lead.
    """
    found: list[Rooted] = []
    for entry, path, error in mismatch_errors(context):
        found += [(it, None) for it in context.guarded(entry.address, partial(mismatch, context, entry, path, error))]
    failed = {it.address for it, _ in found}
    # A deposed object shares its address with the current one, which comes first.
    for entry in sorted(
        (it for it in context.plan.changes if examines(it.address)), key=lambda entry: bool(entry.deposed)
    ):
        examine = partial(_resource, context, entry, entry.address in failed)
        found += context.guarded(entry.address, examine) or _placeholder(context, entry.address)
    for name, output in context.plan.outputs.items():
        address = f"output.{name}"
        if examines(address):
            found += context.guarded(address, partial(_output, context, address, output)) or _placeholder(
                context, address
            )
    tried = [(after_applies(context, it), follows) for it, follows in found]
    return with_source(under_roots(tried), context.evidence.source)


def _placeholder(context: PlanContext, address: str) -> list[Rooted]:
    """Make a placeholder finding for a resource on which a rule raised, unless it has open findings already."""
    if address in context.addresses_with_open_findings:
        return []
    why = ("driftlog could not analyse this change, through a fault of its own. The daemon's log has the details.",)
    return [
        (
            Diagnosis(
                address,
                "",
                "unexplained",
                ABSENT,
                ABSENT,
                why,
                rule="rule-failed",
                undoes_drift=address in context.drift,
            ),
            None,
        )
    ]


def _resource(context: PlanContext, entry: ResourceChange, apply_failed: bool) -> Iterator[Rooted]:
    for change, conclusion in _examine(context, entry):
        if apply_failed and (conclusion.cause == "unexplained" or entry.action_reason == "replace_because_tainted"):
            conclusion = _unfinished(change)
        yield diagnosis(change, conclusion), conclusion.follows


def _examine(context: PlanContext, entry: ResourceChange) -> Iterator[_Examined]:
    action = entry.change.action
    causes, computed = attribute_changes(context, entry) if action in ("update", "replace") else ([], [])
    if action not in ("update", "replace") or not all(it.path for it in (*causes, *computed)):
        # The rules for attributes do not fit a resource that is unknown, or no object, as a whole.
        yield _whole(context, entry)
        return
    if action == "replace" and not any(it.forces_replacement for it in causes):
        yield from _computed(computed) or [_whole(context, entry)]
    elif not causes:
        equal = AttributeChange(context, entry, (), None, None)
        yield from _marks(context, entry) or _computed(computed) or [_by(table.EQUAL, equal)]
    findings = [_by(table.ATTRIBUTE, change) for change in causes]
    # Computed members go unknown in any update, so they explain it only when nothing else does.
    real = [it for it in findings if it[1].cause not in ("set-with-computed", "phantom-change")]
    yield from real if real and not any(it.forces_replacement for it in causes) else findings


def _by(rules: Sequence[Rule], change: AttributeChange) -> _Examined:
    return change, conclude(rules, change)


def _output(context: PlanContext, address: str, output: Change) -> Iterator[Rooted]:
    before, after = output.old(), output.new()
    if has_sensitive([before, after]):
        before, after = mark(before), mark(after)
    change = AttributeChange(context, ResourceChange(address=address, change=output), (), before, after)
    conclusion = conclude(table.EQUAL if same(before, after) and output.action == "update" else table.OUTPUT, change)
    yield diagnosis(change, conclusion), conclusion.follows


def _whole(context: PlanContext, entry: ResourceChange) -> _Examined:
    # A replacement's values would bury the finding, and pair a marked side with an unmarked one.
    shown = entry.change.action in ("create", "delete", "forget")
    before, after = (context.before(entry), context.after(entry)) if shown else (None, None)
    rules = table.MISSING if entry.change.action == "create" and context.is_missing(entry.address) else table.RESOURCE
    return _by(rules, AttributeChange(context, entry, (), before, after))


def _computed(computed: list[AttributeChange]) -> list[_Examined]:
    findings = [_by(table.COMPUTED, change) for change in computed]
    if following := [it for it in findings if it[1].cause == "knock-on"]:
        return following
    first = (computed[0].address, str(computed[0].path[0])) if computed else None
    return findings[:1] + [(change, replace(finding, follows=first)) for change, finding in findings[1:]]


def _marks(context: PlanContext, entry: ResourceChange) -> list[_Examined]:
    before, after = entry.change.old(), entry.change.new()
    if not (isinstance(before, dict) and isinstance(after, dict)) or diff(before, after):
        return []
    moved = (name for name in before if has_sensitive(before[name]) != has_sensitive(after.get(name)))
    return [_by(table.EQUAL, AttributeChange(context, entry, (it,), mark(before[it]), mark(after[it]))) for it in moved]


def _unfinished(change: AttributeChange) -> Conclusion:
    text = (f"The failed apply left the work on {change.address} unfinished.",)
    remedy = say("fix-root", "Deal with the mismatch first; this goes with it.")
    return Conclusion("knock-on", text, [remedy], follows=(change.address, ""), rule="left-by-mismatch")


def after_applies(context: PlanContext, found: Diagnosis) -> Diagnosis:
    """Adjust the advice to the history: once applying has not helped, it is not advised again."""
    earlier, last = context.earlier.get(found.subject), context.last_apply
    advises_apply = found.apply_again_helps or any(it.action == "apply" for it in found.remedies)
    if not (earlier and earlier.open and last and advises_apply):
        return found
    if not (same(earlier.before, found.before) and same(earlier.after, found.after)):
        return found
    others = [it for it in found.remedies if it.action != "apply"]
    was_futile = earlier.apply_again_helps is False and earlier.planned and earlier.applies_survived > 0
    if not (earlier.applies_since or was_futile):
        return found
    failed_here = last.failed_at(found.address)
    if last.succeeded is False and not (failed_here or found.cause == "plan-mismatch"):
        # The apply may never have come to it, so it proves nothing either way.
        wait = say("apply", "The last apply failed before it settled this. Deal with its error, and then apply.")
        return replace(found, apply_again_helps=None, remedies=[wait, *others])
    if last.succeeded is not False and last.plan and context.entry_in(last.plan.changes, found.address) is None:
        return replace(found, apply_again_helps=None) if not found.address.startswith("output.") else found
    text: Text = (" An apply has tried to settle this, and it is as it was.",)
    if failed_here and found.cause != "plan-mismatch":
        text = (" The last apply failed on this resource", *_error(context, found), ".")
        others.insert(0, say("manual", _FAILS))
    elif not any(it.action == "report" for it in others):
        others.insert(0, say("manual", _KEEPS_RETURNING))
    return replace(found, apply_again_helps=False, explanation=(*found.explanation, *text), remedies=others)


def _error(context: PlanContext, found: Diagnosis) -> Text:
    log = context.last_apply.log if context.last_apply else None
    summary = next((it.summary for it in log.errors if it.address == found.address), None) if log else None
    if not summary:
        return ()
    return (", with ", Quote(mark(summary) if has_sensitive([found.before, found.after]) else summary))
