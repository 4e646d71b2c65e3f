"""The tool's errors and warnings, from its `-json` stream or from its text, in the layout that the tool gives them."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

import msgspec

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_BOX = re.compile(r"^(?:│ ?|[╷╵]$)", re.MULTILINE)
_START = re.compile(r"(?:\A|\n\n)\n*(Error|Warning): ")
_WITH = re.compile(r"  with (.+),")
_ON = re.compile(r"  on (.+?) line (\d+)[,:]")


@dataclass(frozen=True)
class Diagnostic:
    """`summary` and `detail` may be a provider's words, which can quote a secret."""

    severity: str
    summary: str
    address: str = ""
    location: str = ""
    # The lines from "on main.tf line 5" to the values that the expression had.
    source: tuple[str, ...] = ()
    detail: str = ""

    def body(self) -> list[str]:
        """Return all that goes below the summary."""
        place = [*([f"  with {self.address},"] if self.address else []), *self.source]
        return [*(["", *place] if place else []), *(["", *self.detail.splitlines()] if self.detail else [])]

    def text(self) -> str:
        return "\n".join([f"{self.severity.capitalize()}: {self.summary}", *self.body()])


class _Position(msgspec.Struct):
    line: int = 1


class _Range(msgspec.Struct):
    filename: str = ""
    start: _Position = msgspec.field(default_factory=_Position)


class _Value(msgspec.Struct):
    traversal: str = ""
    statement: str = ""


class _Snippet(msgspec.Struct):
    context: str | None = None
    code: str = ""
    start_line: int = 1
    values: list[_Value] | None = None


class StreamDiagnostic(msgspec.Struct):
    severity: str = ""
    summary: str = ""
    detail: str = ""
    address: str = ""
    range: _Range | None = None
    snippet: _Snippet | None = None

    def read(self) -> Diagnostic:
        location = f"{self.range.filename}:{self.range.start.line}" if self.range else ""
        return Diagnostic(self.severity, self.summary, self.address, location, tuple(self._source()), self.detail)

    def _source(self) -> Iterator[str]:
        if self.range is None:
            return
        snippet = self.snippet or _Snippet()
        context = f", in {snippet.context}" if snippet.context else ""
        yield f"  on {self.range.filename} line {self.range.start.line}{context}:"
        yield from (f"{number:4}: {line}" for number, line in enumerate(snippet.code.splitlines(), snippet.start_line))
        if snippet.values:
            yield "    ├────────────────"
            yield from (f"    │ {it.traversal} {it.statement}" for it in snippet.values)


class _Message(msgspec.Struct):
    diagnostic: StreamDiagnostic | None = None


def errors_in(output: bytes, errors: bytes) -> list[Diagnostic]:
    """Read a run's errors from its standard output, if that is a `-json` stream, and from its standard error."""
    found = []
    for line in output.splitlines():
        with suppress(msgspec.DecodeError, UnicodeError):
            if line.startswith(b"{") and (said := msgspec.json.decode(line, type=_Message).diagnostic):
                found.append(said.read())
    found += _from_text(errors.decode(errors="replace"))
    return [it for it in dict.fromkeys(found) if it.severity == "error"]


def _from_text(text: str) -> Iterator[Diagnostic]:
    _, *parts = _START.split(_BOX.sub("", _COLOUR.sub("", text).replace("\r\n", "\n")))
    for severity, said in zip(parts[::2], parts[1::2], strict=True):
        summary, _, rest = said.partition("\n\n")
        lines = rest.splitlines()
        has_place = bool(lines and (_WITH.match(lines[0]) or _ON.match(lines[0])))
        place = list(takewhile(bool, lines)) if has_place else []
        detail = textwrap.dedent("\n".join(lines[len(place) :])).strip()
        address = _WITH.match(place[0]) if place else None
        source = tuple(place[bool(address) :])
        location = _ON.match(source[0]) if source else None
        where = f"{location[1]}:{location[2]}" if location else ""
        yield Diagnostic(severity.lower(), summary.strip(), address[1] if address else "", where, source, detail)
