"""A configuration whose text marks the edit that is expected: `«old→new»`."""

import re
from pathlib import Path

from store.contract.findings import Finding, Remedy
from store.fix.edits import edited_files
from store.fix.source import Source
from store.fix.values import value_patches

_MARK = re.compile(r"«(.*?)→(.*?)»", re.DOTALL)
UNKNOWN = {"unknown": True}


def before(marked):
    return _MARK.sub(r"\1", marked)


def after(marked):
    return _MARK.sub(r"\2", marked)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def patches(folder, path, value=None, *, was=UNKNOWN, address="x.a", action="set", given=(), planned=True, **fields):
    # The daemon sends a remedy that has no value with the marker for an absent one.
    value = {"absent": True} if value is None and action == "move" else value
    remedy = Remedy(action=action, address=address, path=path, value=value, **{"adopts": True} | fields)
    finding = Finding(
        id="f", stack="s", address=address, path=path, cause="", status="open", after=was, planned=planned
    )
    files = sorted(folder.glob("*.tfvars*"), key=lambda it: (it.name != "terraform.tfvars", ".auto." not in it.name))
    return list(value_patches(Source(folder, files, given, Path(".terraform")), finding, remedy))


def edited(folder, patch):
    return {file.relative_to(folder).as_posix(): text.decode() for file, text in edited_files(patch.edits).items()}


def check(folder, marked, path, value=None, *, rank=0, **options):
    marked = marked if isinstance(marked, dict) else {"main.tf": marked}
    write(folder, {name: before(text) for name, text in marked.items()})
    patch = patches(folder, path, value, **options)[rank]
    assert edited(folder, patch) == {name: after(text) for name, text in marked.items() if "«" in text}
    return patch


def resource(*lines, name="a"):
    return f'resource "x" "{name}" {{\n' + "".join(f"  {line}\n" if line else "\n" for line in lines) + "}\n"
