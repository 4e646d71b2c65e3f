"""Redacted differences, an attribute a line."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from store.cli.text import printable
from store.values.redaction import display


def difference_lines(differences: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """The lines are not indented."""
    for difference in differences:
        before, after = (display(difference[side], fingerprints=True) for side in ("before", "after"))
        label = f"{difference['path']}: " if difference["path"] else ""
        yield printable(f"{label}{before} -> {after}")
