"""The three severities, their order, and the words that every surface uses. Release 0.1 stored none."""

from collections.abc import Iterable
from typing import Literal

Severity = Literal["high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")
UNRATED = "unrated"

_LEVELS: dict[str | None, int] = {"high": 0, "medium": 2, "low": 3}


def level(severity: str | None) -> int:
    """Return a key that sorts the worst first.

    A finding with no severity may be high, so it precedes the medium ones.
    """
    return _LEVELS.get(severity, 1)


def reaches(severity: str | None, least: str | None) -> bool:
    """Tell whether a severity is at least `least`. No filter drops a finding that has no severity."""
    return least is None or severity not in _LEVELS or level(severity) <= level(least)


def worst(severities: Iterable[str | None]) -> str | None:
    """Return the worst of the severities, or None if there are none."""
    return min((it or UNRATED for it in severities), key=level, default=None)


def severity_note(severity: str | None, reason: str | None) -> str:
    return f"Severity: {severity}. {reason or ''}".rstrip() if severity else ""


def headline(verdict: str, open_findings: int) -> str:
    """Word a verdict for display.

    An empty plan says nothing of drift that no plan undoes, and `pending` nothing of drift that was there from the
    start, so those come with the count of open findings.
    """
    if verdict not in ("converged", "pending") or not open_findings:
        return verdict
    return f"{verdict}, with {open_findings} open finding{'s' * (open_findings > 1)}"
