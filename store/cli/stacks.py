"""How commands are told which stacks they are about."""

import os
from pathlib import Path

import click

from store.errors import NotFoundError
from store.events.envelope import check_stack_name
from store.pipeline import backend
from store.pipeline.client import Client, daemon_url


def _named_or_hosted(_: click.Context, __: click.Parameter, name: str | None) -> str:
    if name is None:
        name = backend.stack_in(daemon_url(os.environ), Path(), os.environ)
    if name is None:
        raise click.UsageError("Name the stack with --stack. `driftlog status` lists them.")
    return check_stack_name(name)


stack_filter = click.option("--stack", metavar="GLOB", help="Only the stacks that match.")
stack_option = click.option(
    "--stack",
    metavar="NAME",
    envvar="DRIFTLOG_STACK",
    callback=_named_or_hosted,
    help="The stack. Default: DRIFTLOG_STACK, or else the one in this folder's backend address.",
)


def no_match(glob: str) -> NotFoundError:
    return NotFoundError(f"No stack matches {glob!r}.")


def require_match(client: Client, glob: str | None) -> None:
    """A mistyped name must not read as a clean or empty stack."""
    if glob and next(client.stacks(glob), None) is None:
        raise no_match(glob)
