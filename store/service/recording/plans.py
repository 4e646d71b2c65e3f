"""Recording a plan or a refresh, with its verdict and findings in the same commit."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from store.contract.findings import (
    Judgement,
)
from store.errors import ConflictError, PrunedError, UnreadableError
from store.events import run_order, types
from store.events.envelope import LogEvent, iso, plan_record
from store.events.stack import UNKNOWN_VERSION, StackSummary
from store.log.blobs import SealedBlobs
from store.projections.findings import stack_findings
from store.service.access import Principal
from store.service.clock import now
from store.service.fields import Line, Name, Number, OneStack
from store.service.recording.earlier_runs import find_run, unjoined
from store.service.recording.judging import JudgedPlan, judge_plan
from store.service.recording.receipts import Upload, already_recorded, receipt_for
from store.service.recording.schemas import WithProviders, borrow_schemas
from store.service.recording.sources import add_source
from store.service.recording.warnings import warnings_for
from store.service.store import Append, Store, returning
from store.service.stored.failed_checks import check_warnings
from store.service.stored.plans import add_plan, judgement_of, load_plan, record_of
from store.service.stored.secrets import Redactors, learn_secrets
from store.service.triage.findings import show_findings
from store.service.triage.unapplied import unapplied_in
from store.terraform.plan import Mode, Plan, read_plan
from store.terraform.plan_secrets import plan_secrets


class PlanDetails(WithProviders, frozen=True, kw_only=True):
    config: Annotated[Name, Meta(description="A fingerprint of the source.")] | None = None
    source: Annotated[Name, Meta(description="The ID that `POST /v1/sources` gave.")] | None = None
    commit: Name | None = None
    url: Annotated[Line, Meta(description="A link to the CI job.")] | None = None
    run: Annotated[Name, Meta(description="Any ID that groups one pipeline run.")] | None = None
    after: Annotated[Name, Meta(description="The ID of the apply that this is the replan of.")] | None = None
    lineage: Name | None = None
    serial: Number | None = None
    digest: Annotated[Name, Meta(description="A hash of the saved plan file.")] | None = None
    mode: Mode | None = None
    targeted: bool = False
    refresh: bool = True
    speculative: bool = False
    check: bool = False


def record_refresh(store: Store, upload: Upload, details: PlanDetails) -> Judgement:
    plan = read_plan(upload.body)
    if plan.changes:
        raise UnreadableError(
            "this is an ordinary plan, not a refresh-only one. Send it to /v1/plans, or make the plan with"
            " `terraform plan -refresh-only -out=PLANFILE` and send the output of `terraform show -json PLANFILE`"
        )
    return _record(store, upload, replace(details, mode="refresh-only"), plan)


def record_plan(store: Store, upload: Upload, details: PlanDetails) -> Judgement:
    return _record(store, upload, details, read_plan(upload.body))


def _record(store: Store, upload: Upload, details: PlanDetails, plan: Plan) -> Judgement:
    name, providers = upload.by.stack(details.stack), details.provider_versions()
    plan.mode, plan.targeted = details.mode or plan.mode, plan.targeted or details.targeted
    receipt = receipt_for(store, "plan", upload, details)
    after = _apply_followed(store, name, details.after)
    borrow_schemas(store, upload.by, name, providers)

    def prepare(stack: StackSummary) -> Callable[[Append], LogEvent]:
        if earlier := already_recorded(store, name, receipt):
            return returning(earlier)
        if stack.archived and details.check:
            raise ConflictError(f"{name} is archived, so it is not checked. Run `driftlog stack unarchive {name}`")
        batch = store.blobs.batch(stack.first_name)
        if not plan.has_schema_marks:
            stack = replace(stack, unmarked_by=plan.terraform_version or UNKNOWN_VERSION)
        # A plan's unchanged resources are not stored, so what is guessed in them can only be learnt now.
        schemas = store.schemas(stack)
        secrets = learn_secrets(store, batch, name, plan_secrets(plan, schemas.guessing(not plan.has_schema_marks)))
        if plan.abridged:
            plan.configuration = _known_configuration(store, stack, details.config) or plan.configuration
        body = add_plan(batch, plan) | add_source(store, batch, details.source)
        record = replace(_described(plan, details, body), receipt=receipt, secrets=secrets)
        record = replace(record, joins=run_order.observed_plan(unjoined(store, name, "plan"), record, now()))
        judged = judge_plan(store, batch, stack, plan, record, after, schemas, explain=upload.is_explained)
        batch.prepare()
        return partial(_append_plan, batch.sealed(), upload.by.name, name, record, len(plan.drift), judged)

    with store.turn(name):
        event = upload.recorded or store.commit(name, prepare)
    return _judgement(store, upload.by, name, event, plan)


def _known_configuration(store: Store, stack: StackSummary, config: str | None) -> msgspec.Raw | None:
    """A plan that comes with no fingerprint is compared by its configuration, so the baseline must keep that whole."""
    baseline = record_of(store, stack.baseline) if stack.baseline else None
    known = load_plan(store, baseline, "configuration") if baseline and config and baseline.config == config else None
    return known.configuration if known else None


def get_plan(store: Store, by: Principal, plan_id: str, wanted: OneStack) -> Judgement:
    """Returns the reply that the plan's upload got, with the findings and acceptances of now."""
    event = find_run(store, by.stack(wanted.stack), plan_id, "plan", "refresh")
    plan = load_plan(store, record_of(store, event.position))
    if plan is None:
        raise PrunedError(f"the plan {plan_id} was pruned, so what it would change is no longer known")
    return _judgement(store, by, wanted.stack, event, plan)


def reference(event: LogEvent) -> types.PlanRef:
    record = plan_record(event)
    assert record is not None
    return types.PlanRef(
        id=event.id,
        position=event.position,
        mode=record.mode,
        targeted=record.targeted,
        lineage=record.lineage,
        serial=record.serial,
    )


def _apply_followed(store: Store, stack: str, apply_id: str | None) -> str | None:
    """An apply that was refused as stale, or that only stored a refresh, has no replan."""
    if apply_id is None:
        return None
    apply = find_run(store, stack, apply_id, "apply").data
    void = isinstance(apply, types.ApplyRecorded) and (apply.status == "stale" or apply.plan.mode == "refresh-only")
    return None if void else apply_id


def _described(plan: Plan, details: PlanDetails, body: dict[str, str]) -> types.PlanRecorded:
    given = (
        "config",
        "commit",
        "url",
        "run",
        "after",
        "lineage",
        "serial",
        "digest",
        "refresh",
        "speculative",
        "check",
    )
    return types.PlanRecorded(
        **{name: getattr(details, name) for name in given},
        body=body,
        mode=plan.mode,
        empty=plan.empty,
        errored=plan.errored,
        targeted=plan.targeted,
        providers=details.provider_versions(),
        changes=plan.counts(),
        terraform_version=plan.terraform_version,
        planned_at=iso(plan.timestamp) if plan.timestamp else None,
    )


def _append_plan(
    blobs: SealedBlobs,
    actor: str,
    stack: str,
    record: types.PlanRecorded,
    drifted: int,
    judged: JudgedPlan,
    append: Append,
) -> LogEvent:
    blobs.write(append.connection)
    refresh = types.RefreshRecorded(drifted=drifted, drift=record.body.get("drift"))
    if record.refresh and record.mode != "refresh-only":
        append.append(stack, refresh, actor)
    event = append.append(stack, replace(refresh, record=record) if record.mode == "refresh-only" else record, actor)
    for data in judged.events(reference(event)):
        append.append(stack, data, actor)
    return event


def _judgement(store: Store, by: Principal, stack: str, event: LogEvent, plan: Plan) -> Judgement:
    record = plan_record(event)
    assert record is not None
    judged = judgement_of(store, event.position)
    redactors = Redactors(store)
    with store.database.read() as connection:
        known = stack_findings(connection, stack, open_only=not plan.changes)
    findings = show_findings(store, by, [it for it in known if it.open])
    return Judgement(
        id=event.id,
        position=event.position,
        empty=record.empty,
        verdict=judged.verdict,
        reason=judged.reason,
        pending=judged.pending,
        changes=record.changes,
        findings=findings,
        suppressed=judged.suppressed,
        failures=[redactors.of(stack).address(address) for address in judged.failures],
        warnings=warnings_for(store, by, stack, plan, judged, known, findings)
        + check_warnings(store, redactors, stack, record),
        unapplied=unapplied_in(store, by, stack, judged),
        unapplied_total=judged.unapplied,
        speculative=record.speculative,
    )
