"""How much a finding matters. A provider file's `severity` entry decides, or else the first row here that fits.

A reason goes into events, so it holds no value.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from store.drift.causes import Cause
from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.exposure import exposure
from store.drift.equivalence.traits import guessed, words
from store.drift.findings import Diagnosis
from store.drift.providers.patterns import names_of
from store.drift.severity_levels import Severity, level
from store.values.model import has_unknown

_DESCRIPTIVE = guessed("descriptive")
# With these, what exists is not what the source says. With the others, the source or an input is what moved.
_DEPARTURES = (
    "changed-outside",
    "applied-elsewhere",
    "unexplained",
    "not-persisted",
    "value-overridden",
    "server-default",
)
_HARMLESS: dict[Cause, str] = {
    "normalization": "Only the spelling differs.",
    "server-default": "The service only filled in a default.",
    "phantom-change": "Nothing really differs.",
    "set-with-computed": "Nothing really differs.",
}


class Rating(NamedTuple):
    severity: Severity
    reason: str


REPLACED = Rating("high", "Applying the plan destroys the resource and makes a new one.")


def rate(change: AttributeChange, cause: Cause, *, replaces: bool) -> Rating:
    if stated := _stated(change, cause):
        return stated
    if replaces:
        return REPLACED
    rows = (row(change, cause) for row in _ROWS)
    return next(filter(None, rows), Rating("medium", "A setting is not what it should be."))


def is_replaced_for(change: AttributeChange) -> bool:
    """Tell whether this change may be why the resource is replaced.

    A plan may name no attribute for a replacement, or one that is only unknown because of it.
    """
    planned = change.entry.change
    unnamed = not planned.forcing_paths or has_unknown(change.after)
    return change.forces_replacement or (planned.action == "replace" and unnamed)


def worst_first(found: Sequence[Diagnosis]) -> list[Diagnosis]:
    """Sort the findings by severity.

    A root cause is as severe as the worst that it causes, and those stay behind it.
    """
    rated = {it.subject: it for it in found}
    for it in found:
        if it.root and (root := rated.get(it.root)) and level(it.severity) < level(root.severity):
            reason = f"{it.address} follows from it. {it.severity_reason}"
            rated[it.root] = replace(root, severity=it.severity, severity_reason=reason)
    return sorted(rated.values(), key=lambda it: level((rated.get(it.root or it.subject) or it).severity))


def _stated(change: AttributeChange, cause: Cause) -> Rating | None:
    """Return the severity that a provider file gives.

    An entry must cover the attribute, or every part of it that differs. Of several parts, the worst counts.
    """

    def at(names: tuple[str, ...]) -> Rating | None:
        fitting = (it for it in change.facts.stating("severity", names) if cause in (it.causes or (cause,)))
        return next((Rating(it.severity, it.why) for it in fitting if it.severity), None)

    if not change.facts:
        return None
    if whole := at(names_of(change.path)):
        return whole
    parts = [at(leaf.names) for leaf in change.leaves] if change.path else []
    worst = min(filter(None, parts), key=lambda it: level(it.severity), default=None)
    return worst if worst and (all(parts) or worst.severity == "high") else None


def _deletion(change: AttributeChange, cause: Cause) -> Rating | None:
    if change.path or not change.entry.type or cause == "plan-mismatch":
        return None
    action = change.entry.change.action
    # A provider drops a resource that is due for renewal, which is what it was asked to do.
    renewed = cause in ("input-changed", "volatile-value")
    lost = action == "create" and not renewed and change.context.is_missing(change.address)
    if cause == "deleted-outside" or lost:
        return Rating("high", "The object is gone.")
    return Rating("high", "Applying the plan deletes the resource.") if action == "delete" else None


def _access(change: AttributeChange, cause: Cause) -> Rating | None:
    # A setting that the service never returns only seems to be switched off.
    if not change.path or cause not in _DEPARTURES or change.stated("never_read_back"):
        return None
    if (wider := exposure(change)) is None:
        return None
    what = "Access is wider" if wider.kind == "grants" else "Protection is weaker"
    if wider.entry:
        return Rating("high", f"{what} than it should be. {wider.entry.why}")
    if cause == "server-default":
        return Rating("medium", "The service filled in a default that may bear on access, to guess from its name.")
    return Rating("high", f"{what} than it should be, to guess from the attribute's name or value.")


def _harmless(_: AttributeChange, cause: Cause) -> Rating | None:
    return Rating("low", _HARMLESS[cause]) if cause in _HARMLESS else None


def _descriptive(change: AttributeChange, cause: Cause) -> Rating | None:
    def describes(names: tuple[str, ...]) -> bool:
        # A selector's labels choose what a resource acts on.
        selects = any({"selector", "match"} & set(words(name)) for name in names)
        return not selects and any(_DESCRIPTIVE.intersection(words(it.removesuffix("_all"))[-1:]) for it in names)

    if not change.path or cause == "plan-mismatch" or change.traits().stored_text:
        return None
    parts = [leaf.names for leaf in change.leaves] or [names_of(change.path)]
    return Rating("low", "Only a tag, a label or a description differs.") if all(map(describes, parts)) else None


def _by_cause(change: AttributeChange, cause: Cause) -> Rating | None:
    if cause == "plan-mismatch":
        return Rating("medium", "It makes the apply fail.")
    if cause == "ownership-conflict":
        return Rating("medium", "Each apply undoes what another resource set.")
    if cause == "knock-on":
        return Rating("low", "It only follows from another change, and destroys nothing.")
    if not change.entry.type:
        return Rating("low", "Only an output differs.")
    if cause in ("late-computed", "volatile-value", "input-changed"):
        return Rating("medium", "The next apply acts on it, and destroys nothing.")
    return None


_ROWS: tuple[Callable[[AttributeChange, Cause], Rating | None], ...] = (
    _deletion,
    _access,
    _harmless,
    _descriptive,
    _by_cause,
)
