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


def stacks_worst_first(store: Store, by: Principal, glob: str) -> list[Stack]:
    listing = list_stacks(store, by, StackQuery(stack=glob, limit=MAX_PAGE))
    stacks = listing.stacks
    while listing.next:
        listing = list_stacks(store, by, StackQuery(stack=glob, limit=MAX_PAGE, after=listing.next))
        stacks += listing.stacks

    def badness(stack: Stack) -> tuple[int, ...]:
        findings, commits = stack.open_findings, stack.unapplied_commits or 0
        verdict = _WORST_FIRST.index(stack.verdict)
        return not findings, level(stack.severity), not stack.conditions, verdict, -findings, -commits

    return sorted(stacks, key=badness)


def problems(store: Store, by: Principal, glob: str) -> dict[Problem, list[TrackedFinding]]:
    """Group open findings, the worst and then the most widespread first. A follower is counted under its root."""
    mutes = Mutes(store)
    groups: dict[Problem, list[TrackedFinding]] = defaultdict(list)
    with store.database.read() as connection:
        for finding in open_findings(connection, by.within(LIVE.findings.c.stack, glob)):
            record = finding.record
            if record.root is None and status_of(finding, mutes) == "open":
                attribute = record.path.partition(".")[0].partition("[")[0]
                groups[Problem(record.provider, record.resource_type, attribute)].append(finding)

    def reach(findings: list[TrackedFinding]) -> tuple[int, int, bool, int]:
        worst, stacks = min(level(it.record.severity) for it in findings), {it.stack for it in findings}
        return -worst, len(stacks), any(it.record.replaces for it in findings), len(findings)

    for findings in groups.values():
        findings.sort(key=lambda it: level(it.record.severity))
    return dict(sorted(groups.items(), key=lambda group: reach(group[1]), reverse=True))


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
