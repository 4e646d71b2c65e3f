"""`driftlog status`: one row for each stack, and what needs attention."""

import os
from collections.abc import Iterator

import click

from store.cli.options import no_match, stack_filter
from store.cli.states.view import lock_text
from store.cli.text import as_json_text, counted, json_option, short_time, styled, table
from store.contract.stacks import Stack
from store.drift.severity_levels import headline, level
from store.pipeline.uploads import spool
from store.pipeline.uploads.client import Client


@click.command()
@stack_filter
@click.option("--all", "everything", is_flag=True, help="Archived and deleted stacks too.")
@json_option
def status(stack: str | None, everything: bool, as_json: bool) -> None:
    """Show each stack's verdict, commit, lock and last refused write."""
    with Client.from_environment() as client:
        stacks = list(client.stacks(stack, retired=everything))
    if as_json:
        click.echo(as_json_text({"stacks": stacks}))
    elif stacks:
        click.echo("\n".join(status_lines(stacks)))
    elif stack:
        raise no_match(stack)
    else:
        click.echo("No stacks yet. A stack exists from its first plan, lock or state.")
    if waiting := spool.waiting(spool.folder_of(client.url, os.environ)):
        click.echo(f"This machine has {counted(len(waiting), 'spooled run')}. Run `driftlog flush`.", err=True)


def status_lines(stacks: list[Stack]) -> Iterator[str]:
    header = ("STACK", "VERDICT", "FINDINGS", "RESOURCES", "SERIAL", "LAST APPLY", "LAST PLAN", "COMMIT")
    worst_first = sorted(stacks, key=lambda it: (not it.open_findings, level(it.severity)))
    yield table(header, [_status_row(stack) for stack in worst_first])
    for stack in stacks:
        if lock := stack.lock:
            yield styled(lock_text(stack.name, lock), "yellow")
        if stack.unapplied_commits:
            waiting = counted(stack.unapplied_commits, "unapplied commit")
            yield styled(f"{stack.name} has {waiting} since {short_time(stack.unapplied_since)}.", "yellow")
        for raised in stack.conditions:
            yield styled(f"{stack.name} has {raised.type} since {short_time(raised.since)}: {raised.reason}", "red")
        if guessed := stack.guessed_secrets:
            yield styled(f"{stack.name} has its secrets guessed. {guessed.reason} {guessed.fix}", "yellow")
        if refusal := stack.refusal:
            yield styled(f"{stack.name} refused a request at {short_time(refusal.time)}: {refusal.reason}", "red")


def _status_row(stack: Stack) -> tuple[object, ...]:
    found = f"{stack.open_findings}" + (f" ({stack.severity})" if stack.severity else "")
    found += f" (+{stack.muted_findings} muted)" if stack.muted_findings else ""
    last_plan = max(filter(None, [stack.last_plan, stack.last_check]), default=None)
    times = short_time(stack.last_apply), short_time(last_plan)
    verdict = stack.verdict and headline(stack.verdict, stack.open_findings)
    verdict = "archived" if stack.archived else "deleted" if stack.deleted else verdict
    return stack.name, verdict, found, stack.resources, stack.serial, *times, _commit(stack)


def _commit(stack: Stack) -> str | None:
    if stack.commit is None or stack.unapplied_commits is None:
        return stack.commit and stack.commit[:7]
    return f"{stack.commit[:7]} ({f'{stack.unapplied_commits} behind' if stack.unapplied_commits else 'up to date'})"
