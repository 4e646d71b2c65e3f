"""Turns an expression into a term."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from store.errors import UnreadableError
from store.fix.edits import CannotEditError
from store.fix.tracing import functions
from store.fix.tracing.templates import read_template
from store.fix.tracing.terms import Held, Place, Term, Text, as_text, computed, elements, look_up, passed, plain
from store.terraform import hcl
from store.values.equality import same
from store.values.model import UNKNOWN, has_unknown

# An expression that is deeper than this, counting those that it refers to, is unknown.
MAX_DEPTH = 80
MAX_EXPRESSIONS = 1_000_000
MAX_STRING_LENGTH = 4_000_000
# A data file is held with this before it, which makes JSON an attribute. Its edits are moved back by as much.
JSON_PREFIX = b"x="

_STEPS = ("get_attr", "index", "splat")
_WRAPPERS = ("expression", "literal_value", "collection_value", "template_expr", "operation", "for_expr")
_ON_NUMBERS: dict[str, Callable[[Any, Any], Held]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
}
_OPERATORS = (*_ON_NUMBERS, "==", "!=", "&&", "||", "!", "*", "/", "%")
_READS_FILES = ("file", "filebase64", "templatefile", "jsondecode")


@dataclass
class Budget:
    expressions: int = 0
    depth: int = 0


class Names(Protocol):
    """An expression needs this much of its module."""

    budget: Budget
    # The `for_each` of each block, by its file and first byte.
    collections: dict[tuple[Path, int], Term | None]

    def named(self, kind: str, name: str) -> Term | None: ...

    def read(self, function: str, arguments: list[Term], place: Place) -> Term: ...


@dataclass(frozen=True)
class Scope:
    module: Names
    text: Text
    # `each`, `count`, and what loops and dynamic blocks bind.
    bound: Mapping[str, Term] = field(default_factory=dict)
    condition: str = ""

    def place(self, syntax: hcl.Syntax) -> Place:
        return Place(self.text, syntax, self.condition)

    def binding(self, names: Mapping[str, Term], condition: str = "") -> "Scope":
        both = " && ".join(filter(None, (self.condition, condition)))
        return replace(self, bound={**self.bound, **names}, condition=both)


def evaluate(syntax: hcl.Syntax, scope: Scope) -> Term:
    budget = scope.module.budget
    budget.expressions += 1
    if budget.expressions > MAX_EXPRESSIONS:
        raise CannotEditError(f"The configuration has more than {MAX_EXPRESSIONS:,} expressions to follow.")
    if budget.depth >= MAX_DEPTH:
        return Term(UNKNOWN, scope.place(syntax))
    budget.depth += 1
    try:
        return _chain(_parts(syntax), scope, scope.place(syntax))
    finally:
        budget.depth -= 1


def json_document(scope: Scope, start: int, end: int) -> Term | None:
    """Return the document that these bytes of the scope's text hold, if they are JSON."""
    body = scope.text.layout.content[start:end]
    if not body.lstrip().startswith((b"{", b"[")):
        return None
    # The grammar has only to find the strings' ends. Their text is read from the file.
    body = re.sub(rb"\\.", b"__", body)
    if not scope.text.interpolates:
        body = body.replace(b"${", b"__").replace(b"%{", b"__")
    try:
        found = hcl.contents(hcl.parse(JSON_PREFIX.ljust(start) + body))
    except UnreadableError:
        return None
    if len(found) != 1 or not isinstance(found[0], hcl.Attribute):
        return None
    return evaluate(found[0].value, replace(scope, text=replace(scope.text, is_json=True), condition=""))


def _parts(syntax: hcl.Syntax) -> list[hcl.Syntax]:
    return [it for it in syntax.children if it.type != "comment"]


def _chain(parts: list[hcl.Syntax], scope: Scope, place: Place | None) -> Term:
    """Evaluate a first term and the steps after it, which the grammar makes siblings."""
    steps = [it for it in parts if it.type in _STEPS]
    first = next(it for it in parts if it.is_named)
    if first.type == "expression":
        term = passed(evaluate(first, scope), None if steps else place)
    elif first.type != "variable_expr":
        term = _term(first, scope, place if place and not steps else scope.place(first))
    else:
        name = hcl.text(first)
        target = scope.bound.get(name)
        if target is None and steps and steps[0].type == "get_attr":
            target = scope.module.named(name, hcl.text(steps.pop(0).children[-1]))
        term = passed(target, None if steps else place) if target else Term(UNKNOWN, None if steps else place)
    for step in steps:
        term = look_up(term, _key(step, scope), place if step is steps[-1] else None)
    return term


def _key(step: hcl.Syntax, scope: Scope) -> Term:
    if step.type == "get_attr":
        return Term(hcl.text(step.children[-1]))
    if step.children[0].type == "legacy_index":
        return Term(int(hcl.text(step).lstrip(". ")))
    inside = _inside(step, scope)
    return inside[0] if step.type == "index" else computed(UNKNOWN, None, inside)


def _inside(syntax: hcl.Syntax, scope: Scope) -> list[Term]:
    found, waiting = [], [syntax]
    while waiting:
        for child in waiting.pop().named_children:
            if child.type == "expression":
                found.append(evaluate(child, scope))
            else:
                waiting.append(child)
    return found


def _term(syntax: hcl.Syntax, scope: Scope, place: Place) -> Term:
    while syntax.type in _WRAPPERS:
        syntax = _parts(syntax)[0]
    match syntax.type:
        case "numeric_lit":
            text = hcl.text(syntax)
            return Term(int(text) if text.isdecimal() and len(text) < 100 else Decimal(text), place, "written")
        case "bool_lit" | "null_lit":
            return Term({"true": True, "false": False}.get(hcl.text(syntax)), place, "written")
        case "string_lit" | "quoted_template" | "heredoc_template":
            return _template(syntax, scope, place)
        case "tuple":
            return Term([evaluate(it, scope) for it in hcl.children(syntax, "expression")], place, "written")
        case "object":
            return _object(syntax, scope, place)
        case "function_call":
            return _call(syntax, scope, place)
        case "conditional":
            test, yes, no = (evaluate(it, scope) for it in hcl.children(syntax, "expression"))
            if isinstance(test.value, bool):
                return passed(yes if test.value else no, place, test)
            return computed(UNKNOWN, place, [test, yes, no])
        case "unary_operation" | "binary_operation":
            return _operation(syntax, scope, place)
        case "for_tuple_expr" | "for_object_expr":
            return _loop(syntax, scope, place)
    return computed(UNKNOWN, place, _inside(syntax, scope))


def _template(syntax: hcl.Syntax, scope: Scope, place: Place) -> Term:
    template = read_template(scope.text, syntax)
    if template is None:
        return computed(UNKNOWN, place, _inside(syntax, scope))
    holes = [next(iter(_inside(it, scope)), Term()) for it in template.holes]
    if template.texts == ["", ""]:
        return passed(holes[0], place)
    filled = [text for it in holes if (text := as_text(it.value)) is not None]
    term = Term(UNKNOWN, place, "template", operands=holes)
    if len(filled) == len(holes) and sum(map(len, filled)) <= MAX_STRING_LENGTH:
        term.value = "".join(text + hole for text, hole in zip(template.texts, [*filled, ""], strict=True))
    if template.marker:
        term.document = partial(json_document, scope, template.spans[0][0], template.spans[-1][1])
    return term


def _object(syntax: hcl.Syntax, scope: Scope, place: Place) -> Term:
    written = hcl.object_members(syntax) or []
    keys = [Term(it.name) if it.name else evaluate(it.key, scope) for it in written]
    values = [evaluate(it.value, scope) for it in written]
    names = [name for it in keys if (name := as_text(it.value)) is not None]
    if len(set(names)) < len(keys):
        return computed(UNKNOWN, place, keys + values)
    return Term(dict(zip(names, values, strict=True)), place, "written", operands=keys)


def _call(syntax: hcl.Syntax, scope: Scope, place: Place) -> Term:
    name, listed = hcl.text(syntax.children[0]), hcl.children(syntax, "function_arguments")
    arguments = [evaluate(it, scope) for group in listed for it in hcl.children(group, "expression")]
    if listed and hcl.children(listed[0], "ellipsis"):
        if not isinstance(spread := arguments[-1].value, list):
            return computed(UNKNOWN, place, arguments)
        arguments[-1:] = spread
    if name in _READS_FILES and arguments:
        return scope.module.read(name, arguments, place)
    return functions.call(name, arguments, place)


def _operation(syntax: hcl.Syntax, scope: Scope, place: Place) -> Term:
    budget, parts = scope.module.budget, _parts(syntax)
    if budget.depth >= MAX_DEPTH:
        return Term(UNKNOWN, place)
    at = next(at for at, it in enumerate(parts) if it.type in _OPERATORS)
    budget.depth += 1
    try:
        operands = [_chain(side, scope, None) for side in (parts[:at], parts[at + 1 :]) if side]
    finally:
        budget.depth -= 1
    term = computed(_operate(parts[at].type, operands), place, operands)
    if not at and operands[0].kind == "written":
        return Term(term.value, place, "written")
    return term


def _operate(sign: str, operands: list[Term]) -> Held:
    values = [plain(it) for it in operands]
    if sign in ("&&", "||") and any(it is (sign == "||") for it in values):
        return sign == "||"
    if has_unknown(values):
        return UNKNOWN
    match sign, values:
        case "==" | "!=", [left, right]:
            return same(left, right) == (sign == "==")
        case "&&" | "||", [bool(), bool(right)]:
            return right
        case "!", [bool(only)]:
            return not only
        case "-", [int() | Decimal() as only]:
            return only.copy_negate() if isinstance(only, Decimal) else -only
        case _, [int(left), int(right)] if sign in _ON_NUMBERS:
            return _ON_NUMBERS[sign](left, right)
    return UNKNOWN


def _loop(syntax: hcl.Syntax, scope: Scope, place: Place) -> Term:
    intro = hcl.children(syntax, "for_intro")[0]
    names = [hcl.text(it) for it in hcl.children(intro, "identifier")]
    collection = _inside(intro, scope)[0]
    turns = elements(collection)
    is_known = turns is not None and not hcl.children(syntax, "ellipsis")
    any_element = computed(UNKNOWN, None, [collection])
    keys: list[Term] = []
    values: list[Term] = []
    tests: list[Term] = []
    for _, key, value in [(0, any_element, any_element)] if turns is None else turns:
        inner = scope.binding(dict(zip(names[::-1], (value, key), strict=False)))
        test = next((_inside(it, inner)[0] for it in hcl.children(syntax, "for_cond")), Term(True))
        tests.append(test)
        if test.value is not False:
            *made_key, made = (evaluate(it, inner) for it in hcl.children(syntax, "expression"))
            keys += made_key
            values.append(made)
            is_known &= test.value is True and all(as_text(it.value) is not None for it in made_key)
    if not is_known:
        return computed(UNKNOWN, place, [collection, *tests, *keys, *values])
    decided_by = [Term(function="keys", operands=[collection]), *tests, *keys]
    if syntax.type == "for_tuple_expr":
        return Term(values, place, operands=decided_by)
    return Term({str(as_text(key.value)): it for key, it in zip(keys, values, strict=True)}, place, operands=decided_by)
