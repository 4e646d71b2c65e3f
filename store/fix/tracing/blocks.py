"""Turns a block into a term for each of its instances, with its dynamic blocks expanded."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

from store.fix.edits import CannotEditError
from store.fix.source import InstanceKey
from store.fix.tracing.expressions import Scope, evaluate
from store.fix.tracing.terms import Term, TermSet, as_text, computed, elements, look_up, passed
from store.terraform import hcl
from store.values.model import UNKNOWN
from store.values.paths import quote

# A block, and then those of override files that change it.
Declaration: TypeAlias = tuple[tuple[Scope, hcl.Block], ...]

MAX_INSTANCES = 10_000
MAX_NESTING = 40
_NOT_VALUES = ("for_each", "count", "depends_on", "lifecycle")


def setting(declaration: Declaration, name: str, instance: Scope | None = None) -> Term | None:
    for scope, block in reversed(declaration):
        for attribute in hcl.attributes(block.body, name):
            return evaluate(attribute.value, replace(instance, text=scope.text) if instance else scope)
    return None


def instances(declaration: Declaration) -> tuple[list[InstanceKey], Term]:
    """Return the keys, and a term that reads what decides them. The key None stands for all that are not known."""
    if count := setting(declaration, "count"):
        is_known = isinstance(count.value, int) and count.value <= MAX_INSTANCES
        return list(range(count.value)) if is_known and isinstance(count.value, int) else [None], count
    collection = _for_each(declaration)
    if collection is None:
        return [None], Term()
    turns = elements(collection)
    keys: list[InstanceKey] = [None] if turns is None else [as_text(key.value) for _, key, _ in turns]
    return keys, Term(function="keys", operands=[collection])


def instance_scope(declaration: Declaration, key: InstanceKey) -> Scope:
    scope, known = declaration[0][0], Term(UNKNOWN if key is None else key)
    if setting(declaration, "count"):
        return scope.binding({"count": Term({"index": known})}, f"count.index == {key}")
    collection = _for_each(declaration)
    if collection is None:
        return scope
    value = known if isinstance(collection.value, list) else look_up(collection, known, None)
    return scope.binding({"each": Term({"key": known, "value": value})}, f"each.key == {_literal(key)}")


def block_term(declaration: Declaration, instance: Scope, depth: int = 0) -> Term:
    if depth > MAX_NESTING:
        raise CannotEditError(f"Blocks are nested deeper than the limit of {MAX_NESTING} levels.")
    found: dict[str, Term] = {}
    for declared, block in declaration:
        scope = replace(instance, text=declared.text)
        nested: dict[str, list[Term]] = {}
        for item in hcl.contents(block.body):
            if isinstance(item, hcl.Attribute):
                if depth or item.name not in _NOT_VALUES:
                    found[item.name] = evaluate(item.value, scope)
            elif item.type == "dynamic" and item.labels:
                nested.setdefault(item.labels[0], []).extend(_generated(item, scope, depth + 1))
            elif depth or item.type not in _NOT_VALUES:
                nested.setdefault(item.type, []).append(block_term(((scope, item),), scope, depth + 1))
        found |= {name: Term(blocks, kind="blocks") for name, blocks in nested.items()}
    return Term(found, instance.place(declaration[0][1].syntax), "block")


def _for_each(declaration: Declaration) -> Term | None:
    """Evaluate it once, and not once for each instance."""
    scope, block = declaration[0]
    name, known = (scope.text.layout.file, block.syntax.start_byte), scope.module.collections
    if name not in known:
        known[name] = setting(declaration, "for_each")
    return known[name]


def _generated(block: hcl.Block, scope: Scope, depth: int) -> Iterator[Term]:
    """If the collection is not known, one block with no key stands for all."""
    name = next((hcl.text(it.value) for it in hcl.attributes(block.body, "iterator")), block.labels[0])
    collection = setting(((scope, block),), "for_each") or Term()
    turns, any_element = elements(collection), computed(UNKNOWN, None, [collection])
    for content in hcl.blocks(block.body, "content"):
        for step, key, value in [("", any_element, any_element)] if turns is None else turns:
            if turns is not None and not isinstance(collection.value, TermSet):
                value = look_up(collection, Term(step), None)
            iterator = Term({"key": passed(key, None), "value": value})
            condition = f"{name}.key == {_literal(key.value)}" if len(turns or ()) > 1 else ""
            inner = scope.binding({name: iterator}, condition)
            term = block_term(((inner, content),), inner, depth)
            term.generated = collection, step
            term.operands = [Term(function="keys", operands=[collection])]
            yield term


def _literal(key: object) -> str:
    return quote(key) if isinstance(key, str) else as_text(key) or "null"
