"""Finds the references and calls in HCL's expressions and templates."""

from collections.abc import Iterator
from itertools import takewhile
from typing import TypeAlias

from store.errors import UnreadableError
from store.terraform import hcl
from store.terraform.source import Node

# The names that a `for` or a dynamic block binds, which are not resources.
Bound: TypeAlias = frozenset[str]

MAX_BOUND_NAMES = 100
_STEPS = ("get_attr", "index", ".*", "[*]")
# The grammar has no node for a reference: its steps are the siblings that follow its first name, and these hide some.
_WRAPPERS = ("operation", "unary_operation", "binary_operation", "splat", "attr_splat", "full_splat")
_WITHOUT_REFERENCES = ("literal_value", "template_literal", "get_attr", "identifier")
# How many names come before an instance's key, where it is not the two of a resource or a module.
_NAMES_BEFORE_KEY = {"var": 0, "local": 0, "each": 0, "data": 3}


def expression(syntax: hcl.Syntax, bound: Bound) -> Node:
    """An object keeps apart those of its members that have a bare name and are not constant."""
    node, members = Node(hcl.line(syntax)), hcl.object_members(syntax)
    if members is None:
        _collect(syntax, bound, node)
    for member in members or ():
        if member.name is None:
            _collect(member.syntax, bound, node)
        elif (value := expression(member.value, bound)) != Node(value.line):
            node.add(member.name, value)
    node.references = sorted(set(node.references))
    return node


def json_template(text: str, line: int, bound: Bound) -> Node:
    """A string in the JSON syntax is a template, as a heredoc is, but all of it is on one line."""
    try:
        body = hcl.parse(f"it = <<END_OF_JSON_STRING\n{text}\nEND_OF_JSON_STRING".encode(errors="replace"))
        found = expression(hcl.attributes(body, "it")[0].value, bound)
    except UnreadableError:
        return Node(line, partial=True)
    return Node(line, found.references, dict.fromkeys(found.calls, line))


def _collect(root: hcl.Syntax, outer: Bound, node: Node) -> None:
    """It does not recurse, because a long chain of operators is as deep as it is long."""
    waiting = [(root, outer)]
    while waiting:
        syntax, bound = waiting.pop()
        if syntax.type == "function_call":
            node.calls.setdefault(hcl.text(syntax.children[0]), hcl.line(syntax))
        terms, inside = list(_terms(syntax)), []
        for place, term in enumerate(terms):
            if term.type == "variable_expr":
                names = _reference(term, (terms[later] for later in range(place + 1, len(terms))))
                if len(names) > 1 and names[0] not in bound:
                    node.references.append(".".join(names))
            elif term.child_count and term.type not in _WITHOUT_REFERENCES:
                inside.append((term, bound))
            if term.type in ("for_intro", "template_for_start"):
                bound |= set(map(hcl.text, hcl.children(term, "identifier")))
                if len(bound) > MAX_BOUND_NAMES:
                    raise UnreadableError(f"nested loops bind more than {MAX_BOUND_NAMES} names")
        waiting += reversed(inside)


def _terms(syntax: hcl.Syntax) -> Iterator[hcl.Syntax]:
    """Yields its children, opened up so that each reference's steps come straight after its first name."""
    waiting, previous = syntax.children[::-1], ""
    while waiting:
        term = waiting.pop()
        if term.type == "comment":
            continue
        # `(var.a).b` is one reference, and `(1 + var.a).b` is not.
        is_bracketed_reference = (
            previous == "(" and term.type == "expression" and term.children[0].type in ("variable_expr", "(")
        )
        if term.type in _WRAPPERS or is_bracketed_reference:
            waiting += reversed(term.children)
        elif term.type != ")":
            yield term
        previous = term.type


def _reference(first: hcl.Syntax, following: Iterator[hcl.Syntax]) -> list[str]:
    """Returns a reference's names, up to the first index into its value."""
    names = [hcl.text(first)]
    for step in takewhile(lambda term: term.type in _STEPS, following):
        if step.type == "get_attr":
            names.append(hcl.text(step.children[-1]))
        elif len(names) != _NAMES_BEFORE_KEY.get(names[0], 2):
            break
    return names
