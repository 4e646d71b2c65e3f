"""Lines up `=` signs and comments around an edit as `terraform fmt` does, if they were lined up before."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from store.errors import UnreadableError
from store.fix.edits import CannotEditError, Edit
from store.terraform import hcl

_WHOLE_TOKENS = ("heredoc_template", "quoted_template", "string_lit", "comment", "numeric_lit")
_DEPTHS = {b"{": 1, b"[": 1, b"(": 1, b"}": -1, b"]": -1, b")": -1}

Gap = tuple[int, int, bytes]


@dataclass
class _Run:
    """Lines that are lined up together, and the spaces in them that are not as they should be."""

    start: int
    end: int
    gaps: list[Gap] = field(default_factory=list)


def joined_edits(content: bytes, edits: list[Edit], *, align: bool) -> list[Edit]:
    """Return edits of one file that do not touch each other. Those at the same byte stay in their order."""
    edits = sorted(edits, key=lambda it: (it.start, it.end))
    if any(one.end > other.start for one, other in pairwise(edits)):
        raise CannotEditError("Two parts of the value are written in one place.")
    old = [(it.start, it.end, it.replacement) for it in edits]
    edited, changed, growth = _applied(content, old), [], 0
    for start, end, text in old:
        changed.append((start + growth, start + growth + len(text), len(text) - (end - start)))
        growth += changed[-1][2]
    gaps: list[Gap] = []
    if align:
        after = _runs_near(edited, [(start, end) for start, end, _ in changed])
        if not any(it.gaps for it in _runs_near(content, [(start, end) for start, end, _ in old])):
            gaps = [gap for it in after for gap in it.gaps]
    merged: list[list[int]] = []
    for start, end, grown in sorted([*changed, *((start, end, 0) for start, end, _ in gaps)]):
        if merged and start <= merged[-1][1]:
            merged[-1][1:] = max(end, merged[-1][1]), merged[-1][2] + grown
        else:
            merged.append([start, end, grown])
    found, growth = [], 0
    for start, end, grown in merged:
        inside = sorted((first - start, last - start, text) for first, last, text in gaps if start <= first <= end)
        found.append(Edit(edits[0].file, start - growth, end - growth - grown, _applied(edited[start:end], inside)))
        growth += grown
    return found


def _applied(content: bytes, changes: list[Gap]) -> bytes:
    pieces, done = [], 0
    for start, end, text in changes:
        pieces += [content[done:start], text]
        done = end
    return b"".join([*pieces, content[done:]])


def _runs_near(content: bytes, spans: list[tuple[int, int]]) -> list[_Run]:
    try:
        body = hcl.parse(content)
    except UnreadableError as error:
        raise CannotEditError("The edited file could not be read back.") from error
    # A run may cross the attributes of a file of variables, and never leaves a block.
    parts = [
        it
        for it in (body.children if body else ())
        if it.type != "block" or _is_near(it.start_byte, it.end_byte, spans)
    ]
    return [it for it in _runs(content, parts) if _is_near(it.start, it.end, spans)]


def _is_near(start: int, end: int, spans: list[tuple[int, int]]) -> bool:
    return any(first <= end and start <= last for first, last in spans)


def _runs(content: bytes, parts: list[hcl.Syntax]) -> Iterator[_Run]:
    lines = _lines(content, parts)
    grown = [0] * len(lines)
    for find in (_equals_sign, _comment):
        cells = [(number, line, find(content, line)) for number, line in enumerate(lines)]
        for has_cell, group in groupby(cells, lambda cell: cell[2] > 0):
            run = list(group)
            if not has_cell:
                continue
            starts = [content.rfind(b"\n", 0, line[0].start_byte) + 1 for _, line, _ in run]
            widths = [
                len(content[start : line[at - 1].end_byte].decode("utf-8-sig", "replace")) + grown[number]
                for start, (number, line, at) in zip(starts, run, strict=True)
            ]
            found, widest = (
                _Run(starts[0], content.find(b"\n", run[-1][1][-1].end_byte) + 1 or len(content)),
                max(widths),
            )
            for width, (number, line, at) in zip(widths, run, strict=True):
                start, end, spaces = line[at - 1].end_byte, line[at].start_byte, b" " * (widest - width + 1)
                if content[start:end] != spaces:
                    found.gaps.append((start, end, spaces))
                    grown[number] += len(spaces) - (end - start)
            yield found


def _lines(content: bytes, parts: list[hcl.Syntax]) -> list[list[hcl.Syntax]]:
    """Return the tokens of each line, and one empty line wherever lines are skipped."""
    lines: list[list[hcl.Syntax]] = [[]]
    waiting, done = parts[::-1], 0
    while waiting:
        syntax = waiting.pop()
        if syntax.child_count and syntax.type not in _WHOLE_TOKENS:
            waiting += reversed(syntax.children)
            continue
        lines += [[] for _ in range(min(content.count(b"\n", done, syntax.start_byte), 2))]
        lines[-1].append(syntax)
        done = syntax.end_byte
    return lines


def _equals_sign(content: bytes, line: list[hcl.Syntax]) -> int:
    """A value that goes on over more lines is left out, unless it is a heredoc."""
    at = next((at for at, it in enumerate(line) if it.type == "="), 0)
    return 0 if sum(_DEPTHS.get(content[hcl.span(it)], 0) for it in line[at:]) else at


def _comment(content: bytes, line: list[hcl.Syntax]) -> int:
    is_trailing = len(line) > 1 and line[-1].type == "comment" and not content.startswith(b"/*", line[-1].start_byte)
    return len(line) - 1 if is_trailing else 0
