"""Sentences that several causes share."""

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import is_blank, set_members
from store.values.diff import Difference
from store.values.model import Value
from store.values.paths import render_path
from store.values.text import Text

_SHOWN = 3


def remainder(change: AttributeChange) -> Text:
    """Describe the parts that really differ, where the attribute is a collection or a document."""
    rest = change.comparison.rest
    if change.secret or not rest or (len(rest) == 1 and not rest[0].path and not _is_part(change, rest[0])):
        return ()
    if change.context.copies_secret([change.before, change.after]):
        return ()  # Redaction would know the whole secret, but not a piece cut from it.
    rules = change.comparison.rules
    text: Text = (f" Apart from {' and '.join(rules)}, " if rules else " In detail, ",)
    for at, difference in enumerate(rest[:_SHOWN]):
        text += ("; " if at else "", *_detail(change, difference))
    return (*text, f"; and {len(rest) - _SHOWN} more." if len(rest) > _SHOWN else ".")


def _is_part(change: AttributeChange, difference: Difference) -> bool:
    whole = is_blank(change.before) or is_blank(change.after)
    return not whole and (is_blank(difference.before) or is_blank(difference.after))


def _detail(change: AttributeChange, difference: Difference) -> Text:
    # Names inside a document or a map are part of the value.
    member = render_path(tuple(step for step in difference.path if not isinstance(step, int)))
    where: Text = (" in ", change.quote(member)) if member else ()
    if is_blank(difference.after):
        return ("only the remote side has ", change.quote(_element(difference.before)), *where)
    if is_blank(difference.before):
        return ("the remote side lacks ", change.quote(_element(difference.after)), *where)
    return ("the remote side has ", change.quote(difference.before), " for ", change.quote(difference.after), *where)


def _element(part: Value) -> Value:
    return set_members(part[0] if isinstance(part, list) and len(part) == 1 else part)


def listing(change: AttributeChange, parts: list[Value]) -> Text:
    text: Text = ()
    for at, part in enumerate(parts[:_SHOWN]):
        text += (", " if at else "", change.quote(set_members(part)))
    return (*text, f" and {len(parts) - _SHOWN} more") if len(parts) > _SHOWN else text


def applied_but_holds(change: AttributeChange, ending: str = "") -> Text:
    return (
        f"{change.name} was applied as ",
        change.brief(change.wanted),
        " but reads back as ",
        change.brief(change.before),
        f", {ending}." if ending else ".",
        *remainder(change),
    )


def filled_in_as(change: AttributeChange) -> Text:
    return (
        f"The service fills in {change.name} as ",
        change.brief(change.before),
        ", and the plan tries to take out what the configuration does not say.",
        *remainder(change),
    )
