"""The provider plans a change where there is none: `set-with-computed` and `phantom-change`."""

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.differences import unknown_paths
from store.drift.remedies import say
from store.drift.rules.conclusion import Conclusion
from store.values.model import SetValue, Value, bare, has_unknown, walk
from store.values.paths import Path, render_path
from store.values.text import Text

_REPORT = say("report", "Report it to the provider with this proof of equality; `driftlog report` writes the text.")


def set_with_computed(change: AttributeChange) -> Conclusion | None:
    after = bare(change.after)
    if not (isinstance(after, list) and has_unknown(after) and change.comparison.equivalent):
        return None
    if change.shape is not None and not isinstance(after, SetValue):
        return phantom_change(change)
    inner = (path[len(change.path) + 1 :] for path in unknown_paths(after, change.shape, change.path))
    members = ", ".join(sorted({render_path(_attribute_names(path)) for path in inner if _attribute_names(path)}))
    text = (
        f"Elements of {change.name} are removed and added again although their configured members are equal. Only "
        f"the computed {members} goes unknown, and a set element is identified by all of its members."
    )
    doubt = "without the provider's schema it is not proven that this is a set." if change.shape is None else ""
    fix = f"The provider should move {members} out of the set, or make {change.name} a map or a list."
    return Conclusion("set-with-computed", (text,), [say("report", fix)], helps=False, doubt=doubt)


def phantom_change(change: AttributeChange) -> Conclusion:
    resource = change.context.before(change.entry)
    members = resource if isinstance(resource, dict) else {}
    sets = [name for name, it in members.items() if name != change.path[0] and _holds_set(it)]
    proof = f", with the sets in {', '.join(sets)} compared by content" if sets else ""
    text = (
        f"The provider plans to {change.entry.change.action} {change.address}, but no known value differs: all its "
        f"other attributes are equal or only computed{proof}. It marks the computed {change.name} as unknown."
    )
    return Conclusion("phantom-change", (text,), [_REPORT], helps=False, doubt=_hidden_cause(change))


def _attribute_names(path: Path) -> Path:
    """Keep only a path's attribute names, because a map's keys are part of the value and may be secret."""
    return tuple(step for step in path if isinstance(step, str))


def _holds_set(value: Value) -> bool:
    return any(isinstance(part, SetValue) and part for part in walk(value))


def nothing_differs(change: AttributeChange) -> Conclusion:
    if change.path or change.address.startswith("output."):
        text: Text = (f"The value of {change.name} is the same; only its sensitivity mark moves.",)
        fix = "If this outlasts an apply, mark the value with sensitive(), or report it to the provider."
        return Conclusion("phantom-change", text, [say("manual", fix)], helps=False)
    text = (f"The provider plans to update {change.address}, but every value is equal.",)
    return Conclusion("phantom-change", text, [_REPORT], helps=False, doubt=_hidden_cause(change))


def _hidden_cause(change: AttributeChange) -> str:
    if change.written_meanwhile(change.address):
        return ""
    return "the provider may have a reason that the plan does not show. If it returns after an apply, it has none."
