"""Recording that a plan proved or refuted a remedy."""

from collections.abc import Callable

import msgspec

from store.contract.fixes import FixReceipt, FixReport
from store.errors import BadRequestError, ConflictError, NotFoundError
from store.events.fixes import FixProved, FixRefuted
from store.events.stack import StackSummary
from store.events.tracked_findings import TrackedFinding, TriedFix
from store.events.types import PlanRecorded, PlanRef
from store.projections.findings import findings_by_id
from store.service.access import Principal
from store.service.fields import OneStack
from store.service.recording.earlier_runs import find_run
from store.service.store import Append, Store
from store.service.stored.finding_details import load_details
from store.service.stored.fix_details import FixDetail, load_fix, remedy_ids

# The longest patch and reason fit, even if JSON escapes each of their characters.
MAX_REPORT_BYTES = 2**20
_CHECK_AGAIN = "Run `driftlog fix` again"


def record_fix(store: Store, by: Principal, wanted: OneStack, report: FixReport) -> FixReceipt:
    """A result that is on record already adds nothing, so a retry needs no Idempotency-Key."""
    name = by.stack(wanted.stack)
    if report.proved and not report.patch.strip():
        raise BadRequestError("a proved fix needs its `patch`")
    plan = find_run(store, name, report.plan, "plan")
    planned = plan.data_as(PlanRecorded)

    def prepare(stack: StackSummary) -> Callable[[Append], FixReceipt]:
        finding = _open_finding(store, name, report.finding)
        record, action = finding.record, _action(store, finding, report.remedy)
        earlier = finding.fixes.get(report.remedy)
        if earlier and _is_nothing_new(store, earlier, report, plan.position):
            return lambda append: FixReceipt(id=earlier.id, position=earlier.position, new=False)
        batch = store.blobs.batch(stack.first_name)
        fix = (FixProved if report.proved else FixRefuted)(
            finding=record.id,
            address=record.address,
            path=record.path,
            remedy=report.remedy,
            action=action,
            plan=PlanRef(id=plan.id, position=plan.position, lineage=planned.lineage, serial=planned.serial),
            commit=planned.commit,
            detail=batch.add(msgspec.msgpack.encode(FixDetail(report.patch, report.reason))).hex(),
        )
        batch.prepare()

        def command(append: Append) -> FixReceipt:
            batch.write(append.connection)
            event = append.append(name, fix, by.name)
            return FixReceipt(id=event.id, position=event.position, new=True)

        return command

    return store.commit(name, prepare)


def _open_finding(store: Store, stack: str, finding_id: str) -> TrackedFinding:
    with store.database.read() as connection:
        finding = findings_by_id(connection, [finding_id]).get(finding_id)
    if finding is None or finding.stack != stack:
        raise NotFoundError(f"{stack} has no finding with the ID {finding_id!r}")
    if not finding.open:
        raise ConflictError(f"the finding {finding_id} is resolved, so it needs no fix")
    return finding


def _action(store: Store, finding: TrackedFinding, remedy_id: str) -> str:
    record = finding.record
    values = load_details(store, [record])[record.detail]
    for known, remedy in zip(remedy_ids(store, record, values), values.remedies, strict=True):
        if known == remedy_id:
            return remedy.action
    raise ConflictError(f"the finding {record.id} has no remedy {remedy_id!r}: it may have changed. {_CHECK_AGAIN}")


def _is_nothing_new(store: Store, earlier: TriedFix, report: FixReport, plan_position: int) -> bool:
    """Other words for the same result are no news, and nor is a late result of an older check."""
    if plan_position < earlier.fix.plan.position:
        return True
    return earlier.proved == report.proved and (not report.proved or load_fix(store, earlier).patch == report.patch)
