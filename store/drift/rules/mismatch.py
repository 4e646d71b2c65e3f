"""`plan-mismatch`: the apply failed because the provider contradicted its own plan."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from store.drift.changes.attribute_change import AttributeChange
from store.drift.context import PlanContext
from store.drift.findings import Diagnosis
from store.drift.remedies import say
from store.drift.rules.conclusion import Conclusion, diagnosis
from store.drift.rules.edits import adopt
from store.drift.severity import rate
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
_TAINTED = "replace_because_tainted"
_LITERAL = re.compile(r'cty\.StringVal\(("(?:[^"\\]|\\.)*")\)')


def mismatch_errors(context: PlanContext) -> Iterator[tuple[ResourceChange, Path, Diagnostic]]:
    last = context.last_apply
    if last is None or last.log is None or context.evidence.converged is not None:
        return
    for error in last.log.errors:
        if _SUMMARY.search(error.summary) and (located := _locate(context, last.plan, error)):
            yield *located, error


def _locate(context: PlanContext, applied: Plan | None, error: Diagnostic) -> tuple[ResourceChange, Path] | None:
    detail = " ".join(error.detail.split("\n"))
    named, within = _ADDRESS.search(detail), _PATH.search(detail)
    steps = named[1].removesuffix(".") if named else error.address
    path = parse_path(within[1]) if within else ()
    # One of the messages runs the address and the path together.
    for cut in (len(steps), *(at for at in range(len(steps) - 1, 0, -1) if steps[at] == ".")):
        address = steps[:cut]
        entry = (context.entry_in(applied.changes, address) if applied else None) or context.changes.get(address)
        if entry := entry or context.entry_in(context.plan.unchanged, address):
            return entry, _outside_marks(context.after(entry), path or parse_path(steps[cut:]))
    return None


def _outside_marks(resource: Value, path: Path) -> Path:
    inside = (depth for depth in range(1, len(path)) if isinstance(value_at(resource, path[:depth]), Sensitive))
    return path[: next(inside, len(path))]


def mismatch(context: PlanContext, entry: ResourceChange, path: Path, error: Diagnostic) -> Iterator[Diagnosis]:
    final = "final plan" in error.summary
    now = context.changes.get(entry.address) or context.entry_in(context.plan.unchanged, entry.address)
    planned = value_at(context.after(entry), path) if path else None
    actual: Value = UNKNOWN
    if now and path:
        actual = value_at(context.after(now) if final else context.stored(now), path)
    change = AttributeChange(context, entry, path, planned, actual if path else None)
    finding = (
        _final_plan(change, error) if final else _result(change, tainted=bool(now and now.action_reason == _TAINTED))
    )
    if not path and has_sensitive(context.after(entry)):
        finding = replace(finding, secret=True)
    found = diagnosis(change, replace(finding, rule="inconsistent-plan" if final else "inconsistent-result"))
    # The change above is of the plan that failed. What matters now is what this plan will do.
    replaces = now is not None and now.change.action == "replace"
    severity, reason = rate(change, found.cause, replaces=replaces)
    yield replace(found, replaces=replaces, severity=severity, severity_reason=reason)


def _result(change: AttributeChange, *, tainted: bool) -> Conclusion:
    text: Text = (f"The apply failed: the provider returned another {change.name} than it had planned.",)
    if change.path and change.after is not ABSENT and not has_unknown(change.after):
        planned, returned = change.quote(change.before), change.quote(change.after)
        text = (f"The apply failed: the provider planned {change.name} as ", planned, " but returned ", returned, ".")
    report = say(
        "report", f"Report it to the provider, which must return {change.name} as planned, or plan it unknown."
    )
    untaint = [say("manual", f"`terraform untaint {change.address}` keeps the object that was made.")] * tainted
    if change.path and change.origin.written and not has_unknown(change.after):
        read = AttributeChange(change.context, change.entry, change.path, change.after, change.before)
        edit = adopt(read, "If what the provider returns will do")
        remedies = [replace(edit, needs_apply=edit.needs_apply or tainted), *untaint, report]
        return Conclusion("plan-mismatch", text, remedies, helps=False)
    if tainted:
        text += (" The object is tainted, so another apply would replace it and fail in the same way.",)
        return Conclusion("plan-mismatch", text, [*untaint, report], helps=False)
    again = say("apply", "Apply again to finish the rest.")
    return Conclusion("plan-mismatch", text, [again, report], helps=True if change.path else None)


def _final_plan(change: AttributeChange, error: Diagnostic) -> Conclusion:
    text: Text = (f"The apply failed: when it planned {change.name} again, the provider gave another answer.",)
    if (element := _element(change.before, error.detail)) is not None:
        text += (" The planned element ", change.quote(element), " matched nothing in the final plan.")
    source = _unknown_source(change)
    if source is None:
        return Conclusion(
            "plan-mismatch", text, [say("apply", "Apply again."), say("report", "Report it to the provider.")]
        )
    text += (f" It is set from {source}, which was unknown in the plan, yet the provider planned it as known.",)
    remedies = [
        say("apply", "Apply again now that the upstream value is known; another time, apply that first with -target."),
        say("report", "Report it to the provider, which must keep unknown values unknown."),
    ]
    return Conclusion("plan-mismatch", text, remedies, helps=True, source=source, route=(source,))


def _element(planned: Value, detail: str) -> Value:
    """Find the planned set element that the error prints. It is taken from the plan, which says what is sensitive."""
    elements = bare(planned)
    if "set element" not in detail or not isinstance(elements, list):
        return None
    printed = set(_LITERAL.findall(detail))

    def likeness(element: Value) -> int:
        held = {canonical(part) for part in walk(element) if isinstance(part, str)}
        return len(held & printed) - len(held - printed)

    return max(elements, key=likeness, default=None)


def _unknown_source(change: AttributeChange) -> str | None:
    context = change.context
    for reference in change.origin.references:
        entry = context.last_applied_resources.get(reference.resource)
        if entry and has_unknown(value_at(context.after(entry), reference.attribute)):
            return f"{entry.address}.{render_path(reference.attribute)}".removesuffix(".")
    return None
