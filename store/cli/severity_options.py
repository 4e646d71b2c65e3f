"""The options that filter by severity."""

import click

from store.drift.severity_levels import SEVERITIES

fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    default="low",
    show_default=True,
    help="Exit 2 only for findings that are at least this severe. Pending work and failures still count.",
)
min_severity_option = click.option(
    "--min-severity", type=click.Choice(SEVERITIES), help="Only findings that are at least this severe."
)
