"""`python -m benchmarks.peers [ROW...]`. Exits 1 if a "must" is missed on PostgreSQL."""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks.peers import check, crowd, drift, events, files, large, terraform
from benchmarks.peers.rig import Rig
from tests.support.postgres import Cluster

ROWS = {
    row.__name__: row
    for row in (
        *(terraform.applies, check.check, files.states, files.plans, drift.diagnosis, drift.batch, drift.listing),
        *(events.appends, events.feed, large.large, crowd.crowd),
    )
}


@click.command()
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option(
    "--engine", "engines", multiple=True, default=["postgres", "sqlite"], type=click.Choice(["postgres", "sqlite"])
)
def main(rows: tuple[str, ...], engines: tuple[str, ...]) -> None:
    cluster, missed = Cluster(durable=True), False
    try:
        for engine in engines:
            for row in rows or ROWS:
                with tempfile.TemporaryDirectory(prefix="driftlog-bench-") as folder:
                    for it in ROWS[row](Rig(cluster, engine, Path(folder))):
                        measured = f"{it.ours:,.0f} against {it.peer:,.0f} {it.unit}"
                        bar = f"must {it.must}x: {'holds' if it.holds else 'MISSED'}" if it.must else ""
                        print(f"{engine:8} {it.work:54} {it.times:6.3f}x  {measured}  {bar}", flush=True)
                        missed |= engine == "postgres" and not it.holds
    finally:
        cluster.remove()
    sys.exit(missed)


main()
