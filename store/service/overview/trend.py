"""How many findings were open on each of the last days, by severity."""

from datetime import date, datetime, time, timedelta
from itertools import accumulate

from store.drift.severity_levels import SEVERITIES, UNRATED
from store.log.reading import position_before
from store.projections.findings import open_findings
from store.projections.tables import LIVE
from store.service import clock
from store.service.access import Principal
from store.service.overview.episodes import Episode, episodes_after
from store.service.store import Store


def open_by_day(store: Store, by: Principal, days: int) -> dict[date, dict[str, int]]:
    """A finding counts on each day (in UTC) on which it was open at all, muted or not, with its latest severity."""
    now = clock.now()
    first = now.date() - timedelta(days - 1)
    with store.database.read() as connection:
        start = position_before(connection, datetime.combine(first, time(), now.tzinfo))
        episodes = episodes_after(connection, by, "*", start, with_starts=False)
        still_open = {it.record.id: it for it in open_findings(connection, by.within(LIVE.findings.c.stack, "*"))}
    for episode in episodes:
        if not episode.resolved and (finding := still_open.pop(episode.record.id, None)):
            episode.record = finding.record
    # What was open all the while has no event in the period.
    episodes += [Episode(it.stack, it.record) for it in still_open.values()]
    steps = {severity: [0] * (days + 1) for severity in (*SEVERITIES, UNRATED)}
    counted_until: dict[str, int] = {}
    for it in episodes:
        # One that came back on the day that it went is still one finding on that day.
        begin = max((it.opened.date() - first).days if it.opened else 0, counted_until.get(it.record.id, 0))
        end = counted_until[it.record.id] = min((it.resolved.date() - first).days + 1, days) if it.resolved else days
        if begin < end:
            steps[it.record.severity or UNRATED][begin] += 1
            steps[it.record.severity or UNRATED][end] -= 1
    totals = {severity: list(accumulate(it)) for severity, it in steps.items()}
    return {first + timedelta(day): {severity: it[day] for severity, it in totals.items()} for day in range(days)}
