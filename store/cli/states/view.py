"""State versions, and the differences between them, as text."""

from collections.abc import Iterable, Iterator
from typing import Any

from store.cli.text import printable, short_time, styled, table
from store.contract.stacks import Lock
from store.contract.states import OutputDiff, Resource, ResourceDiff, StateDiff, ValueChange, Version, VersionContents
from store.values.redaction import display

_SIGNS = {"created": ("+", "green"), "updated": ("~", "yellow"), "removed": ("-", "red")}


def version_label(serial: int | None, position: int | None) -> str:
    return f"@{position}" if serial is None else f"serial {serial} (@{position})"


def lock_text(stack: str, lock: Lock) -> str:
    return f"{stack} is locked by {lock.who} since {short_time(lock.since)} ({lock.operation}, ID {lock.id})."


def versions_table(versions: list[Version]) -> str:
    header = ("SERIAL", "POSITION", "TIME", "HOW", "WHO", "RESOURCES", "CHANGES", "NOTE")
    return table(header, [_row(version) for version in versions])


def _row(it: Version) -> tuple[object, ...]:
    readable = it.form in ("state", "show")
    counts = (it.resources, f"+{it.added} ~{it.updated} -{it.removed}") if readable else (None, None)
    notes = (
        it.pruned and "pruned",
        not readable and it.form,
        it.restores and f"restores @{it.restores}",
        it.modified and f"file of {short_time(it.modified)}",
        it.commit and f"commit {it.commit[:12]}",
    )
    origin = short_time(it.time), it.brought_by, it.who or it.actor
    return it.serial, f"@{it.position}", *origin, *counts, ", ".join(str(note) for note in notes if note)


def version_lines(shown: VersionContents) -> Iterator[str]:
    version = shown.version
    yield versions_table([version])
    yield printable(f"Lineage {version.lineage or '-'}, {version.size:,} bytes.")
    for resource in shown.resources:
        yield ""
        yield styled(resource_name(resource), bold=True)
        yield from _assignments(resource.attributes or {})
    if shown.outputs:
        yield ""
        yield styled("Outputs", bold=True)
        yield from _assignments(shown.outputs)


def diff_lines(diff: StateDiff) -> Iterator[str]:
    named: list[tuple[str, ResourceDiff | OutputDiff]] = [(resource_name(it), it) for it in diff.resources]
    named += [(f"output.{it.name}", it) for it in diff.outputs]
    for name, change in named:
        sign, colour = _SIGNS[change.action]
        yield styled(f"{sign} {name}", colour)
        yield from (f"    {line}" for line in difference_lines(change.differences))
    if diff.more:
        yield f"More resources differ than these {len(diff.resources):,}."
    if not named:
        yield "No resource or output differs."


def resource_name(resource: Resource | ResourceDiff) -> str:
    deposed = f" (deposed {resource.deposed})" if resource.deposed else ""
    tainted = " (tainted)" if isinstance(resource, Resource) and resource.tainted else ""
    return f"{resource.address}{deposed}{tainted}"


def _assignments(values: dict[str, Any]) -> Iterator[str]:
    if values.keys() == {"sensitive", "fingerprint"} and values["sensitive"] is True:
        yield f"    {display(values)}"
    else:
        yield from (printable(f"    {name} = {display(it)}") for name, it in values.items() if it is not None)


def difference_lines(differences: Iterable[ValueChange]) -> Iterator[str]:
    """The lines are not indented."""
    for difference in differences:
        before, after = (display(side, fingerprints=True) for side in (difference.before, difference.after))
        label = f"{difference.path}: " if difference.path else ""
        yield printable(f"{label}{before} -> {after}")
