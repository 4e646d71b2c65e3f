"""Rewrites a quoted string or a heredoc, and keeps each interpolation whose text is still wanted."""

import re
from itertools import takewhile

from store.fix.edits import Edit
from store.fix.rewriting.rendering import Style, escape_sequences
from store.fix.tracing.templates import Template
from store.fix.tracing.terms import Place, Term, as_text
from store.terraform import hcl
from store.values.model import Value

# So much text on each side, and so many places, are looked at to tell where an interpolation's text has gone.
_CONTEXT = 80
_MAX_PLACES = 1000


def filled_holes(template: Template, term: Term, was: Value) -> list[str | None]:
    """Return the text of each interpolation. One that is not known is read from the planned value, if it can be."""
    known = [as_text(it.value) for it in term.operands]
    if None not in known or not isinstance(was, str) or not was.startswith(template.texts[0]):
        return known
    found, at, texts = list(known), len(template.texts[0]), template.texts[1:]
    for number, (hole, text) in enumerate(zip(known, texts, strict=True)):
        if hole is None:
            following = text + "".join(it or "" for it in known[number + 1 : number + 2])
            end = was.rfind(text, at) if number == len(texts) - 1 else was.find(following, at + 1)
            hole = found[number] = was[at:end]
        if not was.startswith(hole + text, at):
            return known
        at += len(hole + text)
    return found if at == len(was) else known


def only_hole_changed(template: Template, holes: list[str | None], wanted: str) -> tuple[int, str] | None:
    """Return the interpolation that holds all of the difference, and its new text."""
    if None in holes:
        return None
    pieces = _pieces(template, holes)
    for number in range(len(holes)):
        before, after = "".join(pieces[: 2 * number + 1]), "".join(pieces[2 * number + 2 :])
        inside = wanted[len(before) : len(wanted) - len(after)]
        if before + inside + after == wanted and inside.casefold() == pieces[2 * number + 1].casefold():
            return number, inside
    return None


def rewrite_string(
    place: Place, template: Template, holes: list[str | None], wanted: str, *, quoted: bool
) -> tuple[Edit, list[int]]:
    """Return the edit, and the numbers of the interpolations that it drops."""
    layout, parts, done = place.text.layout, list[str | hcl.Syntax](), 0
    kept = _kept_holes(template, holes, wanted)
    for start, end, number in kept:
        parts += [wanted[done:start], template.holes[number]]
        done = end
    parts.append(wanted[done:])
    dropped = sorted(set(range(len(holes))) - {number for _, _, number in kept})
    start, end = place.span
    if template.marker and not quoted and _fits_heredoc(template, wanted):
        body = _heredoc_body(place, template, parts)
        if wanted.endswith("\n"):
            return Edit(layout.file, template.spans[0][0], template.spans[-1][1], body), dropped
        # A heredoc always ends with a line end.
        indent = layout.indent(place.syntax) if place.syntax else ""
        opening, closing = layout.content[start : template.spans[0][0]], layout.content[template.spans[-1][1] : end]
        ending = layout.lines([""])
        text = b"chomp(" + opening + body + ending + closing.rstrip(b"\r") + ending + indent.encode() + b")"
        return Edit(layout.file, start, start + len(layout.content[start:end].rstrip(b"\r")), text), dropped
    style = Style(place.text)
    as_written = {} if template.marker else dict(zip(template.texts, template.spans, strict=True))
    texts = [
        _source(place, it)
        if not isinstance(it, str)
        else layout.content[slice(*as_written[it])].decode()
        if it in as_written
        else style.string(it)[1:-1]
        for it in parts
    ]
    return Edit(layout.file, start, end, f'"{_joined(texts)}"'.encode()), dropped


def _pieces(template: Template, holes: list[str | None]) -> list[str]:
    return [piece for pair in zip(template.texts, [*holes, ""], strict=True) for piece in (pair[0], pair[1] or "")][:-1]


def _kept_holes(template: Template, holes: list[str | None], wanted: str) -> list[tuple[int, int, int]]:
    """Find each interpolation's text in the wanted one, where what is around it is most as it was."""
    pieces, places = _pieces(template, holes), []
    for number, hole in enumerate(holes):
        before = "".join(pieces[: 2 * number + 1])[-_CONTEXT:][::-1]
        after = "".join(pieces[2 * number + 2 :])[:_CONTEXT]
        matches = re.finditer(re.escape(hole), wanted) if hole is not None else ()
        for _, match in zip(range(_MAX_PLACES), matches, strict=False):
            start, end = match.span()
            left, right = wanted[max(start - _CONTEXT, 0) : start][::-1], wanted[end : end + _CONTEXT]
            # The "1" of one name is not the "1" in the middle of another word.
            if (left[:1].isalnum(), right[:1].isalnum()) == (before[:1].isalnum(), after[:1].isalnum()):
                likeness = _in_common(left, before) + _in_common(right, after)
                places += [(-likeness, start, end, number)] if likeness else []
    kept: list[tuple[int, int, int]] = []
    for _, start, end, number in sorted(places):
        if all(number != other and (end <= first or last <= start) for first, last, other in kept):
            kept.append((start, end, number))
    return sorted(kept)


def _in_common(one: str, other: str) -> int:
    """Count the characters that both begin with. Ending together counts as one."""
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))) + (one == other)


def _fits_heredoc(template: Template, wanted: str) -> bool:
    lines = [it for it in wanted.split("\n") if it.strip()]
    is_crlf = "\r\n" in "".join(template.texts)
    bare = wanted.replace("\r\n", "\n") if is_crlf else wanted
    return (
        bool(lines)
        and bare.replace("\n", "").replace("\t", "").isprintable()
        and (not is_crlf or wanted.count("\n") == wanted.count("\r\n"))
        and not any(it.strip().startswith(template.marker) for it in lines)
        and not (template.is_flush and all(it[0].isspace() for it in lines))
        and not re.search(r"\$\$\{|%%\{", wanted)
    )


def _heredoc_body(place: Place, template: Template, parts: list[str | hcl.Syntax]) -> bytes:
    texts = []
    for at, part in enumerate(parts):
        if isinstance(part, str):
            # The stand-in makes a line that begins with an interpolation count as one that has text.
            text = ("" if at else "\n") + escape_sequences(part) + "$" * (at < len(parts) - 1)
            text = re.sub(r"\n(?=[ \t]*\S)", "\n" + template.margin, text)
            texts.append(text[0 if at else 1 : -1 if at < len(parts) - 1 else None])
        else:
            texts.append(_source(place, part))
    return _joined(texts).encode()


def _source(place: Place, hole: hcl.Syntax) -> str:
    return Place(place.text, hole).written.lstrip()


def _joined(texts: list[str]) -> str:
    """A `$` before an interpolation would make it an escape, so it is interpolated too."""
    literals = range(0, len(texts) - 1, 2)
    return "".join(
        re.sub(r"\$+\Z", lambda signs: f'${{"{signs[0]}"}}', it) if at in literals else it
        for at, it in enumerate(texts)
    )
