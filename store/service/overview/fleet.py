"""All stacks at a glance, and their findings grouped so that one provider's bug reads as one problem."""

from collections import defaultdict
from typing import NamedTuple

import sqlalchemy as sa
from msgspec.structs import asdict

from store.contract.findings import EventFinding
from store.contract.stacks import Stack
from store.drift.severity_levels import level
from store.events.envelope import iso
from store.events.tracked_findings import TrackedFinding
from store.events.types import PlanJudged
from store.log.tables import refusals
from store.projections.findings import open_findings
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import MAX_PAGE
from store.service.overview.stacks import StackQuery, list_stacks
from store.service.store import Store
from store.service.triage.finding_view import show_records
from store.service.triage.findings import status_of
from store.service.triage.mutes import Mutes

_WORST_FIRST = (
    "apply-failed",
    "not-converged",
    "external-drift",
    "partial",
    "pending",
    "inconclusive",
    None,
    "converged",
)
_PLANS_SEARCHED = 60


class Problem(NamedTuple):
    provider: str
    resource_type: str
    attribute: str


class Sighting(EventFinding, frozen=True, kw_only=True):
    """One plan showed the finding with these values, at this time and with this verdict."""

    time: str
    verdict: str


class FleetStack(NamedTuple):
    stack: Stack
    # The backend refused a request, and no state has been written since.
    is_refused: bool

    @property
    def has_failed(self) -> bool:
        return apply_has_failed(self.stack)

    @property
    def needs_attention(self) -> bool:
        return self.has_failed or self.is_refused or bool(self.stack.conditions)


class ProblemFindings(NamedTuple):
    open: list[TrackedFinding]
    muted: list[TrackedFinding]


def apply_has_failed(stack: Stack) -> bool:
    """A failed apply that no plan has followed has raised its condition, and has no verdict yet."""
    return stack.verdict == "apply-failed" or any(it.type == "apply.failed" for it in stack.conditions)


def stacks_worst_first(store: Store, by: Principal) -> list[FleetStack]:
    """A failed apply and a refused write may have left resources that no state holds, so they lead."""
    listing = list_stacks(store, by, StackQuery(limit=MAX_PAGE))
    stacks = listing.stacks
    while listing.next:
        listing = list_stacks(store, by, StackQuery(limit=MAX_PAGE, after=listing.next))
        stacks += listing.stacks

    def badness(it: FleetStack) -> tuple[int, ...]:
        stack = it.stack
        findings, commits, verdict = (
            stack.open_findings,
            stack.unapplied_commits or 0,
            _WORST_FIRST.index(stack.verdict),
        )
        urgency = not it.has_failed, not it.is_refused, not findings, level(stack.severity), not stack.conditions
        return *urgency, verdict, -findings, -commits

    return sorted((FleetStack(it, is_still_refused(store, it)) for it in stacks), key=badness)


def is_still_refused(store: Store, stack: Stack) -> bool:
    if stack.refusal is None:
        return False
    written = store.stack(stack.name).state_position
    return stack.refusal.time > max(iso(store.event(written).time) if written else "", stack.last_apply or "")


def problems(store: Store, by: Principal) -> dict[Problem, ProblemFindings]:
    """Group unresolved findings, the worst and then the most widespread first, and those that are all muted last.

    A follower is counted under its root, unless it is open and its root is not.
    """
    mutes = Mutes(store)
    with store.database.read() as connection:
        findings = list(open_findings(connection, by.within(LIVE.findings.c.stack, "*")))
    statuses = {it.record.id: status_of(it, mutes) for it in findings}
    groups: dict[Problem, ProblemFindings] = defaultdict(lambda: ProblemFindings([], []))
    for finding in sorted(findings, key=lambda it: level(it.record.severity)):
        record, status = finding.record, statuses[finding.record.id]
        if statuses.get(record.root or "") not in ("open", status):
            group = groups[
                Problem(record.provider, record.resource_type, record.path.partition(".")[0].partition("[")[0])
            ]
            (group.open if status == "open" else group.muted).append(finding)

    def reach(group: ProblemFindings) -> tuple[bool, int, int, bool, int]:
        findings = group.open or group.muted
        worst, stacks = level(findings[0].record.severity), {it.stack for it in findings}
        return bool(group.open), -worst, len(stacks), any(it.record.replaces for it in findings), len(findings)

    return dict(sorted(groups.items(), key=lambda group: reach(group[1]), reverse=True))


def stack_names(store: Store, by: Principal) -> list[str]:
    """A stack whose first request was refused has only that refusal."""
    names = (sa.select(it).where(by.within(it, "*")) for it in (LIVE.stacks.c.name, refusals.c.stack))
    with store.database.read() as connection:
        return sorted(connection.scalars(sa.union(*names)))


def sightings(store: Store, by: Principal, finding: TrackedFinding, limit: int) -> list[Sighting]:
    """List the finding as recent plans showed it, newest first. Plans that showed the very same count once."""
    runs = LIVE.runs.c
    query = sa.select(runs.judged).where(
        runs.stack == finding.stack, runs.position <= finding.last_plan, runs.kind != "apply", runs.judged > 0
    )
    with store.database.read() as connection:
        positions = connection.scalars(query.order_by(runs.position.desc()).limit(_PLANS_SEARCHED)).all()
    rounds, seen = [], None
    for position in positions:
        event = store.event(position)
        judged = event.data_as(PlanJudged)
        record = next((it for it in judged.findings if it.id == finding.record.id), None)
        if record and (record.detail, record.applies_survived) != seen:
            seen = (record.detail, record.applies_survived)
            [shown] = show_records(store, by, [(finding.stack, record)])
            rounds.append(Sighting(**asdict(shown), time=iso(event.time), verdict=judged.verdict))
        if len(rounds) == limit:
            break
    return rounds
