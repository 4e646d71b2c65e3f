"""The digest of a period. It names places and causes and holds no value, so it can go to a whole team."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from statistics import median
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace

from store.contract.digest import Digest, DigestApply, DigestFinding, EndingMute, TimeToResolve, UncheckedStack
from store.drift.severity_levels import SEVERITIES, UNRATED, level
from store.errors import BadRequestError
from store.events import conditions, types
from store.events.envelope import iso
from store.events.stack import StackSummary
from store.log.reading import decoded, events_at, of_types, position_before, scan
from store.projections.findings import findings_by_id, open_findings
from store.projections.projector import decode_stack
from store.projections.renames import former_names
from store.projections.tables import LIVE
from store.service import clock
from store.service.access import Principal
from store.service.fields import MAX_PAGE, Listing, Moment
from store.service.overview.episodes import Episode, episodes_after
from store.service.overview.feed import events_of_stacks
from store.service.store import Store
from store.service.stored.secrets import Redactors
from store.service.triage.findings import status_of
from store.service.triage.mutes import Mutes
from store.service.triage.muting import MuteQuery, list_mutes
from store.values.paths import place_of

WEEK = timedelta(days=7)
LONGEST_PERIOD = timedelta(days=732)
_GONE_BY_ITSELF_OR_FIXED = ("fixed", "transient")


class DigestQuery(Listing, frozen=True, kw_only=True):
    """`since` is a week ago by default, and `limit` is for each list."""

    since: Moment | None = None


def get_digest(store: Store, by: Principal, wanted: DigestQuery) -> Digest:
    now = clock.now()
    since = wanted.since or now - WEEK
    if not now - LONGEST_PERIOD <= since <= now:
        raise BadRequestError(f"`since` must be in the past, and at most {LONGEST_PERIOD.days} days ago")
    mutes, redactors = Mutes(store), Redactors(store)
    with store.database.read() as connection:
        start = position_before(connection, since)
        query = sa.select(LIVE.stacks.c.summary).where(by.within(LIVE.stacks.c.name, wanted.stack))
        stacks = {it.name: it for it in map(decode_stack, connection.scalars(query.order_by(LIVE.stacks.c.name)))}
        # What waited for a second plan and never got one was not announced, and is no news here either.
        episodes = episodes_after(connection, by, wanted.stack, start)
        episodes = [it for it in episodes if it.record.confirmed and it.stack in stacks]
        tracked = findings_by_id(connection, (it.record.id for it in episodes))
        still_open = list(open_findings(connection, by.within(LIVE.findings.c.stack, wanted.stack)))
        applies = [*_wayward_applies(connection, by, wanted.stack, stacks, start)]
        not_checked = [*_not_checked(connection, stacks, start)]

    def shown(episode: Episode, time: datetime, **more: Any) -> DigestFinding:
        record, scrub = episode.record, redactors.of(episode.stack).address
        return DigestFinding(
            id=record.id,
            stack=episode.stack,
            address=scrub(record.address),
            path=scrub(record.path),
            cause=record.cause,
            certainty=record.certainty,
            severity=record.severity,
            status=status_of(tracked[record.id], mutes),
            time=iso(time),
            **more,
        )

    opened = [shown(it, it.opened) for it in episodes if it.opened and it.opened >= since]
    resolved = [
        shown(it, it.resolved, resolution=it.resolution, seconds_open=_seconds_open(it))
        for it in episodes
        if it.resolved
    ]
    repeats = {it.id: replace(it, times=tracked[it.id].returns + 1) for it in opened if tracked[it.id].returns}
    applies.sort(key=lambda it: it.time, reverse=True)
    lists: dict[str, list[Any]] = {
        "opened": sorted(opened, key=lambda it: (it.status != "open", level(it.severity))),
        "resolved": sorted(resolved, key=lambda it: -(it.seconds_open or 0)),
        "repeat_offenders": sorted(repeats.values(), key=lambda it: (-(it.times or 0), level(it.severity))),
        "failed_applies": [it for it in applies if it.status != "unrecorded"],
        "unrecorded_applies": [it for it in applies if it.status == "unrecorded"],
        "not_checked": not_checked,
        "mutes_ending": _mutes_ending(store, by, wanted.stack, now + max(now - since, WEEK), redactors),
    }
    severities = Counter(it.record.severity or UNRATED for it in still_open if status_of(it, mutes) == "open")
    return Digest(
        since=iso(since),
        until=iso(now),
        stacks=sum(not it.is_retired for it in stacks.values()),
        open={name: severities[name] for name in (*SEVERITIES, UNRATED)},
        totals={name: len(items) for name, items in lists.items()},
        time_to_resolve=_time_to_resolve(resolved),
        **{name: items[: wanted.limit] for name, items in lists.items()},
    )


def _seconds_open(episode: Episode) -> float | None:
    return (
        round((episode.resolved - episode.opened).total_seconds(), 3) if episode.opened and episode.resolved else None
    )


def _time_to_resolve(resolved: list[DigestFinding]) -> TimeToResolve | None:
    times = [
        it.seconds_open for it in resolved if it.seconds_open is not None and it.resolution in _GONE_BY_ITSELF_OR_FIXED
    ]
    return (
        TimeToResolve(findings=len(times), median_seconds=median(times), longest_seconds=max(times)) if times else None
    )


def _wayward_applies(
    connection: sa.Connection, by: Principal, glob: str, stacks: dict[str, StackSummary], start: int
) -> Iterator[DigestApply]:
    """Where no pipeline ever recorded an apply, a plain one is the usual way and is not listed."""
    runs, former = LIVE.runs.c, former_names(connection)
    unrecorded = sa.select(runs.position).where(runs.position > start, runs.kind == "apply", runs.recorded.is_(None))
    never_recorded = set(connection.scalars(unrecorded))
    kinds = of_types(["apply.recorded", "apply.observed", "apply.unrecorded"])
    seen_by_backend = set()
    for event in map(decoded, scan(connection, start, events_of_stacks(connection, by, glob), kinds)):
        if (stack := stacks.get(former.get(event.stack, event.stack))) is None:
            continue
        apply = DigestApply(stack=stack.name, time=iso(event.time), status="unrecorded")
        match data := event.data:
            case types.ApplyRecorded(status="failed" | "interrupted"):
                yield replace(
                    apply, status=data.status, who=event.actor, run=event.id, commit=data.commit, url=data.url
                )
            case types.ApplyObserved(changed=True):
                seen_by_backend.add((stack.name, data.serial_after))
                if stack.has_pipeline and event.position in never_recorded:
                    yield replace(apply, who=data.who or event.actor, run=event.id)
            case conditions.ApplyUnrecorded() if (stack.name, data.serial_after) not in seen_by_backend:
                yield replace(apply, who=data.who, time=data.seen)


def _not_checked(connection: sa.Connection, stacks: dict[str, StackSummary], start: int) -> Iterator[UncheckedStack]:
    """Only a plan that refreshed the whole stack can find drift. Those never checked come first, then the oldest."""
    last = {name: max(_position(it.last_examined), _position(it.last_complete)) for name, it in stacks.items()}
    stale = sorted(
        (name for name in stacks if last[name] <= start and not stacks[name].is_retired), key=last.__getitem__
    )
    plans = events_at(connection, (last[name] or None for name in stale))
    for name in stale:
        stack, plan = stacks[name], plans.get(last[name])
        told = next((it.reason for kind, it in stack.conditions.items() if kind.startswith("check.")), None)
        why = "Its plans could not tell." if stack.last_judged_at > start else "No plan was recorded."
        yield UncheckedStack(stack=name, last_checked=iso(plan.time) if plan else None, reason=told or why)


def _position(plan: types.PlanRef | None) -> int:
    return plan.position if plan else 0


def _mutes_ending(store: Store, by: Principal, glob: str, horizon: datetime, redactors: Redactors) -> list[EndingMute]:
    mutes = list_mutes(store, by, MuteQuery(stack=glob, limit=MAX_PAGE)).mutes
    with store.database.read() as connection:
        findings = findings_by_id(connection, (it.finding for it in mutes if it.finding))
    ending = []
    for it in mutes:
        if it.until and datetime.fromisoformat(it.until) <= horizon:
            covers = place_of(it.address, "" if it.path == "*" else it.path)
            if finding := findings.get(it.finding or ""):
                covers = redactors.of(finding.stack).address(place_of(finding.record.address, finding.record.path))
            who = {"actor": it.actor, "reason": it.reason}
            ending.append(EndingMute(id=it.id, kind=it.kind, stack=it.stack, covers=covers, until=it.until, **who))
    return sorted(ending, key=lambda it: it.until)
