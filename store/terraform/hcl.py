"""Parses HCL with tree-sitter, and finds blocks, attributes and object members with the bytes that each covers."""

import re
from typing import NamedTuple, TypeAlias

import tree_sitter
import tree_sitter_hcl

from store.errors import UnreadableError

Syntax: TypeAlias = tree_sitter.Node

_LANGUAGE = tree_sitter.Language(tree_sitter_hcl.language())
# Terraform takes these spellings and the grammar does not. Each group is overwritten with as many other bytes.
_RESPELLINGS = (
    # An exponent follows a whole number, as in `1e6`.
    (re.compile(rb"(?<![\w.])\d+([eE][+-]?)\d"), b"00"),
    # A comment or a string holds a NUL.
    (re.compile(rb"(\x00+)"), b" "),
    # A splat has spaces in it, as in `[ * ]`.
    (re.compile(rb"(\[[ \t]*\*[ \t]*\])"), b"[*]"),
    # The grammar ignores line ends, so it reads a key such as `(name)` or `-1` as more of the value above it.
    (re.compile(rb"[^\s,{][ \t]*\r?\n([ \t])[ \t]*(?:\(.*\)|-\d+)[ \t]*=(?![=>])"), b","),
)


class Attribute(NamedTuple):
    """`name = value`, in the body of a file or a block."""

    syntax: Syntax
    name: str
    value: Syntax


class Block(NamedTuple):
    """`type "label" { ... }`. An empty block has no body."""

    syntax: Syntax
    type: str
    labels: list[str]
    body: Syntax | None


class Member(NamedTuple):
    """`key = value` in an object. It has a name only if its key is a bare word."""

    syntax: Syntax
    name: str | None
    key: Syntax
    value: Syntax


def parse(source: bytes) -> Syntax | None:
    """Returns the body of a UTF-8 file, or None if the file declares nothing. Byte ranges index `source` as given."""
    # A heredoc's last line must have an end.
    buffer = bytearray(source + b"\n")
    root = tree_sitter.Parser(_LANGUAGE).parse(buffer).root_node
    if root.has_error and _respell(buffer):
        root = tree_sitter.Parser(_LANGUAGE).parse(buffer).root_node
        # The tree reads its text from the buffer, and must give what the user wrote.
        buffer[: len(source)] = source
    if root.has_error or children(root, "object"):
        raise UnreadableError("this is not HCL that can be parsed")
    return _body(root)


def _respell(buffer: bytearray) -> bool:
    found = [(match.span(1), spelling) for pattern, spelling in _RESPELLINGS for match in pattern.finditer(buffer)]
    for (start, end), spelling in found:
        buffer[start:end] = spelling.ljust(end - start)[: end - start]
    return bool(found)


def text(syntax: Syntax) -> str:
    return (syntax.text or b"").decode(errors="replace")


def unquoted(syntax: Syntax) -> str:
    """Returns a bare word, or what is written between a string's quotes."""
    written = text(syntax)
    return written[1:-1] if written.startswith('"') else written


def line(syntax: Syntax) -> int:
    """Returns the number of the line on which it begins, counted from 1."""
    return syntax.start_point[0] + 1


def span(syntax: Syntax) -> slice:
    """Returns the range of the source's bytes that it covers."""
    return slice(syntax.start_byte, syntax.end_byte)


def children(syntax: Syntax, *types: str) -> list[Syntax]:
    return [child for child in syntax.children if child.type in types]


def descendants(syntax: Syntax, syntax_type: str) -> list[Syntax]:
    """Returns the nodes of a type at any depth, in the order in which they are written."""
    found, waiting = [], [syntax]
    while waiting:
        node = waiting.pop()
        if node.type == syntax_type:
            found.append(node)
        waiting += reversed(node.children)
    return found


def references(syntax: Syntax, root: str) -> list[tuple[Syntax, Syntax]]:
    """Returns the first two words of each reference that begins `root.name`."""
    pairs = ((it, it.next_sibling) for it in descendants(syntax, "variable_expr") if text(it) == root)
    return [(term, step.children[-1]) for term, step in pairs if step and step.type == "get_attr"]


def contents(body: Syntax | None) -> list[Attribute | Block]:
    """Returns a body's attributes and blocks in the order in which they are written."""
    items = children(body, "attribute", "block") if body else []
    return [_attribute(item) if item.type == "attribute" else _block(item) for item in items]


def attributes(body: Syntax | None, name: str) -> list[Attribute]:
    return [item for item in contents(body) if isinstance(item, Attribute) and item.name == name]


def blocks(body: Syntax | None, *types: str) -> list[Block]:
    return [item for item in contents(body) if isinstance(item, Block) and item.type in types]


def object_members(expression: Syntax) -> list[Member] | None:
    """Returns None unless the whole expression is an object that is written out."""
    found = _collection(expression, "object")
    return None if found is None else [_member(element) for element in children(found, "object_elem")]


def tuple_items(expression: Syntax) -> list[Syntax] | None:
    """Returns None unless the whole expression is a list that is written out."""
    found = _collection(expression, "tuple")
    return None if found is None else children(found, "expression")


def _body(syntax: Syntax) -> Syntax | None:
    return next(iter(children(syntax, "body")), None)


def _attribute(syntax: Syntax) -> Attribute:
    name, value = children(syntax, "identifier", "expression")
    return Attribute(syntax, text(name), value)


def _block(syntax: Syntax) -> Block:
    block_type, *labels = map(unquoted, children(syntax, "identifier", "string_lit"))
    return Block(syntax, block_type, labels, _body(syntax))


def _member(syntax: Syntax) -> Member:
    key, value = children(syntax, "expression")
    is_bare = key.child_count == 1 and (key.children[0].type == "variable_expr" or _is_keyword(key.children[0]))
    return Member(syntax, text(key) if is_bare else None, key, value)


def _is_keyword(term: Syntax) -> bool:
    return term.type == "literal_value" and bool(children(term, "bool_lit", "null_lit"))


def _collection(expression: Syntax, collection_type: str) -> Syntax | None:
    """Looks through parentheses, which are not named nodes."""
    while expression.type in ("expression", "collection_value"):
        terms = [child for child in expression.named_children if child.type != "comment"]
        if len(terms) != 1:
            return None
        expression = terms[0]
    return expression if expression.type == collection_type else None
