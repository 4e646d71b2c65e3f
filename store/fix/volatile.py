"""Settles a value that is made by a volatile function: as the literal that it is now, or kept in the state."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from store.fix.edits import CannotEditError, Patch
from store.fix.layout import Layout
from store.fix.source import Source
from store.terraform import hcl
from store.terraform.addresses import without_keys
from store.values.paths import Path, parse_path, quote, step_name

_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
# What each function's result looks like inside the attribute's present value.
_RESULTS = {
    "timestamp": _INSTANT,
    "plantimestamp": _INSTANT,
    "uuid": re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
}

_RANDOM_PASSWORD = re.compile(r"bcrypt\(\s*(random_password\.[\w-]+(?:\[[^\[\]]+\])?)\.result\s*\)")


class _Call(NamedTuple):
    layout: Layout
    # The top-level block that holds the call.
    block: hcl.Block
    syntax: hcl.Syntax
    function: str


def stable_patches(source: Source, address: str, path: str, present: object) -> Iterator[Patch]:
    file, block = source.block(address)
    written = list(written_at(block, parse_path(path)))
    calls = list(_calls(source, address, Layout(file, source.content(file)), block, written))
    if len(calls) != 1:
        raise CannotEditError(
            f"{path or address} is not made from just one call of timestamp(), uuid() or bcrypt() in its own module."
        )
    call = calls[0]
    if call.function == "uuid" and (address != without_keys(address) or address.startswith("module.")):
        raise CannotEditError("One fixed value would serve every instance, where uuid() gave each its own.")
    if call.function == "uuid" and not isinstance(present, str):
        raise CannotEditError("The value may be a secret, which terraform_data would show. Use a random_password.")
    place = f"{call.function}() at {source.shown(call.layout.file)}:{hcl.line(call.syntax)}"
    if call.function == "bcrypt":
        yield _hash_of_password(call, place)
        return
    if isinstance(present, str):
        for syntax, value in _literals(call, written, present):
            yield Patch((call.layout.replace(syntax, value.encode()),), f"Replaced {place} with the value that it has.")
    yield _kept_in_state(source, address, call, place)


def written_at(block: hcl.Block, path: Path) -> Iterator[hcl.Syntax]:
    """Yield the smallest expressions or blocks that hold what is written at the path."""
    if not path:
        yield block.syntax
        return
    name, rest = step_name(path[0]), path[1:]
    for attribute in hcl.attributes(block.body, str(name)):
        yield _member(attribute.value, rest)
    nested = hcl.blocks(block.body, str(name))
    if rest and isinstance(rest[0], int):
        nested, rest = nested[rest[0] : rest[0] + 1], rest[1:]
    for inner in nested:
        yield from written_at(inner, rest)
    yield from (it.syntax for it in hcl.blocks(block.body, "dynamic") if it.labels == [name])


def _member(expression: hcl.Syntax, path: Path) -> hcl.Syntax:
    members = hcl.object_members(expression) if path else None
    found = next((it for it in members or () if hcl.unquoted(it.key) == step_name(path[0])), None)
    return _member(found.value, path[1:]) if found else expression


def _calls(
    source: Source, address: str, layout: Layout, block: hcl.Block, written: list[hcl.Syntax]
) -> Iterator[_Call]:
    """Yield the volatile calls in the expressions, and in the locals that they are made from."""
    declared = {
        it.name: (Layout(file, source.content(file)), holder, it.value)
        for file, holder in source.blocks(source.module_folder(address), "locals")
        for it in hcl.contents(holder.body)
        if isinstance(it, hcl.Attribute)
    }
    waiting = [(layout, block, it) for it in written]
    for layout, block, expression in waiting:
        for syntax in hcl.descendants(expression, "function_call"):
            if (function := hcl.text(syntax.children[0])) in (*_RESULTS, "bcrypt"):
                yield _Call(layout, block, syntax, function)
        names = (hcl.text(name) for _, name in hcl.references(expression, "local"))
        waiting += [declared.pop(name) for name in names if name in declared]


def _literals(call: _Call, written: list[hcl.Syntax], present: str) -> Iterator[tuple[hcl.Syntax, str]]:
    """Yield what to replace, and with what. The call alone comes first, because that keeps the rest alive."""
    for result in dict.fromkeys(_RESULTS[call.function].findall(present)[:2]):
        around = call.syntax.parent and call.syntax.parent.parent
        is_whole = around and around.type == "template_interpolation" and "~" not in hcl.text(around)
        yield (around, result) if around and is_whole else (call.syntax, quote(result))
    whole = written[0]
    is_own = whole.type == "expression" and call.syntax in hcl.descendants(whole, "function_call")
    if is_own and whole != call.syntax.parent and not hcl.descendants(whole, "variable_expr"):
        yield whole, quote(present)


def _hash_of_password(call: _Call, place: str) -> Patch:
    """A hash that is merely frozen would outlive its password, so only one that follows the password will do."""
    found = _RANDOM_PASSWORD.fullmatch(hcl.text(call.syntax))
    if not found:
        raise CannotEditError(
            f"A fixed result of {place} would not follow a new password. Pass the hash in as a variable, or use the "
            "bcrypt_hash of a random_password."
        )
    kept = f"{found[1]}.bcrypt_hash"
    edit = call.layout.replace(call.syntax, kept.encode())
    return Patch((edit,), f"Replaced {place} with {kept}, which changes only with the password.", needs_apply=True)


def _kept_in_state(source: Source, address: str, call: _Call, place: str) -> Patch:
    """Keep the first result in a terraform_data, which is built in and so needs no `init`."""
    resources = source.blocks(source.module_folder(address), "resource")
    taken = {it.labels[-1] for _, it in resources if it.labels[:1] == ["terraform_data"]}
    name = f"first_{call.function}_{call.layout.file.stem}_{hcl.line(call.syntax)}"
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    while name in taken:
        name += "_"
    step = call.layout.step(call.block)
    inside = [f"input = {call.function}()", "", "lifecycle {", f"{step}ignore_changes = [input]", "}"]
    lines = [f'resource "terraform_data" "{name}" {{', *(it and step + it for it in inside), "}"]
    edits = (
        call.layout.before_block(call.block, lines),
        call.layout.replace(call.syntax, f"terraform_data.{name}.output".encode()),
    )
    summary = f"Replaced {place} with terraform_data.{name}, which keeps the value that the next apply gives it."
    return Patch(edits, summary, needs_apply=True)
