"""Output in which other people's text stays text, and cannot steer the terminal."""

import os
import re
from collections.abc import Sequence

import click
import msgspec

# Control characters, line separators, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ENCODER = msgspec.json.Encoder(decimal_format="number")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def printable(text: str) -> str:
    """One line, with control characters spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    """Printable text. Click drops the style again where the output is no terminal."""
    text = printable(text)
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=colour, bold=bold or None)


def as_json_text(value: object) -> str:
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", _ENCODER.encode(value).decode())


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def short_time(time: str | None) -> str:
    """An RFC 3339 time in UTC, to the second."""
    return f"{time[:19]}Z" if time else "-"


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Columns that never wrap or cut, so that a row can be searched and copied."""
    cells = [[printable("-" if cell is None else str(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([styled(lines[0], bold=True), *lines[1:]])
