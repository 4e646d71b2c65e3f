"""The commands that list what states hold: `resources`, `outputs` and `search`."""

from collections.abc import Callable
from typing import TypeVar

import click

from store.cli.options import require_match, stack_filter
from store.cli.states.view import resource_name
from store.cli.text import as_json_text, json_option, table
from store.contract.states import ListedResource, Output, SearchHit
from store.pipeline.uploads.client import Client
from store.values.redaction import display

Item = TypeVar("Item")

_at = click.option(
    "--at",
    metavar="MOMENT",
    callback=lambda _, __, it: it and it.removeprefix("@"),
    help="A position in the log, such as @345, or a time, such as 2025-01-31T09:00:00Z.",
)
_type = click.option("--type", metavar="GLOB", help="Only these resource types.")
_address = click.option("--address", metavar="GLOB", help="Only these addresses. Without a key, every instance.")


@click.command()
@stack_filter
@_at
@_type
@_address
@json_option
def resources(as_json: bool, **query: str | None) -> None:
    """List resources, now or at an earlier moment. With --json, their redacted attributes too."""

    def row(resource: ListedResource) -> tuple[object, ...]:
        attributes = resource.attributes
        known = isinstance(attributes, dict) and "id" in attributes
        version = f"@{resource.version}"  # A bare number would be read as a serial.
        return resource.stack, resource_name(resource), display(attributes["id"]) if known else None, version

    _print_list(
        "/v1/resources", "resources", ListedResource, query, as_json, ("STACK", "ADDRESS", "ID", "VERSION"), row
    )


@click.command()
@stack_filter
@_at
@json_option
def outputs(as_json: bool, **query: str | None) -> None:
    """List outputs, now or at an earlier moment. Sensitive ones are redacted."""
    header = ("STACK", "NAME", "VALUE")
    _print_list(
        "/v1/outputs", "outputs", Output, query, as_json, header, lambda it: (it.stack, it.name, display(it.value))
    )


@click.command()
@click.argument("q", metavar="[TEXT]", required=False)
@_type
@_address
@click.option("--provider", metavar="NAME", help="Such as aws or hashicorp/aws.")
@click.option("--id", metavar="ID", help="The whole id attribute.")
@click.option("--value", metavar="VALUE", help="A whole string, number or boolean, at any depth.")
@click.option("--attribute", metavar="PATH", help="Where --value must be, such as tags.Name.")
@stack_filter
@json_option
def search(as_json: bool, **query: str | None) -> None:
    """Find current resources in every stack. TEXT is a whole value or part of an address. Secrets never match."""

    def row(hit: SearchHit) -> tuple[object, ...]:
        places = (f"{it.path} = {display(it.value)}" if it.path else it.part for it in hit.matched)
        return hit.stack, resource_name(hit), ", ".join(places)

    _print_list("/v1/search", "resources", SearchHit, query, as_json, ("STACK", "ADDRESS", "MATCHED"), row)


def _print_list(
    path: str,
    name: str,
    kind: type[Item],
    query: dict[str, str | None],
    as_json: bool,
    header: tuple[str, ...],
    row: Callable[[Item], tuple[object, ...]],
) -> None:
    with Client.from_environment() as client:
        items = list(client.pages(path, name, kind, query))
        if not items and name != "outputs":  # A token for outputs alone cannot list stacks.
            require_match(client, query["stack"])
    if as_json:
        click.echo(as_json_text({name: items}))
    else:
        click.echo(table(header, [row(item) for item in items]) if items else f"No {name} found.")
