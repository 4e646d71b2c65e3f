"""Diagnosis from a few files instead of a stack's history, and what those files cannot prove."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from store.drift.evidence import ApplyRecord, Evidence, State
from store.drift.judge import PlanJudgement, judge
from store.drift.providers.knowledge import Knowledge, shipped
from store.drift.verdicts import Situation
from store.errors import BadRequestError
from store.terraform.plan import Plan
from store.terraform.schema import Schemas
from store.terraform.source import SourceFacts
from store.terraform.stream import ApplyLog
from store.terraform.variables import differing_variables
from store.values.codec import parse_value
from store.values.equality import same


@dataclass(frozen=True)
class Files:
    """These files stand in for a history.

    `applied` is the plan that was applied before `plan`, and `log` and `state` are what that apply wrote.
    """

    plan: Plan
    applied: Plan | None = None
    log: ApplyLog | None = None
    state: State | None = None
    schemas: Schemas = field(default_factory=Schemas)
    source: SourceFacts | None = None
    knowledge: Knowledge = field(default_factory=shipped)

    @property
    def failed(self) -> bool:
        return self.log is not None and self.log.status != "succeeded"


def _evidence(files: Files) -> Evidence:
    _check_order(files)
    plan, applied, log = files.plan, files.applied, files.log
    # An empty plan leaves nothing to apply, but it proves that the stack had converged.
    converged = applied if applied and applied.empty else None
    applies = []
    if (applied or log) and not converged:
        applies = [
            ApplyRecord(1, applied, log, state_after=files.state if applied else None, succeeded=not files.failed)
        ]
    return Evidence(
        plan=plan,
        schemas=files.schemas,
        applies=applies,
        converged=converged,
        previous=applied,
        applied_since_previous=bool(applies),
        comparable=not _edited(files),
        state=files.state,
        source=files.source,
        knowledge=files.knowledge,
    )


def judge_files(files: Files) -> PlanJudgement:
    """Judge a plan from files alone.

    Whoever hands over two plans asks for them to be compared, so an edit between them is only a caveat.
    """
    plan, evidence = files.plan, _evidence(files)
    situation = Situation(
        empty=plan.empty,
        follows="failed apply" if files.failed else "apply" if evidence.applies else "empty plan",
        errored=plan.errored,
        refresh_only=plan.mode == "refresh-only",
        destroy=plan.mode == "destroy",
        targeted=plan.targeted,
    )
    return judge(situation, evidence)


def caveats(files: Files) -> Iterator[str]:
    """Yield what the files cannot prove, each with the option that would settle it."""
    plan = files.plan
    if plan.errored or plan.mode == "destroy":
        yield "The plan errored, so it proves nothing." if plan.errored else "A destroy plan has nothing to explain."
        return
    if plan.targeted:
        yield "The plan was targeted, so it says nothing of the other resources."
    if files.source and files.source.unread:
        yield f"Some of the source could not be read, which costs detail: {', '.join(files.source.unread)}."
    if files.failed:
        yield "The apply did not finish. Work that it merely left undone is not listed: apply again."
    if _edited(files):
        yield (
            "The configuration or the variables differ between the two plans, so a change may be an edit "
            "that is not yet applied, whatever cause is named."
        )
    if not plan.lists_drift:
        yield "Before Terraform 0.15.4 a plan lists no drift, so drift that no plan will undo cannot be seen."
    if not plan.empty:
        yield from _missing_evidence(files)


def _missing_evidence(files: Files) -> Iterator[str]:
    if not files.applied:
        yield (
            "One plan cannot prove that a change comes back, or tell an edit that is not yet applied from a value "
            "computed late, a server default or a write that did not stick: add --applied, the plan applied before it."
        )
    elif not files.applied.empty:
        if not files.log:
            yield "The apply is taken to have succeeded: add --apply-log, the apply's JSON stream, to check."
        if files.state is None:
            yield "To tell what the apply returned from what the refresh found, add --state, as the apply left it."
    if not files.schemas.providers:
        yield (
            "Sets, computed attributes and unmarked secrets are not known for certain: "
            "add --schema, the providers' schema in JSON."
        )
    if files.source is None:
        yield "A plan omits locals, function calls and ignore_changes: add --source, the root module's folder."
    yield "Cycles over several applies, and fights with another stack, show only in the daemon's history."


def _edited(files: Files) -> bool:
    if files.applied is None:
        return False
    if differing_variables(files.applied.variables, files.plan.variables):
        return True
    return not same(parse_value(files.applied.configuration), parse_value(files.plan.configuration))


def _check_order(files: Files) -> None:
    if files.log and files.log.status == "stale":
        raise BadRequestError("the apply in --apply-log refused a stale plan, so it applied nothing")
    if files.applied is None:
        return
    earlier, later = files.applied.timestamp, files.plan.timestamp
    if earlier and later and earlier > later:
        raise BadRequestError("the plan in --applied was made after the plan to explain: are the two swapped?")
    if earlier and files.applied == files.plan and not files.plan.empty:
        raise BadRequestError("--applied is the plan to explain itself: give the plan that was applied before it")
    if files.applied.errored:
        raise BadRequestError("the plan in --applied errored, so it cannot have been applied")
