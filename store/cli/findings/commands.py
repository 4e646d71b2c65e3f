"""The commands that read the daemon: `status`, `findings`, `events` and `report`."""

import contextlib
import os
from collections.abc import Iterator
from itertools import groupby, islice
from urllib.parse import quote

import click

from store.cli.findings.view import finding_lines, suppressed_lines
from store.cli.options import min_severity_option, no_match, require_match, stack_filter
from store.cli.runs.markdown import findings_markdown
from store.cli.states.view import lock_text
from store.cli.text import as_json_text, counted, json_option, printable, short_time, styled, table
from store.contract.feed import Event
from store.contract.findings import Finding
from store.contract.stacks import Stack
from store.drift.severity_levels import headline, level
from store.errors import DriftlogError
from store.pipeline.uploads import spool
from store.pipeline.uploads.client import Client

_SUMMARY_FIELDS = ("last_seen", "shared", "verdict", "status", "operation", "who", "serial")


@click.command()
@stack_filter
@json_option
def status(stack: str | None, as_json: bool) -> None:
    """Show each stack's verdict, commit, lock and last refused write."""
    with Client.from_environment() as client:
        stacks = list(client.stacks(stack))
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


@click.command()
@stack_filter
@click.option(
    "--status",
    type=click.Choice(["open", "muted", "resolved", "all"]),
    default="open",
    show_default=True,
    help="Which findings to list.",
)
@min_severity_option
@click.option(
    "--suppressed", is_flag=True, help="List instead what the last plan left out as noise, and by which rule."
)
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request comment.")
def findings(
    *, stack: str | None, status: str, min_severity: str | None, suppressed: bool, as_json: bool, markdown: bool
) -> None:
    """List what has drifted or did not converge."""
    if suppressed:
        if markdown or status != "open":
            raise click.UsageError("--suppressed takes neither --markdown nor --status.")
        if min_severity:
            raise click.UsageError("What was left out as noise has no severity: drop --min-severity.")
        _list_suppressed(stack, as_json)
        return
    with Client.from_environment() as client:
        found = list(client.findings(stack, status, min_severity))
        if not found and not as_json:
            require_match(client, stack)
        muted = sum(it.muted_findings for it in client.stacks(stack)) if status == "open" and not as_json else 0
    if as_json:
        click.echo(as_json_text({"findings": found}))
        return
    status = "recorded" if status == "all" else status
    by_stack: dict[str, list[Finding]] = {}
    for finding in found:
        by_stack.setdefault(finding.stack, []).append(finding)
    titled = [(f"{name}: {counted(len(own), f'{status} finding')}", own) for name, own in by_stack.items()]
    sections = [
        findings_markdown(own, title) if markdown else "\n".join([styled(title, bold=True), *finding_lines(own)])
        for title, own in titled
    ]
    click.echo(
        "\n\n".join(sections) or f"No {status} findings{f' that are at least {min_severity}' if min_severity else ''}."
    )
    if muted:
        click.echo(f"\nAlso {counted(muted, 'muted finding')}: see `driftlog findings --status muted`.")


def _list_suppressed(stack: str | None, as_json: bool) -> None:
    with Client.from_environment() as client:
        found = list(client.suppressed(stack))
        if not found and not as_json:
            require_match(client, stack)
    if as_json:
        click.echo(as_json_text({"suppressed": found}))
        return
    sections = []
    for name, group in groupby(found, lambda it: it.stack):
        own = list(group)
        title = styled(f"{name}: {counted(own[0].total, 'change')} left out as noise", bold=True)
        sections.append("\n".join([title, *suppressed_lines(own)]))
    click.echo("\n\n".join(sections) or "Nothing was left out as noise.")


@click.command()
@stack_filter
@click.option("--type", "kind", metavar="GLOB", help="Only the event types that match, such as 'drift.*'.")
@click.option("--after", type=click.IntRange(min=0), default=0, metavar="POSITION", help="Start after this position.")
@click.option("--limit", type=click.IntRange(min=1), metavar="COUNT", help="Stop after this many events.")
@click.option("--follow", "-f", is_flag=True, help="Wait for new events, and resume after an outage.")
@json_option
def events(stack: str | None, kind: str | None, after: int, limit: int | None, follow: bool, as_json: bool) -> None:
    """Print the log, an event a line."""
    with Client.from_environment() as client, contextlib.suppress(*[KeyboardInterrupt] if follow else []):
        feed = (
            client.follow(after, stack, kind, _note_outage, _note_rewind)
            if follow
            else client.events(after, stack, kind)
        )
        for event in islice(feed, limit):
            click.echo(as_json_text(event) if as_json else event_line(event))


@click.command()
@click.argument("finding")
def report(finding: str) -> None:
    """Write a finding as a bug report for its provider's maintainers, in Markdown.

    FINDING is an ID, as `driftlog findings` shows it. Secrets are redacted. Names, IDs and other values are not, so
    read it before you post it.
    """
    with Client.from_environment() as client:
        click.echo(client.get(f"/v1/findings/{quote(finding, safe='')}/report")["markdown"])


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


def event_line(event: Event) -> str:
    summary = [f"{name}={event.data[name]}" for name in _SUMMARY_FIELDS if event.data.get(name) is not None]
    if isinstance(found := event.data.get("findings"), list):
        summary.append(f"findings={len(found)}")
    when = short_time(event.time)
    return printable(f"{event.position:>6}  {when}  {event.stack}  {event.type:<16}  {' '.join(summary)}".rstrip())


def _status_row(stack: Stack) -> tuple[object, ...]:
    found = f"{stack.open_findings}" + (f" ({stack.severity})" if stack.severity else "")
    found += f" (+{stack.muted_findings} muted)" if stack.muted_findings else ""
    last_plan = max(filter(None, [stack.last_plan, stack.last_check]), default=None)
    times = short_time(stack.last_apply), short_time(last_plan)
    verdict = stack.verdict and headline(stack.verdict, stack.open_findings)
    return stack.name, verdict, found, stack.resources, stack.serial, *times, _commit(stack)


def _commit(stack: Stack) -> str | None:
    if stack.commit is None or stack.unapplied_commits is None:
        return stack.commit and stack.commit[:7]
    return f"{stack.commit[:7]} ({f'{stack.unapplied_commits} behind' if stack.unapplied_commits else 'up to date'})"


def _note_rewind(position: int) -> None:
    words = f"The database went back: it no longer holds the events that led to position {position}."
    click.echo(styled(f"{words} Positions may come again, with other events.", "yellow"), err=True)


def _note_outage(error: DriftlogError) -> None:
    click.echo(styled(f"{error} Trying again until it is back.", "yellow"), err=True)
