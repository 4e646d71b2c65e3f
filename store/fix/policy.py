"""Which remedies may be written into the source without being asked for."""

from typing import Any

from store.contract.findings import Finding, Remedy
from store.drift.causes import FROM_OUTSIDE
from store.values.redaction import hides_secret

VALUE_ACTIONS = ("set", "unset", "move")
STRUCTURAL_ACTIONS = ("ignore", "forget", "import", "stabilise", "encode")


def edits_source(remedy: Remedy) -> bool:
    return remedy.action in VALUE_ACTIONS + STRUCTURAL_ACTIONS


def objection(finding: Finding, remedy: Remedy, *, named: bool, adopt: bool) -> str | None:
    """Return why the remedy is not to be tried, or None if it may be."""
    # A volatile value can be kept in the state without being written out.
    if _holds_secret(remedy.value) and remedy.action != "stabilise":
        where = f"at {finding.source}" if finding.source else "where its secret comes from"
        return f"The value is a secret, which is never written to a file. Set {remedy.path} {where}."
    if named:
        return None
    if remedy.widens:
        return f"What was found widens access, so it is adopted only by name: {by_name(finding)}."
    if remedy.action == "ignore":
        hides = f"`ignore_changes` would hide every later change to {remedy.path}"
        return None if remedy.prescribed else f"{hides}, so it is written only by name: {by_name(finding)}."
    if (remedy.adopts or finding.cause in FROM_OUTSIDE) and not adopt:
        return f"Writing what was found into the source is your choice. Make it with {by_name(finding)} or --adopt."
    return None


def by_name(finding: Finding) -> str:
    return f"`driftlog fix {finding.id}`"


def _holds_secret(shown: Any) -> bool:
    """The daemon sends a fingerprint in place of a secret value or key."""
    if isinstance(shown, dict):
        return hides_secret(shown) or any(map(_holds_secret, shown.values()))
    return isinstance(shown, list) and any(map(_holds_secret, shown))
