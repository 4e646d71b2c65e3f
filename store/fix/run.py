"""`driftlog fix` as a function: check, make patches, prove them on a copy, report, and write if asked."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from store.contract.findings import Judgement
from store.contract.fixes import MAX_PATCH_LENGTH, MAX_REASON_LENGTH, FixReport
from store.errors import BadRequestError, DriftlogError, NotFoundError
from store.fix.candidates import Candidates
from store.fix.diffs import unified_diff
from store.fix.outcome import FixOutcome
from store.fix.proof import Baseline, PlannedWork
from store.fix.results import Results
from store.fix.search import Search
from store.fix.trials import PlanFailedError, Trials
from store.fix.writing import write_files
from store.pipeline.commands import opened_for_check, record_check
from store.pipeline.outcome import CLEAN, FAILED, UNSETTLED
from store.pipeline.session import Job, RunSession
from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.tool import ToolError
from store.pipeline.uploads.client import Client
from store.pipeline.uploads.recorder import RecordedPlan
from store.terraform.plan import read_plan
from store.terraform.source_secrets import Secrets


def fix(
    client: Client, job: Job, findings: Collection[str] = (), *, adopt: bool = False, write: bool = False
) -> FixOutcome:
    """Check the stack, and prove a patch for the findings with these IDs, or else for all that are open."""
    _require_whole_plan(Arguments.parse("plan", job.arguments, job.env))
    with opened_for_check(client, job) as session:
        job.reporter.step("Checking the stack.")
        finished, planned = session.plan(check=True)
        checked = record_check(session, finished, planned)
        judgement = checked.judgement
        if checked.exit_code == FAILED or planned is None or judgement is None:
            problem = checked.problem or f"The check was inconclusive. {judgement.reason if judgement else ''}"
            return FixOutcome(stack=session.stack, exit_code=FAILED, problem=problem)
        return prove_fixes(client, session, planned, judgement, named=findings, adopt=adopt, write=write)


def prove_fixes(
    client: Client,
    session: RunSession,
    planned: RecordedPlan,
    judgement: Judgement,
    *,
    named: Collection[str] = (),
    skipped: Collection[str] = (),
    adopt: bool = False,
    write: bool = False,
) -> FixOutcome:
    """Go on from a check that has been recorded. Each result of a plan is reported to the daemon."""
    _require_whole_plan(session.arguments)
    notes = _resolved_notes(client, session.stack, set(named) - {it.id for it in judgement.findings})
    if judgement.pending:
        notes.append("The plan also holds work that is not applied yet. `driftlog check` lists it.")
    asked = [it for it in judgement.findings if (it.id in named if named else it.status == "open")]
    asked = [it for it in asked if it.id not in skipped]
    # A knock-on is fixed at its root.
    wanted = {it.id for it in asked} | {it.root for it in asked}
    candidates = Candidates([it for it in judgement.findings if it.id in wanted], named, adopt=adopt)
    with tempfile.TemporaryDirectory(prefix="driftlog-fix-") as scratch:
        outcome = _prove(client, session, planned, judgement, candidates, Path(scratch), write=write)
    fixed = {it.id for it in outcome.findings if it.status == "fixed"}
    code = CLEAN if all(it.id in fixed for it in asked) else UNSETTLED
    return replace(outcome, exit_code=code, notes=notes + outcome.notes)


def _prove(
    client: Client,
    session: RunSession,
    planned: RecordedPlan,
    judgement: Judgement,
    candidates: Candidates,
    scratch: Path,
    *,
    write: bool,
) -> FixOutcome:
    plan = read_plan(planned.file.json)
    judged, secrets = PlannedWork(plan), Secrets(plan)
    if not any(candidates.remedies.values()):
        return _outcome(session, Results(candidates, secrets.public))

    trials = Trials(session.tool, planned.file, scratch)

    def worded(text: str) -> str:
        return secrets.public(trials.copy.in_users_terms(text))

    candidates.make_patches(trials.source(), secrets, judged)
    if not any(candidates.patches.values()):
        return _outcome(session, Results(candidates, worded))

    session.reporter.step("Planning a copy of the stack, without an edit.")
    try:
        baseline = Baseline(judged, trials.plan(), judgement)
    except PlanFailedError as error:
        raise ToolError(f"A copy of the stack cannot be planned, even without an edit: {worded(str(error))}") from error
    candidates.keep_shown_by(baseline)
    search = Search(trials, baseline, session.reporter)
    search.run(candidates.patches)

    results, originals, folder = (
        Results(candidates, worded, search),
        trials.copy.originals,
        session.tool.folder.resolve(),
    )
    for candidate, proved, words in results.settled():
        patch = unified_diff(folder, originals, trials.edit([candidate]), secrets).text
        finding, remedy, reason = candidate.finding.id, candidate.remedy.id, words[:MAX_REASON_LENGTH]
        report = FixReport(finding=finding, plan=judgement.id, remedy=remedy, proved=proved, patch=patch, reason=reason)
        _record(client, session, report)

    # The diff is for the folder in which the command was run, which -chdir does not change.
    contents, here = trials.edit(search.accepted), session.tool.start_folder.resolve()
    diff = unified_diff(here, originals, contents, secrets)
    if write:
        write_files(originals, contents)
    return replace(
        _outcome(session, results),
        diff=diff.text,
        files=[os.path.relpath(file, here) for file in contents],
        apply_flags=sorted(diff.flags),
        redacted=diff.is_redacted,
        written=write and bool(contents),
        plans=trials.plans,
        notes=list(_side_effects(baseline.new_outputs(search.plan), contents, folder)),
    )


def _outcome(session: RunSession, results: Results) -> FixOutcome:
    findings = [results.of(it) for it in results.candidates.findings]
    return FixOutcome(stack=session.stack, exit_code=UNSETTLED, findings=findings)


def _record(client: Client, session: RunSession, report: FixReport) -> None:
    """The patch is as good without its record, so a failure here is only a warning."""
    unrecorded = f"The result for finding {report.finding} is not on record."
    if len(report.patch) > MAX_PATCH_LENGTH:
        session.reporter.warn(f"{unrecorded} Its patch has over {MAX_PATCH_LENGTH:,} characters.")
        return
    try:
        client.report_fix(session.stack, report)
    except DriftlogError as error:
        session.reporter.warn(f"{unrecorded} {error}")


def _side_effects(outputs: list[str], files: Iterable[Path], folder: Path) -> Iterator[str]:
    if outputs:
        yield f"The next apply also updates {', '.join(outputs)}, which changes no resource here."
    for file in files:
        if not file.is_relative_to(folder):
            yield f"{os.path.relpath(file, folder)} is outside the stack's folder. Plan any other stack that uses it."


def _require_whole_plan(arguments: Arguments) -> None:
    if arguments.values("generate-config-out") or not arguments.is_ordinary:
        raise BadRequestError(
            "Only an ordinary plan of the whole stack proves a fix. Leave out -target, -exclude, -invoke, -replace,"
            " -destroy, -refresh-only, -refresh=false and -generate-config-out."
        )


def _resolved_notes(client: Client, stack: str, missing: set[str]) -> list[str]:
    resolved = {it.id for it in client.findings(stack, "resolved")} if missing else set()
    if unknown := sorted(missing - resolved):
        raise NotFoundError(f"{stack} has no finding {unknown[0]!r}. `driftlog findings --stack {stack}` lists them.")
    return [f"Finding {finding} is resolved already." for finding in sorted(missing)]
