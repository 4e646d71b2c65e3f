"""`mute`, `accept`, `mutes` and `unmute`."""

from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote

import click

from store.cli.options import future_moment, stack_filter
from store.cli.text import as_json_text, counted, json_option, printable, short_time, table
from store.contract.findings import (
    Mute,
    MuteReceipt,
)
from store.errors import ForbiddenError, NotFoundError
from store.pipeline.uploads.client import Client, convert


def _selecting(function: Callable[..., None]) -> click.Command:
    options = [
        click.argument("finding", required=False),
        click.option("--stack", metavar="GLOB", help="In place of a finding's ID: the stacks. '*' is all."),
        click.option("--address", metavar="GLOB", help="Only these resources."),
        click.option("--path", metavar="GLOB", help="Only these attributes, and what is inside them."),
        click.option("--cause", metavar="GLOB", help="Only these causes."),
        click.option("--reason", required=True, help="Why, for whoever meets the finding next."),
        click.option(
            "--until", metavar="END", callback=future_moment, help="When it ends: 7d, or 2030-01-31. Default: never."
        ),
        json_option,
    ]
    for option in reversed(options):
        function = option(function)
    return click.command(epilog="FINDING is an ID, as `driftlog findings` shows it.")(function)


@_selecting
def mute(as_json: bool, **selection: str | None) -> None:
    """Keep a FINDING, or all that match a pattern now or later, from alerting or failing a pipeline."""
    _send("/v1/mutes", "Muted", selection, as_json)


@_selecting
def accept(as_json: bool, **selection: str | None) -> None:
    """Take a FINDING, or all that match a pattern, as they are now. One that changes alerts again."""
    _send("/v1/accepts", "Accepted", selection, as_json)


def _send(path: str, done: str, selection: dict[str, str | None], as_json: bool) -> None:
    if bool(selection["finding"]) == bool(selection["stack"]):
        raise click.UsageError("Give either a finding's ID, or --stack. --address, --path and --cause narrow --stack.")
    given = {key: it for key, it in selection.items() if it is not None}
    with Client.from_environment() as client:
        try:
            reply = convert(client.request("POST", path, json=given).json(), MuteReceipt)
        except NotFoundError as error:
            raise NotFoundError(f"{error}. `driftlog findings` shows the open ones, with their IDs.") from error
    text = f"{done} {counted(len(reply.findings), 'open finding')}. To lift it: driftlog unmute {reply.id}"
    click.echo(as_json_text(reply) if as_json else printable(text))
    if not reply.findings and not as_json:
        click.echo("It will cover later ones. If you meant one that is open now, check the pattern.", err=True)


@click.command()
@stack_filter
@json_option
def mutes(stack: str | None, as_json: bool) -> None:
    """List the mutes and acceptances in force."""
    with Client.from_environment() as client:
        found = _in_force(client, stack)
    rows = [(it.id, it.kind, it.stack, _covers(it), short_time(it.until), it.actor, it.reason) for it in found]
    listing = table(("ID", "KIND", "STACK", "COVERS", "UNTIL", "BY", "REASON"), rows) if rows else "Nothing is muted."
    click.echo(as_json_text({"mutes": found}) if as_json else listing)


def _in_force(client: Client, stack: str | None = None) -> list[Mute]:
    return list(client.pages("/v1/mutes", "mutes", Mute, {"stack": stack}))


def _covers(mute: Mute) -> str:
    globs = {"finding": mute.finding, "address": mute.address, "path": mute.path, "cause": mute.cause}
    return " ".join(f"{name}={glob}" for name, glob in globs.items() if glob not in (None, "*")) or "everything"


@click.command()
@click.argument("mute_id", metavar="ID")
def unmute(mute_id: str) -> None:
    """Lift a mute or an acceptance.

    ID is its own, from `driftlog mutes`, or that of the finding which it names.
    """
    with Client.from_environment() as client:
        ids = []
        with suppress(ForbiddenError):  # A token may lift a mute without being able to list them.
            ids = [it.id for it in _in_force(client) if it.finding == mute_id]
        try:
            for each in ids or [mute_id]:
                client.request("DELETE", f"/v1/mutes/{quote(each, safe='')}")
        except NotFoundError as error:
            raise NotFoundError(f"{error}. `driftlog mutes` lists those that are.") from error
    click.echo("Lifted.")
