"""The chart of open findings, as stacked bars in percent of its box."""

from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

DAYS = 30
_GAP = 0.2


class Bar(NamedTuple):
    severity: str
    x: float
    y: float
    width: float
    height: float


class Chart(NamedTuple):
    bars: list[Bar]
    highest: int
    severities: list[str]
    days: Mapping[date, Mapping[str, int]]


def chart_of(days: Mapping[date, Mapping[str, int]]) -> Chart | None:
    """Return None if nothing was open. The worst severity lies on the axis, where it is easiest to compare."""
    if not (highest := max(sum(counts.values()) for counts in days.values())):
        return None
    bars, step = [], 100 / len(days)
    for number, counts in enumerate(days.values()):
        top = 100.0
        for severity, count in counts.items():
            top -= (height := 100 * count / highest)
            place = (number + _GAP / 2) * step, top, step * (1 - _GAP), height
            bars += [Bar(severity, *(round(it, 2) for it in place))] if count else []
    shown = {bar.severity for bar in bars}
    return Chart(bars, highest, [it for it in next(iter(days.values())) if it in shown], days)
