"""A redacted value laid out over lines, as HCL would write it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from store.values.paths import quote
from store.values.redaction import display

MAX_LENGTH = 20_000
_ONE_LINE = 40
_BLANKS: tuple[object, ...] = (None, "", [], {}, {"absent": True})


def laid_out(value: Any) -> str:
    text = "\n".join(lines_of(value))
    return text if len(text) <= MAX_LENGTH else f"{text[:MAX_LENGTH]}… ({len(text):,} characters)"


def is_blank(value: Any) -> bool:
    return value in _BLANKS


def without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: without_blanks(it) for name, it in value.items() if not is_blank(it)}
    return [without_blanks(it) for it in value] if isinstance(value, list) else value


def lines_of(value: Any, *, as_json: bool = True, before: str = "", after: str = "", indent: str = "") -> Iterator[str]:
    """With `as_json`, a string that holds JSON gets a line for each member, which hides its own white space."""
    inner, start = indent + "  ", indent + before
    document = _formatted(value) if as_json and isinstance(value, str) and len(value) > _ONE_LINE else None
    if document:
        first, *rest, last = map(_visible, document.split("\n"))
        yield from (f"{start}json({first}", *(indent + it for it in rest), f"{indent}{last}){after}")
    elif isinstance(value, str) and "\n" in value.removesuffix("\n"):
        yield f"{start}<<EOT"
        yield from (inner + _visible(line) for line in value.removesuffix("\n").split("\n"))
        yield f"{indent}EOT{'' if value.endswith(chr(10)) else ' (no newline at the end)'}{after}"
    elif not isinstance(value, dict | list) or (line := _short(value)) is not None:
        yield f"{start}{line if isinstance(value, dict | list) else display(value)}{after}"
    else:
        yield start + ("{" if isinstance(value, dict) else "[")
        if isinstance(value, dict):
            for name, it in value.items():
                name = name if name.isidentifier() else quote(name)
                yield from lines_of(it, as_json=as_json, before=f"{name} = ", indent=inner)
        else:
            yield from (line for it in value for line in lines_of(it, as_json=as_json, after=",", indent=inner))
        yield indent + ("}" if isinstance(value, dict) else "]") + after


def _short(value: dict[str, Any] | list[Any]) -> str | None:
    """Return the one line of a marker or of a small, flat value."""
    members = value.values() if isinstance(value, dict) else value
    if len(value) > _ONE_LINE or any(it and isinstance(it, dict | list) for it in members):
        return None
    line = display(value, fingerprints=True)
    return line if len(line) <= _ONE_LINE else None


def _formatted(text: str) -> str | None:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if text.lstrip().startswith(("{", "[")) and "\n" in (formatted := msgspec.json.format(text, indent=2)):
            # Deep nesting would make it far longer than it was.
            return formatted if len(formatted) <= 20 * len(text) else None
    return None


def _visible(line: str) -> str:
    """A carriage return or a space of no width is often the whole difference."""
    return line if line.isprintable() else "".join(it if it.isprintable() else quote(it)[1:-1] for it in line)
