"""Adds to and takes from a block, an object, a list or a call's arguments, in the layout that it has."""

import re
from collections.abc import Collection, Sequence

from store.fix.edits import Edit
from store.fix.layout import Layout
from store.fix.rewriting.rendering import Style, around
from store.fix.tracing.terms import Place
from store.terraform import hcl

_REST_OF_LINE = re.compile(rb"[ \t]*,?[ \t]*(?:(?:#|//)[^\n]*|/\*[^\n]*?\*/[ \t]*)?\r?(?:\n|\Z)")
_BLANK_LINE = re.compile(rb"[ \t]*\r?\n")
_BOM = b"\xef\xbb\xbf"


def style_at(place: Place, items: Sequence[hcl.Syntax] = ()) -> Style:
    """Return the style for what is written in this place, or among these items of it."""
    layout = place.text.layout
    indents = re.search(rb"[{\[]\r?\n(\t| +)\S", layout.content)
    is_inline = bool(items) and not _are_on_own_lines(layout, items)
    return Style(place.text, indents[1].decode() if indents else "  ", is_inline)


def overwrite(place: Place, lines: list[str]) -> Edit:
    layout = place.text.layout
    text = _joined(layout, lines, layout.indent(place.syntax) if place.syntax else "")
    return Edit(layout.file, *place.span, text)


def edit_items(
    layout: Layout, items: Sequence[hcl.Syntax], removed: Collection[int], added: Sequence[tuple[int, list[str]]]
) -> list[Edit]:
    """Each of `added` follows the item with that index. At least one item has to stay."""
    kept = [at for at in range(len(items)) if at not in removed]
    commas = [_comma(it) for it in items]
    is_object = items[0].type == "object_elem"
    on_own_lines = _are_on_own_lines(layout, items)
    is_json = is_object and bool(hcl.children(items[0], ":"))
    separator = "," if any(commas) or is_json or not (is_object and on_own_lines) else ""
    groups: dict[int, list[list[str]]] = {}
    for after, lines in added:
        groups.setdefault(max((at for at in kept if at <= after), default=-1), []).append(lines)
    edits = [_removal(layout, items[at], is_leading=at < kept[0]) for at in removed]
    last = kept[-1]
    for after, group in groups.items():
        item = items[kept[0] if after < 0 else after]
        indent = layout.indent(item)
        if not on_own_lines:
            text = b", ".join(_joined(layout, it, indent) for it in group)
            edits.append(
                layout.insert(item.start_byte, text + b", ")
                if after < 0
                else layout.insert(item.end_byte, b", " + text)
            )
            continue
        ends = [separator] * (len(group) - 1) + ["" if after == last and not commas[-1] else separator]
        text = layout.lines([line for it, end in zip(group, ends, strict=True) for line in around("", it, end)], indent)
        edits.append(layout.insert(layout.line_start(item.start_byte) if after < 0 else _line_end(layout, item), text))
        if after >= 0 and separator and not commas[after] and not ends_in_heredoc(item):
            edits.append(layout.insert(item.end_byte, b","))
    if (comma := commas[last]) and not commas[-1] and not (on_own_lines and last in groups):
        edits.append(layout.replace(comma, b""))
    return edits


def edit_body(
    place: Place, removed: Sequence[hcl.Syntax], added: Sequence[tuple[hcl.Syntax | None, list[str]]]
) -> list[Edit]:
    """Edit a block or a file. New lines follow the given item, or else go where their kind is written."""
    layout, block = place.text.layout, place.syntax
    if block is None:
        start = b"" if layout.content.removeprefix(_BOM)[-1:] in (b"", b"\n") else layout.lines([""])
        return [layout.insert(len(layout.content), start + layout.lines([line for _, it in added for line in it]))]
    opening, closing = hcl.children(block, "block_start", "block_end")
    items = hcl.contents(next(iter(hcl.children(block, "body")), None))
    indent = layout.indent(block) + style_at(place).step
    if not layout.begins_line(closing):
        # HCL lets a block on one line have only one argument, so it is opened out.
        if not added:
            return [Edit(layout.file, opening.end_byte, closing.start_byte, b"")] if removed else []
        staying = [it.syntax for it in items if it.syntax not in removed]
        tail = layout.lines(["", *(line for _, it in added for line in it)], indent) + layout.indent(block).encode()
        if not staying:
            return [Edit(layout.file, opening.end_byte, closing.start_byte, tail)]
        head = Edit(layout.file, opening.end_byte, staying[0].start_byte, layout.lines([""]) + indent.encode())
        return [head, Edit(layout.file, staying[0].end_byte, closing.start_byte, tail)]
    indent = layout.indent(items[0].syntax) if items else indent
    edits = []
    for after, lines in added:
        is_block = " = " not in lines[0]
        before = [it for it in items if it.syntax not in removed and _may_precede(it, is_block=is_block)]
        anchor = after or (before[-1].syntax if before else None)
        if anchor and anchor != opening:
            # A blank line parts a new attribute from `count`, `for_each` or `source`.
            is_apart = is_block or hcl.text(anchor).partition("=")[0].strip() in (
                "count",
                "for_each",
                "source",
                "version",
            )
            edits.append(layout.insert(_line_end(layout, anchor), layout.lines([""] * is_apart + lines, indent)))
        else:
            is_apart = any(it.syntax not in removed for it in items)
            edits.append(layout.insert(_line_end(layout, opening), layout.lines(lines + [""] * is_apart, indent)))
    return edits + _line_removals(layout, removed, _line_end(layout, opening), layout.line_start(closing.start_byte))


def ends_in_heredoc(syntax: hcl.Syntax) -> bool:
    while syntax.children and syntax.type != "heredoc_template":
        syntax = syntax.children[-1]
    return syntax.type == "heredoc_template"


def _may_precede(item: hcl.Attribute | hcl.Block, *, is_block: bool) -> bool:
    if isinstance(item, hcl.Attribute):
        return item.name != "depends_on"
    return is_block and item.type not in ("lifecycle", "provisioner", "connection")


def _line_removals(layout: Layout, items: Sequence[hcl.Syntax], first: int, last: int) -> list[Edit]:
    """Take whole lines away, and a blank line with them that would then part nothing."""
    content, runs = layout.content, list[list[int]]()
    for item in sorted(items, key=lambda it: it.start_byte):
        start, end = layout.line_start(item.start_byte), _line_end(layout, item)
        if runs and not content[runs[-1][1] : start].strip():
            runs[-1][1] = end
        else:
            runs.append([start, end])
    edits = []
    for start, end in runs:
        above, below = layout.line_start(start - 1), _BLANK_LINE.match(content, end)
        if _BLANK_LINE.match(content, above) and (below or end == last):
            start = above
        elif below and start == first:
            end = below.end()
        edits.append(Edit(layout.file, start, end, b""))
    return edits


def _removal(layout: Layout, item: hcl.Syntax, *, is_leading: bool) -> Edit:
    if _are_on_own_lines(layout, [item]):
        return Edit(layout.file, layout.line_start(item.start_byte), _line_end(layout, item), b"")
    content, start, end = layout.content, item.start_byte, (_comma(item) or item).end_byte
    if is_leading:
        return Edit(layout.file, start, len(content) - len(content[end:].lstrip(b" \t")), b"")
    return Edit(layout.file, len(content[:start].rstrip(b" \t")), end, b"")


def _are_on_own_lines(layout: Layout, items: Sequence[hcl.Syntax]) -> bool:
    return all(layout.begins_line(it) and _REST_OF_LINE.match(layout.content, it.end_byte) for it in items)


def _comma(item: hcl.Syntax) -> hcl.Syntax | None:
    following = item.next_sibling
    while following and following.type == "comment":
        following = following.next_sibling
    return following if following and following.type == "," else None


def _line_end(layout: Layout, syntax: hcl.Syntax) -> int:
    return layout.content.find(b"\n", syntax.end_byte) + 1 or len(layout.content)


def _joined(layout: Layout, lines: list[str], indent: str) -> bytes:
    return layout.lines(lines, indent).removeprefix(indent.encode()).rstrip(b"\r\n")
