"""`plan`, `check`, `refresh` and `apply`, as functions."""

from contextlib import AbstractContextManager

from msgspec.structs import replace

from store.contract.findings import (
    Judgement,
)
from store.contract.uploads import ApplyReceipt
from store.drift.severity_levels import SEVERITIES, Severity
from store.errors import BadRequestError, DriftlogError
from store.pipeline.outcome import (
    APPLY_SUCCEEDED,
    CLEAN,
    FAILED,
    NO_VERDICT,
    UNSETTLED,
    Outcome,
    gate,
    has_open_findings,
)
from store.pipeline.safeguard import Convergence, Safeguard
from store.pipeline.session import Job, RunSession, opened, succeeded
from store.pipeline.source import origin
from store.pipeline.tools import backend
from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.plan_file import UnreadablePlanError
from store.pipeline.tools.process import Finished
from store.pipeline.uploads.client import Client
from store.pipeline.uploads.recorder import RecordedPlan
from store.pipeline.uploads.spool import UNREADABLE

_NOT_APPROVED = "The apply was not approved. Nothing has changed."


def plan(client: Client, job: Job, *, speculative: bool | None = None) -> Outcome:
    """Plan and record. It exits as the tool did, even if the daemon is away."""
    if speculative is None:
        speculative = origin.is_pull_request(job.env)
    with opened(client, job, Arguments.parse("plan", job.arguments, job.env)) as session:
        finished, planned = session.plan(speculative=speculative)
        judgement = judgement_of(session, planned, keep=True)
        if not succeeded(finished):
            return failure(session, "plan", finished, judgement)
        return outcome_of(session, finished.code, judgement)


def check(client: Client, job: Job, *, fail_on: Severity = "low") -> Outcome:
    """Look for drift. It takes no lock and is never spooled: a late check says nothing about now."""
    _require_severity(fail_on)
    with opened_for_check(client, job) as session:
        return record_check(session, *session.plan(check=True, may_abridge=True), fail_on)


def opened_for_check(client: Client, job: Job) -> AbstractContextManager[RunSession]:
    return opened(client, job, Arguments.parse("plan", job.arguments, job.env).adding("lock", "false"))


def record_check(
    session: RunSession, finished: Finished, planned: RecordedPlan | None, fail_on: Severity = "low"
) -> Outcome:
    """Nothing of a check reaches the daemon before this, so a watcher can choose among several plans."""
    judgement = judgement_of(session, planned, keep=False)
    if not succeeded(finished):
        return failure(session, "plan", finished, judgement)
    return outcome_of(session, gate(judgement, fail_on=fail_on), judgement)


def refresh(client: Client, job: Job) -> Outcome:
    """Write what exists into the state. Like `terraform refresh`, it does not ask."""
    arguments = Arguments.parse("refresh", job.arguments, job.env).adding("refresh-only")
    with opened(client, job, arguments) as session:
        try:
            finished, planned = session.plan()
            judgement = judgement_of(session, planned, keep=True)
        except UnreadablePlanError as error:
            return _apply_unread(session, error, approved=True)
        if planned is None or not succeeded(finished):
            return failure(session, "plan", finished, judgement)
        applied, key = session.apply(planned)
        judgement = judgement_of(session, planned, keep=True)
        if applied.code != 0:
            return failure(session, "apply", applied, judgement, key)
        return outcome_of(session, finished.code, judgement, key)


def apply(
    client: Client,
    job: Job,
    *,
    auto_approve: bool = False,
    converge: int = 0,
    keep_accepted: bool = False,
    fail_on: Severity = "low",
) -> Outcome:
    """Plan or take a saved plan, apply it, and plan again. Up to `converge` replans are applied too.

    With `keep_accepted`, a plan is applied only once the daemon has said that it undoes no accepted drift.
    """
    _require_severity(fail_on)
    arguments = Arguments.parse("apply", job.arguments, job.env, job.folder)
    approved = is_approved(arguments, auto_approve=auto_approve, otherwise=", or give a saved plan")
    with opened(client, job, arguments) as session:
        try:
            if arguments.saved_plan:
                planned = session.saved_plan(arguments.saved_plan)
            else:
                finished, made = session.plan()
                if made is None or not succeeded(finished):
                    return failure(session, "plan", finished, judgement_of(session, made, keep=True))
                planned = made
            judgement = judgement_of(session, planned, keep=True)
        except UnreadablePlanError as error:
            if keep_accepted:
                return outcome_of(session, FAILED, None, problem=f"{error} With --keep-accepted it is not applied.")
            return _apply_unread(session, error, approved=approved)
        safeguard = Safeguard(session, keep_accepted=keep_accepted)
        safeguard.warn(planned, judgement)
        changes_nothing = judgement is not None and judgement.empty and planned.intent.mode != "refresh-only"
        objection = safeguard.objection(planned)
        if not (objection or approved or changes_nothing):
            if not job.reporter.approve(_question(session.stack, planned)):
                return outcome_of(session, FAILED, None, problem=_NOT_APPROVED)
            objection = safeguard.objection(planned)  # The question may have waited for hours.
        if objection:
            outcome = outcome_of(session, FAILED, judgement, problem=objection)
        else:
            outcome = _converge(session, planned, Convergence(planned, converge), approved, safeguard, fail_on)
        return replace(outcome, warned=safeguard.warned)


def _apply_unread(session: RunSession, unread: UnreadablePlanError, *, approved: bool) -> Outcome:
    """What driftlog cannot read must not cost the user an apply that the tool can make."""
    if session.plan_failed:
        return outcome_of(session, FAILED, None, problem=f"The plan failed, and {unread}")
    session.uploads.discard()
    session.recorder.try_token(unread.file)
    session.reporter.warn(f"{unread} Its apply will not be recorded or checked.")
    if not (approved or session.reporter.approve(f"Apply this plan to {session.stack}?")):
        return outcome_of(session, FAILED, None, problem=_NOT_APPROVED)
    session.reporter.step("Applying.")
    applied = session.apply_file(unread.file)
    ending = session.failure("apply", applied) if applied.code else "The apply succeeded."
    return outcome_of(session, FAILED, None, problem=f"{ending} It is not recorded: {unread}")


def is_approved(arguments: Arguments, *, auto_approve: bool, otherwise: str = "") -> bool:
    """Tell whether the apply needs no question. It raises if one is needed and cannot be asked."""
    approved = auto_approve or arguments.is_on("auto-approve") or arguments.saved_plan is not None
    if not approved and (arguments.is_on("json") or not arguments.is_on("input", default=True)):
        raise BadRequestError(f"-input=false and -json rule out the question. Add --auto-approve{otherwise}.")
    return approved


def _require_severity(fail_on: str) -> None:
    if fail_on not in SEVERITIES:
        raise BadRequestError(f"fail_on is one of {', '.join(SEVERITIES)}, not {fail_on!r}.")


def _converge(
    session: RunSession,
    planned: RecordedPlan,
    rounds: Convergence,
    approved: bool,
    safeguard: Safeguard,
    fail_on: Severity,
) -> Outcome:
    while True:
        outcome, replanned = apply_and_replan(session, planned, fail_on)
        if not rounds.is_wanted or replanned is None or outcome.judgement is None:
            return outcome
        # A finding too slight to fail the run is still worth another round.
        if outcome.exit_code == CLEAN and not has_open_findings(outcome.judgement):
            return outcome
        objection = rounds.objection(outcome.judgement) or (rounds.new_destruction(replanned) if approved else None)
        if objection:
            session.reporter.warn(f"Not applying again: {objection}")
            return outcome
        safeguard.warn(replanned, outcome.judgement)
        question = " ".join(filter(None, [rounds.new_destruction(replanned), "Applying again will help. Apply?"]))
        if not (approved or session.reporter.approve(question)):
            return outcome
        if objection := safeguard.objection(replanned):
            return replace(outcome, exit_code=FAILED, problem=f"Not applying again. {objection}")
        planned = replanned


def apply_and_replan(
    session: RunSession, planned: RecordedPlan, fail_on: Severity
) -> tuple[Outcome, RecordedPlan | None]:
    """Returns the outcome, and the replan if it is one that could be applied."""
    session.reporter.step("Applying.")
    applied, key = session.apply(planned)
    before = judgement_of(session, planned, keep=True)
    receipt = session.uploads.reply_to(key, ApplyReceipt)
    was_stale = receipt is not None and receipt.status == "stale"
    if applied.code != 0 and (applied.interrupted or was_stale or planned.intent.mode == "refresh-only"):
        return failure(session, "apply", applied, None, key), None
    if planned.intent.mode == "refresh-only":  # It proves no convergence, so there is nothing to plan again.
        code = (
            FAILED if session.uploads.outage else UNSETTLED if before and has_open_findings(before, fail_on) else CLEAN
        )
        return outcome_of(session, code, before, key), None
    session.reporter.step("Planning again, to see whether the stack converged.")
    try:
        finished, replanned = session.replan(planned, key)
        judgement = judgement_of(session, replanned, keep=True)
    except UnreadablePlanError as error:
        ending = f"{session.failure('apply', applied)} Then" if applied.code else APPLY_SUCCEEDED
        return outcome_of(session, FAILED, None, key, f"{ending} {error}"), None
    if applied.code != 0:
        return failure(session, "apply", applied, judgement, key), replanned if succeeded(finished) else None
    if not succeeded(finished):
        problem = f"{APPLY_SUCCEEDED} {session.failure('plan', finished)}"
        return outcome_of(session, FAILED, judgement, key, problem), None
    code = gate(judgement, targeted=planned.intent.targeted, fail_on=fail_on)
    return outcome_of(session, code, judgement, key), replanned


def _question(stack: str, planned: RecordedPlan) -> str:
    if planned.intent.mode == "destroy":
        return f"Destroy these resources of {stack}? There is no undo."
    return f"Apply this plan to {stack}?"


def judgement_of(session: RunSession, planned: RecordedPlan | None, *, keep: bool) -> Judgement | None:
    if planned is None:
        return None
    try:
        session.uploads.deliver(keep=keep)
    except DriftlogError as error:
        if session.uploads.spooled:
            session.reporter.warn("The daemon refused the record of what has run. It stays in the spool.")
        elif isinstance(error, UNREADABLE) and session.uploads.is_next(planned.key):
            raise UnreadablePlanError(planned.file, f"The daemon says: {error}") from error
        raise
    return session.recorder.judgement(planned)


def failure(
    session: RunSession, command: str, finished: Finished, judgement: Judgement | None, apply_key: str | None = None
) -> Outcome:
    return outcome_of(session, FAILED, judgement, apply_key, session.failure(command, finished))


def outcome_of(
    session: RunSession,
    code: int,
    judgement: Judgement | None,
    apply_key: str | None = None,
    problem: str | None = None,
) -> Outcome:
    uploads = session.uploads
    if uploads.outage and uploads.spooled:
        session.reporter.warn(f"{uploads.outage} The record is spooled: the next run or `driftlog flush` sends it.")
    elif uploads.outage:
        session.reporter.warn(f"{uploads.outage} Nothing was recorded.")
    where = session.tool.folder, session.tool.env
    if uploads.copy_was_refused and not (backend.http_backend(*where) or backend.cloud_block(*where)):
        session.reporter.warn(
            f"The daemon holds a state of {session.stack}, but this folder keeps its own elsewhere. Check --stack."
            f" If the stack has moved out, run `driftlog state delete --stack {session.stack}`."
        )
    if code == FAILED and problem is None and judgement is None:
        problem = NO_VERDICT
    return Outcome(
        stack=session.stack,
        exit_code=code,
        judgement=judgement,
        apply=uploads.id_of(apply_key) if apply_key else None,
        problem=problem,
        spooled=uploads.spooled,
        errors=list(session.errors),
        applied=list(session.applied),
    )
