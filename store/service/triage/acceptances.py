"""What was accepted in a stack, and by which acceptance that is still in force."""

from collections.abc import Iterable, Iterator, Sequence

from store.drift.causes import CAUSES
from store.events import types
from store.events.envelope import SEVERAL_STACKS, LogEvent
from store.events.tracked_findings import TrackedFinding, news
from store.log.reading import of_types, scan_back
from store.projections.tables import LIVE
from store.service.store import Store
from store.service.triage.mutes import in_force


def accepted_drift(
    store: Store, stack: str, known: Sequence[TrackedFinding], undone: Iterable[types.FindingRecord]
) -> Iterator[tuple[types.FindingRecord, LogEvent]]:
    """Each finding as it was accepted. A perpetual diff is left out, since no apply undoes it."""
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


def _acceptance_before(store: Store, position: int) -> int:
    """An acceptance and the resolutions that it causes are appended together."""
    with store.database.read() as connection:
        return next(scan_back(connection, position, of_types(("finding.accepted",)))).position
