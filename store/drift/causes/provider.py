"""The provider plans a change where there is none: `set-with-computed` and `phantom-change`."""

from store.drift.attributes import unknown_paths
from store.drift.symptom import Finding, Symptom
from store.values.model import SetValue, Value, bare, has_unknown, walk
from store.values.paths import Path, render_path
from store.values.text import Text

_REPORT = "Report it to the provider with this proof of equality; `driftlog report` writes the text."


def set_with_computed(symptom: Symptom) -> Finding | None:
    after = bare(symptom.after)
    if not (isinstance(after, list) and has_unknown(after) and symptom.comparison.equivalent):
        return None
    if symptom.shape is not None and not isinstance(after, SetValue):
        return phantom_change(symptom)
    inner = (path[len(symptom.path) + 1 :] for path in unknown_paths(after, symptom.shape, symptom.path))
    members = ", ".join(sorted({render_path(_named(path)) for path in inner if _named(path)}))
    text = (
        f"Elements of {symptom.name} are removed and added again although their configured members are equal. Only "
        f"the computed {members} goes unknown, and a set element is identified by all of its members."
    )
    if symptom.shape is None:
        text += " Without the provider's schema it is not proven that this is a set."
    fix = f"The provider should move {members} out of the set, or make {symptom.name} a map or a list."
    return Finding("set-with-computed", (text,), (fix,), helps=False)


def phantom_change(symptom: Symptom) -> Finding:
    resource = symptom.inquiry.before(symptom.entry)
    members = resource if isinstance(resource, dict) else {}
    sets = [name for name, it in members.items() if name != symptom.path[0] and _holds_set(it)]
    proof = f", with the sets in {', '.join(sets)} compared by content" if sets else ""
    text = (
        f"The provider plans to {symptom.entry.change.action} {symptom.address}, but no known value differs: all its "
        f"other attributes are equal or only computed{proof}. It marks the computed {symptom.name} as unknown."
    )
    return Finding("phantom-change", (text,), (_REPORT,), helps=False)


def _named(path: Path) -> Path:
    """A map's keys are part of the value, and may be secret."""
    return tuple(step for step in path if isinstance(step, str))


def _holds_set(value: Value) -> bool:
    return any(isinstance(part, SetValue) and part for part in walk(value))


def nothing_differs(symptom: Symptom, marks_moved: bool) -> Finding:
    if marks_moved:
        text: Text = (f"The value of {symptom.name} is the same; only its sensitivity mark moves.",)
        fix = "If this outlasts an apply, mark the value with sensitive(), or report it to the provider."
        return Finding("phantom-change", text, (fix,), helps=False)
    text = (f"The provider plans to update {symptom.address}, but every value is equal.",)
    return Finding("phantom-change", text, (_REPORT,), helps=False)
