"""`normalization`: the remote side has the configured value, in its own spelling."""

import re
from collections.abc import Iterator

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import is_blank
from store.drift.rules.conclusion import Conclusion
from store.drift.rules.edits import write
from store.values.diff import Difference
from store.values.model import Value
from store.values.text import Text

_SEPARATOR = re.compile(r"([/:@])")
_BY_LOOK = "it rests on how the values look. If the plan is empty once it is written that way, it was right."


def respelt(change: AttributeChange) -> Conclusion | None:
    comparison = change.comparison
    if not comparison.equivalent or not comparison.rules:
        return None
    if comparison.certainty == "likely" and alias_in_state(change):
        return None
    doubt = _BY_LOOK if comparison.certainty == "likely" else ""
    if comparison.order_unproven:
        doubt = "nothing proves that this is a set, and if its order is precedence, the change is real."
    text = _two_spellings(change, f"They differ only in {' and '.join(comparison.rules)}.")
    return Conclusion("normalization", text, [write(change, change.before)], False, doubt, comparison.entry)


def alias_in_state(change: AttributeChange) -> Conclusion | None:
    """Conclude that the two values name one object, if another resource or a data source of this stack shows it."""
    if change.secret or change.has_read_back:
        return None
    for remote, wanted in _swapped_names(change):
        for holder in change.context.ownership.describing(remote):
            if holder.address != change.address and {remote, wanted} <= holder.aliases:
                text = _two_spellings(change, f"Both name the object that {holder.address} describes.")
                return Conclusion("normalization", text, [write(change, change.before)], helps=False)
    return None


def _two_spellings(change: AttributeChange, how: str) -> Text:
    unsafe = " The meaning is the same, but the plan is not safe: it replaces the resource."
    return (
        f"{'A refresh' if change.drifted else 'The provider'} returns {change.name} as ",
        change.quote(change.before),
        " where the configuration says ",
        change.quote(change.wanted),
        f". {how}",
        unsafe * change.forces_replacement,
    )


def _swapped_names(change: AttributeChange) -> Iterator[tuple[str, str]]:
    """Yield the one value that differs, and the one part of it that does, such as a project's number inside a link."""
    # Where their look alone has matched the two, nothing is left over, and the state may still prove it.
    rest = change.comparison.rest or [Difference((), change.before, change.wanted)]
    remote, wanted = ([text for it in rest for text in _texts(getattr(it, side))] for side in ("before", "after"))
    if len(remote) != 1 or len(wanted) != 1 or len(rest) > 2 or remote[0].lower() == wanted[0].lower():
        return
    yield remote[0], wanted[0]
    ours, theirs = _SEPARATOR.split(remote[0]), _SEPARATOR.split(wanted[0])
    swapped = {pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]}
    if len(ours) == len(theirs) > 1 and len(swapped) == 1:
        yield swapped.pop()


def _texts(value: Value) -> list[str]:
    if is_blank(value):
        return []
    elements = value if isinstance(value, list) else [value]
    return [str(element) if isinstance(element, str | int) else "" for element in elements]
