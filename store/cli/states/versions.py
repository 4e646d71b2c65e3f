"""`driftlog state`: a stack's versions, and its lock."""

from decimal import Decimal
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import click

from store import private_files
from store.cli.options import stack_option
from store.cli.states.view import diff_lines, lock_text, version_label, version_lines, versions_table
from store.cli.text import as_json_text, json_option, printable, styled
from store.contract.states import RollbackResult, Version, VersionContents, VersionDiff
from store.errors import BadRequestError, ConflictError, NotFoundError
from store.events.envelope import check_stack_name
from store.pipeline.uploads.client import Client, convert

_DIFF_LIMIT = 10_000
_VERSIONS = "A version is a serial, such as 12, a position from `state list`, such as @345, or `current`."

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")


@click.group(epilog=_VERSIONS)
def state() -> None:
    """Work with a stack's state versions."""


@state.command("list")
@stack_option
@click.option("--limit", type=click.IntRange(min=1), metavar="COUNT", help="Only this many of the newest.")
@json_option
def list_(stack: str, limit: int | None, as_json: bool) -> None:
    """List the versions, newest first."""
    with Client.from_environment() as client:
        versions = list(islice(client.pages("/v1/versions", "versions", Version, {"stack": stack}), limit))
    if not versions and not as_json:
        raise NotFoundError(f"{stack} has no state here.")
    click.echo(as_json_text({"versions": versions}) if as_json else versions_table(versions))


@state.command(epilog=_VERSIONS)
@click.argument("version", default="current")
@stack_option
@json_option
def show(version: str, stack: str, as_json: bool) -> None:
    """Show a version's resources and outputs, redacted. By default, the current one's."""
    with Client.from_environment() as client:
        shown = convert(client.get(_path(version), {"stack": stack}), VersionContents)
    click.echo(as_json_text(shown) if as_json else "\n".join(version_lines(shown)))


@state.command(epilog=_VERSIONS)
@click.argument("version", default="current")
@stack_option
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write a file only you can read.")
@json_option
def pull(version: str, stack: str, output: Path | None, as_json: bool) -> None:
    """Print a version byte for byte, with its secrets. By default, the current one."""
    if output and output.exists() and not output.is_file():
        raise BadRequestError(f"{output} is not a regular file. Leave out --output to print the state.")
    with Client.from_environment() as client:
        body = client.request("GET", f"{_path(version)}/state", {"stack": stack}).content
    if output is None:
        click.echo(body, nl=False)
        return
    private_files.write(output.resolve(), body)
    written = {"file": str(output), "size": len(body)}
    click.echo(as_json_text(written) if as_json else printable(f"Wrote {len(body):,} bytes to {output}."))


@state.command(epilog=_VERSIONS)
@click.argument("before", metavar="A")
@click.argument("after", metavar="[B]", default="current")
@stack_option
@json_option
def diff(before: str, after: str, stack: str, as_json: bool) -> None:
    """Show what changed from version A to B, redacted. B is the current one by default."""
    with Client.from_environment() as client:
        reply = client.get("/v1/diff", {"stack": stack, "before": before, "after": after, "limit": _DIFF_LIMIT})
    found = convert(reply, VersionDiff)
    old, new = (version_label(it.serial, it.position) for it in (found.before, found.after))
    title = styled(f"{stack}: {old} -> {new}", bold=True)
    click.echo(as_json_text(found) if as_json else "\n".join([title, *diff_lines(found)]))


@state.command(epilog=_VERSIONS)
@click.argument("version")
@stack_option
@dry_run_option
@yes_option
@json_option
def rollback(version: str, stack: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Make an earlier version the state again. No real resource changes.

    It shows the difference and asks. The state must live in driftlog, and not in another backend.
    """
    _roll_back(stack, version, dry_run=dry_run, yes=yes, as_json=as_json)


@state.command()
# Never the folder's own: a folder that still uses the state is no place to delete it from.
@click.option(
    "--stack",
    metavar="NAME",
    required=True,
    envvar="DRIFTLOG_STACK",
    callback=lambda _, __, it: check_stack_name(it),
    help="The stack that has moved.",
)
@yes_option
@json_option
def delete(stack: str, yes: bool, as_json: bool) -> None:
    """Stop serving a state that has moved to another backend. Its history stays."""
    with Client.from_environment() as client:
        found = next(client.stacks(stack), None)
        if found is None or found.serial is None or not found.backend:
            raise NotFoundError(f"{stack} has no state here.")
        risk = f"A folder that still uses this backend would plan to create its {found.resources:,} resources again."
        _confirm(f"{risk} Delete the state of {stack}?", yes)
        client.request("DELETE", f"/state/{stack}")
    done = f"Deleted the state of {stack}. `driftlog state restore` brings it back."
    click.echo(as_json_text({"stack": stack, "deleted": True}) if as_json else done)


@state.command()
@stack_option
@dry_run_option
@yes_option
@json_option
def restore(stack: str, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Bring back a deleted state. For a backup archive, use `driftlog import`."""
    _roll_back(stack, "deleted", dry_run=dry_run, yes=yes, as_json=as_json)


@state.command()
@stack_option
@click.option("--id", "lock_id", metavar="ID", help="Only if this is the lock that is held.")
@click.option("--reason", default="", help="Why, for the log.")
@yes_option
@json_option
def unlock(stack: str, lock_id: str | None, reason: str, yes: bool, as_json: bool) -> None:
    """Force the lock open, and record who did."""
    with Client.from_environment() as client:
        found = next(client.stacks(stack), None)
        if found is None:
            raise NotFoundError(f"There is no stack {stack}.")
        if lock := found.lock:
            held = lock_text(stack, lock)
            if lock_id not in (None, lock.id):
                raise ConflictError(f"{held} That is not lock {lock_id}.")
            click.echo(printable(held), err=as_json)
            _confirm("If that run is still going, it cannot save its state. Force the lock?", yes)
            # By its ID, so that a lock taken while we waited for the answer is left alone.
            query = {"force": "true", "reason": reason}
            client.request("DELETE", f"/lock/{stack}", query, json={"ID": lock.id})
    outcome = f"Unlocked {stack}." if lock else f"{stack} is not locked."
    click.echo(as_json_text({"stack": stack, "unlocked": lock}) if as_json else outcome)


def _roll_back(stack: str, version: str, *, dry_run: bool, yes: bool, as_json: bool) -> None:
    with Client.from_environment() as client:

        def send(**query: str | int) -> RollbackResult:
            reply = client.request("POST", "/v1/rollbacks", {"stack": stack, **query})
            return convert(reply.json(parse_float=Decimal), RollbackResult)

        outcome = send(version=version, dry_run=True)
        if not (as_json and (dry_run or yes)):
            click.echo(_preview(outcome), err=as_json)
        if not dry_run:
            _confirm("Make it the state?", yes)
            outcome = send(version=f"@{outcome.restores.position}", expect=outcome.replaces)
    current = version_label(outcome.serial, outcome.position)
    done = f"The state of {stack} is now {current}. No real resource changed: run a plan to see the gap."
    click.echo(as_json_text(outcome) if as_json else "This was a dry run: nothing changed." if dry_run else done)


def _preview(outcome: RollbackResult) -> str:
    restored = version_label(outcome.restores.serial, outcome.restores.position)
    title = f"{outcome.stack}: {restored} comes back as serial {outcome.serial}"
    changes = diff_lines(outcome.diff) if outcome.diff else ["The differences cannot be shown."]
    return "\n".join([styled(title, bold=True), *changes, *(styled(it, "yellow") for it in outcome.warnings)])


def _confirm(question: str, yes: bool) -> None:
    try:
        agreed = yes or click.confirm(question, err=True)
    except click.Abort:
        click.echo(err=True)  # Nobody pressed Enter.
        agreed = False
    if not agreed:
        raise click.ClickException("Nothing changed. Answer yes, or pass --yes.")


def _path(version: str) -> str:
    if not version.strip("."):
        raise BadRequestError(f"{version!r} is not a version. Give a serial such as 12, or a position such as @345.")
    return f"/v1/versions/{quote(version, safe='')}"
