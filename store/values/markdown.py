"""Other people's text in Markdown, where it must not become markup, a link or a mention."""

import html
import re
from collections.abc import Iterable, Sequence

_LINE_BREAKS = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]+")
_PLAIN_WORD = re.compile(r"[(]?[^\W_]+(?:['-][^\W_]+)*[.,:;)]*")
_BAR = re.compile(r"(?<!\\)(\\*)\|")
_WORD = re.compile(r'(?:"(?:[^"\\]|\\.)*"|`[^`]*`|\S)+')


def code(text: str) -> str:
    """Put text in a code span, inside which nothing is interpreted."""
    text = _LINE_BREAKS.sub(" ", text) or " "
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def code_block(text: str, language: str = "") -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def prose(text: str) -> str:
    """Make a sentence safe for Markdown.

    Plain words stay words. Anything else, such as an address or a quoted value, becomes code.
    """

    def word(found: re.Match[str]) -> str:
        if _PLAIN_WORD.fullmatch(found[0]):
            return found[0]
        core = found[0].rstrip(".,:;") or found[0]
        spanned = len(core) > 2 and core[0] == core[-1] == "`"
        return code(core[1:-1] if spanned else core) + found[0][len(core) :]

    return _WORD.sub(word, _LINE_BREAKS.sub(" ", text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Lay out cells that are Markdown already. A bar ends a cell even inside a code span, unless it is escaped."""
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join("| " + " | ".join(_BAR.sub(r"\1\1\\|", cell) for cell in line) + " |" for line in lines)


def folded(summary: str, body: str) -> str:
    """The summary is plain text, since Markdown is not read there."""
    safe = html.escape(_LINE_BREAKS.sub(" ", summary))
    return f"<details><summary>{safe}</summary>\n\n{body}\n\n</details>"


def _fence(text: str, shortest: int) -> str:
    return "`" * max(shortest, 1 + max(map(len, re.findall("`+", text)), default=0))
