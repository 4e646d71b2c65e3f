"""The commands that run the tool: `plan`, `apply`, `refresh`, `check` and `revert`. `flush` sends their spool."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import click
import msgspec
from msgspec.structs import replace

from store.cli.findings.view import verdict_lines, warning_lines
from store.cli.options import fail_on_option
from store.cli.runs.comment import MAX_CHANGES, run_comment
from store.cli.runs.terminal import Terminal, write
from store.cli.text import as_json_text, counted, json_option, styled
from store.contract.changes import PlannedResource
from store.drift.severity_levels import Severity
from store.errors import DriftlogError
from store.pipeline import commands
from store.pipeline.outcome import FAILED, Outcome
from store.pipeline.revert import revert as revert_finding
from store.pipeline.safeguard import MAX_ROUNDS
from store.pipeline.session import Job
from store.pipeline.tools.arguments import Arguments
from store.pipeline.uploads import spool
from store.pipeline.uploads.client import Client


def _runs_the_tool(function: Callable[..., int]) -> click.Command:
    # Without -h, which Click would find inside Terraform's -chdir and -refresh.
    settings = {"ignore_unknown_options": True, "help_option_names": ["--help"]}
    stack = click.option(
        "--stack",
        metavar="NAME",
        envvar="DRIFTLOG_STACK",
        help="A name of your choice for the stack. Default: DRIFTLOG_STACK, or its name where driftlog is the backend.",
    )
    markdown = click.option(
        "--markdown",
        type=click.File("a", encoding="utf-8", lazy=False),
        metavar="FILE",
        help="Also add the result to this file as Markdown, for a pull request comment or a step summary.",
    )
    arguments = click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[-- TERRAFORM ARGS]")
    epilog = "Run it in a folder where `terraform init` has run. Arguments after -- go to Terraform or OpenTofu."
    command = click.command(context_settings=settings, epilog=epilog)(stack(json_option(markdown(arguments(function)))))
    # Terraform's arguments take all the words that are left, so a command's own come before them.
    command.params.sort(key=lambda parameter: parameter.name == "arguments")
    return command


@_runs_the_tool
@click.option(
    "--speculative/--no-speculative",
    default=None,
    help="Record the plan without letting it open or resolve findings. Default: on in a pull request's CI.",
)
def plan(speculative: bool | None, **options: Any) -> int:
    """Plan in this folder, and record it.

    Exits as Terraform does with the same arguments, even if the daemon is away.
    """
    return _run(partial(commands.plan, speculative=speculative), "plan", **options)


@_runs_the_tool
@click.option("--auto-approve", is_flag=True, help="Do not ask before applying.")
@click.option(
    "--converge",
    type=click.IntRange(0, MAX_ROUNDS),
    default=0,
    metavar="N",
    help="Apply the replan too, up to N times, while that will help.",
)
@click.option(
    "--keep-accepted",
    is_flag=True,
    help="Exit 1 rather than apply a plan that would undo accepted drift, or one that the daemon cannot check.",
)
@fail_on_option
def apply(auto_approve: bool, converge: int, fail_on: Severity, keep_accepted: bool, **options: Any) -> int:
    """Apply, plan again, and say whether the stack converged. A saved plan may be given as an argument.

    Exits 1 if it failed or was inconclusive, 2 if a finding is open or work is pending, and otherwise 0.
    """
    command = partial(
        commands.apply, auto_approve=auto_approve, converge=converge, keep_accepted=keep_accepted, fail_on=fail_on
    )
    return _run(command, "apply", **options)


@_runs_the_tool
def refresh(**options: Any) -> int:
    """Update the state to match what exists, and record it.

    Like `terraform refresh`, it does not ask, and exits 0 unless it failed.
    """
    return _run(commands.refresh, "refresh", **options)


@_runs_the_tool
@fail_on_option
def check(fail_on: Severity, **options: Any) -> int:
    """Look for drift, without a lock and without changing anything.

    Exits 1 if it failed or was inconclusive, 2 if a finding is open or work is pending, and otherwise 0.
    """
    return _run(partial(commands.check, fail_on=fail_on), "plan", is_check=True, **options)


@_runs_the_tool
@click.argument("finding")
@click.option("--auto-approve", is_flag=True, help="Do not ask before applying.")
def revert(finding: str, auto_approve: bool, **options: Any) -> int:
    """Undo the drift of the finding with this ID, by a targeted apply that changes nothing else.

    Exits 1 if it was refused or failed, 2 if a finding of the stack is still open, and otherwise 0.
    """
    if finding.startswith("-"):
        raise click.UsageError(f"The finding's ID comes before Terraform's arguments, such as {finding}.")
    return _run(partial(revert_finding, finding=finding, auto_approve=auto_approve), "apply", **options)


@click.command()
def flush() -> int:
    """Send the runs that were spooled while the daemon was away."""
    with Client.from_environment() as client:
        files = spool.waiting(spool.folder_of(client.url, os.environ))
        sent = spool.send_waiting(client, files, Terminal())
    click.echo(f"Sent {counted(sent, 'spooled run')}.")
    return 0 if sent == len(files) else 1


def _run(
    command: Callable[[Client, Job], Outcome],
    tool_command: str,
    *,
    stack: str | None,
    as_json: bool,
    markdown: TextIO | None,
    arguments: tuple[str, ...],
    is_check: bool = False,
) -> int:
    streams_json = Arguments.parse(tool_command, arguments, os.environ).is_on("json")
    terminal = Terminal(to_stderr=as_json, raw_messages=streams_json)
    job = Job(
        folder=Path.cwd(), stack=stack, arguments=arguments, interactive=True, reporter=terminal, stop=terminal.stop
    )
    with Client.from_environment() as client, terminal.forwarding_signals():
        try:
            outcome = command(client, job)
        except DriftlogError as error:
            # A comment from an earlier push must not stand as the last word.
            if markdown:
                markdown.write(run_comment(Outcome(stack=stack or "driftlog", exit_code=FAILED, problem=str(error))))
            raise
        changes = _planned_changes(client, outcome) if markdown and tool_command == "plan" and not is_check else []
    worded = _without_repeats(outcome, is_check=is_check)
    if as_json:
        write(as_json_text(_flattened(outcome)), err=False)
    elif judgement := worded.judgement:
        write("\n".join(["", *warning_lines(judgement), *verdict_lines(outcome.stack, judgement)]), err=streams_json)
    if markdown:
        markdown.write(run_comment(worded, changes))
    if outcome.problem:
        write(styled(f"Error: {outcome.problem}", "red"), err=True)
    return outcome.exit_code


def _planned_changes(client: Client, outcome: Outcome) -> list[PlannedResource]:
    """Only the daemon knows all of a stack's secrets, so no value is shown without it."""
    if outcome.judgement and not outcome.judgement.empty:
        with suppress(DriftlogError):
            return list(islice(client.planned_changes(outcome.stack, outcome.judgement.id), MAX_CHANGES))
    return []


def _without_repeats(outcome: Outcome, *, is_check: bool) -> Outcome:
    """An apply has given its warnings already, and a check's findings are the drift that its plan would undo."""
    if (judgement := outcome.judgement) is None:
        return outcome
    told = {it.id for it in judgement.findings} if is_check else set()
    given = {(it.address, it.path, it.message) for it in outcome.warned}
    fresh = [it for it in judgement.warnings if (it.address, it.path, it.message) not in given]
    warnings = [it for it in fresh if it.accepted or it.finding not in told]
    return replace(outcome, judgement=replace(judgement, warnings=warnings))


def _flattened(outcome: Outcome) -> dict[str, Any]:
    """Returns the daemon's reply to the last plan, with how the run ended beside it."""
    fields = msgspec.structs.asdict(outcome)
    judgement = fields.pop("judgement")
    return fields | (msgspec.structs.asdict(judgement) if judgement else {"verdict": None, "findings": []})
