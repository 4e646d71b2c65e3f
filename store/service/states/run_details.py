"""One run in full: its work and what became of each part, its errors, its replan, and the versions that it wrote."""

from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from store.contract.alerts import WebhookApplyError
from store.contract.changes import PlannedResource
from store.contract.findings import Finding
from store.contract.stacks import Run
from store.contract.states import Version
from store.errors import NotFoundError
from store.events.types import ApplyRecorded, PlanJudged
from store.projections.findings import findings_by_id
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import within_bytes
from store.service.overview.apply_errors import apply_errors
from store.service.overview.runs import runs_named
from store.service.states.planned_changes import in_order, planned_changes
from store.service.states.versions import show_versions
from store.service.store import Store, again_if_pruned
from store.service.stored.plans import load_plan, record_of
from store.service.stored.secrets import Redactors
from store.service.triage.findings import show_findings
from store.terraform.plan import Plan
from store.terraform.stream import ApplyLog

MAX_ERRORS = 50
MAX_LISTED = 50
_runs, _versions = LIVE.runs.c, LIVE.versions.c


class Work(NamedTuple):
    """Each change comes with its status, where an apply's output tells. `total` is None if the plan was pruned."""

    changes: list[tuple[PlannedResource, str | None]]
    total: int | None


@dataclass
class RunDetails:
    run: Run
    plan: Run | None = None
    replan: Run | None = None
    # For a plan, the apply that carried it out.
    applied_by: Run | None = None
    work: Work | None = None
    left: Work | None = None
    errors: list[WebhookApplyError] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    finding_count: int = 0
    # The first and the last that it wrote.
    versions: list[Version] = field(default_factory=list)


@again_if_pruned
def run_details(store: Store, by: Principal, run_id: str, start: int, limit: int) -> RunDetails:
    if (run := runs_named(store, [run_id]).get(run_id)) is None:
        raise NotFoundError(f"there is no run with the ID {run_id!r}")
    by.require_sight(run.stack)
    related = runs_named(store, (run.plan, run.replan))
    details = RunDetails(run, related.get(str(run.plan)), related.get(str(run.replan)))
    written = sa.select(LIVE.versions).where(_versions.stack == run.stack, _versions.run == run.position)
    with store.database.read() as connection:
        rows = {it.id: it for it in connection.execute(sa.select(LIVE.runs).where(_runs.id.in_([run.id, *related])))}
        versions = connection.execute(written.order_by(_versions.position)).all()
    own = rows[run.id]
    details.versions = show_versions(store, [versions[0], versions[-1]]) if versions else []
    if own.applied:
        applied_id = store.event(own.applied).id
        details.applied_by = runs_named(store, [applied_id]).get(applied_id)
    if details.plan:
        apply = store.event(own.recorded).data_as(ApplyRecorded)
        details.work = _work(store, run.stack, rows[details.plan.id].recorded, start, limit, _log_of(store, apply))
        details.errors = apply_errors(store, own.recorded, MAX_ERRORS)["errors"] if apply.errors else []
    elif own.recorded:
        details.work = _work(store, run.stack, own.recorded, start, limit)
    if details.replan:
        details.left = _work(store, run.stack, rows[details.replan.id].recorded, 0, MAX_LISTED)
    if own.judged:
        records = store.event(own.judged).data_as(PlanJudged).findings
        with store.database.read() as connection:
            tracked = findings_by_id(connection, (it.id for it in records[:MAX_LISTED]))
        details.findings = show_findings(store, by, [tracked[it.id] for it in records[:MAX_LISTED]])
        details.finding_count = len(records)
    return details


def _log_of(store: Store, apply: ApplyRecorded) -> ApplyLog | None:
    """Without its output, nothing tells which parts of a failed apply were done."""
    if apply.status in ("succeeded", "stale"):
        return ApplyLog(status=apply.status)
    stored = store.blobs.find(apply.log)
    log = msgspec.msgpack.decode(stored, type=ApplyLog) if stored else None
    return log if log and (log.status != "interrupted" or log.started) else None


def _work(store: Store, stack: str, recorded_at: int, start: int, limit: int, log: ApplyLog | None = None) -> Work:
    record = record_of(store, recorded_at)
    if (plan := load_plan(store, record, "work", "drift")) is None:
        return Work([], None)
    if record.mode == "refresh-only":
        plan = Plan(changes=plan.drift, outputs=plan.outputs)
    found = planned_changes(plan, store.schemas(store.stack(stack)), Redactors(store).of(stack), start)
    shown, _ = within_bytes(islice(found, limit))
    status_of = log.statuses() if log else lambda *_: None
    statuses = [status_of(it.address, it.change.actions) for it in in_order(plan)[start : start + len(shown)]]
    return Work(
        [(it, statuses[at] if at < len(statuses) else None) for at, it in enumerate(shown)], len(plan.addresses())
    )
