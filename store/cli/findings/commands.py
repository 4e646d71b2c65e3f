"""`driftlog findings` and `driftlog report`."""

from datetime import datetime
from itertools import groupby
from urllib.parse import quote

import click

from store.cli.findings.markdown import findings_markdown
from store.cli.findings.view import finding_lines, suppressed_lines
from store.cli.options import min_severity_option, require_match, since_option, stack_filter, until_option
from store.cli.text import as_json_text, counted, json_option, styled
from store.contract.findings import (
    BugReport,
    Finding,
)
from store.pipeline.uploads.client import Client, convert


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
@since_option
@until_option
@click.option(
    "--suppressed", is_flag=True, help="List instead what the last plan left out as noise, and by which rule."
)
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request comment.")
def findings(
    *,
    stack: str | None,
    status: str,
    min_severity: str | None,
    since: datetime | None,
    until: datetime | None,
    suppressed: bool,
    as_json: bool,
    markdown: bool,
) -> None:
    """List what has drifted or did not converge. The times select what last opened, or was resolved, between them."""
    if suppressed:
        if markdown or status != "open" or since or until:
            raise click.UsageError("--suppressed takes neither --markdown nor --status, and no times.")
        if min_severity:
            raise click.UsageError("What was left out as noise has no severity: drop --min-severity.")
        _list_suppressed(stack, as_json)
        return
    with Client.from_environment() as client:
        found = list(client.findings(stack, status, min_severity, since=since, until=until))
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
    filters = f" that are at least {min_severity}" * bool(min_severity) + " in that time" * bool(since or until)
    click.echo("\n\n".join(sections) or f"No {status} findings{filters}.")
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
@click.argument("finding")
def report(finding: str) -> None:
    """Write a finding as a bug report for its provider's maintainers, in Markdown.

    FINDING is an ID, as `driftlog findings` shows it. Secrets are redacted. Names, IDs and other values are not, so
    read it before you post it.
    """
    with Client.from_environment() as client:
        click.echo(convert(client.get(f"/v1/findings/{quote(finding, safe='')}/report"), BugReport).markdown)
