"""`driftlog events`: the log, an event a line."""

import contextlib
from itertools import islice

import click

from store.cli.options import stack_filter
from store.cli.text import as_json_text, json_option, printable, short_time, styled
from store.contract.feed import Event
from store.errors import DriftlogError
from store.pipeline.uploads.client import Client

_SUMMARY_FIELDS = ("last_seen", "shared", "verdict", "status", "operation", "who", "serial", "to")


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


def event_line(event: Event) -> str:
    summary = [f"{name}={event.data[name]}" for name in _SUMMARY_FIELDS if event.data.get(name) is not None]
    if isinstance(found := event.data.get("findings"), list):
        summary.append(f"findings={len(found)}")
    when = short_time(event.time)
    return printable(f"{event.position:>6}  {when}  {event.stack}  {event.type:<16}  {' '.join(summary)}".rstrip())


def _note_rewind(position: int) -> None:
    words = f"The database went back: it no longer holds the events that led to position {position}."
    click.echo(styled(f"{words} Positions may come again, with other events.", "yellow"), err=True)


def _note_outage(error: DriftlogError) -> None:
    click.echo(styled(f"{error} Trying again until it is back.", "yellow"), err=True)
