"""How time and memory grow with resources and history. Needs Linux and PostgreSQL's programs."""

import click

from benchmarks.growth import history, resources
from benchmarks.growth.rig import own_daemon

PARTS = {"resources": resources.measure, "history": history.measure}


@click.command(help=__doc__)
@click.argument("parts", type=click.Choice(list(PARTS)), nargs=-1)
def main(parts: tuple[str, ...]) -> None:
    for part in parts or PARTS:
        with own_daemon() as daemon:
            for line in PARTS[part](daemon):
                click.echo(f"{part}: {line}")


main()
