"""Numbers, durations, quantities, instants and versions, parsed exactly.

Each `same_` function answers None unless it can read both texts.
"""

import re
from datetime import UTC, datetime
from fractions import Fraction

from store.drift.equivalence.traits import AttributeTraits, vocabulary

_LONGEST = 200
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_PLAIN = re.compile(rf"[+-]?(?!0\d){_NUMBER}(?:[eE][+-]?\d{{1,2}})?", re.ASCII)
_PART = re.compile(rf"({_NUMBER}) ?([a-zµ]+)[, ]*", re.ASCII)
_ISO_DURATION = re.compile(rf"P(?=.)(?:0Y)?(?:0M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:({_NUMBER})S)?)?")
_CLOCK = re.compile(r"(?:(\d+)\.)?(\d+):(\d\d):(\d\d)")
_QUANTITY = re.compile(rf"({_NUMBER}) ?([A-Za-z]{{0,3}})", re.ASCII)
INSTANT = re.compile(
    r"(\d{4}-\d\d-\d\d)(?:[Tt ](\d\d:\d\d(?::\d\d)?)(\.\d{1,12})? ?([Zz]|UTC|[+-]\d\d(?::?\d\d)?)?(?: UTC)?)?", re.ASCII
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_HTTP_DATE = re.compile(rf"\w{{3}}, (\d\d) ({'|'.join(_MONTHS)}) (\d{{4}}) (\d\d:\d\d:\d\d) (?:GMT|UTC)")
_TIME_OF_DAY = re.compile(r"0?(\d{1,2}:\d\d)(?::00)?")

_SECONDS: dict[str, Fraction] = {
    unit: Fraction(seconds)
    for units, seconds in {
        "ns": "1e-9",
        "us µs": "1e-6",
        "ms millisecond milliseconds": "1e-3",
        "s sec secs second seconds": "1",
        "m min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
        "d day days": "86400",
        "w week weeks": "604800",
    }.items()
    for unit in units.split()
}
_POWERS = "KMGTPE"
_SCALES = {"": Fraction(1), "m": Fraction(1, 1000), "k": Fraction(1000), "B": Fraction(1)}
_SCALES |= {letter: Fraction(1000**power) for power, letter in enumerate(_POWERS, 1)}
_SCALES |= {letter + end: Fraction(1024**power) for power, letter in enumerate(_POWERS, 1) for end in ("i", "iB")}

_FLAGS = (("true", "on", "yes", "1"), ("false", "off", "no", "0"))
_DOTTED = re.compile(r"v?\d+(?:\.\d+)*", re.ASCII)
_PRERELEASE = re.compile(r"(?:alpha|beta|rc|pre|preview|dev|snapshot|nightly)[\d.]*", re.IGNORECASE)


def number(text: str) -> Fraction | None:
    return Fraction(text) if len(text) <= _LONGEST and _PLAIN.fullmatch(text) else None


def same_number(left: str, right: str, traits: AttributeTraits) -> bool | None:
    return _equal(number(left), number(right))


def _equal(one: Fraction | None, other: Fraction | None) -> bool | None:
    return None if one is None or other is None else one == other


def same_flag(left: str, right: str, traits: AttributeTraits) -> bool | None:
    one, other = (next((flag for flag in _FLAGS if text.lower() in flag), None) for text in (left, right))
    return one == other if one and other else None


def duration(text: str) -> Fraction | None:
    """Parse a duration into seconds. Months and years are not read, because they have no fixed length."""
    if len(text) > _LONGEST:
        return None
    for pattern, units in ((_ISO_DURATION, "wdhms"), (_CLOCK, "dhms")):
        if found := pattern.fullmatch(text):
            return Fraction(sum(Fraction(n or 0) * _SECONDS[u] for n, u in zip(found.groups(), units, strict=True)))
    total, at = Fraction(0), 0
    while (part := _PART.match(text, at)) and part[2] in _SECONDS:
        total, at = total + Fraction(part[1]) * _SECONDS[part[2]], part.end()
    return total if 0 < at == len(text) else None


def same_duration(left: str, right: str, traits: AttributeTraits) -> bool | None:
    one, other = duration(left), duration(right)
    if one is not None and other is not None:
        return one == other
    spelled, count = (one, number(right)) if other is None else (other, number(left))
    unit = next((it for it in ("ms", "minute", "hour", "day") if traits.ends_in(vocabulary(it))), "s")
    # A bare number that does not match may be in some other unit.
    return (count is not None and spelled == count * _SECONDS[unit]) or None


def quantity(text: str, byte_base: int = 1000) -> Fraction | None:
    found = _QUANTITY.fullmatch(text) if len(text) <= _LONGEST else None
    if not found:
        return None
    amount, unit = Fraction(found[1]), found[2]
    if len(unit) == 2 and unit[0].upper() in _POWERS and (unit[1] == "B" or (unit[1] == "b" and unit.islower())):
        return amount * Fraction(byte_base) ** (_POWERS.index(unit[0].upper()) + 1)
    return amount * _SCALES[unit] if unit in _SCALES else None


def same_quantity(left: str, right: str, traits: AttributeTraits) -> bool | None:
    if quantity(left) is None or quantity(right) is None:
        return None
    if any(text.isdigit() and number(text) is None for text in (left, right)):
        return None  # A leading zero makes it a code.
    # Services disagree on the size of a GB, so it is taken as binary only against another such unit.
    in_bytes = all(text.lower().endswith("b") and "i" not in text for text in (left, right))
    bases = (1000, 1024) if in_bytes else (1000,)
    return any(quantity(left, base) == quantity(right, base) for base in bases)


def instant(text: str) -> Fraction | None:
    """Parse a time into seconds since the epoch. A time without a zone is taken as UTC."""
    found = INSTANT.fullmatch(_from_http_date(text))
    if not found:
        return None
    day, clock, fraction, zone = found.groups()
    try:
        moment = datetime.fromisoformat(f"{day}T{clock or '00:00'}{zone if zone and zone[0] in '+-' else 'Z'}")
        return int((moment - datetime(1970, 1, 1, tzinfo=UTC)).total_seconds()) + Fraction(f"0{fraction or ''}")
    except (ValueError, OverflowError):
        return None


def _from_http_date(text: str) -> str:
    found = _HTTP_DATE.fullmatch(text)
    return f"{found[3]}-{_MONTHS.index(found[2]) + 1:02}-{found[1]}T{found[4]}Z" if found else text


def same_instant(left: str, right: str, traits: AttributeTraits) -> bool | None:
    if (clock := _TIME_OF_DAY.fullmatch(left)) and (other_clock := _TIME_OF_DAY.fullmatch(right)):
        return clock[1] == other_clock[1]
    one, other = instant(left), instant(right)
    if one is not None and other is not None:
        return one == other
    spelled, count = (one, number(right)) if other is None else (other, number(left))
    return (spelled is not None and count in (spelled, spelled * 1000)) or None


def same_version(remote: str, wanted: str, traits: AttributeTraits) -> bool | None:
    """Tell whether the remote version completes the configured one, as `15.4-alpine` does `15` or `15-alpine`."""
    full, short = remote.split("-"), wanted.split("-")
    if len(remote) > _LONGEST or not any(map(_DOTTED.fullmatch, short)):
        return None
    if len(short) <= len(full) and all(map(_fills_in, full, short)):
        # What follows may name a build or a platform, but a release candidate is not the release.
        return None if any(map(_PRERELEASE.fullmatch, full[len(short) :])) else True
    dotted = _DOTTED.fullmatch(remote) and _DOTTED.fullmatch(wanted)
    return False if dotted and not _fills_in(wanted, remote) else None


def _fills_in(full: str, short: str) -> bool:
    if not _DOTTED.fullmatch(full):
        return full == short
    return short == "latest" or f"{full.removeprefix('v')}.".startswith(f"{short.removeprefix('v')}.")
