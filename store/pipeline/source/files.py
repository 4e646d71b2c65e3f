"""Finds a configuration's files and reads their facts. What cannot be read is listed, and never an error."""

import contextlib
import functools
import os
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from store.errors import UnreadableError
from store.terraform.source import DOWNLOADS, MAX_NAME, Name, Node, SourceFacts
from store.terraform.source_reader import override, read_file

MAX_FILE_BYTES = 2**20
MAX_TOTAL_BYTES = 8 * 2**20
MAX_SECONDS = 20  # No file is begun after this.
_SUFFIXES = (".tf", ".tf.json", ".tofu", ".tofu.json")

# A module's files by name, given its key. A saved plan has them as they were when it was made.
Snapshot = Callable[[str], dict[str, bytes]]


class _Installed(msgspec.Struct, rename="pascal"):
    key: Name
    dir: Name


class _Manifest(msgspec.Struct, rename="pascal"):
    modules: list[_Installed]


def read_source(folder: Path, data_folder: str = ".terraform", snapshot: Snapshot | None = None) -> SourceFacts:
    """Of the root module in `folder`, and of the modules that `init` has installed for it."""
    installed, reader = {"": folder} | installed_modules(folder, data_folder), _Reader()
    places = {key: _place(module, folder, data_folder) for key, module in installed.items()}
    # The user's own modules come first, so that a limit cuts off downloaded ones.
    facts = SourceFacts(dict(sorted(places.items(), key=lambda it: (it[1].startswith(DOWNLOADS), it[0]))), {})
    for key, place in facts.modules.items():
        if place not in facts.folders:
            files = (snapshot(key) if snapshot else None) or configuration_files(installed[key])
            facts.folders[place] = reader.module(place, files)
    facts.unread = reader.unread
    return facts


def module_folders(folder: Path, data_folder: str) -> list[Path]:
    """The root module's, and those of the modules that `init` has installed for it."""
    return [folder, *installed_modules(folder, data_folder).values()]


def installed_modules(folder: Path, data_folder: str) -> dict[str, Path]:
    try:
        manifest = (folder / data_folder / "modules" / "modules.json").read_bytes()
        installed = msgspec.json.decode(manifest, type=_Manifest).modules
    except (OSError, ValueError, msgspec.DecodeError):
        installed = []
    return {it.key: folder / it.dir for it in installed if it.key}


def _place(module: Path, folder: Path, data_folder: str) -> str:
    """A module's folder as the facts name it. The tool may have written it with links resolved, or without."""
    for spell in (os.path.abspath, os.path.realpath):
        full, downloads = Path(spell(module)), Path(spell(folder / data_folder / "modules"))
        if downloads in full.parents:
            return DOWNLOADS + _printable(full.relative_to(downloads).as_posix())[: MAX_NAME - len(DOWNLOADS)]
    return _printable(Path(os.path.relpath(module, folder)).as_posix())


def configuration_files(folder: Path) -> dict[str, bytes | None]:
    files: dict[str, bytes | None] = {}
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            if path.name.endswith(_SUFFIXES) and not path.name.startswith(".") and path.is_file():
                files[path.name] = None
                with contextlib.suppress(OSError), path.open("rb") as file:
                    files[path.name] = file.read(MAX_FILE_BYTES + 1)
    return files


class _Reader:
    def __init__(self) -> None:
        self.unread: list[str] = []
        self._bytes_left = MAX_TOTAL_BYTES
        self._deadline = time.monotonic() + MAX_SECONDS

    def module(self, place: str, files: dict[str, bytes] | dict[str, bytes | None]) -> dict[str, Node]:
        declared: dict[str, Node] = {}
        for name in sorted(files, key=lambda name: (is_override(name), name)):
            if not is_shadowed(name, set(files)):
                override(declared, self._file(_printable((Path(place) / name).as_posix()), files[name]))
        return declared

    def _file(self, name: str, content: bytes | None) -> dict[str, Node]:
        in_time = time.monotonic() < self._deadline
        if content is not None and len(content) <= min(MAX_FILE_BYTES, self._bytes_left) and in_time:
            self._bytes_left -= len(content)
            with contextlib.suppress(UnreadableError, UnicodeError, msgspec.ValidationError):
                # What the daemon would refuse is left out here, where it costs one file.
                return msgspec.json.decode(_encoded_facts(name, content), type=dict[Name, Node])
        self.unread.append(name)
        return {}


@functools.lru_cache(maxsize=4096)
def _encoded_facts(name: str, content: bytes) -> bytes:
    """Cached, so that a replan parses nothing again."""
    return msgspec.json.encode(read_file(name, content))


def is_override(name: str) -> bool:
    return f"_{name.removesuffix('.json').rpartition('.')[0]}".endswith("_override")


def is_shadowed(name: str, names: set[str]) -> bool:
    """OpenTofu reads `main.tofu` in place of `main.tf`."""
    stem, _, syntax = name.rpartition(".tf")
    return name.endswith((".tf", ".tf.json")) and f"{stem}.tofu{syntax}" in names


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in name)[-MAX_NAME:]
