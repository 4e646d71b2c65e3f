"""`driftlog configure`."""

import click

from store.cli.text import printable
from store.pipeline.client import Client


@click.command()
@click.option("--stack", metavar="NAME", required=True, envvar="DRIFTLOG_STACK")
@click.option(
    "--ignore-variable", "ignored", metavar="NAME", multiple=True, help="A name or a glob. Repeat it for more."
)
def configure(stack: str, ignored: tuple[str, ...]) -> None:
    """Set which variables do not count when a plan is compared with the stack's baseline.

    It is for those that change on every run and change no resource, such as a build number. The list replaces the
    one before, so giving none clears it.
    """
    with Client.from_environment() as client:
        client.request("PUT", "/v1/stacks", {"stack": stack}, json={"ignore_variables": ignored})
    click.echo(printable(f"{stack} ignores {', '.join(ignored) or 'no variable'}."))
