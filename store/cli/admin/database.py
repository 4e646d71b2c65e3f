"""The commands that work on the database itself. Each may run while the daemon serves."""

import getpass
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import click
import rich.console
import rich.progress

from store.cli.admin.location import with_settings
from store.cli.options import duration, no_match
from store.cli.text import as_json_text, counted, json_option, printable, table
from store.errors import BadRequestError, ConflictError, SetupError
from store.private_files import new_private_file
from store.service.access import Principal
from store.service.maintenance import archive, opening, rotation
from store.service.maintenance import prune as pruning
from store.service.maintenance import rebuild as rebuilding
from store.service.maintenance import verify as verifying
from store.service.maintenance.opening import Location
from store.service.maintenance.replay import Progress
from store.service.states.state_files import import_state_files, state_files_in
from store.settings import Settings


@click.command()
@with_settings
def rebuild(settings: Settings) -> None:
    """Make every projection again from the log, and switch to them at once.

    Projections are the tables that the daemon derives from the log. Run this if `verify` finds one wrong.
    """
    with closing(opening.open_existing(Location.of(settings))) as store, _progress_bars() as progress:
        position = rebuilding.rebuild(store, progress)
    click.echo(f"Rebuilt the projections from {counted(position, 'event')}.")


@click.command()
@json_option
@with_settings
def verify(settings: Settings, as_json: bool) -> None:
    """Check the hash chain, every blob and every projection. Exits 1, naming the first thing wrong."""
    with closing(opening.open_existing(Location.of(settings))) as store, _progress_bars() as progress:
        found = verifying.verify(store, progress)
    counts = f"{counted(found.events, 'event')} of {counted(found.stacks, 'stack')}, {counted(found.blobs, 'blob')}"
    click.echo(as_json_text(found) if as_json else f"All is well: {counts}, and every projection.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@with_settings
def export(settings: Settings, file: Path) -> None:
    """Write one consistent moment of the database to a new FILE, or with - to standard output.

    Values in it stay encrypted, so keep the key too: the archive is useless without it.
    """
    if file.exists():
        raise ConflictError(f"{file} exists, and an export never writes over a file")
    with closing(opening.open_existing(Location.of(settings))) as store, _progress_bars() as progress:
        if file == Path("-"):
            position = archive.export_archive(store, sys.stdout.buffer, progress)
        else:
            with new_private_file(file) as target:
                position = archive.export_archive(store, target, progress)
    click.echo(f"Exported {counted(position, 'event')}. Restoring needs the same encryption key.", err=True)


@click.command("import")
@click.argument("source", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.option("--stack", metavar="NAME", help="For a folder of states: the stack whose history they are.")
@with_settings
def import_(settings: Settings, source: Path, stack: str | None) -> None:
    """Restore an archive into an empty database, or take a folder of .tfstate files as a stack's history.

    An archive needs the key of the database that it came from, in DRIFTLOG_KEY or as encryption.key in the data folder.
    A SOURCE of - is an archive on standard input.
    """
    location = Location.of(settings)
    if stack or source.is_dir():
        _import_states(location, source, stack)
        return
    key = opening.find_key(location)
    if key is None:
        raise SetupError(
            "set DRIFTLOG_KEY to the key of the database that the archive came from."
            f" A key that the daemon made is {opening.KEY_FILE} in its data folder"
        )
    with source.open("rb") if source.is_file() else tempfile.TemporaryFile() as file, _progress_bars() as progress:
        if not source.is_file():
            with click.open_file(os.fspath(source), "rb") as stream:
                shutil.copyfileobj(stream, file)
        position = archive.import_archive(location.url, key, file, progress)
    click.echo(f"Imported {counted(position, 'event')}.")
    click.echo("Start the daemon on it with the same key. The admin token is not in an archive.", err=True)


def _import_states(location: Location, source: Path, stack: str | None) -> None:
    if stack is None:
        raise BadRequestError("say whose history these states are, with --stack")
    with closing(opening.open_store(location)) as store:
        summary = import_state_files(store, stack, state_files_in(source) if source.is_dir() else [source])
    versions = counted(summary.versions, "version")
    click.echo(printable(f"Imported {versions} of {stack}. Serial {summary.serial} ({summary.current}) is current."))


@click.command()
@click.option("--older-than", metavar="AGE", callback=duration, help="Only what is older than this, such as 90d.")
@click.option(
    "--keep", type=click.IntRange(min=1), metavar="N", help="Keep each stack's newest N states, plans and applies."
)
@click.option("--stack", metavar="GLOB", default="*", help="Only the stacks that match.")
@click.option("--dry-run", is_flag=True, help="Count, and erase nothing.")
@json_option
@with_settings
def prune(
    settings: Settings, older_than: timedelta | None, keep: int | None, stack: str, dry_run: bool, as_json: bool
) -> None:
    """Erase old state and plan bodies, for good. With both bounds, only what is past both goes.

    It never erases an event, the current state, the baseline plan, an open finding's evidence or what redaction needs.
    """
    if older_than is None and keep is None:
        raise click.UsageError("Give --older-than, --keep or both.")
    policy = pruning.Policy(keep or 0, older_than or timedelta(), dry_run)
    with closing(opening.open_existing(Location.of(settings))) as store:
        rebuilding.rebuild_if_outdated(store)
        pruned = pruning.prune(store, _local_user(), stack, policy)
    if not pruned and stack != "*":
        raise no_match(stack)
    rows = [(it.stack, it.versions, it.runs, it.blobs) for it in pruned if it.versions or it.runs]
    if as_json:
        click.echo(as_json_text({"stacks": pruned, "dry_run": dry_run}))
    elif rows:
        click.echo("Would erase:" if dry_run else "Erased:")
        click.echo(table(("STACK", "VERSIONS", "RUNS", "BLOBS"), rows))
    else:
        click.echo("There is nothing to prune.")


@click.command("rotate-key")
@with_settings
def rotate_key(settings: Settings) -> None:
    """Put the data under a new encryption key. Running daemons go on serving.

    Set DRIFTLOG_KEY to the new key and the old one, joined by a comma. A key that the daemon made is
    replaced in its file.
    """
    retired = rotation.rotate_key(Location.of(settings), _local_user())
    kept = f"It is now in {retired}." if retired else "Take it out of DRIFTLOG_KEY, and keep it."
    click.echo(f"The data is under the new key. Archives exported before now still need the old one. {kept}")


def _local_user() -> Principal:
    return Principal(f"local:{_user()}")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


@contextmanager
def _progress_bars() -> Iterator[Progress]:
    stages: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(console=rich.console.Console(stderr=True), redirect_stdout=False) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
            bars.update(stages[stage], completed=done, total=total)

        yield report
