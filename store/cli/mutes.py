"""`mute`, `accept`, `mutes` and `unmute`."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import click

from store.cli.reads import stack_filter
from store.cli.text import as_json_text, counted, json_option, printable, short_time, table
from store.cli.times import future_moment
from store.pipeline.client import Client


def _selecting(function: Callable[..., None]) -> click.Command:
    options = [
        click.argument("finding", required=False),
        click.option("--stack", metavar="GLOB", help="In place of a finding's ID: the stacks. '*' is all."),
        click.option("--address", metavar="GLOB", help="Only these resources."),
        click.option("--path", metavar="GLOB", help="Only these attributes, and what is inside them."),
        click.option("--cause", metavar="GLOB", help="Only these causes."),
        click.option("--reason", required=True, help="Why, for whoever meets the finding next."),
        click.option(
            "--until", metavar="END", callback=future_moment, help="Such as 7d or 2030-01-31. Default: no end."
        ),
        json_option,
    ]
    for option in reversed(options):
        function = option(function)
    return click.command()(function)


@_selecting
def mute(as_json: bool, **selection: str | None) -> None:
    """Keep a FINDING, or all that match a pattern now or later, from alerting or failing a pipeline."""
    _send("/v1/mutes", "Muted", selection, as_json)


@_selecting
def accept(as_json: bool, **selection: str | None) -> None:
    """Take a FINDING, or all that match a pattern, as they are now. One that changes alerts again."""
    _send("/v1/accepts", "Accepted", selection, as_json)


def _send(path: str, done: str, selection: dict[str, str | None], as_json: bool) -> None:
    with Client.from_environment() as client:
        reply = client.request("POST", path, json={key: it for key, it in selection.items() if it is not None}).json()
    text = f"{done} {counted(len(reply['findings']), 'open finding')}. To lift it: driftlog unmute {reply['id']}"
    click.echo(as_json_text(reply) if as_json else printable(text))


@click.command()
@stack_filter
@json_option
def mutes(stack: str | None, as_json: bool) -> None:
    """List the mutes and acceptances in force."""
    with Client.from_environment() as client:
        found = list(client.pages("/v1/mutes", "mutes", dict[str, Any], {"stack": stack}))
    rows = [
        (it["id"], it["kind"], it["stack"], _covers(it), short_time(it["until"]), it["actor"], it["reason"])
        for it in found
    ]
    listing = table(("ID", "KIND", "STACK", "COVERS", "UNTIL", "BY", "REASON"), rows) if rows else "Nothing is muted."
    click.echo(as_json_text({"mutes": found}) if as_json else listing)


def _covers(mute: dict[str, Any]) -> str:
    narrowed = (
        f"{name}={mute[name]}" for name in ("finding", "address", "path", "cause") if mute[name] not in (None, "*")
    )
    return " ".join(narrowed) or "everything"


@click.command()
@click.argument("mute_id", metavar="ID")
def unmute(mute_id: str) -> None:
    """Lift a mute or an acceptance. `driftlog mutes` lists their IDs."""
    with Client.from_environment() as client:
        client.request("DELETE", f"/v1/mutes/{quote(mute_id, safe='')}")
    click.echo("Lifted.")
