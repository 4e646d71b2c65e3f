"""Compares what a plan shows with the open findings, to say which opened, changed and resolved."""

from collections.abc import Container
from dataclasses import dataclass, field

from msgspec.structs import replace

from store.drift.changes.blanks import alike
from store.drift.context import PlanContext
from store.drift.evidence import Evidence, PriorFinding
from store.drift.findings import Diagnosis, Subject
from store.drift.severity import worst_first
from store.drift.verdicts import Situation
from store.values.equality import same
from store.values.paths import parse_path, value_at
from store.values.text import ForeignName


@dataclass
class Transitions:
    # Every finding that the plan shows, new or not.
    shown: list[Diagnosis] = field(default_factory=list)
    opened: list[Subject] = field(default_factory=list)
    changed: list[Subject] = field(default_factory=list)
    resolved: list[Subject] = field(default_factory=list)
    # What resolved went with no apply and no edit between, as with eventual consistency.
    transient: bool = False


def transitions(
    shown: list[Diagnosis], gone: list[PriorFinding], evidence: Evidence, situation: Situation
) -> Transitions:
    known = {it.subject: it for it in evidence.earlier}
    result = Transitions(resolved=[it.subject for it in gone])
    result.transient = situation.incomparable is None and not any(it.applies_since for it in gone)
    for found in worst_first(shown):
        earlier = known.get(found.subject)
        was = earlier if earlier and earlier.open else None
        survived = _applies_survived(found, earlier, follows_apply=_follows_apply(found, situation))
        confirmed = was is not None or not evidence.confirm
        result.shown.append(replace(found, applies_survived=survived, confirmed=confirmed))
        if was is None or not was.confirmed:
            result.opened += [found.subject] * confirmed
        elif _is_news(found, was):
            result.changed.append(found.subject)
    return result


def _follows_apply(found: Diagnosis, situation: Situation) -> bool:
    """Tell whether the finding has survived an apply.

    Drift that came after a clean read, or by another's apply, has not.
    """
    is_untried = found.clean_since_apply or found.cause == "applied-elsewhere" or situation.incomparable
    return situation.follows not in ("empty plan", "revert") and not is_untried


def _applies_survived(found: Diagnosis, earlier: PriorFinding | None, *, follows_apply: bool) -> int:
    if earlier is None:
        return int(follows_apply and found.planned)
    applies = earlier.applies_since
    return earlier.applies_survived + (applies if earlier.open else int(follows_apply and applies > 0))


def _is_news(found: Diagnosis, was: PriorFinding) -> bool:
    """Tell whether a finding changed enough to alert again.

    A growing count, a moving timestamp or a newer rule's reading of the same values does not.
    """
    unmoved = found.planned == was.planned and same(found.before, was.before) and same(found.after, was.after)
    if unmoved and not (was.rule and was.applies_since):
        return False
    if not unmoved and found.severity == "high" and was.severity in ("medium", "low"):
        return True
    if (found.cause, found.planned, found.replaces) != (was.cause, was.planned, was.replaces):
        return True
    now, then = (found.before, was.before) if found.planned else (found.after, was.after)
    return found.cause in ("changed-outside", "applied-elsewhere") and bool(found.path) and not same(now, then)


def is_over(finding: PriorFinding, work: Container[str], evidence: Evidence, situation: Situation) -> bool:
    """Tell whether a finding that a complete plan no longer shows is resolved.

    An ownership conflict alternates, so it needs more proof.
    """
    if finding.cause != "ownership-conflict" or finding.owner is None:
        return True
    stack, address = finding.owner.reveal() if isinstance(finding.owner, ForeignName) else ("", finding.owner)
    if not stack or situation.destroy:
        return finding.address not in work and address not in work
    rival = evidence.rivals.get(stack)
    if finding.address in work or rival is None:
        return False
    return rival.work is not None and address not in rival.work if rival.has_replanned else not rival.has_state


def is_still_there(finding: PriorFinding, context: PlanContext) -> bool:
    """Tell whether a change from outside remains. A failed apply may have saved it to the state without undoing it."""
    resource = context.refreshed.get(finding.address)
    if resource is None or not finding.path or finding.cause != "changed-outside":
        return False
    path = parse_path(finding.path)
    is_held = alike(value_at(resource.value(context.schemas), path), finding.before)
    return is_held and context.is_planned(finding.address, path)


def has_gone_back(finding: PriorFinding, context: PlanContext) -> bool:
    """Tell whether the refresh no longer finds the change from outside.

    Any plan that covers the resource can show that.
    """
    plan, address = context.plan, finding.address
    if plan.targeted and address not in context.changes and context.entry_in(plan.unchanged, address) is None:
        return False
    resource = context.refreshed.get(address)
    if not finding.path:
        return (resource is not None) == (finding.before is None) and finding.before != finding.after
    if resource is None or plan.mode != "normal":
        # The finding for the deletion takes over from those for the attributes.
        return resource is None and address in context.drift
    now = value_at(resource.value(context.schemas), parse_path(finding.path))
    return not alike(now, finding.before) and (finding.applies_since > 0 or alike(now, finding.after))
