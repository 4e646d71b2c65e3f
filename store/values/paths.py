"""A location inside a value: a tuple of typed steps, turned into text only for display."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from store.values.model import ABSENT, Sensitive, Unknown, Value, mark


@dataclass(frozen=True, slots=True)
class Key:
    """This step is a map's key. A plain `str` step is an attribute, and an `int` is an index."""

    name: str


Step: TypeAlias = str | int | Key
Path: TypeAlias = tuple[Step, ...]

_IDENTIFIER = re.compile(r"[A-Za-z_][\w-]*")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()} | {"$${": "${", "%%{": "%{"}
_ESCAPED = re.compile(r'\\u[0-9a-f]{4}|\\U00(?:0[0-9a-f]|10)[0-9a-f]{4}|\\["\\nrt]|\$\$\{|%%\{')
_STEP = re.compile(rf'({_IDENTIFIER.pattern})|\[(\d{{1,19}})\]|\["((?:[^"\\]|\\.)*)"\]')


def quote(text: str) -> str:
    """Quote a string as HCL does, which is also how Terraform writes an instance's key."""
    if not text.isprintable() or '"' in text or "\\" in text:
        text = "".join(_escape(character) for character in text)
    return '"' + text.replace("${", "$${").replace("%{", "%%{") + '"'


def _escape(character: str) -> str:
    if character in _ESCAPES or character.isprintable():
        return _ESCAPES.get(character, character)
    return f"\\u{ord(character):04x}" if ord(character) < 0x10000 else f"\\U{ord(character):08x}"


def render_path(path: Path) -> str:
    """Write a path as in HCL: `tags["Name"]`, `ingress[0].cidr_blocks`, and `""` for the whole value."""
    text = ""
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        elif isinstance(step, str) and _IDENTIFIER.fullmatch(step):
            text += f".{step}" if text else step
        else:
            text += f"[{quote(step.name if isinstance(step, Key) else step)}]"
    return text


def place_of(address: str, path: str) -> str:
    return f"{address}{'.' if path and not path.startswith('[') else ''}{path}"


def parse_path(text: str) -> Path:
    """Parse a rendered path, or a reference, into its steps."""
    return tuple(name or (int(index) if index else Key(_unquote(key))) for name, index, key in _STEP.findall(text))


def _unquote(text: str) -> str:
    return _ESCAPED.sub(lambda escape: _UNESCAPES.get(escape[0]) or chr(int(escape[0][2:], 16)), text)


def step_name(step: Step) -> str | int:
    return step.name if isinstance(step, Key) else step


def value_at(value: Value, path: Path) -> Value:
    """Return the value at `path`. If a value on the way is sensitive or unknown, so is the result."""
    for depth, step in enumerate(path):
        if isinstance(value, Sensitive):
            return mark(value_at(value.value, path[depth:]))
        if isinstance(value, Unknown):
            return value
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and 0 <= step < len(value) else ABSENT
        else:
            name = step.name if isinstance(step, Key) else step
            value = value.get(name, ABSENT) if isinstance(value, dict) else ABSENT
    return value
