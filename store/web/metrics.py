"""The store's figures, read from the database when they are asked for, so that every replica gives the same."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily

from store.alerts.outbox import backlog
from store.drift.severity_levels import UNRATED
from store.projections.findings import open_findings
from store.projections.projector import decode_stack
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.clock import now
from store.service.store import Store
from store.service.triage.findings import status_of
from store.service.triage.mutes import Mutes


def gauge(
    name: str, meaning: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float]]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"driftlog_{name}", meaning, labels=labels)
    for values, number in samples:
        family.add_metric(values, number)
    return family


def store_metrics(store: Store, by: Principal) -> Iterator[GaugeMetricFamily]:
    yield from _stack_metrics(store, by)
    yield from _finding_metrics(store, by)
    if "*" in by.stacks:
        pending, failed, oldest = backlog(store)
        yield gauge("log_position", "The newest event's position.", [], [([], store.head())])
        yield gauge(
            "outbox_deliveries", "Undelivered alerts.", ["status"], [(["pending"], pending), (["failed"], failed)]
        )
        yield gauge("outbox_lag_seconds", "The age of the oldest pending alert.", [], [([], oldest or 0)])


def _stack_metrics(store: Store, by: Principal) -> Iterator[GaugeMetricFamily]:
    versions, cursors = LIVE.versions.c, LIVE.index_cursors.c
    indexed = sa.func.coalesce(
        sa.select(cursors.position).where(cursors.stack == LIVE.stacks.c.name).correlate(LIVE.stacks).scalar_subquery(),
        0,
    )
    behind = sa.select(sa.func.count()).where(
        versions.stack == LIVE.stacks.c.name, versions.position > indexed, ~versions.late
    )
    query = sa.select(LIVE.stacks.c.summary, behind.scalar_subquery()).where(
        by.within(LIVE.stacks.c.name, "*"), ~LIVE.stacks.c.retired
    )
    with store.database.read() as connection:
        rows = [(decode_stack(summary), lag) for summary, lag in connection.execute(query)]
    stacks, moment = [stack for stack, _ in rows], now()
    verdicts = [([it.name, it.verdict], 1) for it in stacks if it.verdict]
    yield gauge("verdict", "1 for each stack's last conclusive verdict.", ["stack", "verdict"], verdicts)
    checks = [([it.name], (moment - it.last_check).total_seconds()) for it in stacks if it.last_check]
    yield gauge("check_age_seconds", "The time since a stack's last check.", ["stack"], checks)
    locks = [([it.name], (moment - it.lock.since).total_seconds()) for it in stacks if it.lock]
    yield gauge("lock_age_seconds", "How long a stack's lock has been held.", ["stack"], locks)
    commits = [([it.name, it.commit], 1) for it in stacks if it.commit]
    yield gauge("applied_commit", "1 for the commit that each stack stands at.", ["stack", "commit"], commits)
    waiting = {it.name: it.unapplied_now for it in stacks if it.unapplied_now}
    counts = [([name], it.commits) for name, it in waiting.items()]
    yield gauge("unapplied_commits", "Later commits that change a stack's source.", ["stack"], counts)
    ages = [
        ([name], (moment - datetime.fromisoformat(it.since)).total_seconds())
        for name, it in waiting.items()
        if it.since
    ]
    yield gauge("unapplied_age_seconds", "The age of a stack's oldest unapplied commit.", ["stack"], ages)
    lag = sum(lag for _, lag in rows)
    yield gauge("projection_lag_versions", "State versions that the resource index has yet to read.", [], [([], lag)])


def _finding_metrics(store: Store, by: Principal) -> Iterator[GaugeMetricFamily]:
    mutes = Mutes(store)
    with store.database.read() as connection:
        findings = list(open_findings(connection, by.within(LIVE.findings.c.stack, "*")))
    counts = Counter((it.stack, it.record.cause, status_of(it, mutes)) for it in findings)
    yield gauge("findings", "Unresolved findings.", ["stack", "cause", "status"], counts.items())
    rated = Counter((it.stack, it.record.severity or UNRATED, status_of(it, mutes)) for it in findings)
    yield gauge("findings_by_severity", "Unresolved findings.", ["stack", "severity", "status"], rated.items())
