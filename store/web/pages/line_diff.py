"""Two redacted values as one list of lines: what is equal is folded, and what differs is marked and always in view."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Any, Literal, NamedTuple

from store.web.pages.layout import lines_of, without_blanks

MAX_LINES = 400
_CONTEXT_LINES, _CONTEXT_CHARACTERS = 2, 80
_MAX_MARKED = 2000
# Matching takes time by the square. Past these, lines are paired in order, and words only from both ends.
_MAX_MATCHED_LINES, _MAX_MATCHED_WORDS = 1000, 200
_WORD = re.compile(r"[^\W_]{1,40}| +|.", re.DOTALL)

Runs = list[tuple[str, bool]]


class Line(NamedTuple):
    kind: Literal["same", "old", "new", "fold"]
    # Its text in runs, each with whether the other side lacks it.
    runs: Runs


class Comparison(NamedTuple):
    lines: list[Line]
    notes: list[str]


def compare(before: Any, after: Any) -> Comparison:
    """Each way of laying the values out hides something, so the first that shows a difference is used."""
    plain = [without_blanks(before), without_blanks(after)]
    for values, as_json in ((plain, True), (plain, False), ([before, after], True)):
        old, new = (list(lines_of(it, as_json=as_json)) for it in values)
        if old != new:
            break
    notes = []
    if old == new:
        notes.append("The two read the same.")
    elif "".join("".join(old).split()) == "".join("".join(new).split()) or not as_json:
        notes.append("Only white space differs.")
    if values is plain and plain != [before, after]:
        notes.append("Members that are null or empty are left out.")
    lines = list(_lines(old, new))
    if len(lines) > MAX_LINES:
        rest = sum(it.kind in ("old", "new") for it in lines[MAX_LINES:])
        lines[MAX_LINES:] = [_fold(f"{rest:,} more lines differ")]
    return Comparison(lines, notes)


def _lines(old: list[str], new: list[str]) -> Iterator[Line]:
    blocks, budget = list(_blocks(old, new, _MAX_MATCHED_LINES)), MAX_LINES
    for number, (is_same, removed, added) in enumerate(blocks):
        if is_same:
            yield from _context(removed, is_first=number == 0, is_last=number == len(blocks) - 1)
            continue
        # Half of the room is for each side, or a long removal would push the addition out of view.
        shown = max(min(budget, MAX_LINES // 4), 0)
        pairs = [_marked(*pair) for pair in zip_longest(removed[:shown], added[:shown])]
        budget -= len(pairs)
        for side, (kind, texts) in enumerate((("old", removed), ("new", added))):
            yield from (Line("old" if kind == "old" else "new", pair[side]) for pair in pairs[: len(texts)])
            if texts[shown:]:
                yield _fold(f"{len(texts) - shown:,} more lines {'removed' if kind == 'old' else 'added'}")


def _blocks(old: list[str], new: list[str], limit: int) -> Iterator[tuple[bool, list[str], list[str]]]:
    """Yield stretches in order: whether the two sides are equal there, and each side's items."""
    start = _common(old, new)
    end = _common(old[start:][::-1], new[start:][::-1])
    left, right = old[start : len(old) - end], new[start : len(new) - end]
    found = [(True, old[:start], old[:start])]
    if max(len(left), len(right)) <= limit:
        steps = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
        found += [(tag == "equal", left[a:b], right[c:d]) for tag, a, b, c, d in steps]
    else:
        found += _anchored(left, right)
    found.append((True, old[len(old) - end :], old[len(old) - end :]))
    for is_same, group in groupby((it for it in found if it[1] or it[2]), key=lambda it: it[0]):
        parts = list(group)
        yield is_same, [it for part in parts for it in part[1]], [it for part in parts for it in part[2]]


def _anchored(old: list[str], new: list[str]) -> Iterator[tuple[bool, list[str], list[str]]]:
    """Match in one pass: an item that the other side no longer has ahead of it is a change."""
    last_old, last_new = ({it: at for at, it in enumerate(side)} for side in (old, new))
    left = right = 0
    while left < len(old) and right < len(new):
        is_gone, is_fresh = last_new.get(old[left], -1) < right, last_old.get(new[right], -1) < left
        is_same = old[left] == new[right]
        takes_old, takes_new = is_same or is_gone or not is_fresh, is_same or is_fresh or not is_gone
        yield is_same, old[left : left + takes_old], new[right : right + takes_new]
        left, right = left + takes_old, right + takes_new
    yield False, old[left:], new[right:]


def _context(texts: list[str], *, is_first: bool, is_last: bool) -> Iterator[Line]:
    head, tail = _CONTEXT_LINES * (is_last or not is_first), _CONTEXT_LINES * (not is_last)
    hidden = len(texts) - head - tail
    if hidden <= _CONTEXT_LINES:
        head, tail, hidden = len(texts), 0, 0
    yield from (Line("same", [(_cut(it, _CONTEXT_CHARACTERS), False)]) for it in texts[:head])
    if hidden:
        yield _fold(f"{hidden:,} equal lines")
    yield from (Line("same", [(_cut(it, _CONTEXT_CHARACTERS), False)]) for it in texts[len(texts) - tail :])


def _marked(old: str | None, new: str | None) -> tuple[Runs, Runs]:
    if old is None or new is None:
        whole = [(_cut(old or new or "", _MAX_MARKED, "more"), False)]
        return whole, whole
    sides: tuple[Runs, Runs] = [], []
    blocks = list(_blocks(_WORD.findall(old), _WORD.findall(new), _MAX_MATCHED_WORDS))
    for number, (is_same, *words) in enumerate(blocks[: 2 * _MAX_MATCHED_WORDS]):
        # A lone quote or dot that happens to match would only break the mark up.
        is_inside = 0 < number < len(blocks) - 1
        is_noise = is_same and is_inside and len(words[0]) == 1 and not words[0][0].isalnum()
        for runs, text in zip(sides, map("".join, words), strict=True):
            if is_same and not is_noise:
                runs.append((_cut(text, _CONTEXT_CHARACTERS), False))
            elif text:
                runs.append((_cut(text if text.strip() else text.replace(" ", "·"), _MAX_MARKED, "more"), True))
    more = [("…", False)] * (len(blocks) > 2 * _MAX_MATCHED_WORDS)
    old_runs, new_runs = (
        [("".join(text for text, _ in run), differs) for differs, run in groupby([*runs, *more], key=lambda it: it[1])]
        for runs in sides
    )
    return old_runs, new_runs


def _cut(text: str, kept: int, word: str = "equal") -> str:
    if len(text) <= 3 * kept:
        return text
    return f"{text[:kept]} ⋯ {len(text) - 2 * kept:,} {word} characters ⋯ {text[-kept:]}"


def _fold(words: str) -> Line:
    return Line("fold", [(f"⋯ {words}", False)])


def _common(ours: Sequence[str], theirs: Sequence[str]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(ours, theirs, strict=False)) if one != other)
    return next(differing, min(len(ours), len(theirs)))
