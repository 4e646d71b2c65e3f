"""Patches that add or replace blocks: `ignore_changes`, `removed` and `import`, and one that encodes a map."""

import re
from collections.abc import Iterator
from pathlib import Path

from store.contract.findings import Finding, Remedy
from store.fix.edits import CannotEditError, Edit, Patch
from store.fix.layout import Layout
from store.fix.source import Source
from store.fix.volatile import stable_patches, written_at
from store.terraform import hcl
from store.terraform.addresses import without_keys
from store.values.paths import parse_path, quote, render_path, step_name
from store.values.redaction import ELSEWHERE, HIDDEN

_OWN_ADDRESS = re.compile(r'(?:[\w.-]|\[\d+\]|\["(?:[^"\\]|\\.)*"\])+')
_REFERRING = ("resource", "data", "ephemeral", "module", "locals", "output", "provider", "check", "import", "moved")


def structural_patches(source: Source, finding: Finding, remedy: Remedy) -> Iterator[Patch]:
    """Yield the ways to carry out a remedy, the best first, or raise CannotEditError if there is none."""
    address = remedy.address or finding.address
    if HIDDEN in address + remedy.path:
        raise CannotEditError("The place to edit is named by a secret, which is never written to a file.")
    if address == ELSEWHERE or not _OWN_ADDRESS.fullmatch(address):
        raise CannotEditError(f"The edit belongs in another stack: {address}.")
    match remedy.action:
        case "ignore":
            yield _ignoring(source, address, remedy.path)
        case "forget":
            yield from _forgetting(source, finding, remedy, address)
        case "import":
            yield _importing(source, address, remedy.value)
        case "stabilise":
            yield from stable_patches(source, address, remedy.path or finding.path, remedy.value)
        case "encode":
            yield _encoding(source, address, remedy)
        case _:
            raise CannotEditError(f"`{remedy.action}` is not an edit of the configuration's structure.")


def _ignoring(source: Source, address: str, written: str) -> Patch:
    file, block = source.block(address)
    name, layout = without_keys(address), Layout(file, source.content(file))
    if block.type != "resource":
        raise CannotEditError(f"{name} is a data source, which takes no ignore_changes.")
    # The path comes from the daemon, and only what parses as one reaches the file.
    if not (path := render_path(parse_path(written))):
        raise CannotEditError(f"ignore_changes cannot hide work on {name} as a whole.")
    lifecycle, step = next(iter(hcl.blocks(block.body, "lifecycle")), None), layout.step(block)
    if lifecycle is None:
        edits = layout.list_into_block(block, step, ["lifecycle {", "ignore_changes = ["], path)
    elif not (lists := hcl.attributes(lifecycle.body, "ignore_changes")):
        edits = layout.list_into_block(lifecycle, step, ["ignore_changes = ["], path)
    else:
        items = hcl.tuple_items(lists[0].value)
        if items is None or any(_covers(hcl.unquoted(it), path) for it in items):
            raise CannotEditError(f"The ignore_changes of {name} already covers {path}.")
        edits = [layout.into_list(lists[0].value, items, path)]
    whose = f"On every instance of {name}, this" if name != address else "This"
    return Patch(
        tuple(edits),
        f"Added {path} to the ignore_changes of {name} in {source.shown(file)}. {whose} hides {path} from plans: they "
        "will neither undo a change to it that is made outside, nor apply your own edits of it.",
    )


def _covers(ignored: str, path: str) -> bool:
    prefix, steps = ([step_name(it) for it in parse_path(text)] for text in (ignored, path))
    return steps[: len(prefix)] == prefix


def _forgetting(source: Source, finding: Finding, remedy: Remedy, address: str) -> Iterator[Patch]:
    if remedy in finding.remedies and any(
        it.action == "manual" for it in finding.remedies[: finding.remedies.index(remedy)]
    ):
        raise CannotEditError(f"What {address} sets has to be moved by hand first, or it would be lost.")
    file, block = source.block(address)
    if address != without_keys(address) or address.startswith("module."):
        raise CannotEditError(
            f"A removed block would forget every instance of {without_keys(address)}, in every call of its module. "
            f"Take {address} out of the configuration, and out of the state with `state rm`."
        )
    heir = _heir(source, finding, block)
    edits = list(_references(source, block, heir))
    redirected = f" What referred to it now refers to {finding.source}." if edits else ""
    if heir:
        # This changes nothing, but it overlaps a patch that forgets the other owner, so that the two cannot both go.
        edits.append(Layout(heir[0], b"").replace(heir[1].syntax.children[0], b"resource"))
    layout = Layout(file, source.content(file))
    summary = (
        f"Replaced {address} in {source.shown(file)} with a removed block, which needs Terraform or OpenTofu 1.7. The "
        f"next apply takes it out of the state, and leaves the object alone.{redirected}"
    )
    step = layout.step(block)
    forms = [["", f"{step}lifecycle {{", f"{step * 2}destroy = false", f"{step}}}"]]
    if _is_opentofu(source, file):
        # OpenTofu before 1.10 takes no lifecycle here, and never destroys. Terraform would destroy without one.
        forms.append([])
    for form in forms:
        text = layout.lines(["removed {", f"{step}from = {address}", *form]) + b"}"
        yield Patch((layout.replace(block.syntax, text), *edits), summary)


def _is_opentofu(source: Source, file: Path) -> bool:
    lock = source.folder / ".terraform.lock.hcl"
    return file.suffix == ".tofu" or (lock.is_file() and b'"tofu init"' in source.content(lock))


def _heir(source: Source, finding: Finding, block: hcl.Block) -> tuple[Path, hcl.Block] | None:
    """Return the block of the object's other owner, if it is a single resource of the same type in the root module."""
    found = source.blocks(source.folder, "resource")
    twins = (it for it in found if it[1].labels[:1] == block.labels[:1] and it[1].labels != block.labels)
    return next((it for it in twins if ".".join(it[1].labels) == finding.source), None)


def _references(source: Source, block: hcl.Block, heir: tuple[Path, hcl.Block] | None) -> Iterator[Edit]:
    """Point what refers to the resource at its heir, which describes the same object."""
    for file, user in source.blocks(source.folder, *_REFERRING):
        if user.type == "resource" and user.labels == block.labels:
            continue
        layout, is_heir = Layout(file, source.content(file)), heir and heir[1].syntax == user.syntax
        lists = hcl.attributes(user.body, "depends_on")
        ordering = (hcl.tuple_items(lists[0].value) if lists else None) or []
        for term, name in hcl.references(user.syntax, block.labels[0]):
            if hcl.text(name) != block.labels[1]:
                continue
            if is_heir and term.parent in ordering:
                yield layout.out_of_list(term.parent or term)
            elif heir and not is_heir and user.type not in ("import", "moved"):
                yield layout.replace(name, heir[1].labels[1].encode())
            else:
                place = f"{source.shown(file)}:{hcl.line(term)}"
                raise CannotEditError(f"{place} refers to {'.'.join(block.labels)}. Take that reference out first.")


def _importing(source: Source, address: str, identifier: object) -> Patch:
    if not isinstance(identifier, str) or not identifier:
        raise CannotEditError(f"The ID of {address} is secret or not known. Write its import block by hand.")
    resource = source.resource(address)
    module, file, block = resource.module, resource.file, resource.block
    # Only the root module may import.
    while module.parent and module.call:
        file, block = module.call
        module = module.parent
    layout = Layout(file, source.content(file))
    step = layout.step(block)
    lines = ["import {", f"{step}to = {address}", f"{step}id = {quote(identifier)}", "}"]
    summary = f"Added an import block for {address} to {source.shown(file)}. The next apply puts it back in the state."
    return Patch((layout.before_block(block, lines),), summary)


def _encoding(source: Source, address: str, remedy: Remedy) -> Patch:
    """Rename a member of an object, and wrap its map so that each value is in base64. No value is read or copied."""
    file, block = source.block(address)
    (*holder, old), (*_, new) = parse_path(remedy.path), parse_path(remedy.target)
    around = next(written_at(block, tuple(holder)), None)
    members = {hcl.unquoted(it.key): it for it in (hcl.object_members(around) if around else None) or ()}
    member, name = members.get(str(step_name(old))), str(step_name(new))
    if member is None or not name.isidentifier():
        raise CannotEditError(f"{remedy.path} is not written out in the block of {address}.")
    if name in members:
        raise CannotEditError(f"{address} sets {remedy.target} too. Merge the two by hand.")
    layout = Layout(file, source.content(file))
    edits = (
        layout.replace(member.key, name.ljust(len(hcl.text(member.key))).encode()),
        layout.insert(member.value.start_byte, b"{ for key, value in "),
        layout.insert(member.value.end_byte, b" : key => base64encode(value) }"),
    )
    return Patch(edits, f"Moved {remedy.path} of {address} to {remedy.target} in {source.shown(file)}, in base64.")
