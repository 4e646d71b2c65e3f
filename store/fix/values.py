"""Patches for the remedies that set, unset or move a value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache, partial
from itertools import groupby
from typing import Any

from store.contract.findings import Finding, Remedy
from store.fix.edits import CannotEditError, Edit, Patch
from store.fix.rewriting.alignment import joined_edits
from store.fix.rewriting.blocks import BlockRewriter
from store.fix.rewriting.changes import Change, at_path
from store.fix.rewriting.items import style_at
from store.fix.rewriting.ways import OutOfReachError, Rewrite
from store.fix.source import Module, Resource, Source
from store.fix.tracing.expressions import JSON_PREFIX
from store.fix.tracing.modules import ModuleInstance
from store.fix.tracing.readers import Readers
from store.fix.tracing.terms import Step, Term, members, plain
from store.values.codec import MAX_DEPTH
from store.values.model import ABSENT, UNKNOWN, Value, has_unknown
from store.values.paths import parse_path, place_of, step_name
from store.values.redaction import hides_secret


@dataclass(frozen=True)
class _Way:
    # It may change the same attribute of the block's other instances.
    all_instances: bool = False
    # It stays inside the resource's own block.
    in_block: bool = False
    # It writes the very text of a document, and the very order of a list.
    exact: bool = False


class _Stack:
    def __init__(self, source: Source) -> None:
        self.root = ModuleInstance(source, Module(source.folder))

    @cached_property
    def readers(self) -> Readers:
        return Readers(self.root.uses())

    def block(self, resource: Resource) -> Term:
        return self._instance(resource.module).block((resource.block.type, *resource.block.labels), resource.key)

    def _instance(self, module: Module) -> ModuleInstance:
        if module.parent is None or module.call is None:
            return self.root
        if found := self._instance(module.parent).child(module.call[1].labels[0], module.key):
            return found
        raise CannotEditError(f"{module.address} cannot be read.")


# All the findings of one run are traced through one evaluation of its source.
_stack = lru_cache(maxsize=1)(_Stack)


def value_patches(source: Source, finding: Finding, remedy: Remedy) -> Iterator[Patch]:
    """Yield the ways of writing the remedy, the best first."""
    address = remedy.address or finding.address
    resource, stack = source.resource(address), _stack(source)
    block, seen, failures = stack.block(resource), set[tuple[Edit, ...]](), []
    for way in _ways(finding, remedy):
        rewriter = BlockRewriter(partial(_permission, stack, resource, way), way.exact)
        try:
            rewrite = _rewrite(rewriter, block, finding, remedy)
            edits = _finished(rewrite)
        except OutOfReachError as error:
            if seen:
                return
            raise CannotEditError(str(error)) from error
        except CannotEditError as error:
            failures.append(error)
            continue
        except RecursionError:
            raise CannotEditError("The value passes through too many expressions to follow.") from None
        if edits not in seen:
            seen.add(edits)
            yield Patch(edits, _summary(source, address, remedy, rewrite))
    if seen:
        return
    if resource.module.downloaded:
        term = members(block).get(_path(remedy.path)[0])
        inputs = re.findall(r"\bvar\.([\w-]+)", term.place.written) if term and term.place else []
        raise source.downloaded_error(resource.module, list(dict.fromkeys(inputs)))
    place = f"{source.shown(resource.file)}:{resource.block.syntax.start_point[0] + 1}"
    raise CannotEditError(f"{failures[0]} See {remedy.path} in the block at {place}.")


def _ways(finding: Finding, remedy: Remedy) -> list[_Way]:
    if not finding.planned:
        # No plan will show whether the patch changes something else.
        return [_Way()]
    # The service's spelling is right for every instance that has the same text. What was adopted may be for one.
    first = [_Way(), _Way(all_instances=True)] if remedy.adopts else [_Way(all_instances=True), _Way()]
    return [*first, _Way(exact=True), _Way(in_block=True)]


def _permission(
    stack: _Stack, resource: Resource, way: _Way, term: Term, steps: list[Step] | None, own: list[Term], one: bool
) -> bool:
    place, block = term.place, resource.block.syntax
    if not (place and place.text.owned):
        return False
    in_block = place.text.layout.file == resource.file and block.start_byte <= place.span[0] < block.end_byte
    if way.in_block and not in_block:
        return False
    if in_block and resource.key is None and resource.module.parent is None and b"for" not in (block.text or b""):
        # Nothing else can read it, so the rest of the stack need not be evaluated.
        return True
    others = stack.readers.others(term, steps, own, in_instance=one)
    return all(way.all_instances and it.position == own[0].position for it in others)


def _rewrite(rewriter: BlockRewriter, block: Term, finding: Finding, remedy: Remedy) -> Rewrite:
    path = _path(remedy.path)
    # A manifest is planned under another name than it is written under.
    is_planned = (
        finding.planned
        and remedy.address in ("", finding.address)
        and parse_path(finding.path)[1:] == parse_path(remedy.path)[1:]
    )
    is_planned &= finding.path == remedy.path or len(path) > 1
    was = _value(finding.after) if is_planned else UNKNOWN
    if remedy.action == "move":
        return _move(rewriter, block, remedy, was)
    wanted = ABSENT if remedy.action == "unset" else _value(remedy.value)
    if has_unknown(wanted):
        raise OutOfReachError("The value is secret or not known, so it is not written.")
    return rewriter.rewrite(block, at_path(path, Change(was, wanted, as_blocks=remedy.blocks)))


def _move(rewriter: BlockRewriter, block: Term, remedy: Remedy, was: Value) -> Rewrite:
    """Rename the attribute, which keeps its expression. Failing that, write its value under the other name."""
    path, target = _path(remedy.path), _path(remedy.target)
    parent = block
    for step in path[:-1]:
        parent = members(parent).get(step, Term())
    term = members(parent).get(path[-1])
    if term is None:
        raise CannotEditError(f"{remedy.path} is not written out, so it cannot be moved.")
    keeps_value = remedy.value is None or _value(remedy.value) is ABSENT
    value = _value(remedy.value) if not keeps_value else plain(term) if has_unknown(was) else was
    place, is_beside = term.place, path[:-1] == target[:-1] and target[-1] not in members(parent)
    item = place.syntax.parent if place and place.syntax else None
    is_renamed = (
        is_beside and keeps_value and rewriter.permission(parent, None, [parent, members(block)[path[0]]], False)
    )
    if is_renamed and place and item and item.type in ("attribute", "object_elem"):
        name = style_at(place).key(str(target[-1]))
        return Rewrite([place.text.layout.replace(item.children[0], name.encode())], [place])
    if value is ABSENT or has_unknown(value):
        raise CannotEditError(f"{remedy.path} cannot be renamed, and its value is secret or not known.")
    return rewriter.rewrite(block, _both(at_path(path, Change(was, ABSENT)), at_path(target, Change(wanted=value))))


def _both(one: Change, other: Change) -> Change:
    shared = {step: _both(it, other.members[step]) for step, it in one.members.items() if step in other.members}
    return Change(members={**one.members, **other.members, **shared})


def _path(text: str) -> list[Step]:
    path = [step_name(step) for step in parse_path(text)]
    if not path or len(path) > MAX_DEPTH:
        raise CannotEditError("The remedy names no attribute.")
    return path


def _value(shown: Any) -> Value:
    """Read a redacted value, in which a secret counts as unknown."""
    if isinstance(shown, dict):
        if shown == {"absent": True}:
            return ABSENT
        if hides_secret(shown) or shown == {"unknown": True}:
            return UNKNOWN
        return {key: _value(it) for key, it in shown.items()}
    if isinstance(shown, list):
        return [_value(it) for it in shown]
    value: Value = Decimal(repr(shown)) if isinstance(shown, float) else shown
    return value


def _finished(rewrite: Rewrite) -> tuple[Edit, ...]:
    if not rewrite.edits:
        raise CannotEditError("The source already gives that value.")
    texts, found = {it.text.layout.file: it.text for it in rewrite.places}, []
    for file, edits in groupby(sorted(rewrite.edits, key=lambda it: it.file), lambda it: it.file):
        is_data = not texts[file].interpolates
        shift = len(JSON_PREFIX) * is_data
        joined = joined_edits(texts[file].layout.content, list(edits), align=not is_data)
        found += [replace(it, start=it.start - shift, end=it.end - shift) for it in joined]
    return tuple(found)


def _summary(source: Source, address: str, remedy: Remedy, rewrite: Rewrite) -> str:
    contents = {it.text.layout.file: it.text.layout.content for it in rewrite.places}
    firsts = {it.file: it.start for it in sorted(rewrite.edits, reverse=True)}
    lines = {file: contents[file].count(b"\n", 0, start) + 1 for file, start in sorted(firsts.items())}
    where = " and ".join(f"{source.shown(file)}:{line}" for file, line in lines.items())
    what = place_of(address, remedy.path)
    done = {"set": f"Set {what}", "unset": f"Took {what} out", "move": f"Moved {what} to {remedy.target}"}
    return " ".join([f"{done[remedy.action]}, at {where}.", *dict.fromkeys(rewrite.notes)])
