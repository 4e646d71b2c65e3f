"""`normalization`: the remote side has the configured value, in its own spelling."""

from store.drift.changes.attribute_change import AttributeChange, Conclusion
from store.drift.changes.blanks import is_blank
from store.drift.ownership.names import identifiers
from store.values.model import Value
from store.values.text import Text


def normalization(change: AttributeChange) -> Conclusion | None:
    comparison = change.comparison
    rules = comparison.rules if comparison.equivalent else _aliases(change)
    if not rules:
        return None
    when = "A refresh returns" if change.drifted else "The provider returns"
    text: Text = (
        f"{when} {change.name} as ",
        change.quote(change.before),
        " where the configuration says ",
        change.quote(change.wanted),
        f". They differ only in {' and '.join(rules)}.",
    )
    if comparison.order_unproven:
        text += (" Nothing proves that this is a set: if its order is precedence, the change is real.",)
    if change.forces_replacement:
        text += (" The meaning is the same, but the plan is not safe: it replaces the resource.",)
    return Conclusion("normalization", text, _fix(change), helps=False)


def _fix(change: AttributeChange) -> Text:
    if is_blank(change.before) and not isinstance(change.before, str | list | dict):
        return (f"Leave {change.name} out, or set it to null.",)
    return (f"Write {change.name} as ", change.quote(change.before), ".")


def _aliases(change: AttributeChange) -> list[str]:
    """The two are the name and the ID of one resource in the state."""
    rest = change.comparison.rest
    remote, wanted = ([text for it in rest for text in _texts(getattr(it, side))] for side in ("before", "after"))
    if len(remote) != 1 or len(wanted) != 1 or len(rest) > 2 or change.secret or remote[0].lower() == wanted[0].lower():
        return []
    for holder in change.context.ownership.holding(remote[0]):
        if holder.address != change.address and {*remote, *wanted} <= identifiers(holder.value):
            return [f"which name of {holder.name} they use"]
    return []


def _texts(value: Value) -> list[str]:
    if is_blank(value):
        return []
    elements = value if isinstance(value, list) else [value]
    return [element if isinstance(element, str) else "" for element in elements]
