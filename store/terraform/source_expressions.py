"""The references and calls in HCL's expressions and templates."""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from store.errors import UnreadableError
from store.terraform.source import Node

# One of lark's trees. Neither it nor python-hcl2 is imported until there is something to parse.
Tree: TypeAlias = Any
# The names that a `for` or a dynamic block binds, which are not resources.
Bound: TypeAlias = frozenset[str]

_TRAVERSALS = ("get_attr_expr_term", "index_expr_term", "attr_splat_expr_term", "full_splat_expr_term")
_OPENING = re.compile(r"\$\$\{|%%\{|[$%]\{")
_INSIDE = re.compile(r'\\.|\$\$\{|[$%]\{|["{}]', re.DOTALL)
_DIRECTIVE = re.compile(r"if\b|for\s+([\w-]+)(?:\s*,\s*([\w-]+))?\s+in\b")


def parse(text: str) -> Tree:
    from hcl2.parser import parser
    from lark import LarkError

    try:
        return parser().parse(text + "\n")
    except LarkError:
        # The parser's message quotes the source.
        raise UnreadableError("this is not HCL that can be parsed") from None


def branches(tree: Tree, *kinds: str) -> list[Tree]:
    found = [it for it in tree.children if hasattr(it, "data") and it.data != "new_line_or_comment"]
    return [it for it in found if it.data in kinds] if kinds else found


def word(tree: Tree) -> str:
    """An identifier, or a block's label."""
    return "".join(tree.scan_values(lambda token: token.type != "DBLQUOTE"))


def expression(tree: Tree, bound: Bound) -> Node:
    """An object keeps apart those of its members that have a bare name and are not constant."""
    node, inner = Node(tree.meta.line), _unwrapped(tree)
    if inner.data != "object":
        _collect(tree, bound, node)
    for element in branches(inner, "object_elem") if inner.data == "object" else ():
        key, value = branches(element)
        name = branches(key)[0]
        if name.data != "keyword" and branches(name)[0].data != "identifier":
            _collect(element, bound, node)
        elif (member := expression(value, bound)) != Node(member.line):
            node.add(word(name), member)
    node.references = sorted(set(node.references))
    return node


def template(text: str, line: int, bound: Bound, *, one_line: bool = False) -> Node:
    """A heredoc or a JSON string, which the parser leaves as text."""
    node, counted = Node(line), 0
    for start, code in _interpolations(text):
        line, counted = line + (0 if one_line else text.count("\n", counted, start)), start
        inner = code.strip("~ \t\n")
        if text[start] == "%":
            if not (directive := _DIRECTIVE.match(inner)):
                continue
            inner, bound = inner[directive.end() :], bound | set(filter(None, directive.groups()))
        found = Node()
        try:
            _collect(branches(branches(branches(parse(f"it = ({inner}\n)"))[0])[0])[1], bound, found)
        except UnreadableError:
            found.partial = True
        found.calls = {name: line if one_line else line + at - 1 for name, at in found.calls.items()}
        node.absorb(found)
    return node


def _interpolations(text: str) -> Iterator[tuple[int, str]]:
    end = 0
    while opening := _OPENING.search(text, end):
        end = opening.end()
        if len(opening[0]) == 2:
            end = _closing(text, end)
            yield opening.start(), text[opening.end() : end]


def _closing(text: str, start: int) -> int:
    nesting = ["{"]
    for found in _INSIDE.finditer(text, start):
        token, quoted = found[0], nesting[-1] == '"'
        if token == ('"' if quoted else "}"):
            nesting.pop()
        elif token in ("${", "%{") or (not quoted and token in ('"', "{")):
            nesting.append(token)
        if not nesting:
            return found.start()
    return len(text)


def _unwrapped(tree: Tree) -> Tree:
    while tree.data == "expr_term":
        tree = branches(tree)[0]
    return tree


def _collect(root: Tree, outer: Bound, node: Node) -> None:
    waiting = [(root, outer)]
    while waiting:
        tree, bound = waiting.pop()
        inside = branches(tree)
        if tree.data in _TRAVERSALS:
            names, inside = _traversal(tree)
            if len(names) > 1 and names[0] not in bound:
                node.references.append(".".join(names))
        elif tree.data == "function_call":
            node.calls.setdefault("::".join(map(word, branches(tree, "identifier"))), tree.meta.line)
        elif tree.data.startswith("heredoc_template"):
            node.absorb(template(str(tree.children[0]), tree.meta.line, bound))
        elif tree.data == "template_string":
            node.partial = True
        loops = branches(tree, "for_intro")
        loops += [it for part in branches(tree, "string_part") for it in branches(part, "template_for_start")]
        bound |= {word(name) for loop in loops for name in branches(loop, "identifier")}
        waiting += [(it, bound) for it in reversed(inside)]


def _traversal(tree: Tree) -> tuple[list[str], list[Tree]]:
    """A reference's names up to the first index into its value, and the expressions within it."""
    steps: list[Tree] = []
    while tree.data in _TRAVERSALS:
        base, step = branches(tree)
        steps[:0] = [step, *branches(step)] if step.data.endswith("splat") else [step]
        tree = _unwrapped(base)
    inside = [step for step in steps if step.data == "braces_index"]
    if tree.data != "identifier":
        return [], [tree, *inside]
    names = [word(tree)]
    instance = {"var": 0, "local": 0, "each": 0, "data": 3}.get(names[0], 2)
    for step in steps:
        if step.data == "get_attr":
            names.append(word(branches(step)[0]))
        elif len(names) != instance:
            break
    return names, inside
