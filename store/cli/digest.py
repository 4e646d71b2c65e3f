"""`driftlog digest`."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import datetime

import click
from msgspec.structs import asdict

from store.cli.options import past_moment, require_match, stack_filter
from store.cli.text import as_json_text, json_option, printable, styled, table
from store.contract.digest import Digest
from store.drift import digest_wording as wording
from store.pipeline.uploads.client import Client, convert
from store.values import markdown

MAX_ROWS_SHOWN = 50
_EVERY_ROW = 10_000
_COLUMNS = (
    *("section", "stack", "time", "address", "path", "cause", "certainty", "severity", "status", "resolution"),
    *("seconds_open", "times", "who", "commit", "url", "run", "last_checked"),
    *("kind", "covers", "until", "actor", "reason", "id"),
)
# A spreadsheet runs a cell that begins with one of these. Where its separator is a semicolon, a cell begins there too.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


@click.command()
@click.option(
    "--since", default="7d", show_default=True, callback=past_moment, metavar="WHEN", help="As in 24h or 2025-01-31."
)
@stack_filter
@json_option
@click.option("--markdown", "as_markdown", is_flag=True, help="Print Markdown.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a row for each item.")
def digest(since: datetime, stack: str | None, as_json: bool, as_markdown: bool, as_csv: bool) -> None:
    """Sum up what opened, was resolved, failed or went unchecked, from a time until now.

    To have it sent on a schedule, use `driftlog webhook add --digest`.
    """
    if as_json + as_markdown + as_csv > 1:
        raise click.UsageError("Choose one of --json, --markdown and --csv.")
    query = {"stack": stack, "since": since.isoformat(), "limit": _EVERY_ROW if as_json or as_csv else MAX_ROWS_SHOWN}
    with Client.from_environment() as client:
        require_match(client, stack)
        found = convert(client.get("/v1/digest", query), Digest)
    if as_csv:
        click.echo(_csv(found).encode(), nl=False)
        if any(it.total > len(it.rows) for it in wording.sections(found)):
            click.echo(f"A list was cut at {_EVERY_ROW:,} rows. Narrow it with --since or --stack.", err=True)
    else:
        click.echo(as_json_text(found) if as_json else "\n\n".join((_markdown if as_markdown else _text)(found)))


def _text(found: Digest) -> Iterator[str]:
    yield "\n".join([styled(wording.title(found), bold=True), *wording.summary(found)])
    for section in wording.sections(found):
        rows = table([name.upper() for name in section.header], section.rows)
        yield f"{styled(f'{section.title}: {section.total}', 'cyan', bold=True)}\n{rows}"
        yield from _rest(section)


def _markdown(found: Digest) -> Iterator[str]:
    yield f"### {wording.title(found)}"
    yield "\n".join(f"- {line}" for line in wording.summary(found))
    for section in wording.sections(found):
        yield f"#### {section.title}: {section.total}"
        yield markdown.table(section.header, ([*map(markdown.prose, row)] for row in section.rows))
        yield from _rest(section)


def _rest(section: wording.Section) -> Iterator[str]:
    if more := section.total - len(section.rows):
        yield f"And {more} more, which `--csv` and `--json` list."


def _csv(found: Digest) -> str:
    output = io.StringIO()
    writer = csv.DictWriter(output, _COLUMNS)
    writer.writeheader()
    for section in wording.sections(found):
        for item in getattr(found, section.name):
            writer.writerow({"section": section.name} | {name: _cell(it) for name, it in asdict(item).items()})
    return output.getvalue()


def _cell(value: object) -> object:
    return _FORMULA.sub(r"\1'", printable(value)) if isinstance(value, str) else value
