"""A plan and its history in, one finding for each changed attribute out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.differences import attribute_changes
from store.drift.context import PlanContext
from store.drift.findings import Diagnosis
from store.drift.remedies import say
from store.drift.retries import after_applies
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

_Examined = tuple[AttributeChange, Conclusion]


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
        found += context.guarded(entry.address, examine) or _lost(context, entry.address)
    for name, output in context.plan.outputs.items():
        address = f"output.{name}"
        if examines(address):
            found += context.guarded(address, partial(_output, context, address, output)) or _lost(context, address)
    for address in filter(examines, context.plan.invocations):
        text, remedy = (f"The plan invokes {address}.",), say("fix-root", "Fix the change that triggers it.")
        found.append((Diagnosis(address, "", "unexplained", None, None, text, [remedy], "no-evidence"), None))
    tried = [(after_applies(context, it), follows) for it, follows in found]
    return with_source(under_roots(tried), context.evidence.source)


def _lost(context: PlanContext, address: str) -> list[Rooted]:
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
