"""Writes values as HCL, or as JSON, on lines that are indented from column 0."""

import json
import re
from dataclasses import dataclass

from store.drift.changes.blanks import is_blank
from store.fix.edits import CannotEditError
from store.fix.tracing.terms import Text, as_text
from store.values.model import Value
from store.values.paths import quote

# A collection that is longer than this gets a line for each member.
_WIDTH = 80
_BARE_KEY = re.compile(r"(?!(?:for|if|in|null|true|false)$)[A-Za-z_][A-Za-z0-9_]*")
# In `$$${`, it would not be clear where the escape begins.
_BEFORE_ESCAPE = re.compile(r"\$(?=\$+\$\{)|%(?=%+%\{)")


@dataclass(frozen=True)
class Style:
    text: Text
    # One level of indentation.
    step: str = "  "
    # Collections stay on one line, however long.
    is_inline: bool = False

    def string(self, value: str) -> str:
        if not self.text.is_json:
            return _BEFORE_ESCAPE.sub(lambda sign: f"\\u{ord(sign[0]):04x}", quote(value))
        written = json.dumps(value, ensure_ascii=False)
        return escape_sequences(written) if self.text.interpolates else written

    def value(self, value: Value) -> list[str]:
        if isinstance(value, str):
            return [self.string(value)]
        if isinstance(value, dict):
            return self._collection("{}", [self.member(key, it) for key, it in value.items()])
        if isinstance(value, list):
            return self._collection("[]", [self.value(it) for it in value])
        if value is not None and as_text(value) is None:
            raise CannotEditError("Only a part of the value is known, and it is not written where it can be edited.")
        return [as_text(value) or "null"]

    def key(self, key: str, *, quoted: bool = False) -> str:
        return key if _BARE_KEY.fullmatch(key) and not (quoted or self.text.is_json) else self.string(key)

    def member(self, key: str, value: Value, *, quoted: bool = False) -> list[str]:
        return around(self.key(key, quoted=quoted) + (": " if self.text.is_json else " = "), self.value(value))

    def argument(self, name: str, value: Value, *, as_blocks: bool = True) -> list[str]:
        """Write an attribute, or the nested blocks that stand for a list of objects."""
        blocks = blocks_of(name, value) if as_blocks else []
        if not blocks:
            return around(f"{name} = ", self.value(value))
        return [line for it in blocks for line in ("", *self.block(name, it))][1:]

    def block(self, head: str, values: dict[str, Value]) -> list[str]:
        lines: list[str] = []
        for name in sorted(values, key=lambda it: bool(blocks_of(it, values[it]))):
            if not is_blank(values[name]):
                lines += [""] * bool(lines and blocks_of(name, values[name])) + self.argument(name, values[name])
        return self.nested(head, lines)

    def nested(self, head: str, lines: list[str]) -> list[str]:
        return [f"{head} {{", *self._indented(lines), "}"] if lines else [f"{head} {{}}"]

    def _collection(self, brackets: str, items: list[list[str]]) -> list[str]:
        opening, closing = brackets[0], brackets[1]
        is_object = opening == "{" and not self.text.is_json
        space = " " * bool(is_object and items)
        line = opening + space + ", ".join(it[0] for it in items) + space + closing
        is_short = len(line) <= _WIDTH and all(len(it) == 1 for it in items) and not (opening == "{" and items[1:])
        if self.is_inline or is_short:
            return [line]
        commas = [""] * len(items) if is_object else [","] * (len(items) - 1) + ["" if self.text.is_json else ","]
        lines = [line for it, comma in zip(items, commas, strict=True) for line in around("", it, comma)]
        return [opening, *self._indented(lines), closing]

    def _indented(self, lines: list[str]) -> list[str]:
        return [line and self.step + line for line in lines]


def blocks_of(name: str, value: Value) -> list[dict[str, Value]]:
    # Terraform's SDKs make `timeouts` a single block, whose value is an object and not a list.
    items = value if isinstance(value, list) else [value] if name == "timeouts" else []
    found = [it for it in items if isinstance(it, dict)]
    return found if len(found) == len(items) else []


def around(before: str, lines: list[str], after: str = "") -> list[str]:
    lines = [before + lines[0], *lines[1:]]
    return [*lines[:-1], lines[-1] + after]


def escape_sequences(text: str) -> str:
    return text.replace("${", "$${").replace("%{", "%%{")
