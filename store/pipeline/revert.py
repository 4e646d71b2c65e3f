"""`revert`: a targeted apply that undoes one drift, and is refused if it would do anything more."""

import dataclasses

from msgspec.structs import replace

from store.contract.findings import Finding, Judgement
from store.drift.causes import FROM_OUTSIDE
from store.errors import BadRequestError
from store.pipeline.commands import apply_and_replan, failure, is_approved, judgement_of, outcome_of
from store.pipeline.outcome import CLEAN, FAILED, UNSETTLED, Outcome, gate
from store.pipeline.revert_plan import RevertPlan
from store.pipeline.session import Job, RunSession, opened, succeeded
from store.pipeline.tools.arguments import Arguments
from store.pipeline.uploads.client import Client
from store.terraform.plan import read_plan
from store.terraform.schema import Schemas
from store.values.paths import place_of

_UNTOUCHED = "Nothing was applied."


def revert(client: Client, job: Job, finding: str, *, auto_approve: bool = False) -> Outcome:
    """Undo the drift that the finding with this ID tells of. A refusal is the outcome's `problem`."""
    arguments = Arguments.parse("apply", job.arguments, job.env)
    _refuse_other_plans(arguments)
    approved = is_approved(arguments, auto_approve=auto_approve)
    named = client.finding(finding)
    with opened(client, job, arguments.adding("target", named.address)) as session:
        if objection := _objection(named, session.stack):
            return _refusal(session, None, objection)
        session.reporter.step(f"Planning {named.address} alone.")
        finished, planned = session.plan()
        judgement = judgement_of(session, planned, keep=False)
        if planned is None or not succeeded(finished):
            return failure(session, "plan", finished, judgement)
        if judgement is None:
            return _refusal(session, None, "The daemon is away, so the plan cannot be checked.")
        plan = RevertPlan(read_plan(planned.file.json), Schemas.read(session.tool.schemas()), judgement, named)
        if not plan.changes_it:
            return _without_work(client, session, named)
        if objection := plan.objection():
            return _refusal(session, judgement, objection)
        session.reporter.planned(judgement)
        if not (approved or session.reporter.approve(f"{plan.question} in {session.stack}?")):
            return _refusal(session, None, "The revert was not approved.")
        # The question may have waited for hours, and the plan may have given the finding another cause.
        if objection := _objection(client.finding(finding), session.stack):
            return _refusal(session, None, objection)
        outcome, _ = apply_and_replan(session, dataclasses.replace(planned, reverts=named.id), "low")
        if outcome.exit_code != FAILED and outcome.judgement and _lists(outcome.judgement, named):
            session.reporter.warn(f"The apply succeeded, but {_place(named)} still differs.")
            outcome = replace(outcome, exit_code=UNSETTLED)
        elif outcome.exit_code != FAILED:
            session.reporter.step(f"Reverted {_place(named)}.")
        return replace(outcome, warned=judgement.warnings)


def _refuse_other_plans(arguments: Arguments) -> None:
    if arguments.saved_plan or not arguments.is_ordinary:
        raise BadRequestError(
            "revert makes its own plan. It takes no saved plan, -target, -exclude, -invoke, -replace, -destroy,"
            " -refresh-only or -refresh=false, in its arguments or in TF_CLI_ARGS."
        )


def _objection(finding: Finding, stack: str) -> str | None:
    """Says why the finding is not one to revert, whatever a plan would show."""
    place, mute = _place(finding), finding.mute
    if finding.stack != stack:
        return f"The finding is in the stack {finding.stack}, not {stack}. Run revert in that stack's folder."
    if finding.status == "resolved":
        return f"The finding for {place} is already resolved ({finding.resolution})."
    if mute and mute["kind"] == "accept":
        return (
            f"{mute['actor']} accepted the change to {place}: {mute['reason'].rstrip('.')}."
            f" To revert it, first lift the acceptance with `driftlog unmute {mute['id']}`."
        )
    if finding.cause not in FROM_OUTSIDE:
        root = f" It follows from the finding {finding.root}." if finding.root else ""
        return f"{place} is {finding.cause}, and revert undoes only changes made outside.{root}{_advice(finding)}"
    return None


def _without_work(client: Client, session: RunSession, finding: Finding) -> Outcome:
    """The drift is either gone or silent. Only a plan of the whole stack can resolve its finding."""
    session.reporter.step(f"That plan leaves {_place(finding)} as it is. Planning the whole stack, to see why.")
    session.tool.arguments = session.arguments.without("target", "out")
    finished, planned = session.plan()
    judgement = judgement_of(session, planned, keep=False)
    if not succeeded(finished):
        return failure(session, "plan", finished, judgement)
    if judgement and _lists(judgement, finding):
        now = client.finding(finding.id)
        return _refusal(session, judgement, f"No plan of this source undoes {_place(now)}.{_advice(now)}")
    code = gate(judgement, targeted=True)
    if code in (CLEAN, UNSETTLED):
        session.reporter.step(f"There is nothing to revert: {_place(finding)} no longer differs.")
    return outcome_of(session, code, judgement)


def _refusal(session: RunSession, judgement: Judgement | None, reason: str) -> Outcome:
    return outcome_of(session, FAILED, judgement, problem=f"{reason} {_UNTOUCHED}")


def _lists(judgement: Judgement, finding: Finding) -> bool:
    return any(it.id == finding.id for it in judgement.findings)


def _place(finding: Finding) -> str:
    return place_of(finding.address, finding.path)


def _advice(finding: Finding) -> str:
    return f" {finding.fix}" if finding.fix else ""
