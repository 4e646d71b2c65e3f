"""`driftlog token`: who may do what."""

from datetime import UTC, datetime
from urllib.parse import quote

import click

from store.cli.options import future_moment
from store.cli.text import as_json_text, json_option, printable, short_time, table
from store.contract.tokens import IssuedToken, TokenList, TokenSummary
from store.errors import NotFoundError, SetupError
from store.pipeline.uploads.client import Client, convert


@click.group()
def token() -> None:
    """Manage tokens. All but `print` need an admin token."""


@token.command()
@click.argument("name")
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    required=True,
    metavar="SCOPE",
    help="read, outputs, record, state:read, state:write or admin. Repeatable, or joined by commas.",
)
@click.option(
    "--stack",
    "stacks",
    multiple=True,
    metavar="GLOB",
    help="Only these stacks. Repeatable.  [default: all of your own]",
)
@click.option("--expires", callback=future_moment, metavar="WHEN", help="As in 90d or 2030-01-31.  [default: never]")
@json_option
def create(name: str, scopes: tuple[str, ...], stacks: tuple[str, ...], expires: str | None, as_json: bool) -> None:
    """Make a token, and print it this once. NAME is the actor in the events that it causes."""
    wanted = {"name": name, "scopes": _members(scopes), "expires": expires}
    wanted |= {"stacks": _members(stacks)} if stacks else {}
    with Client.from_environment() as client:
        made = convert(client.request("POST", "/v1/tokens", json=wanted).json(), IssuedToken)
    if not as_json:
        click.echo(f"Made {made.id}. The token is shown only now.", err=True)
    click.echo(as_json_text(made) if as_json else made.token)


@token.command("list")
@click.option("--all", "everything", is_flag=True, help="Revoked and expired ones too.")
@json_option
def list_(everything: bool, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    with Client.from_environment() as client:
        found = [it for it in _tokens(client) if everything or _state(it) == "active"]
    if as_json or not found:
        click.echo(
            as_json_text(TokenList(tokens=found)) if as_json else "No tokens. Make one with `driftlog token create`."
        )
        return
    rows = [
        (it.id, it.name, ",".join(it.scopes), ",".join(it.stacks), short_time(it.expires), _state(it)) for it in found
    ]
    click.echo(table(("ID", "NAME", "SCOPES", "STACKS", "EXPIRES", "STATE"), rows))


@token.command()
@click.argument("name", metavar="ID_OR_NAME")
def revoke(name: str) -> None:
    """Revoke a token, at once and on every replica."""
    with Client.from_environment() as client:
        known = _tokens(client)
        found = [it.id for it in known if it.id == name]
        found = found or [it.id for it in known if it.name == name and _state(it) == "active"]
        if len(found) != 1:
            problem = f"Several tokens have that name: use {' or '.join(found)}" if found else "There is no such token"
            raise NotFoundError(f"{problem}. See `driftlog token list`.")
        client.request("DELETE", f"/v1/tokens/{quote(found[0], safe='')}")
    click.echo(f"Revoked {printable(found[0])}.")


@token.command("print")
def print_() -> None:
    """Print the token that commands here use, for TF_HTTP_PASSWORD.

    In a CI job that is a short-lived one, given in exchange for the job's OIDC token.
    """
    with Client.from_environment() as client:
        if not (found := client.token):
            raise SetupError("There is no token. Set DRIFTLOG_TOKEN, or in GitHub Actions allow `id-token: write`.")
    click.echo(found)


def _members(options: tuple[str, ...]) -> list[str]:
    return [member.strip() for option in options for member in option.split(",")]


def _tokens(client: Client) -> list[TokenSummary]:
    return convert(client.get("/v1/tokens"), TokenList).tokens


def _state(known: TokenSummary) -> str:
    if known.revoked:
        return "revoked"
    return "expired" if known.expires and datetime.fromisoformat(known.expires) <= datetime.now(UTC) else "active"
