"""Recording an apply, and finding the plan and the observed run that it belongs to."""

from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
import sqlalchemy as sa
from msgspec import Meta

from store.contract.uploads import ApplyReceipt
from store.errors import BadRequestError, ConflictError
from store.events import apply_conditions, run_order, types
from store.events.envelope import LogEvent
from store.events.stack import StackSummary
from store.log.reading import events_at
from store.projections.tables import LIVE
from store.service.access import DAEMON
from store.service.fields import Line, Name, Number, OneStack
from store.service.recording.earlier_runs import find_run, unjoined
from store.service.recording.overwrites import AppliedDrift
from store.service.recording.plans import reference
from store.service.recording.receipts import Upload, already_recorded, receipt_for
from store.service.store import Append, Store
from store.service.stored.plans import judgement_of, load_plan, record_of
from store.terraform.files import as_utf8
from store.terraform.stream import ApplyLog, read_apply

_PLANS_CONSIDERED = 200
_REVERTS = "The ID of the finding that this targeted apply undid, if it changed nothing else."
_HINT = "Name the plan with `plan=ID`, using the ID that its upload replied with"


class ApplyDetails(OneStack, frozen=True, kw_only=True):
    plan: Annotated[Name, Meta(description="The ID of the plan that was applied.")] | None = None
    status: Literal["succeeded", "failed"] | None = None
    run: Name | None = None
    commit: Name | None = None
    url: Line | None = None
    lineage: Name | None = None
    serial_before: Number | None = None
    serial_after: Number | None = None
    reverts: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z", description=_REVERTS)] | None = None


def record_apply(store: Store, upload: Upload, details: ApplyDetails) -> ApplyReceipt:
    name = upload.by.stack(details.stack)
    log = _read_log(upload.body, details.status)
    receipt = receipt_for(store, "apply", upload, details)

    def prepare(stack: StackSummary) -> Callable[[Append], LogEvent]:
        if earlier := already_recorded(store, name, receipt):
            return lambda _: earlier
        plan = (
            find_run(store, name, details.plan, "plan", "refresh")
            if details.plan
            else _guess(store, stack, details, log)
        )
        batch = store.blobs.batch(stack.first_name)
        stored = batch.add(msgspec.msgpack.encode(log)).hex() if log else None
        batch.prepare()
        recorded = msgspec.structs.replace(_described(store, stack, plan, details, log), receipt=receipt, log=stored)
        drift = AppliedDrift(store, recorded, log)

        def command(append: Append) -> LogEvent:
            batch.write(append.connection)
            event = append.append(name, recorded, upload.by.name)
            for data in drift.events(event.position):
                append.append(name, data, upload.by.name)
            for condition in apply_conditions.after_record(append.fold.stack(name), event):
                append.append(name, condition, DAEMON.name)
            return event

        return command

    with store.turn(name):
        event = store.commit(name, prepare)
    recorded = event.data_as(types.ApplyRecorded)
    return ApplyReceipt(id=event.id, position=event.position, plan=recorded.plan.id, status=recorded.status)


def _read_log(body: bytes, status: str | None) -> ApplyLog | None:
    if as_utf8(body).strip():
        return read_apply(body, known_to_have_failed=status == "failed")
    if status is None:
        raise BadRequestError(
            "the body is empty. Send the output of `terraform apply -json PLANFILE`, or say how the apply ended with"
            " status=succeeded or status=failed"
        )
    return None


def _described(
    store: Store, stack: StackSummary, plan: LogEvent, details: ApplyDetails, log: ApplyLog | None
) -> types.ApplyRecorded:
    record, planned = record_of(store, plan.position), reference(plan)
    if details.reverts and not (record.targeted and record.mode == "normal"):
        raise BadRequestError("`reverts` is only for the apply of a targeted plan whose mode is normal")
    lineage = details.lineage or record.lineage
    before = record.serial if details.serial_before is None else details.serial_before
    log = log or ApplyLog(status=details.status or "failed")
    status = "failed" if (log.status, details.status) == ("succeeded", "failed") else log.status
    span = (log.started, log.finished) if log.started and log.finished else None
    candidates = unjoined(store, stack.name, "apply")
    if status == "stale":
        candidates, before = [it for it in candidates if not it.data_as(types.Observed).changed], None
    serials = (lineage, before, None if status == "stale" else details.serial_after)
    joins = run_order.observed_apply(candidates, record.joins or plan.position, serials, span)
    return types.ApplyRecorded(
        plan=planned,
        status=status,
        targeted=record.targeted or log.targeted,
        reverts=details.reverts,
        joins=joins,
        late=joins is None and run_order.is_late(stack, planned, *serials),
        run=details.run or record.run,
        commit=details.commit or record.commit,
        url=details.url or record.url,
        lineage=lineage,
        serial_before=before,
        serial_after=details.serial_after,
        completed=len(log.completed),
        errors=len(log.errors),
        tool=log.tool,
        seconds=round((span[1] - span[0]).total_seconds(), 3) if span else None,
    )


def _guess(store: Store, stack: StackSummary, details: ApplyDetails, log: ApplyLog | None) -> LogEvent:
    """Returns the newest plan that is neither speculative nor a check, if nothing speaks against it."""
    candidates = _unapplied_plans(store, stack.name)
    candidates = [it for it in candidates if details.run and _record(it).run == details.run] or candidates
    if not candidates:
        raise ConflictError(f"{stack.name} has no plan that is yet to be applied. Upload the plan first. {_HINT}")
    newest, *older = candidates
    if not _fits(store, newest, log):
        raise ConflictError(f"this stream does not fit the newest plan, {newest.id}: they list other changes. {_HINT}")
    for rival in older:
        pending = judgement_of(store, rival.position).verdict == "pending"
        if pending and _source(rival) != _source(newest) and _fits(store, rival, log):
            raise ConflictError(f"it is ambiguous whether plan {newest.id} or plan {rival.id} was applied. {_HINT}")
    return newest


def _unapplied_plans(store: Store, stack: str) -> list[LogEvent]:
    """Returns the plans since the last one that was applied, newest first."""
    runs = LIVE.runs.c
    query = sa.select(runs.recorded, runs.applied).where(runs.stack == stack, runs.kind == "plan", runs.recorded > 0)
    with store.database.read() as connection:
        rows = connection.execute(query.order_by(runs.position.desc()).limit(_PLANS_CONSIDERED)).all()
        last_apply = max((row.applied for row in rows if row.applied), default=0)
        events = events_at(connection, (row.recorded for row in rows if row.recorded > last_apply))
    plans = (events[position] for position in sorted(events, reverse=True))
    return [it for it in plans if not (_record(it).speculative or _record(it).check or _record(it).errored)]


def _record(plan: LogEvent) -> types.PlanRecorded:
    return plan.data_as(types.PlanRecorded)


def _source(plan: LogEvent) -> tuple[object, ...]:
    record = _record(plan)
    return record.config or record.body.get("configuration"), record.body.get("variables"), record.mode, record.targeted


def _fits(store: Store, plan: LogEvent, log: ApplyLog | None) -> bool:
    work = load_plan(store, _record(plan), "work") if log and log.status != "stale" else None
    if log is None or work is None:
        return True
    acted = {
        address for address, action in (log.planned | log.completed).items() if action not in ("read", "open", "noop")
    }
    planned = {entry.address for entry in work.changes}
    built = {it.address for it in work.changes if it.change.action in ("create", "update", "delete", "replace")}
    return acted <= planned and (log.status != "succeeded" or built <= acted)
