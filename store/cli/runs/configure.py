"""`driftlog configure`."""

import click

from store.cli.options import stack_option
from store.cli.text import as_json_text, json_option, printable
from store.contract.stacks import StackSettings
from store.pipeline.uploads.client import Client, convert


@click.command()
@stack_option
@click.option(
    "--ignore-variable",
    "ignored",
    metavar="GLOB",
    multiple=True,
    help="A variable that does not count when plans are compared, such as a build number. Repeat it for more."
    " The list replaces the one before, and '' clears it.",
)
@click.option("--confirm/--no-confirm", default=None, help="Hold a new finding's alert until a second plan shows it.")
@json_option
def configure(stack: str, ignored: tuple[str, ...], confirm: bool | None, as_json: bool) -> None:
    """Show or change a stack's settings. What is not given stays as it is."""
    changes = {"ignore_variables": [name for name in ignored if name] if ignored else None, "confirm": confirm}
    with Client.from_environment() as client:
        settings = convert(client.request("PUT", "/v1/stacks", {"stack": stack}, json=changes).json(), StackSettings)
    names, when = ", ".join(settings.ignore_variables), "once confirmed" if settings.confirm else "at once"
    click.echo(
        as_json_text(settings)
        if as_json
        else printable(f"{stack} ignores {names or 'no variable'}, and alerts {when}.")
    )
