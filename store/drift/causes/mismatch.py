"""`plan-mismatch`: the apply failed because the provider contradicted its own plan."""

import re
from collections.abc import Iterator
from dataclasses import replace

from store.drift.inquiry import Inquiry
from store.drift.model import Diagnosis
from store.drift.symptom import Finding, Symptom
from store.terraform.plan import Plan, ResourceChange
from store.terraform.stream import Diagnostic
from store.values.equality import canonical
from store.values.model import ABSENT, UNKNOWN, Sensitive, Value, bare, has_sensitive, has_unknown, walk
from store.values.paths import Path, parse_path, render_path, value_at
from store.values.text import Text

_SUMMARY = re.compile(r"inconsistent (final plan|result)|invalid result object")
_NAME = r'(?:[^\s",\[]|\["(?:[^"\\]|\\.)*"\]|\[\d+\])+'
_ADDRESS = re.compile(rf"(?:applying changes to|expanding the plan for|unknown value for) ({_NAME})")
_PATH = re.compile(r'(?:new value:|new value for) ((?:\.[\w-]+|\[\d+\]|\["(?:[^"\\]|\\.)*"\])+)')
_LITERAL = re.compile(r'cty\.StringVal\(("(?:[^"\\]|\\.)*")\)')


def mismatches(inquiry: Inquiry) -> Iterator[Diagnosis]:
    last = inquiry.last_round
    if last is None or last.log is None or inquiry.history.converged is not None:
        return
    for error in last.log.errors:
        if _SUMMARY.search(error.summary) and (located := _locate(inquiry, last.plan, error)):
            yield _mismatch(inquiry, *located, error)


def _locate(inquiry: Inquiry, applied: Plan | None, error: Diagnostic) -> tuple[ResourceChange, Path] | None:
    detail = " ".join(error.detail.split("\n"))
    named, within = _ADDRESS.search(detail), _PATH.search(detail)
    steps = named[1].removesuffix(".") if named else error.address
    path = parse_path(within[1]) if within else ()
    # One of the messages runs the address and the path together.
    for cut in (len(steps), *(at for at in range(len(steps) - 1, 0, -1) if steps[at] == ".")):
        address = steps[:cut]
        entry = (inquiry.entry_in(applied.changes, address) if applied else None) or inquiry.changes.get(address)
        if entry := entry or inquiry.entry_in(inquiry.plan.unchanged, address):
            return entry, _outside_marks(inquiry.after(entry), path or parse_path(steps[cut:]))
    return None


def _outside_marks(resource: Value, path: Path) -> Path:
    inside = (depth for depth in range(1, len(path)) if isinstance(value_at(resource, path[:depth]), Sensitive))
    return path[: next(inside, len(path))]


def _mismatch(inquiry: Inquiry, entry: ResourceChange, path: Path, error: Diagnostic) -> Diagnosis:
    final = "final plan" in error.summary
    now = inquiry.changes.get(entry.address) or inquiry.entry_in(inquiry.plan.unchanged, entry.address)
    planned = value_at(inquiry.after(entry), path) if path else None
    actual: Value = UNKNOWN
    if now and path:
        actual = value_at(inquiry.after(now) if final else inquiry.stored(now), path)
    symptom = Symptom(inquiry, entry, path, planned, actual if path else None)
    finding = _final_plan(symptom, error) if final else _result(symptom)
    if not path and has_sensitive(inquiry.after(entry)):
        finding = replace(finding, secret=True)
    return replace(symptom.diagnosis(finding), replaces=now is not None and now.change.action == "replace")


def _result(symptom: Symptom) -> Finding:
    text: Text = (f"The apply failed: the provider returned another {symptom.name} than it had planned.",)
    if symptom.path and symptom.after is not ABSENT and not has_unknown(symptom.after):
        planned, returned = symptom.quote(symptom.before), symptom.quote(symptom.after)
        text = (f"The apply failed: the provider planned {symptom.name} as ", planned, " but returned ", returned, ".")
    if symptom.path and symptom.origin.written:
        fix = "Write the value as the provider returns it, and report the mismatch to the provider."
        return Finding("plan-mismatch", text, (fix,), helps=False)
    fix = f"Apply again to finish the rest. Report it to the provider, which should plan {symptom.name} as unknown."
    return Finding("plan-mismatch", text, (fix,), helps=True if symptom.path else None)


def _final_plan(symptom: Symptom, error: Diagnostic) -> Finding:
    text: Text = (f"The apply failed: when it planned {symptom.name} again, the provider gave another answer.",)
    if (element := _element(symptom.before, error.detail)) is not None:
        text += (" The planned element ", symptom.quote(element), " matched nothing in the final plan.")
    source = _unknown_source(symptom)
    if source is None:
        return Finding("plan-mismatch", text, ("Apply again, and report it to the provider.",))
    text += (f" It is set from {source}, which was unknown in the plan, yet the provider planned it as known.",)
    fix = "Apply again now that the upstream value is known; another time, apply that first with -target. "
    fix += "Report it to the provider, which must keep unknown values unknown."
    return Finding("plan-mismatch", text, (fix,), helps=True, source=source, route=(source,))


def _element(planned: Value, detail: str) -> Value:
    """The planned element that the diagnostic prints. It is taken from the plan, which has the marks."""
    elements = bare(planned)
    if "set element" not in detail or not isinstance(elements, list):
        return None
    printed = set(_LITERAL.findall(detail))

    def likeness(element: Value) -> int:
        held = {canonical(part) for part in walk(element) if isinstance(part, str)}
        return len(held & printed) - len(held - printed)

    return max(elements, key=likeness, default=None)


def _unknown_source(symptom: Symptom) -> str | None:
    inquiry = symptom.inquiry
    for reference in symptom.origin.references:
        entry = inquiry.last_applied_resources.get(reference.resource)
        if entry and has_unknown(value_at(inquiry.after(entry), reference.attribute)):
            return f"{entry.address}.{render_path(reference.attribute)}".removesuffix(".")
    return None
