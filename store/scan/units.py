"""Finding a repository's root modules and Terragrunt units from its files alone."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from store.errors import BadRequestError, TooLargeError, UnreadableError
from store.pipeline.setup.terragrunt import UNIT_FILES
from store.pipeline.source.files import configuration_files, is_override
from store.terraform import hcl
from store.text import decode_text

MAX_FOLDERS = 200_000
MAX_UNITS = 2000
_CONFIGURATION = (".tf", ".tf.json", ".tofu", ".tofu.json")
_PASSED_OVER = ("node_modules", "terraform.tfstate.d")
_GENERATED_UNITS, _STACK_FILE = ".terragrunt-stack", "terragrunt.stack.hcl"
_VARIABLE = re.compile(r'^\s*variable\s+"?([\w-]+)', re.MULTILINE)
_LOCAL_SOURCE = re.compile(r'\bsource"?\s*[=:]\s*"(\.\.?/[^"]*)"')
_MAY_NAME_BACKEND = re.compile(r'\bbackend\s*("\w+"|\w+)\s*\{|\bcloud\s*\{')
_UNIT_CONTENT = re.compile(r"^\s*(source\s*=|include\b)", re.MULTILINE)


@dataclass
class Backend:
    type: str
    # The names of the settings and blocks that it has.
    settings: set[str]


@dataclass
class Unit:
    """This is a folder that may have states."""

    # Relative to the top, with `/`. The top itself is ".".
    path: str
    folder: Path
    terragrunt: bool = False
    backend: Backend | None = None
    variables: set[str] = field(default_factory=set)
    calls: set[Path] = field(default_factory=set)
    # The path of a stack that uses this folder as a module.
    called_by: str | None = None

    @property
    def has_local_state(self) -> bool:
        return (self.folder / "terraform.tfstate").is_file() or any(self.folder.glob("terraform.tfstate.d/*/*.tfstate"))


@dataclass
class Repository:
    top: Path
    # Every folder that has a configuration, modules included.
    folders: dict[Path, Unit]
    # The files that may give variables or a backend's settings, by the nearest configuration above each.
    loose_files: dict[Path | None, list[Path]]
    # The folders whose units Terragrunt has yet to generate.
    not_generated: list[str]

    @property
    def units(self) -> list[Unit]:
        """Without a backend or a state file beside it, a folder has nowhere to keep a state."""
        return [it for it in self.folders.values() if it.terragrunt or it.backend or it.has_local_state]


def read_repository(top: Path) -> Repository:
    if not top.is_dir():
        raise BadRequestError(f"There is no folder {top}.")
    found = Repository(top.resolve(), {}, {}, [])
    sources = list[str]()
    for folder, names in _walk(found.top):
        path = folder.relative_to(found.top).as_posix()
        is_terragrunt = not names.isdisjoint(UNIT_FILES)
        if is_terragrunt or any(name.endswith(_CONFIGURATION) for name in names):
            found.folders[folder] = _read_unit(Unit(path, folder, is_terragrunt))
        if _STACK_FILE in names and not (folder / _GENERATED_UNITS).is_dir():
            found.not_generated.append(path)
        owner = next((it for it in (folder, *folder.parents) if it in found.folders), None)
        loose = (
            name
            for name in sorted(names)
            if name.endswith((".tfvars", ".tfvars.json", ".tfbackend", ".hcl", ".conf", ".config"))
        )
        found.loose_files.setdefault(owner, []).extend(folder / name for name in loose)
        sources += (
            line for name in names if name.endswith(".hcl") for line in _lines(folder / name) if "source" in line
        )
    _drop_included_parents(found)
    _note_callers(found, " ".join(sources))
    if len(found.units) > MAX_UNITS:
        raise TooLargeError(
            f"{top} has more than the limit of {MAX_UNITS:,} root modules. Scan a part of it at a time."
        )
    return found


def _walk(top: Path) -> Iterator[tuple[Path, set[str]]]:
    """A link to a folder is not followed, so that no stack is found twice."""
    for count, (folder, inner, names) in enumerate(os.walk(top)):
        if count > MAX_FOLDERS:
            raise TooLargeError(
                f"{top} has more than the limit of {MAX_FOLDERS:,} folders. Scan a part of it at a time."
            )
        inner[:] = sorted(
            it for it in inner if it == _GENERATED_UNITS or not (it.startswith(".") or it in _PASSED_OVER)
        )
        yield Path(folder), {name for name in names if not name.startswith(".")}


def _lines(file: Path) -> list[str]:
    with suppress(OSError), file.open("rb") as content:
        return decode_text(content.read(2**20), errors="replace").splitlines()
    return []


def _read_unit(unit: Unit) -> Unit:
    files = configuration_files(unit.folder)
    for name in sorted(files, key=lambda name: (is_override(name), name)):
        text = decode_text(files[name] or b"", errors="replace")
        code = "\n".join(line for line in text.splitlines() if not line.lstrip().startswith(("#", "//")))
        unit.calls |= {(unit.folder / source).resolve() for source in _LOCAL_SOURCE.findall(code)}
        if name.endswith(".json"):
            _read_json(unit, text)
        else:
            unit.variables |= set(_VARIABLE.findall(code))
            unit.backend = (_backend_in(text) if _MAY_NAME_BACKEND.search(code) else None) or unit.backend
    return unit


def _backend_in(text: str) -> Backend | None:
    try:
        body = hcl.parse(text.encode())
    except UnreadableError:
        return Backend("unknown", set())  # `init` will say what is wrong with the file.
    for settings in hcl.blocks(body, "terraform"):
        for block in hcl.blocks(settings.body, "backend", "cloud"):
            names = {
                it.name
                for it in hcl.contents(block.body)
                if isinstance(it, hcl.Attribute) and hcl.text(it.value) != '""'
            }
            names |= {it.type for it in hcl.contents(block.body) if isinstance(it, hcl.Block)}
            return Backend(block.labels[0] if block.labels else block.type, names)
    return None


def _read_json(unit: Unit, text: str) -> None:
    with suppress(ValueError, RecursionError):
        document = json.loads(text)
        unit.variables |= {name for block in _blocks(document, "variable") for name in block}
        for settings in _blocks(document, "terraform"):
            for backends in (*_blocks(settings, "backend"), {"cloud": settings.get("cloud")}):
                for kind in backends:
                    for block in _blocks(backends, kind):
                        unit.backend = Backend(kind, set(block))


def _blocks(body: object, name: str) -> list[dict[str, object]]:
    """An array of objects stands for repeated blocks."""
    found = body.get(name) if isinstance(body, dict) else None
    return [it for it in (found if isinstance(found, list) else [found]) if isinstance(it, dict)]


def _drop_included_parents(found: Repository) -> None:
    """The file that the units below it include used to be named terragrunt.hcl too."""
    above = {parent for it in found.folders.values() if it.terragrunt for parent in it.folder.parents}
    for folder in above & found.folders.keys():
        text = "\n".join(line for name in UNIT_FILES for line in _lines(folder / name))
        if found.folders[folder].terragrunt and not (_UNIT_CONTENT.search(text) or configuration_files(folder)):
            del found.folders[folder]


def _note_callers(found: Repository, terragrunt_sources: str) -> None:
    waiting = [(unit, unit.path) for unit in found.units]
    while waiting:
        unit, caller = waiting.pop()
        for module in filter(None, map(found.folders.get, unit.calls)):
            # A root module's own example calls it, and does not make it any less a root.
            if module.called_by is None and not unit.folder.is_relative_to(module.folder):
                module.called_by = caller
                waiting.append((module, caller))
    # A Terragrunt source is an expression, so only its last name can be read from the text.
    names = set(re.findall(r"/([\w.-]+)", terragrunt_sources))
    if any(it.terragrunt for it in found.folders.values()):
        for module in found.folders.values():
            if not module.terragrunt and module.folder.name in names and not module.has_local_state:
                module.called_by = module.called_by or "a Terragrunt unit"
