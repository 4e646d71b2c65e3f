"""`driftlog runs`."""

from datetime import datetime
from itertools import islice

import click

from store.cli.options import require_match, since_option, stack_filter, until_option
from store.cli.text import as_json_text, json_option, short_time, table
from store.contract.stacks import Run
from store.pipeline.uploads.client import Client


@click.command()
@stack_filter
@click.option("--kind", type=click.Choice(["plan", "apply", "refresh"]), help="Only runs of this kind.")
@since_option
@until_option
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="COUNT", help="Only this many.  [default: 50, or all in --since]"
)
@json_option
def runs(
    stack: str | None,
    kind: str | None,
    since: datetime | None,
    until: datetime | None,
    limit: int | None,
    as_json: bool,
) -> None:
    """List plans, applies and refreshes, newest first."""
    with Client.from_environment() as client:
        listing = client.runs(stack, kind, since=since, until=until)
        found = list(islice(listing, limit or (None if since else 50)))
        has_more = next(listing, None) is not None
        if not found:
            require_match(client, stack)
    if as_json:
        click.echo(as_json_text({"runs": found}))
    else:
        header = ("TIME", "STACK", "KIND", "RESULT", "BY", "COMMIT", "ID")
        click.echo(table(header, [*map(_row, found)]) if found else "No runs.")
    if has_more:
        click.echo("There are older ones: raise --limit, or give --since.", err=True)


def _row(run: Run) -> tuple[object, ...]:
    kind = "check" if run.check else "speculative plan" if run.speculative else run.kind
    result = (run.status or run.verdict) if run.recorded else "not recorded"
    by = run.actor if run.recorded else run.who or run.actor
    return short_time(run.time), run.stack, kind, result, by, run.commit and run.commit[:7], run.id
