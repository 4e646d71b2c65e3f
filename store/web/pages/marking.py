"""Redacted values laid out over lines, with the part marked that differs from another's."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

import msgspec

from store.errors import UnreadableError
from store.values.codec import parse_value
from store.values.paths import quote
from store.values.redaction import display

MAX_LENGTH = 20_000
_ONE_LINE = 40
_CONTEXT = 2
_GAP = "‸"  # Where the other value has something and this one has nothing.
_MAX_COMPARED = 1500  # Words, after the common start and end. Matching more than that takes seconds.
_WORD = re.compile(r"[^\W_]+| +|.", re.DOTALL)


def laid_out(value: Any) -> str:
    text = _laid_out(value, "")
    return text if len(text) <= MAX_LENGTH else f"{text[:MAX_LENGTH]}… ({len(text):,} characters)"


def _laid_out(value: Any, indent: str) -> str:
    line, inner = display(value, fingerprints=True), indent + "  "
    if len(line) <= _ONE_LINE or line.startswith("("):
        return line
    if isinstance(value, dict):
        names = {key: key if key.isidentifier() else quote(key) for key in value}
        return (
            "{\n"
            + "".join(f"{inner}{names[key]} = {_laid_out(it, inner)}\n" for key, it in value.items())
            + indent
            + "}"
        )
    if isinstance(value, list):
        return "[\n" + "".join(f"{inner}{_laid_out(it, inner)},\n" for it in value) + indent + "]"
    return (_as_json(value) or line).replace("\n", f"\n{indent}") if isinstance(value, str) else line


def _as_json(text: str) -> str | None:
    """A policy is far easier to compare with a line for each member."""
    try:
        is_document = isinstance(parse_value(text), dict | list)
    except UnreadableError:
        return None
    return f"json({msgspec.json.format(text, indent=2)})" if is_document else None


def marked(value: Any, other: Any) -> list[tuple[str, bool]]:
    """The value's text in runs, each with whether `other` lacks it."""
    ours, theirs = _WORD.findall(laid_out(value)), _WORD.findall(laid_out(other))
    start = _common(ours, theirs)
    end = _common(ours[start:][::-1], theirs[start:][::-1])
    middle, rival = ours[start : len(ours) - end], theirs[start : len(theirs) - end]
    differs = [False] * start + [True] * len(middle) + [False] * end
    if max(len(middle), len(rival)) <= _MAX_COMPARED:
        for at, _, size in SequenceMatcher(None, middle, rival, autojunk=False).get_matching_blocks():
            # A lone quote or space that happens to match would only break the mark up.
            if any(word.isalnum() for word in middle[at : at + size]):
                differs[start + at : start + at + size] = [False] * size
    words = list(zip(ours, differs, strict=True))
    if rival and not any(differs):
        words.insert(start, (_GAP, True))
    runs = groupby(_folded(words), key=lambda pair: pair[1])
    return [("".join(word for word, _ in run), is_marked) for is_marked, run in runs]


def _folded(words: list[tuple[str, bool]]) -> Iterator[tuple[str, bool]]:
    """Lines far from any mark give way to a count, so that the difference needs no scrolling."""
    lines: list[list[tuple[str, bool]]] = [[]]
    for word in words:
        lines[-1].append(word)
        if word[0] == "\n":
            lines.append([])
    changed = [at for at, line in enumerate(lines) if any(differs for _, differs in line)]
    near = {at + offset for at in changed for offset in range(-_CONTEXT, _CONTEXT + 1)}
    for is_near, numbers in groupby(range(len(lines)), key=lambda at: at in near or not changed):
        run = [lines[at] for at in numbers]
        if is_near or len(run) <= 2 * _CONTEXT:
            yield from (word for line in run for word in line)
        else:
            yield f"  ⋯ {len(run)} equal lines\n", False


def _common(ours: list[str], theirs: list[str]) -> int:
    pairs = enumerate(zip(ours, theirs, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(ours), len(theirs)))
