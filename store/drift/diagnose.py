"""A plan and its history in, one finding for each changed attribute out."""

from collections.abc import Iterator
from dataclasses import replace

from store.drift.attributes import symptoms_of
from store.drift.causes.mismatch import mismatches
from store.drift.causes.normalization import normalization
from store.drift.causes.outside import changed_outside
from store.drift.causes.ownership import contested_value
from store.drift.causes.provider import nothing_differs, phantom_change, set_with_computed
from store.drift.causes.remote import remote_value
from store.drift.causes.removals import Removals
from store.drift.causes.upstream import changed_input, hidden_knock_on, moved_value, unknown_value
from store.drift.causes.whole import whole_resource
from store.drift.causes.wording import remainder
from store.drift.inquiry import Inquiry
from store.drift.model import Diagnosis, History
from store.drift.roots import Rooted, under_roots
from store.drift.source_facts import with_source
from store.drift.sources import Sources
from store.drift.symptom import Finding, Symptom
from store.terraform.plan import Change, ResourceChange
from store.values.diff import diff
from store.values.equality import same
from store.values.model import Value, has_sensitive, mark
from store.values.text import Text

_LONE_PLAN = (
    " One plan cannot tell an edit that is not yet applied from a server default or a write that did not stick: "
    "that takes the plan that was applied before it."
)


def diagnose(history: History) -> list[Diagnosis]:
    """Roots come first, each followed by what it causes, and replacements before the rest."""
    inquiry = Inquiry(history)
    examiner = _Examiner(inquiry)
    found: list[Rooted] = [(diagnosis, None) for diagnosis in mismatches(inquiry)]
    failed = {diagnosis.address for diagnosis, _ in found}
    # A deposed object shares its address with the current one, which comes first.
    for entry in sorted(inquiry.plan.changes, key=lambda entry: bool(entry.deposed)):
        for symptom, finding in examiner.resource(entry):
            if entry.address in failed and finding.cause == "unexplained":
                finding = _unfinished(symptom)
            found.append((symptom.diagnosis(finding), finding.follows))
    for name, change in inquiry.plan.outputs.items():
        symptom, finding = examiner.output(f"output.{name}", change)
        found.append((symptom.diagnosis(finding), finding.follows))
    for address in inquiry.plan.invocations:
        text, fix = (f"The plan invokes {address}.",), ("Fix the change that triggers it.",)
        found.append((Diagnosis(address, "", "unexplained", None, None, text, fix), None))
    return with_source(under_roots(found), history.source)


class _Examiner:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        self._sources = Sources(inquiry)
        self._removals = Removals(inquiry)

    def resource(self, entry: ResourceChange) -> Iterator[tuple[Symptom, Finding]]:
        inquiry, action = self._inquiry, entry.change.action
        causes, computed = symptoms_of(inquiry, entry) if action in ("update", "replace") else ([], [])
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
        findings = [(symptom, self._attribute(symptom)) for symptom in causes]
        # Computed members go unknown in any update, so they explain it only when nothing else does.
        real = [it for it in findings if it[1].cause not in ("set-with-computed", "phantom-change")]
        yield from real if real and not any(it.forces_replacement for it in causes) else findings

    def output(self, address: str, change: Change) -> tuple[Symptom, Finding]:
        before, after = _marked_alike(change.old(), change.new())
        symptom = Symptom(self._inquiry, ResourceChange(address=address, change=change), (), before, after)
        if same(before, after) and change.action == "update":
            return symptom, nothing_differs(symptom, marks_moved=True)
        finding = unknown_value(symptom, self._sources) or moved_value(symptom, self._sources)
        return symptom, finding or _unexplained(symptom)

    def _attribute(self, symptom: Symptom) -> Finding:
        """The order matters: each rule is tried only when those with better evidence have found nothing."""
        return (
            unknown_value(symptom, self._sources)
            or set_with_computed(symptom)
            or moved_value(symptom, self._sources)
            or normalization(symptom)
            or contested_value(symptom)
            or remote_value(symptom)
            or (self._removals.remover(symptom) if symptom.drifted else None)
            or changed_outside(symptom)
            or changed_input(symptom, symptom.origin)
            or _unexplained(symptom)
        )

    def _whole(self, entry: ResourceChange) -> list[tuple[Symptom, Finding]]:
        inquiry = self._inquiry
        # A replacement's values would bury the finding, and pair a marked side with an unmarked one.
        shown = entry.change.action in ("create", "delete", "forget")
        before, after = (inquiry.before(entry), inquiry.after(entry)) if shown else (None, None)
        symptom = Symptom(inquiry, entry, (), before, after)
        return [(symptom, whole_resource(symptom, self._sources, self._removals))]

    def _phantoms(self, computed: list[Symptom]) -> list[tuple[Symptom, Finding]]:
        if following := [(it, found) for it in computed if (found := hidden_knock_on(it, self._sources))]:
            return following
        findings = [(symptom, phantom_change(symptom)) for symptom in computed]
        first = (computed[0].address, str(computed[0].path[0])) if computed else None
        return findings[:1] + [(symptom, replace(finding, follows=first)) for symptom, finding in findings[1:]]

    def _marks(self, entry: ResourceChange) -> list[tuple[Symptom, Finding]]:
        before, after = entry.change.old(), entry.change.new()
        if not (isinstance(before, dict) and isinstance(after, dict)) or diff(before, after):
            return []
        moved = (name for name in before if has_sensitive(before[name]) != has_sensitive(after.get(name)))
        symptoms = (Symptom(self._inquiry, entry, (name,), mark(before[name]), mark(after[name])) for name in moved)
        return [(symptom, nothing_differs(symptom, marks_moved=True)) for symptom in symptoms]

    def _equal(self, entry: ResourceChange) -> list[tuple[Symptom, Finding]]:
        symptom = Symptom(self._inquiry, entry, (), None, None)
        return [(symptom, nothing_differs(symptom, marks_moved=False))]


def _marked_alike(before: Value, after: Value) -> tuple[Value, Value]:
    return (mark(before), mark(after)) if has_sensitive([before, after]) else (before, after)


def _unfinished(symptom: Symptom) -> Finding:
    text = (f"The failed apply left the work on {symptom.address} unfinished.",)
    return Finding("knock-on", text, ("Apply again once the mismatch is dealt with.",), follows=(symptom.address, ""))


def _unexplained(symptom: Symptom) -> Finding:
    lone = symptom.inquiry.last_round is None and symptom.inquiry.baseline is None
    text: Text = (
        f"The plan changes {symptom.name} from ",
        symptom.quote(symptom.before),
        " to ",
        symptom.quote(symptom.after),
        ".",
        *remainder(symptom),
        _LONE_PLAN if lone else " The history shows none of the known causes.",
    )
    return Finding("unexplained", text, ("Apply and plan again: whether it comes back tells the causes apart.",))
