"""The options that several commands share: stacks, lengths of time, and severities."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from store.drift.severity_levels import SEVERITIES
from store.errors import NotFoundError
from store.events.envelope import check_stack_name
from store.pipeline.tools import backend
from store.pipeline.uploads.client import Client, daemon_url
from store.text import parse_duration


def _named_or_hosted(_: click.Context, __: click.Parameter, name: str | None) -> str:
    if name is None:
        name = backend.stack_in(daemon_url(os.environ), Path(), os.environ) or backend.stack_in_block(
            Path(), os.environ
        )
    if name is None:
        raise click.UsageError("Name the stack with --stack. `driftlog status` lists them.")
    return check_stack_name(name)


stack_filter = click.option("--stack", metavar="GLOB", help="Only the stacks that match.")
stack_option = click.option(
    "--stack",
    metavar="NAME",
    envvar="DRIFTLOG_STACK",
    callback=_named_or_hosted,
    help="The stack. Default: DRIFTLOG_STACK, or else the one in this folder's backend or `cloud` block.",
)


def no_match(glob: str) -> NotFoundError:
    return NotFoundError(f"No stack matches {glob!r}.")


def require_match(client: Client, glob: str | None) -> None:
    """A mistyped name must not read as a clean or empty stack."""
    if glob and next(client.stacks(glob, retired=True), None) is None:
        raise no_match(glob)


def duration(_: click.Context, __: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    if (length := parse_duration(text)) is None:
        raise click.BadParameter("give a number and a unit (s, m, h, d or w), such as 90d")
    return length


def future_moment(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    """A length of time from now, or an ISO 8601 date or time, which is UTC unless it says otherwise."""
    return None if text is None else _moment(text, 1).isoformat()


def past_moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    """This is the same, with a length of time counted back from now."""
    return None if text is None else _moment(text, -1)


def _moment(text: str, direction: int) -> datetime:
    if (length := parse_duration(text)) is not None:
        return datetime.now(UTC) + direction * length
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter("give a length of time such as 7d, or a date such as 2030-01-31") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


since_option = click.option(
    "--since", callback=past_moment, metavar="WHEN", help="Only from this time on, as in 7d or 2025-01-31."
)
until_option = click.option("--until", callback=past_moment, metavar="WHEN", help="Only before this time.")

fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    default="low",
    show_default=True,
    help="Exit 2 only for findings that are at least this severe. Pending work and failures still count.",
)
min_severity_option = click.option(
    "--min-severity", type=click.Choice(SEVERITIES), help="Only findings that are at least this severe."
)
