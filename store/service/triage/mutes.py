"""Which findings are muted or accepted now."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import sqlalchemy as sa
from msgspec.structs import replace

from store.contract.findings import MuteSummary
from store.drift.causes import CAUSES
from store.events import types
from store.events.envelope import SEVERAL_STACKS, LogEvent, iso
from store.events.tracked_findings import TrackedFinding, news
from store.log.bulk import among
from store.log.columns import matches
from store.log.reading import events_at, of_types, scan_back
from store.projections.tables import LIVE
from store.service.clock import now_micros
from store.service.store import Store
from store.terraform.addresses import without_keys


def in_force(store: Store, *conditions: sa.ColumnElement[bool]) -> list[LogEvent]:
    columns = LIVE.mutes.c
    query = sa.select(columns.position, columns.stack).where(
        sa.or_(columns.until.is_(None), columns.until > now_micros()), *conditions
    )
    with store.database.read() as connection:
        stacks: dict[int, str] = dict(connection.execute(query).all())
        events = events_at(connection, stacks)
    return [_under_name(events[position], stacks[position]) for position in sorted(events)]


def _under_name(event: LogEvent, stack: str) -> LogEvent:
    """A mute of one stack follows it through a rename."""
    if event.stack == stack:
        return event
    return replace(event, stack=stack, data=replace(event.data_as(types.FindingMuted), stacks=stack))


class Mutes:
    def __init__(self, store: Store, stacks: Collection[str] | None = None) -> None:
        self._by_stack: dict[str, list[LogEvent]] = defaultdict(list)
        dialect = store.database.engine.dialect
        wanted = [] if stacks is None else [among(dialect, LIVE.mutes.c.stack, [SEVERAL_STACKS, *stacks])]
        for event in in_force(store, *wanted) if stacks is None or stacks else ():
            self._by_stack[event.stack].append(event)

    def covering(self, stack: str, record: types.FindingRecord) -> LogEvent | None:
        return next(self.all_covering(stack, record), None)

    def all_covering(self, stack: str, record: types.FindingRecord) -> Iterator[LogEvent]:
        for event in (*self._by_stack[stack], *self._by_stack[SEVERAL_STACKS]):
            if isinstance(event.data, types.FindingAccepted):
                if event.data.accepted.get(record.id) == news(record):
                    yield event
            elif selects(event.data_as(types.FindingMuted), stack, record):
                yield event


def selects(mute: types.FindingMuted, stack: str, record: types.FindingRecord) -> bool:
    """An address without keys takes in every instance, and a path takes in what lies inside it."""
    if mute.finding:
        return record.id == mute.finding
    return (
        matches(stack, [mute.stacks])
        and matches(record.cause, [mute.cause])
        and any(matches(address, [mute.address]) for address in (record.address, without_keys(record.address)))
        and matches(record.path, [mute.path, f"{mute.path}.*", f"{mute.path}[*"])
    )


def mute_summary(event: LogEvent) -> MuteSummary:
    mute = event.data_as(types.FindingMuted)
    kind = "accept" if isinstance(mute, types.FindingAccepted) else "mute"
    return {
        "id": event.id,
        "kind": kind,
        "reason": mute.reason,
        "until": mute.until,
        "actor": event.actor,
        "time": iso(event.time),
    }


def accepted_drift(
    store: Store, stack: str, known: Sequence[TrackedFinding], undone: Iterable[types.FindingRecord]
) -> Iterator[tuple[types.FindingRecord, LogEvent]]:
    """Yields each finding as it was accepted, with the acceptance.

    A perpetual diff is left out, since no apply undoes it.
    """
    events = in_force(store, LIVE.mutes.c.stack.in_([SEVERAL_STACKS, stack]))
    acceptances = {it.position: it for it in events if isinstance(it.data, types.FindingAccepted)}
    if not acceptances:
        return
    covering = {
        named: event
        for event in acceptances.values()
        for named in event.data_as(types.FindingAccepted).accepted.items()
    }
    lasting = {it.record.id for it in known if _outlasts_an_apply(it.record)}
    for record in (*(it.record for it in known if it.open), *undone):
        if (event := covering.get((record.id, news(record)))) and lasting.isdisjoint((record.id, record.root)):
            yield record, event
    resolutions = {it.accepted_at for it in known if it.accepted_at}
    causes = {position: acceptances.get(_acceptance_before(store, position)) for position in resolutions}
    for finding in known:
        if finding.accepted and finding.accepted_at and (event := causes[finding.accepted_at]):
            yield finding.accepted, event


def _outlasts_an_apply(record: types.FindingRecord) -> bool:
    """In a conflict the other owner's value really is undone, until that owner applies again."""
    return record.planned and CAUSES[record.cause].perpetual and record.cause != "ownership-conflict"


def acceptance_of(store: Store, finding: TrackedFinding) -> MuteSummary | None:
    """Return the acceptance that resolved a finding, whether or not it has been lifted since."""
    if finding.open or finding.resolution != "accepted" or not finding.accepted_at:
        return None
    return mute_summary(store.event(_acceptance_before(store, finding.accepted_at)))


def _acceptance_before(store: Store, position: int) -> int:
    """An acceptance and the resolutions that it causes are appended together."""
    with store.database.read() as connection:
        return next(scan_back(connection, position, of_types(("finding.accepted",)))).position
