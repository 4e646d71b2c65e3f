"""One file of a configuration, in either syntax, read into its declarations."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from store.errors import UnreadableError
from store.terraform import hcl
from store.terraform.source import Node
from store.terraform.source_expressions import Bound, expression, json_template
from store.text import decode_text
from store.values.paths import parse_path, render_path

MAX_DEPTH = 50  # Of blocks and objects.
_LABELS = {"resource": 2, "data": 2, "module": 1, "output": 1, "locals": 0}
# They give no attribute its value.
_ASIDE = ("lifecycle", "provisioner", "connection", "depends_on", "provider", "providers", "//")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]]+')

_TopLevelBlock = tuple[str, list[str], Node]


def read_file(name: str, content: bytes) -> dict[str, Node]:
    text = decode_text(content, errors="replace")
    try:
        blocks = list(_json_blocks(text) if name.endswith(".json") else _native_blocks(text))
    except (ValueError, RecursionError):
        raise UnreadableError(f"{name} is malformed, or nested too deeply") from None
    declared = dict(it for block in blocks for it in _declarations(*block))
    level = list(declared.values())
    for node in level:
        node.file = name
    for _ in range(MAX_DEPTH):
        level = [member for node in level for member in node.members.values()]
    if level:
        raise UnreadableError(f"{name} is nested more than {MAX_DEPTH} deep")
    return declared


def override(declared: dict[str, Node], overrides: dict[str, Node]) -> None:
    """An override file replaces a block's arguments one by one, and a local or an output's value as a whole."""
    for name, node in overrides.items():
        if name not in declared or name.startswith(("local.", "output.")):
            declared[name] = node
            continue
        for member in node.members.values():
            member.file = node.file
        declared[name].members |= node.members
        declared[name].ignored = node.ignored or declared[name].ignored


def _declarations(kind: str, labels: list[str], body: Node) -> Iterator[tuple[str, Node]]:
    if kind == "locals":
        yield from ((f"local.{name}", node) for name, node in body.members.items())
    elif kind != "output":
        enabled = body.enabled
        body.members = {name: node for name, node in body.members.items() if name not in _ASIDE}
        if enabled:
            body.members["lifecycle"] = Node(enabled.line, members={"enabled": enabled})
        yield ".".join(labels if kind == "resource" else [kind, *labels]), body
    elif "value" in body.members:
        yield f"output.{labels[0]}", body.members["value"]


def _dynamic(block: Node) -> Node:
    node = block.members.get("content", Node())
    node.line, node.dynamic = block.line, True
    for _, part in block.members.get("for_each", Node()).bearing_on(()):
        node.absorb(Node(references=part.references, calls=part.calls, partial=part.partial))
    return node


def _ignored(text: str) -> str:
    return "" if text in ("all", "*") else render_path(parse_path(text))


def _native_blocks(text: str) -> Iterator[_TopLevelBlock]:
    for block in hcl.blocks(hcl.parse(text.encode()), *_LABELS):
        if _LABELS[block.type] == len(block.labels):
            body = _native_body(block, frozenset())
            body.ignored = list(_native_ignored(block))
            yield block.type, block.labels, body


def _native_body(block: hcl.Block, bound: Bound) -> Node:
    node = Node(hcl.line(block.syntax))
    for item in hcl.contents(block.body):
        if isinstance(item, hcl.Attribute):
            node.add(item.name, expression(item.value, bound))
        elif item.type == "dynamic" and item.labels:
            iterators = {item.labels[0], *(hcl.unquoted(it.value) for it in hcl.attributes(item.body, "iterator"))}
            node.add(item.labels[0], _dynamic(_native_body(item, bound | iterators)))
        else:
            node.add(item.type, _native_body(item, bound))
    return node


def _native_ignored(resource: hcl.Block) -> Iterator[str]:
    for lifecycle in hcl.blocks(resource.body, "lifecycle"):
        for listed in hcl.attributes(lifecycle.body, "ignore_changes"):
            paths = hcl.tuple_items(listed.value)
            yield from (_ignored(hcl.unquoted(path)) for path in ([listed.value] if paths is None else paths))


@dataclass
class _Json:
    """A value with its line, which the `json` module does not give."""

    line: int
    text: str = ""
    # An array's items have no name.
    items: list[tuple[str | None, "_Json"]] = field(default_factory=list)

    def members(self) -> Iterator[tuple[str, "_Json"]]:
        """An array of objects stands for repeated blocks."""
        for name, item in self.items:
            if name != "//":
                yield from item.members() if name is None else [(name, item)]

    def named(self, wanted: str) -> list["_Json"]:
        return [item for name, item in self.members() if name == wanted]

    def strings(self) -> Iterator["_Json"]:
        yield self
        for name, item in self.items:
            if name != "//":
                yield _Json(item.line, name or "")
                yield from item.strings()


def _json_tokens(text: str) -> Iterator[tuple[str, int]]:
    for line, content in enumerate(text.split("\n"), 1):
        yield from ((token, line) for token in _JSON_TOKEN.findall(content))


def _json_value(token: str, line: int, rest: Iterator[tuple[str, int]]) -> _Json:
    value = _Json(line, json.loads(token) if token.startswith('"') else "")
    while token in ("{", "[") and (first := next(rest))[0] not in ("}", "]"):
        name, start = (json.loads(first[0]), next(rest)) if token == "{" else (None, first)
        value.items.append((name, _json_value(*start, rest)))
    return value


def _json_blocks(text: str) -> Iterator[_TopLevelBlock]:
    json.loads(text)  # What follows relies on its being well formed.
    tokens = _json_tokens(text)
    for kind, value in _json_value(*next(tokens), tokens).members():
        blocks: list[tuple[list[str], _Json]] = [([], value)] if kind in _LABELS else []
        for _ in range(_LABELS.get(kind, 0)):
            blocks = [([*labels, label], inner) for labels, block in blocks for label, inner in block.members()]
        for labels, block in blocks:
            body = _json_body(block, frozenset())
            lists = [it for lifecycle in block.named("lifecycle") for it in lifecycle.named("ignore_changes")]
            body.ignored = [_ignored(path.text) for it in lists for path in it.strings() if path.text]
            for lifecycle in block.named("lifecycle") if kind != "locals" else ():
                body.add("lifecycle", _json_body(lifecycle, frozenset()))
            yield kind, labels, body


def _json_body(block: _Json, bound: Bound) -> Node:
    """A nested block cannot be told from a map, whose keys are literals, so an argument has no members."""
    node = Node(block.line)
    for name, value in block.members():
        if name != "dynamic":
            node.add(name, _json_expression(value, bound))
        for label, inner in value.members() if name == "dynamic" else ():
            iterators = {label, *(it.text for it in inner.named("iterator"))}
            node.add(label, _dynamic(_json_body(inner, bound | iterators)))
    return node


def _json_expression(value: _Json, bound: Bound) -> Node:
    node = Node(value.line)
    for string in value.strings():
        if "{" in string.text:
            node.absorb(json_template(string.text, string.line, bound))
    return node
