"""Edits as a unified diff that `git apply` takes, and that shows no secret."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import Path

from store.terraform.source_secrets import Secrets, suspected_lines
from store.values.redaction import HIDDEN

CONTEXT_LINES = 3
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class _Lines:
    def __init__(self, content: bytes, secrets: Secrets) -> None:
        self.text = _LINE.findall(content.decode(errors="replace"))
        self._secrets, self._suspected = secrets, suspected_lines(self.text)

    def is_public(self, at: int) -> bool:
        return at not in self._suspected and not self._secrets.found_in(self.text[at])

    def is_context(self, at: int) -> bool:
        """A comment that is not UTF-8 would not match its file."""
        return "\N{REPLACEMENT CHARACTER}" not in self.text[at] and self.is_public(at)


@dataclass
class Diff:
    text: str = ""
    # `git apply` needs these flags for it.
    flags: set[str] = field(default_factory=set)
    # A changed line holds a secret and is not shown, so the diff does not apply.
    is_redacted: bool = False


def unified_diff(folder: Path, old: Mapping[Path, bytes], new: Mapping[Path, bytes], secrets: Secrets) -> Diff:
    """Paths are relative to `folder`. With a `diff --git` line, git would read them from the repository's root."""
    diff = Diff()
    for file, content in new.items():
        name = os.path.relpath(file, folder)
        if name.startswith("../"):
            diff.flags.add("--unsafe-paths")
        diff.text += f"--- {_file_name('a/' + name) if file in old else '/dev/null'}\n+++ {_file_name('b/' + name)}\n"
        diff.text += "".join(_hunks(_Lines(old.get(file, b""), secrets), _Lines(content, secrets), diff))
    return diff


def _file_name(name: str) -> str:
    if name.isprintable() and '"' not in name and "\\" not in name:
        return name + ("\t" if " " in name else "")
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(name)) + '"'


def _hunks(old: _Lines, new: _Lines, diff: Diff) -> Iterator[str]:
    groups: list[list[tuple[int, int, int, int]]] = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old.text, new.text).get_opcodes():
        if tag != "equal":
            gap = range(groups[-1][-1][1], start) if groups else None
            if gap is None or len(gap) > 2 * CONTEXT_LINES or not all(map(old.is_context, gap)):
                groups.append([])
            groups[-1].append((start, end, new_start, new_end))
    for group in groups:
        (start, _, new_start, _), (_, end, _, new_end) = group[0], group[-1]
        above = len(list(takewhile(old.is_context, range(start)[::-1][:CONTEXT_LINES])))
        below = len(list(takewhile(old.is_context, range(end, len(old.text))[:CONTEXT_LINES])))
        # Without this flag, git takes such a hunk to be at the file's end or start.
        if (not below and end < len(old.text)) or (start == end == 1 and not above and not below):
            diff.flags.add("--unidiff-zero")
        yield f"@@ -{_range(start - above, end + below)} +{_range(new_start - above, new_end + below)} @@\n"
        done = start - above
        for first, last, new_first, new_last in group:
            yield from _marked(" ", old, range(done, first), diff)
            yield from _marked("-", old, range(first, last), diff)
            yield from _marked("+", new, range(new_first, new_last), diff)
            done = last
        yield from _marked(" ", old, range(end, end + below), diff)


def _range(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _marked(sign: str, lines: _Lines, numbers: range, diff: Diff) -> Iterator[str]:
    for at in numbers:
        line = lines.text[at]
        if not lines.is_public(at):
            line, diff.is_redacted = f"{HIDDEN}\n", True
        yield sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")
