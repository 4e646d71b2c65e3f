"""`driftlog stack`: renaming a stack, and taking it out of the fleet or back in."""

import click

from store.cli.text import as_json_text, counted, json_option, printable, styled
from store.contract.stacks import ArchiveReceipt, RenameReceipt
from store.pipeline.uploads.client import Client, convert


@click.group()
def stack() -> None:
    """Rename, archive or unarchive a stack. These need an admin token for it."""


@stack.command()
@click.argument("old")
@click.argument("new")
@json_option
def rename(old: str, new: str, as_json: bool) -> None:
    """Give a stack another name. It keeps its history, baseline, findings and mutes, and the old name is refused."""
    with Client.from_environment() as client:
        done = convert(client.request("POST", "/v1/stacks/rename", {"stack": old, "to": new}).json(), RenameReceipt)
    if as_json:
        click.echo(as_json_text(done))
        return
    click.echo(printable(f"Renamed {old} to {new}."))
    if done.backend:
        click.echo(
            printable(f"Put {client.url}/state/{new} into its backend block, then run `terraform init -reconfigure`.")
        )
    for note in done.left_behind:
        click.echo(styled(f"Warning: {note}", "yellow"), err=True)


@stack.command()
@click.argument("name")
@click.option("--reason", help="Why, for whoever reads the log.")
@json_option
def archive(name: str, reason: str | None, as_json: bool) -> None:
    """Take a stack out of the fleet. Its findings resolve and its checks stop. Its state and history stay."""
    with Client.from_environment() as client:
        reply = client.request("POST", "/v1/stacks/archive", {"stack": name, "reason": reason})
    done = convert(reply.json(), ArchiveReceipt)
    words = (
        f"Archived {name}, and resolved {counted(done.resolved, 'finding')}."
        f" It comes back with its next plan or apply, or with `driftlog stack unarchive {name}`."
    )
    click.echo(as_json_text(done) if as_json else printable(words))


@stack.command()
@click.argument("name")
def unarchive(name: str) -> None:
    """Bring an archived stack back. Its next check opens whatever drift is still there."""
    with Client.from_environment() as client:
        client.request("POST", "/v1/stacks/unarchive", {"stack": name})
    click.echo(printable(f"{name} is in the fleet. Its next check opens whatever drift is still there."))
