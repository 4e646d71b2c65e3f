"""The remote side kept something else than was sent: `server-default`, `not-persisted` and `value-overridden`."""

import re

from store.drift.blanks import is_blank, is_zero
from store.drift.causes.wording import remainder
from store.drift.equivalence.amounts import duration, instant, number, quantity
from store.drift.equivalence.traits import AttributeTraits
from store.drift.holdings import terms
from store.drift.inquiry import Write
from store.drift.symptom import Finding, Symptom, alike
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


def remote_value(symptom: Symptom) -> Finding | None:
    """For an attribute that has not read back as configured since it was set."""
    if symptom.settled or not symptom.comparison.rest:
        return None
    if finding := masked(symptom):
        return finding
    if symptom.inquiry.last_round is None:
        return None
    if _never_left(symptom) and not _earlier_says_otherwise(symptom):
        return _did_not_stick(symptom)
    rest = symptom.comparison.rest
    # On its first sighting at a refresh, a change may as well be someone's edit.
    doubtful = symptom.drifted and not _came_back(symptom)
    if all(is_blank(it.after) for it in rest):
        return None if doubtful and _looks_handmade(symptom) else _server_default(symptom, doubtful)
    lost = [it for it in rest if not is_blank(it.after)]
    if all(is_zero(it.before) for it in lost) and not _swapped(rest) and not (doubtful and _flipped(lost)):
        return _dropped(symptom, doubtful)
    how = _alteration(symptom)
    if how is None and _may_have_been_sent(symptom):
        return _undecided(symptom)
    return None if doubtful and how is None else _overridden(symptom, how)


def _may_have_been_sent(symptom: Symptom) -> bool:
    """Without the applied plan, an expression that hides its function may have given the stored value itself."""
    origin, write = symptom.origin, symptom.write
    if write is None or write.planned is not UNKNOWN or symptom.drifted or _came_back(symptom):
        return False
    computed = symptom.shape is not None and symptom.shape.computed
    return not (origin.constant or origin.references or origin.variables or computed)


def _undecided(symptom: Symptom) -> Finding:
    text = (
        f"The apply left {symptom.name} as ",
        symptom.brief(symptom.before),
        " and the plan wants ",
        symptom.brief(symptom.wanted),
        ". Without the applied plan, a value that the service changed looks the same as one that is new on every plan.",
    )
    return Finding("unexplained", text, ("Run `driftlog apply`, which records the plan that tells them apart.",))


def masked(symptom: Symptom) -> Finding | None:
    rest = [it for it in symptom.comparison.rest if not is_blank(it.after)]
    if not rest or not all(_is_mask_of(it.before, it.after) for it in rest):
        return None
    text = (f"{symptom.name} reads back masked, so Terraform cannot verify that the write took effect.",)
    fix = ("Use the provider's write-only argument if it has one; else ask it to keep the configured value on read.",)
    return Finding("not-persisted", text, fix, helps=False)


def _is_mask_of(remote: Value, wanted: Value) -> bool:
    """All of it is masked, or a part, such as the password in a connection string."""
    if not isinstance(remote, str):
        return False
    start, *between = _MASKED_PART.split(remote)
    if between and isinstance(wanted, str) and wanted.startswith(start) and wanted.endswith(between[-1]):
        return True
    return _MASK.fullmatch(remote) is not None


def _attempts(symptom: Symptom) -> list[Write]:
    """The applies that tried to set this very value, newest first, back to the one that began it."""
    attempts = []
    for write in symptom.inquiry.writes(symptom.address):
        planned = symptom.at(write.planned)
        if not (has_unknown(planned) or alike(planned, symptom.after)):
            break
        attempts.append(write)
        if write.fresh or not alike(symptom.at(write.before), symptom.before):
            break
    return attempts


def _never_left(symptom: Symptom) -> bool:
    """The remote value is the one from before the first update that tried to change it."""
    attempts = _attempts(symptom)
    if not attempts:
        return symptom.write is None and not symptom.drifted
    return not attempts[-1].fresh and alike(symptom.at(attempts[-1].before), symptom.before)


def _earlier_says_otherwise(symptom: Symptom) -> bool:
    """The apply that began it may be older than the rounds at hand."""
    earlier = symptom.earlier
    if earlier is None or earlier.cause not in ("server-default", "value-overridden"):
        return False
    return alike(earlier.before, symptom.before) and alike(earlier.after, symptom.after)


def _came_back(symptom: Symptom) -> bool:
    write = symptom.write
    if write is None or write.before is None:
        return False
    if write.planned is UNKNOWN and symptom.earlier:
        return alike(symptom.earlier.before, symptom.before)
    return alike(symptom.at(write.before), symptom.before)


def _looks_handmade(symptom: Symptom) -> bool:
    """Services add reserved tags and fill in members. People add plain tags, and rules beside the configured ones."""
    if isinstance(key := symptom.path[-1], Key) and AttributeTraits((str(symptom.path[0]),)).label:
        return not _SYSTEM_KEY.search(key.name)
    added = [it.before for it in symptom.comparison.rest if not it.path and isinstance(it.before, list)]
    return not is_blank(symptom.after) and any(isinstance(element, dict) for part in added for element in part)


def _swapped(rest: list[Difference]) -> bool:
    """An element was exchanged for another, not only dropped."""
    gained = {it.path for it in rest if isinstance(it.before, list) and is_blank(it.after)}
    return any(it.path in gained for it in rest if isinstance(it.after, list))


def _flipped(lost: list[Difference]) -> bool:
    return any(not is_blank(it.before) for it in lost)


def _did_not_stick(symptom: Symptom) -> Finding:
    text: Text = (
        f"The apply set {symptom.name} to ",
        symptom.brief(symptom.wanted),
        ", but it is still ",
        symptom.brief(symptom.before),
        ": the write did not stick.",
        *remainder(symptom),
    )
    fix = "The provider does not send this change, or the service ignores it. Make it by other means, or replace the "
    return Finding("not-persisted", text, (fix + "resource. ignore_changes would only hide it.",), helps=False)


def _server_default(symptom: Symptom, doubtful: bool) -> Finding:
    text: Text = (
        f"The service fills in {symptom.name} as ",
        symptom.brief(symptom.before),
        ", and the plan tries to take out what the configuration does not say. No applied plan asked for it.",
        *remainder(symptom),
        _MAYBE_OUTSIDE if doubtful else "",
    )
    fix = (f"Spell out the default: write {symptom.name} as ", symptom.brief(symptom.before), ".")
    return Finding("server-default", text, fix, helps=False)


def _dropped(symptom: Symptom, doubtful: bool) -> Finding:
    text: Text = (
        f"{symptom.name} was applied as ",
        symptom.brief(symptom.wanted),
        " but reads back as ",
        symptom.brief(symptom.before),
        ", so the write cannot be verified.",
        *remainder(symptom),
    )
    if sibling := _sibling(symptom):
        text += (f" The value turns up in {sibling} instead.",)
        return Finding("not-persisted", text, (f"Set {sibling} instead of {symptom.name}.",), helps=False)
    fix = "Check whether the service has it. If it ignores the setting here, take that out of the configuration; "
    fix += "if it has it, report the missing read to the provider."
    return Finding("not-persisted", (*text, _MAYBE_OUTSIDE if doubtful else ""), (fix,), helps=False)


def _sibling(symptom: Symptom) -> str | None:
    resource = symptom.inquiry.before(symptom.entry)
    lost = {term for it in symptom.comparison.rest for term in terms(it.after) if len(term) > 3}
    if not lost or not isinstance(resource, dict) or isinstance(symptom.path[-1], Key):
        return None
    unset = (it for it in resource if not symptom.inquiry.configuration.origin(symptom.address, (it,)).written)
    return next((it for it in unset if it != symptom.path[0] and lost <= set(terms(resource[it]))), None)


def _overridden(symptom: Symptom, how: str | None) -> Finding:
    text: Text = (
        f"{symptom.name} was applied as ",
        symptom.brief(symptom.wanted),
        " but the service holds ",
        symptom.brief(symptom.before),
        f", which means something else{f': it was {how}' if how else ''}.",
        *remainder(symptom),
    )
    fix = ("Stay within what the service allows: if it will do, write ", symptom.brief(symptom.before), ".")
    return Finding("value-overridden", text, fix, helps=False)


def _alteration(symptom: Symptom) -> str | None:
    """The marks that a service leaves and a person rarely does."""
    if symptom.comparison.reordered:
        return "reordered, and here order probably counts"
    rest = symptom.comparison.rest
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
            return None if symptom.drifted or parse is instant else "clamped, rounded or renumbered"
    if wanted.startswith(remote.removesuffix("...")) and (len(remote) >= 8 or not symptom.drifted):
        return "truncated"
    return "extended to a full version" if remote.startswith(f"{wanted}.") else None


def _text(value: Value) -> str:
    return value if isinstance(value, str) else "" if is_blank(value) else canonical(value)
