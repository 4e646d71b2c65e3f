"""Recognises changes that services often make to a value and people rarely do. Each is a hint, and no proof."""

import re

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import is_blank
from store.drift.equivalence.amounts import duration, instant, number, quantity
from store.values.diff import Difference
from store.values.equality import canonical
from store.values.model import Value

_MASK = re.compile(
    r".{0,12}(?:[*•●]{3,}|[xX]{6,}).{0,8}|[*•●]+|[<\[(_*]*(?:redacted|hidden|masked|sensitive|encrypted|secret)[>\])_*]*",
    re.IGNORECASE,
)
_MASKED_PART = re.compile(r"\*{3,}|x{5,}|X{5,}|[<\[]?(?:REDACTED|redacted)[>\]]?")
_WORD = re.compile(r"[^\W_]+")
_LONGEST_CHOICE = 200


def is_masked(differences: list[Difference]) -> bool:
    written = [it for it in differences if not is_blank(it.after)]
    return bool(written) and all(_is_mask_of(it.before, it.after) for it in written)


def _is_mask_of(remote: Value, wanted: Value) -> bool:
    """Tell whether the service masked all of the value or a part, such as the password in a connection string."""
    if not isinstance(remote, str):
        return False
    start, *between = _MASKED_PART.split(remote)
    if between and isinstance(wanted, str) and wanted.startswith(start) and wanted.endswith(between[-1]):
        return True
    # A lone star is a wildcard.
    return remote != "*" and _MASK.fullmatch(remote) is not None


def alteration(change: AttributeChange) -> str | None:
    if change.comparison.reordered:
        return "reordered"
    remote, wanted = _texts(change)
    if not remote or not wanted:
        return None
    for parse in (number, quantity, duration, instant):
        got, sent = parse(remote), parse(wanted)
        if got is not None and sent is not None:
            if abs(got - sent) < 1 and got.denominator < sent.denominator:
                return "rounded"
            if got == -1:
                return "like the service's marker for none"
            return None if change.drifted or parse is instant else "clamped, rounded or renumbered"
    if wanted.startswith(remote.removesuffix("...")) and (len(remote) >= 8 or not change.drifted):
        return "truncated"
    return None


def is_another_choice(change: AttributeChange) -> bool:
    """Tell whether one word was exchanged for another that is no short form of it, as a zone or a size may be."""
    remote, wanted = _texts(change)
    if max(len(remote), len(wanted)) > _LONGEST_CHOICE or _WORD.sub("", remote) != _WORD.sub("", wanted):
        return False
    words = zip(_WORD.findall(remote.lower()), _WORD.findall(wanted.lower()), strict=False)
    swapped = [sorted(pair, key=len) for pair in words if pair[0] != pair[1]]
    return len(swapped) == 1 and not _abbreviates(*swapped[0])


def _abbreviates(short: str, long: str) -> bool:
    letters = iter(long)
    return short[0] == long[0] and all(letter in letters for letter in short)


def _texts(change: AttributeChange) -> tuple[str, str]:
    rest = change.comparison.rest
    return (_text(rest[0].before), _text(rest[0].after)) if len(rest) == 1 else ("", "")


def _text(value: Value) -> str:
    return value if isinstance(value, str) else "" if is_blank(value) else canonical(value)
