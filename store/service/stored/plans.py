"""A plan as stored: what changed, what drifted and its configuration, each part once by content."""

from datetime import datetime

import msgspec
import sqlalchemy as sa

from store.events.envelope import plan_record
from store.events.types import PlanJudged, PlanRecorded, PlanRef
from store.log.blobs import BlobBatch
from store.log.tables import events
from store.projections.tables import LIVE
from store.service.store import Store
from store.terraform.plan import Plan

# Parts change at different rates, so each is a blob of its own.
_PARTS = {
    "work": ("changes", "outputs", "invocations", "relevant_attributes"),
    "drift": ("drift",),
    "data": ("data_sources",),
    "variables": ("variables",),
    "configuration": ("configuration",),
    "checks": ("failed_checks",),
}


def add_plan(batch: BlobBatch, plan: Plan) -> dict[str, str]:
    parts = {
        part: {field: getattr(plan, field) for field in fields if getattr(plan, field)}
        for part, fields in _PARTS.items()
    }
    return {part: batch.add(msgspec.json.encode(fields)).hex() for part, fields in parts.items() if fields}


def record_of(store: Store, plan: PlanRef | int) -> PlanRecorded:
    record = plan_record(store.event(plan if isinstance(plan, int) else plan.position))
    assert record is not None
    return record


def judged_at(store: Store, position: int) -> int:
    """Returns the position of the verdict on the plan that is recorded at the given position."""
    plan = sa.select(events.c.id).where(events.c.position == position).scalar_subquery()
    with store.database.read() as connection:
        judged: int = connection.execute(sa.select(LIVE.runs.c.judged).where(LIVE.runs.c.id == plan)).scalar_one()
    return judged


def judgement_of(store: Store, position: int) -> PlanJudged:
    return store.event(judged_at(store, position)).data_as(PlanJudged)


def load_plan(store: Store, record: PlanRecorded, *parts: str) -> Plan | None:
    """Loads the given parts of a plan, or all of them. It returns None if the plan was pruned."""
    names = {part: bytes.fromhex(record.body[part]) for part in parts or _PARTS if part in record.body}
    blobs = store.blobs.get_present(names.values())
    if len(blobs) < len(set(names.values())):
        return None
    plan = Plan(
        terraform_version=record.terraform_version,
        timestamp=datetime.fromisoformat(record.planned_at) if record.planned_at else None,
        mode=record.mode,
        errored=record.errored,
        targeted=record.targeted,
    )
    for part, name in names.items():
        stored = msgspec.json.decode(blobs[name], type=Plan)
        for field in _PARTS[part]:
            setattr(plan, field, getattr(stored, field))
    return plan
