"""`driftlog inspect`: what Terraform and a provider said to each other."""

import secrets
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import click
from msgspec import Struct

from store.cli.findings.inputs import MAX_INPUT_BYTES, naming, read_input
from store.cli.findings.view import value_text
from store.cli.text import as_json_text, counted, json_option, printable, styled
from store.drift.calls import CallView, Row, UnknownAt, dump_secrets
from store.errors import TooLargeError, UnreadableError
from store.terraform.dump_calls import STAGES, ProviderCall, pair_calls
from store.terraform.dump_types import TypeIndex, is_withheld
from store.terraform.dumps import Dump, dump_name, read_dump
from store.values.pairing import unmatched
from store.values.redaction import Redactor
from store.values.secrets import SecretMatcher

MAX_DUMP_BYTES = 16 * 2**20
MAX_DUMPS = 100_000
_UNREAD = "Some files could not be read, so copies of a secret that only they hold are not hidden."
_NAMED = "as in 1700000000000_PlanResourceChange_Request_Config.msgpack"


class ShownCall(Struct):
    """This is one call to a provider, with the paths at which the values of its stages differ."""

    rpc: str
    started: int
    types: list[str]
    guessed: bool
    missing: list[str]
    # The stages in which the object does not exist.
    null: list[str]
    files: dict[str, str]
    differences: list[Row]
    unknowns: list[UnknownAt]


class Inspection(Struct):
    """`driftlog inspect --json` prints this. `errors` name the files that could not be read."""

    calls: list[ShownCall]
    notes: list[str]
    errors: list[str]


@click.command()
@click.argument("paths", metavar="DUMP...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--schema", metavar="FILE", help="The output of `providers schema -json`, for types, sets and secrets.")
@click.option("--all", "everything", is_flag=True, help="Also show validations, upgrades and other single files.")
@click.option("--show-secrets", is_flag=True, help="Hide nothing.")
@json_option
def inspect(paths: tuple[Path, ...], schema: str | None, everything: bool, show_secrets: bool, as_json: bool) -> int:
    """Show where the values in a provider's calls differ.

    Each DUMP is a file or a folder that a provider wrote under TF_LOG_SDK_PROTO_DATA_DIR.
    """
    index = TypeIndex() if schema is None else read_input(schema, TypeIndex)
    readable, errors = _read(paths)
    dumps = [index.restored(dump) for dump in readable]
    known = () if show_secrets else (secret for dump in dumps for secret in dump_secrets(dump.value))
    redactor = Redactor(secrets.token_bytes(32), SecretMatcher(known))
    withheld = [] if show_secrets else [dump for dump in dumps if is_withheld(dump)]
    calls = pair_calls(dump for dump in dumps if show_secrets or not is_withheld(dump))
    paired = [call for call in calls if len(call.dumps) > 1 or call.missing]
    shown = [_compared_call(call, index, redactor, show_secrets) for call in (calls if everything else paired or calls)]
    notes = list(_notes(shown, len(calls) - len(shown), withheld, show_secrets))
    notes += [_UNREAD] if errors else []
    if as_json:
        click.echo(as_json_text(Inspection(shown, notes, errors)))
    else:
        click.echo("\n".join([*(line for call in shown for line in _lines(call)), *map(printable, notes)]))
    for error in errors:
        click.echo(f"Error: {printable(error)}", err=True)
    return 1 if errors else 0


def _read(paths: Sequence[Path]) -> tuple[list[Dump], list[str]]:
    """Parallel calls that write one name tear the file, so a damaged one must not cost the rest."""
    files = {file.resolve(): file for path in paths for file in _files(path)}.values()
    if len(files) > MAX_DUMPS or sum(min(it.stat().st_size, MAX_DUMP_BYTES) for it in files) > MAX_INPUT_BYTES:
        raise TooLargeError(f"these dumps are past the limit of {MAX_DUMPS} files or {MAX_INPUT_BYTES // 2**20} MB")
    dumps, errors = [], []
    for file in files:
        if (name := dump_name(file.name)) and name.holds_value:
            try:
                dumps.append(read_input(str(file), partial(read_dump, name), MAX_DUMP_BYTES))
            except (UnreadableError, TooLargeError) as error:
                errors.append(str(error))
    if not dumps:
        raise UnreadableError("; ".join(errors) or "these dumps hold only empty fields and a provider's private data")
    return dumps, errors


def _files(path: Path) -> list[Path]:
    with naming(str(path)):
        if not path.is_dir():
            if not dump_name(path.name):
                raise UnreadableError(f"this is not named as a dump is, {_NAMED}, and only the name says what it holds")
            return [path]
        if files := [file for file in sorted(path.iterdir()) if dump_name(file.name) and file.is_file()]:
            return files
        raise UnreadableError(
            "this folder holds no dumps. Make it before the run, and give its absolute path "
            "in TF_LOG_SDK_PROTO_DATA_DIR"
        )


def _compared_call(call: ProviderCall, index: TypeIndex, redactor: Redactor, reveal: bool) -> ShownCall:
    types = next(filter(None, map(index.types_of, call.dumps.values())), [])
    view = CallView(call, types[0].shape if types else None, redactor, reveal=reveal)
    files = {stage: dump.name.text for stage, dump in call.dumps.items()}
    missing = call.missing if files.keys() & STAGES.get(call.rpc, {}).values() else []
    names = sorted({it.name for it in types})
    null = [stage for stage, dump in call.dumps.items() if dump.value is None]
    return ShownCall(call.rpc, call.started, names, call.guessed, missing, null, files, view.rows(), view.unknowns())


def _notes(shown: list[ShownCall], left_out: int, withheld: list[Dump], reveal: bool) -> Iterator[str]:
    if any(call.guessed or call.missing for call in shown):
        yield "Parallel calls interleave, and files of one millisecond overwrite each other: run with -parallelism=1."
    if untyped := sum(not call.types for call in shown):
        hidden = "" if reveal else ", and only values with secret-like names, and their copies, are hidden"
        yield f"No schema describes {counted(untyped, 'call')}, so sets look like lists{hidden}. See --schema."
    if withheld:
        rpcs = ", ".join(sorted({dump.name.rpc for dump in withheld}))
        yield f"Hidden whole, unless you add --show-secrets: {counted(len(withheld), 'file')} of {rpcs}."
    if left_out:
        yield f"Left out, unless you add --all: {counted(left_out, 'file')} with nothing to compare."
    if not reveal:
        yield "Dumps have no marks, so a sensitive variable in an ordinary attribute shows. Read this before sharing."


def _lines(call: ShownCall) -> Iterator[str]:
    yield styled(f"{call.started} {call.rpc} {' or '.join(call.types)}".rstrip(), bold=True)
    if call.guessed:
        yield styled("  This pairing is a guess: another call's files would fit too.", "yellow")
    if call.missing:
        yield styled(f"  No file was found for: {', '.join(call.missing)}.", "yellow")
    if call.null:
        yield f"  There is no object in: {', '.join(call.null)}."
    for row in call.differences:
        values = {stage: value for stage, value in _narrowed(row).items() if stage not in call.null}
        yield f"  {printable(row.path or '(the whole value)')}"
        yield from (printable(f"    {stage:<9} {value_text(value)}") for stage, value in values.items())
        if row.remark:
            yield styled(f"    {row.remark}", "yellow")
    if not call.differences:
        yield "  Nothing differs."
    for it in call.unknowns:
        if it.refinements:
            yield printable(f"  {it.path} is unknown in {it.stage}, refined: {value_text(it.refinements)}")
    yield ""


def _narrowed(row: Row) -> dict[str, object]:
    """Returns long lists without the elements that every stage has, so that what differs is not cut off."""
    lists = [value for value in row.values.values() if isinstance(value, list)]
    if len(lists) < 2 or all(value_text(value).endswith("]") for value in lists):
        return dict(row.values)
    shared = lists[0]
    for other in lists[1:]:
        shared = unmatched(shared, unmatched(shared, other)[0])[0]
    if not shared or all(len(value) == len(shared) for value in lists):
        return dict(row.values)
    rest = {stage: unmatched(it, shared)[0] if isinstance(it, list) else it for stage, it in row.values.items()}
    return {**rest, "(shared, not shown)": len(shared)}
