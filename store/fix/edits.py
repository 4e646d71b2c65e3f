"""An edit of the source as byte ranges, so that every other byte stays as it was."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from store.errors import DriftlogError


class CannotEditError(DriftlogError):
    """The remedy cannot be written here. The message tells the user why, and where to make the change by hand."""


@dataclass(frozen=True, order=True)
class Edit:
    """The bytes from `start` to `end` of the user's file, whose path is absolute, are replaced by `replacement`."""

    file: Path
    start: int
    end: int
    replacement: bytes


@dataclass(frozen=True)
class Patch:
    """One way to carry out one remedy."""

    edits: tuple[Edit, ...]
    # A sentence that says what was written where. For `ignore_changes` it also says what will be hidden.
    summary: str
    # Its plan is not empty until one apply has run, so no plan can prove it.
    needs_apply: bool = False


def edited_files(edits: Iterable[Edit]) -> dict[Path, bytes]:
    """Return the new content of each file. Two patches may share an edit, but different ones may not overlap."""
    contents = {}
    for file, in_file in groupby(sorted(set(edits)), lambda edit: edit.file):
        source, pieces, done = file.read_bytes(), [], 0
        for edit in in_file:
            if edit.start < done:
                raise CannotEditError(f"Two edits of {file.name} overlap.")
            pieces += [source[done : edit.start], edit.replacement]
            done = edit.end
        contents[file] = b"".join([*pieces, source[done:]])
    return contents
