"""`normalization`: the remote side has the configured value, in its own spelling."""

from store.drift.blanks import is_blank
from store.drift.neighbours import identifiers
from store.drift.symptom import Finding, Symptom
from store.values.model import Value
from store.values.text import Text


def normalization(symptom: Symptom) -> Finding | None:
    comparison = symptom.comparison
    rules = comparison.rules if comparison.equivalent else _aliases(symptom)
    if not rules:
        return None
    when = "A refresh returns" if symptom.drifted else "The provider returns"
    text: Text = (
        f"{when} {symptom.name} as ",
        symptom.quote(symptom.before),
        " where the configuration says ",
        symptom.quote(symptom.wanted),
        f". They differ only in {' and '.join(rules)}.",
    )
    if comparison.order_unproven:
        text += (" Nothing proves that this is a set: if its order is precedence, the change is real.",)
    if symptom.forces_replacement:
        text += (" The meaning is the same, but the plan is not safe: it replaces the resource.",)
    return Finding("normalization", text, _fix(symptom), helps=False)


def _fix(symptom: Symptom) -> Text:
    if is_blank(symptom.before) and not isinstance(symptom.before, str | list | dict):
        return (f"Leave {symptom.name} out, or set it to null.",)
    return (f"Write {symptom.name} as ", symptom.quote(symptom.before), ".")


def _aliases(symptom: Symptom) -> list[str]:
    """The two are the name and the ID of one resource in the state."""
    rest = symptom.comparison.rest
    remote, wanted = ([text for it in rest for text in _texts(getattr(it, side))] for side in ("before", "after"))
    if (
        len(remote) != 1
        or len(wanted) != 1
        or len(rest) > 2
        or symptom.secret
        or remote[0].lower() == wanted[0].lower()
    ):
        return []
    for holder in symptom.inquiry.holdings.holding(remote[0]):
        if holder.address != symptom.address and {*remote, *wanted} <= identifiers(holder.value):
            return [f"which name of {holder.name} they use"]
    return []


def _texts(value: Value) -> list[str]:
    if is_blank(value):
        return []
    elements = value if isinstance(value, list) else [value]
    return [element if isinstance(element, str) else "" for element in elements]
