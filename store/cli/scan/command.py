"""`driftlog scan`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import click
from click.core import ParameterSource
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from store.cli.admin.location import with_settings
from store.cli.options import duration
from store.cli.runs.terminal import Terminal, write
from store.cli.scan.view import markdown_text, text_lines
from store.cli.scan.watch_entries import watch_entries
from store.cli.text import as_json_text, counted, json_option, printable
from store.errors import BadRequestError, NotFoundError, UnavailableError
from store.pipeline.uploads.client import Client
from store.scan import run
from store.scan.inventory import inventory_of
from store.settings import Settings

MAX_PARALLELISM = 64
_LINES_OF_PROGRESS = 10


@click.command(epilog="It exits 1 if a stack could not be checked, else 2 on a finding or pending work, and else 0.")
@click.argument("folder", metavar="[DIR]", type=Path, default=".")
@click.option(
    "--parallelism",
    type=click.IntRange(1, MAX_PARALLELISM),
    default=lambda: min(max(os.cpu_count() or 1, 4), 8),
    metavar="N",
    help="How many stacks to work on at once.  [default: one for each core, from 4 to 8]",
)
@click.option("--prefix", metavar="NAME", help="Put this before each stack's name, to keep repositories apart.")
@click.option(
    "--init-arg", "init_arguments", multiple=True, metavar="FLAG", help="One more flag for `init`. Repeatable."
)
@click.option("--timeout", default="30m", show_default=True, callback=duration, metavar="TIME", help="For each plan.")
@click.option("--write-watch", type=Path, metavar="FILE", help="Write [[watch]] entries for the stacks to a new file.")
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@with_settings
def scan(
    settings: Settings,
    *,
    folder: Path,
    parallelism: int,
    prefix: str | None,
    init_arguments: tuple[str, ...],
    timeout: timedelta,
    write_watch: Path | None,
    as_json: bool,
    markdown: bool,
) -> int:
    """Find every stack under DIR, check them all, and list what has drifted, the worst first.

    It changes no file and takes no lock. With no daemon, the result is kept for a later `driftlog serve`.
    """
    if as_json and markdown:
        raise click.UsageError("Choose one of --json and --markdown.")
    if write_watch and (write_watch.exists() or not write_watch.parent.is_dir()):
        raise BadRequestError(f"--write-watch needs a new file in a folder that exists, and {write_watch} is not one.")
    terminal = Terminal()
    order = run.ScanOrder(
        folder=folder,
        env=dict(os.environ),
        parallelism=parallelism,
        prefix=prefix,
        init_arguments=init_arguments,
        timeout=timeout.total_seconds(),
        stop=terminal.stop,
    )
    repository, roots = run.find_roots(order)
    if not roots and not repository.not_generated:
        raise NotFoundError(
            f"There is no stack in {folder}: of {counted(len(repository.folders), 'folder')} with a configuration, none"
            " has a backend block, a state file or a terragrunt.hcl and is not skipped."
        )
    with _recording(settings) as (client, advice), terminal.forwarding_signals(), _progress() as progress:
        scanned = run.scan(client, replace(order, progress=progress), repository, roots)
    inventory = inventory_of(scanned)
    if as_json or markdown:
        write(as_json_text(inventory) if as_json else markdown_text(inventory).rstrip(), err=False)
    else:
        write("\n".join(text_lines(inventory)), err=False)
        write(printable(advice), err=True)
    if write_watch:
        text, count = watch_entries(scanned, repository.top, write_watch, os.environ, run.init_arguments(order))
        write_watch.write_text(text, encoding="utf-8")
        write(printable(f"Wrote {counted(count, 'watch entry', 'watch entries')} to {write_watch}."), err=True)
    return inventory.exit_code


@contextmanager
def _recording(settings: Settings) -> Iterator[tuple[Client, str]]:
    """Yield the daemon's client and what to do next. A daemon that was asked for is never passed over in silence."""
    context = click.get_current_context()
    given = [it for it in ("data", "database") if context.get_parameter_source(it) == ParameterSource.COMMANDLINE]
    is_named = bool(os.environ.get("DRIFTLOG_URL", "").strip())
    if not given:
        with Client.from_environment() as client:
            if is_named or client.token:
                with suppress(*(() if is_named else (UnavailableError,))):
                    client.get("/healthz")
                    is_named = True
            if is_named:
                yield client, f"`driftlog findings` has each in full, and so does {client.url}/ui/"
                return
    from store.daemon import serving_privately

    with serving_privately(settings) as (url, token, database), Client(url, token) as client:
        yield client, f"The result is kept in {database.removeprefix('sqlite:///')}. `driftlog serve` shows it."


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A log gets a few lines in place of the bar."""
    if sys.stderr.isatty():
        columns = ("Checking stacks", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
            task = bar.add_task("")
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    told = 0

    def tell(done: int, total: int) -> None:
        nonlocal told
        if done >= told + max(total // _LINES_OF_PROGRESS, 1):
            write(f"Scanned {(told := done)} of {total}.", err=True)

    yield tell
