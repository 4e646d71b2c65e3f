"""`driftlog fix`."""

import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import click

from store.cli.runs.terminal import QuietTerminal, write
from store.cli.text import as_json_text, counted, json_option, printable, styled
from store.fix import run
from store.fix.outcome import FixOutcome
from store.pipeline.session import Job
from store.pipeline.uploads.client import Client
from store.values.paths import place_of

_STATUSES = {"fixed": ("proved", "green"), "unproved": ("not proved", "yellow"), "left": ("not fixed", "red")}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


# Without -h, which Click would find inside Terraform's -chdir.
@click.command(
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
    epilog="Run it in a folder where `terraform init` has run. Arguments after -- go to Terraform or OpenTofu.",
)
@click.option(
    "--stack",
    metavar="NAME",
    envvar="DRIFTLOG_STACK",
    help="The stack. Default: DRIFTLOG_STACK, or its name where driftlog is the backend.",
)
@click.option("--write", "edit_files", is_flag=True, help="Make the edits. Without it, no file is changed.")
@click.option("--adopt", is_flag=True, help="Also copy outside changes into the source, unless they widen access.")
@json_option
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[FINDING]... [-- TERRAFORM ARGS]")
def fix(*, stack: str | None, edit_files: bool, adopt: bool, as_json: bool, words: tuple[str, ...]) -> int:
    """Print a patch that a plan has proved, for these findings or for all that are open.

    It edits a copy of the stack and plans that. It never applies and takes no lock. Naming a finding also allows
    adopting what was found, `ignore_changes`, and an edit that no plan can prove.

    Standard output holds only the diff. Exits 0 if every finding is fixed, 2 if some are left, and 1 on a failure.
    """
    findings = list(takewhile(lambda word: not word.startswith("-"), words))
    terminal = QuietTerminal(to_stderr=True)
    job = Job(folder=Path.cwd(), stack=stack, arguments=words[len(findings) :], reporter=terminal, stop=terminal.stop)
    with Client.from_environment() as client, terminal.forwarding_signals():
        outcome = run.fix(client, job, findings, adopt=adopt, write=edit_files)
    if as_json:
        write(as_json_text(outcome), err=False)
    elif not outcome.problem:
        write("\n".join([*result_lines(outcome), ""]), err=True)
        write("\n".join(diff_lines(outcome)) if sys.stdout.isatty() else outcome.diff.encode(), err=False)
        write("\n".join(closing_lines(outcome)), err=True)
    if outcome.problem:
        write(styled(f"Error: {outcome.problem}", "red"), err=True)
    return outcome.exit_code


def result_lines(outcome: FixOutcome) -> Iterator[str]:
    for it in outcome.findings:
        yield ""
        yield f"  {styled(place_of(it.address, it.path), bold=True)}  {styled(*_STATUSES[it.status])}"
        details = [it.summary, *it.reasons, it.advice and f"Advice: {it.advice}", f"Finding {it.id}, {it.cause}."]
        yield from (f"    {printable(detail)}" for detail in details if detail)


def diff_lines(outcome: FixOutcome) -> Iterator[str]:
    """Yields the diff for a person to read, in which a file's text cannot steer the terminal."""
    for line in outcome.diff.split("\n"):
        yield styled(line.removesuffix("\r").expandtabs(4), _DIFF_COLOURS.get(line[:1]))


def closing_lines(outcome: FixOutcome) -> Iterator[str]:
    fixed = sum(it.status == "fixed" for it in outcome.findings)
    tally = f"a plan proved the fix of {fixed} of {counted(len(outcome.findings), 'finding')}"
    yield styled(f"{outcome.stack}: {tally if outcome.findings else 'there is nothing to fix'}.", bold=True)
    yield from map(printable, outcome.notes)
    if outcome.written:
        yield printable(f"Wrote {', '.join(outcome.files)}. Nothing was applied.")
    elif outcome.redacted:
        yield "A changed line holds a secret and is not shown, so this diff does not apply. Use --write."
    elif outcome.diff:
        command = " ".join(["git apply", *outcome.apply_flags])
        yield f"No file was changed. Add --write, or give the diff to `{command}` in this folder."
