"""Reads a quoted string or a heredoc as its literal texts and the interpolations between them."""

import re
from dataclasses import dataclass

from store.fix.tracing.terms import Text
from store.terraform import hcl

_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|\\.")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_LINE_START = re.compile(r"(?<=\n)[ \t]*+(?!\r?\n)")


@dataclass(frozen=True)
class Template:
    """There is one more of `texts` than of `holes`, and `spans` has the bytes of each text."""

    texts: list[str]
    spans: list[tuple[int, int]]
    holes: list[hcl.Syntax]
    # A heredoc ends at this word, and `<<-` takes `margin` off each line.
    marker: str = ""
    margin: str = ""
    is_flush: bool = False


def string_syntax(syntax: hcl.Syntax) -> hcl.Syntax:
    while syntax.type in ("expression", "literal_value", "template_expr"):
        syntax = next(it for it in syntax.named_children if it.type != "comment")
    return syntax


def read_template(text: Text, syntax: hcl.Syntax) -> Template | None:
    """Return None if it has a directive or a `~`, as its text then depends on more than its interpolations."""
    content, holes = text.layout.content, hcl.children(syntax, "template_interpolation")
    if hcl.children(syntax, "template_directive") or any(hcl.children(it, "strip_marker") for it in holes):
        return None
    markers = hcl.children(syntax, "heredoc_identifier")
    if markers:
        start, end = content.index(b"\n", markers[0].end_byte) + 1, content.rfind(b"\n", 0, syntax.end_byte - 1) + 1
    else:
        start, end = content.index(b'"', syntax.start_byte) + 1, syntax.end_byte - 1
    bounds = [start, *(at for it in holes for at in (content.index(b"${", it.start_byte), it.end_byte)), end]
    spans = list(zip(bounds[::2], bounds[1::2], strict=True))
    texts = [content[slice(*span)].decode(errors="replace") for span in spans]
    if text.interpolates:
        texts = [it.replace("$${", "${").replace("%%{", "%{") for it in texts]
    if not markers:
        return Template([_unescaped(it) for it in texts], spans, holes)
    marker = hcl.text(markers[0]).strip()
    if not hcl.text(syntax).startswith("<<-"):
        return Template(texts, spans, holes, marker)
    texts[0] = "\n" + texts[0]
    margin = min(_LINE_START.findall("$".join(texts) + "\n")[:-1], key=len, default="")
    texts = [_LINE_START.sub(lambda indent: indent[0][len(margin) :], it) for it in texts]
    return Template([texts[0][1:], *texts[1:]], spans, holes, marker, margin, is_flush=True)


def _unescaped(text: str) -> str:
    text = _ESCAPE.sub(lambda it: chr(int(it[0][2:], 16)) if it[0][2:] else _LETTERS.get(it[0][1], it[0][1]), text)
    # JSON writes a character past U+FFFF as two escapes.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
