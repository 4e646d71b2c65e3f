"""A plan and its history in, one finding for each changed attribute out."""

from collections.abc import Iterator
from dataclasses import replace

from store.drift.changes.attribute_change import AttributeChange, Conclusion
from store.drift.changes.differences import attribute_changes
from store.drift.context import PlanContext
from store.drift.evidence import Evidence
from store.drift.findings import Diagnosis
from store.drift.remedies import say
from store.drift.roots import Rooted, under_roots
from store.drift.rules.mismatch import mismatches
from store.drift.rules.normalization import normalization
from store.drift.rules.outside import changed_outside
from store.drift.rules.ownership import contested_value
from store.drift.rules.provider import nothing_differs, phantom_change, set_with_computed
from store.drift.rules.remote import remote_value
from store.drift.rules.removals import Removals
from store.drift.rules.upstream import changed_input, hidden_knock_on, moved_value, unknown_value
from store.drift.rules.whole import whole_resource
from store.drift.rules.wording import remainder
from store.drift.upstream.links import Upstream
from store.drift.upstream.source_facts import with_source
from store.terraform.plan import Change, ResourceChange
from store.values.diff import diff
from store.values.equality import same
from store.values.model import Value, has_sensitive, mark
from store.values.text import Text

_LONE_PLAN = (
    " One plan cannot tell an edit that is not yet applied from a server default or a write that did not stick: "
    "that takes the plan that was applied before it."
)


def diagnose(evidence: Evidence) -> list[Diagnosis]:
    """Roots come first, each followed by what it causes, and replacements before the rest."""
    context = PlanContext(evidence)
    examiner = _Examiner(context)
    found: list[Rooted] = [(diagnosis, None) for diagnosis in mismatches(context)]
    failed = {diagnosis.address for diagnosis, _ in found}
    # A deposed object shares its address with the current one, which comes first.
    for entry in sorted(context.plan.changes, key=lambda entry: bool(entry.deposed)):
        for change, finding in examiner.resource(entry):
            if entry.address in failed and finding.cause == "unexplained":
                finding = _unfinished(change)
            found.append((change.diagnosis(finding), finding.follows))
    for name, output in context.plan.outputs.items():
        change, finding = examiner.output(f"output.{name}", output)
        found.append((change.diagnosis(finding), finding.follows))
    for address in context.plan.invocations:
        text, fix = (f"The plan invokes {address}.",), ("Fix the change that triggers it.",)
        found.append((Diagnosis(address, "", "unexplained", None, None, text, [say("fix-root", *fix)]), None))
    return with_source(under_roots(found), evidence.source)


class _Examiner:
    def __init__(self, context: PlanContext) -> None:
        self._context = context
        self._upstream = Upstream(context)
        self._removals = Removals(context)

    def resource(self, entry: ResourceChange) -> Iterator[tuple[AttributeChange, Conclusion]]:
        context, action = self._context, entry.change.action
        causes, computed = attribute_changes(context, entry) if action in ("update", "replace") else ([], [])
        if not all(it.path for it in (*causes, *computed)):
            # It is unknown, or no object, as a whole. The rules are about attributes.
            yield from self._whole(entry)
            return
        if action == "replace" and not any(it.forces_replacement for it in causes):
            yield from self._phantoms(computed) if computed else self._whole(entry)
        elif action not in ("update", "replace"):
            yield from self._whole(entry)
        elif not causes:
            yield from self._marks(entry) or self._phantoms(computed) or self._equal(entry)
        findings = [(change, self._attribute(change)) for change in causes]
        # Computed members go unknown in any update, so they explain it only when nothing else does.
        real = [it for it in findings if it[1].cause not in ("set-with-computed", "phantom-change")]
        yield from real if real and not any(it.forces_replacement for it in causes) else findings

    def output(self, address: str, output: Change) -> tuple[AttributeChange, Conclusion]:
        before, after = _marked_alike(output.old(), output.new())
        change = AttributeChange(self._context, ResourceChange(address=address, change=output), (), before, after)
        if same(before, after) and output.action == "update":
            return change, nothing_differs(change, marks_moved=True)
        finding = unknown_value(change, self._upstream) or moved_value(change, self._upstream)
        return change, finding or _unexplained(change)

    def _attribute(self, change: AttributeChange) -> Conclusion:
        """The order matters: each rule is tried only when those with better evidence have found nothing."""
        return (
            unknown_value(change, self._upstream)
            or set_with_computed(change)
            or moved_value(change, self._upstream)
            or normalization(change)
            or contested_value(change)
            or remote_value(change)
            or (self._removals.remover(change) if change.drifted else None)
            or changed_outside(change)
            or changed_input(change, change.origin)
            or _unexplained(change)
        )

    def _whole(self, entry: ResourceChange) -> list[tuple[AttributeChange, Conclusion]]:
        context = self._context
        # A replacement's values would bury the finding, and pair a marked side with an unmarked one.
        shown = entry.change.action in ("create", "delete", "forget")
        before, after = (context.before(entry), context.after(entry)) if shown else (None, None)
        change = AttributeChange(context, entry, (), before, after)
        return [(change, whole_resource(change, self._upstream, self._removals))]

    def _phantoms(self, computed: list[AttributeChange]) -> list[tuple[AttributeChange, Conclusion]]:
        if following := [(it, found) for it in computed if (found := hidden_knock_on(it, self._upstream))]:
            return following
        findings = [(change, phantom_change(change)) for change in computed]
        first = (computed[0].address, str(computed[0].path[0])) if computed else None
        return findings[:1] + [(change, replace(finding, follows=first)) for change, finding in findings[1:]]

    def _marks(self, entry: ResourceChange) -> list[tuple[AttributeChange, Conclusion]]:
        before, after = entry.change.old(), entry.change.new()
        if not (isinstance(before, dict) and isinstance(after, dict)) or diff(before, after):
            return []
        moved = (name for name in before if has_sensitive(before[name]) != has_sensitive(after.get(name)))
        changes = (
            AttributeChange(self._context, entry, (name,), mark(before[name]), mark(after[name])) for name in moved
        )
        return [(change, nothing_differs(change, marks_moved=True)) for change in changes]

    def _equal(self, entry: ResourceChange) -> list[tuple[AttributeChange, Conclusion]]:
        change = AttributeChange(self._context, entry, (), None, None)
        return [(change, nothing_differs(change, marks_moved=False))]


def _marked_alike(before: Value, after: Value) -> tuple[Value, Value]:
    return (mark(before), mark(after)) if has_sensitive([before, after]) else (before, after)


def _unfinished(change: AttributeChange) -> Conclusion:
    text = (f"The failed apply left the work on {change.address} unfinished.",)
    return Conclusion("knock-on", text, ("Apply again once the mismatch is dealt with.",), follows=(change.address, ""))


def _unexplained(change: AttributeChange) -> Conclusion:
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
    return Conclusion("unexplained", text, ("Apply and plan again: whether it comes back tells the causes apart.",))
