"""The remote side kept something else than was sent: `server-default`, `not-persisted` and `value-overridden`."""

import re

from store.drift.changes.attribute_change import AttributeChange, Conclusion, alike
from store.drift.changes.blanks import is_blank, is_zero
from store.drift.context import Write
from store.drift.equivalence.amounts import duration, instant, number, quantity
from store.drift.equivalence.traits import AttributeTraits
from store.drift.ownership.index import terms
from store.drift.rules.wording import remainder
from store.values.diff import Difference
from store.values.equality import canonical
from store.values.model import UNKNOWN, Value, has_unknown
from store.values.paths import Key
from store.values.text import Text

_MASK = re.compile(
    r".{0,12}(?:[*•●]{3,}|[xX]{6,}).{0,8}|[*•●]+|[<\[(_*]*(?:redacted|hidden|masked|sensitive|encrypted|secret)[>\])_*]*",
    re.IGNORECASE,
)
_MASKED_PART = re.compile(r"\*{3,}|x{5,}|X{5,}|[<\[]?(?:REDACTED|redacted)[>\]]?")
_SYSTEM_KEY = re.compile(r"[:/]|^(?:goog|hidden|aws|azure|ms|_)", re.IGNORECASE)
_MAYBE_OUTSIDE = " An edit made just after the apply would look the same; if so, the next apply settles it."


def remote_value(change: AttributeChange) -> Conclusion | None:
    """For an attribute that has not read back as configured since it was set."""
    if change.settled or not change.comparison.rest:
        return None
    if finding := masked(change):
        return finding
    if change.context.last_apply is None:
        return None
    if _never_left(change) and not _earlier_says_otherwise(change):
        return _did_not_stick(change)
    rest = change.comparison.rest
    # On its first sighting at a refresh, a change may as well be someone's edit.
    doubtful = change.drifted and not _came_back(change)
    if all(is_blank(it.after) for it in rest):
        return None if doubtful and _looks_handmade(change) else _server_default(change, doubtful)
    lost = [it for it in rest if not is_blank(it.after)]
    if all(is_zero(it.before) for it in lost) and not _swapped(rest) and not (doubtful and _flipped(lost)):
        return _dropped(change, doubtful)
    how = _alteration(change)
    if how is None and _may_have_been_sent(change):
        return _undecided(change)
    return None if doubtful and how is None else _overridden(change, how)


def _may_have_been_sent(change: AttributeChange) -> bool:
    """Without the applied plan, an expression that hides its function may have given the stored value itself."""
    origin, write = change.origin, change.write
    if write is None or write.planned is not UNKNOWN or change.drifted or _came_back(change):
        return False
    computed = change.shape is not None and change.shape.computed
    return not (origin.constant or origin.references or origin.variables or computed)


def _undecided(change: AttributeChange) -> Conclusion:
    text = (
        f"The apply left {change.name} as ",
        change.brief(change.before),
        " and the plan wants ",
        change.brief(change.wanted),
        ". Without the applied plan, a value that the service changed looks the same as one that is new on every plan.",
    )
    return Conclusion("unexplained", text, ("Run `driftlog apply`, which records the plan that tells them apart.",))


def masked(change: AttributeChange) -> Conclusion | None:
    rest = [it for it in change.comparison.rest if not is_blank(it.after)]
    if not rest or not all(_is_mask_of(it.before, it.after) for it in rest):
        return None
    text = (f"{change.name} reads back masked, so Terraform cannot verify that the write took effect.",)
    fix = ("Use the provider's write-only argument if it has one; else ask it to keep the configured value on read.",)
    return Conclusion("not-persisted", text, fix, helps=False)


def _is_mask_of(remote: Value, wanted: Value) -> bool:
    """All of it is masked, or a part, such as the password in a connection string."""
    if not isinstance(remote, str):
        return False
    start, *between = _MASKED_PART.split(remote)
    if between and isinstance(wanted, str) and wanted.startswith(start) and wanted.endswith(between[-1]):
        return True
    return _MASK.fullmatch(remote) is not None


def _attempts(change: AttributeChange) -> list[Write]:
    """The applies that tried to set this very value, newest first, back to the one that began it."""
    attempts = []
    for write in change.context.writes(change.address):
        planned = change.at(write.planned)
        if not (has_unknown(planned) or alike(planned, change.after)):
            break
        attempts.append(write)
        if write.fresh or not alike(change.at(write.before), change.before):
            break
    return attempts


def _never_left(change: AttributeChange) -> bool:
    """The remote value is the one from before the first update that tried to change it."""
    attempts = _attempts(change)
    if not attempts:
        return change.write is None and not change.drifted
    return not attempts[-1].fresh and alike(change.at(attempts[-1].before), change.before)


def _earlier_says_otherwise(change: AttributeChange) -> bool:
    """The apply that began it may be older than the applies at hand."""
    earlier = change.earlier
    if earlier is None or earlier.cause not in ("server-default", "value-overridden"):
        return False
    return alike(earlier.before, change.before) and alike(earlier.after, change.after)


def _came_back(change: AttributeChange) -> bool:
    write = change.write
    if write is None or write.before is None:
        return False
    if write.planned is UNKNOWN and change.earlier:
        return alike(change.earlier.before, change.before)
    return alike(change.at(write.before), change.before)


def _looks_handmade(change: AttributeChange) -> bool:
    """Services add reserved tags and fill in members. People add plain tags, and rules beside the configured ones."""
    if isinstance(key := change.path[-1], Key) and AttributeTraits((str(change.path[0]),)).label:
        return not _SYSTEM_KEY.search(key.name)
    added = [it.before for it in change.comparison.rest if not it.path and isinstance(it.before, list)]
    return not is_blank(change.after) and any(isinstance(element, dict) for part in added for element in part)


def _swapped(rest: list[Difference]) -> bool:
    """An element was exchanged for another, not only dropped."""
    gained = {it.path for it in rest if isinstance(it.before, list) and is_blank(it.after)}
    return any(it.path in gained for it in rest if isinstance(it.after, list))


def _flipped(lost: list[Difference]) -> bool:
    return any(not is_blank(it.before) for it in lost)


def _did_not_stick(change: AttributeChange) -> Conclusion:
    text: Text = (
        f"The apply set {change.name} to ",
        change.brief(change.wanted),
        ", but it is still ",
        change.brief(change.before),
        ": the write did not stick.",
        *remainder(change),
    )
    fix = "The provider does not send this change, or the service ignores it. Make it by other means, or replace the "
    return Conclusion("not-persisted", text, (fix + "resource. ignore_changes would only hide it.",), helps=False)


def _server_default(change: AttributeChange, doubtful: bool) -> Conclusion:
    text: Text = (
        f"The service fills in {change.name} as ",
        change.brief(change.before),
        ", and the plan tries to take out what the configuration does not say. No applied plan asked for it.",
        *remainder(change),
        _MAYBE_OUTSIDE if doubtful else "",
    )
    fix = (f"Spell out the default: write {change.name} as ", change.brief(change.before), ".")
    return Conclusion("server-default", text, fix, helps=False)


def _dropped(change: AttributeChange, doubtful: bool) -> Conclusion:
    text: Text = (
        f"{change.name} was applied as ",
        change.brief(change.wanted),
        " but reads back as ",
        change.brief(change.before),
        ", so the write cannot be verified.",
        *remainder(change),
    )
    if sibling := _sibling(change):
        text += (f" The value turns up in {sibling} instead.",)
        return Conclusion("not-persisted", text, (f"Set {sibling} instead of {change.name}.",), helps=False)
    fix = "Check whether the service has it. If it ignores the setting here, take that out of the configuration; "
    fix += "if it has it, report the missing read to the provider."
    return Conclusion("not-persisted", (*text, _MAYBE_OUTSIDE if doubtful else ""), (fix,), helps=False)


def _sibling(change: AttributeChange) -> str | None:
    resource = change.context.before(change.entry)
    lost = {term for it in change.comparison.rest for term in terms(it.after) if len(term) > 3}
    if not lost or not isinstance(resource, dict) or isinstance(change.path[-1], Key):
        return None
    unset = (it for it in resource if not change.context.configuration.origin(change.address, (it,)).written)
    return next((it for it in unset if it != change.path[0] and lost <= set(terms(resource[it]))), None)


def _overridden(change: AttributeChange, how: str | None) -> Conclusion:
    text: Text = (
        f"{change.name} was applied as ",
        change.brief(change.wanted),
        " but the service holds ",
        change.brief(change.before),
        f", which means something else{f': it was {how}' if how else ''}.",
        *remainder(change),
    )
    fix = ("Stay within what the service allows: if it will do, write ", change.brief(change.before), ".")
    return Conclusion("value-overridden", text, fix, helps=False)


def _alteration(change: AttributeChange) -> str | None:
    """The marks that a service leaves and a person rarely does."""
    if change.comparison.reordered:
        return "reordered, and here order probably counts"
    rest = change.comparison.rest
    remote, wanted = _text(rest[0].before), _text(rest[0].after)
    if len(rest) > 1 or not remote or not wanted:
        return None
    for parse in (number, quantity, duration, instant):
        got, sent = parse(remote), parse(wanted)
        if got is not None and sent is not None:
            if abs(got - sent) < 1 and got.denominator < sent.denominator:
                return "rounded"
            if got == -1:
                return "replaced by the service's marker for none"
            return None if change.drifted or parse is instant else "clamped, rounded or renumbered"
    if wanted.startswith(remote.removesuffix("...")) and (len(remote) >= 8 or not change.drifted):
        return "truncated"
    return "extended to a full version" if remote.startswith(f"{wanted}.") else None


def _text(value: Value) -> str:
    return value if isinstance(value, str) else "" if is_blank(value) else canonical(value)
