"""A copy of a stack that can be edited and planned, while the user's files stay as they are.

The copy mirrors absolute paths under a private folder. The stack's folder, its modules and its variable files are
copied. Everything beside them is a link to the original, so that any relative path reads what it always read.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from store.errors import TooLargeError
from store.pipeline.reporter import Reporter
from store.pipeline.source.files import module_folders
from store.pipeline.tools.arguments import Arguments, Flag
from store.pipeline.tools.tool import Tool

MAX_COPY_BYTES = 1024 * 2**20
MAX_COPY_FILES = 50_000
# These are large, and a plan does not write to them.
_LINKED = (".git", ".terraform", ".terragrunt-cache", "node_modules")
_LINKED_DATA = ("providers", "plugins")
_SOURCE = (".tf", ".tofu", ".tfvars", ".tf.json", ".tofu.json", ".tfvars.json")


class StackCopy:
    def __init__(self, tool: Tool, scratch: Path) -> None:
        self._root = scratch.resolve() / "copy"
        self._root.mkdir()
        self._bytes = self._files = 0
        self._copied: set[Path] = set()
        self._edited: set[Path] = set()
        # This is what each of the user's source files held when it was copied.
        self.originals: dict[Path, bytes] = {}

        folder, data_dir = tool.folder.resolve(), tool.env.get("TF_DATA_DIR") or ".terraform"
        data = (folder / data_dir).resolve()
        self._linked = {data / name for name in _LINKED_DATA}
        self._link_entries(Path("/"))
        for each in (*module_folders(folder, data_dir), data):
            if each.is_dir():
                self._copy_folder(each.resolve())
        self.folder, self.data_dir = self.path_of(folder), self.path_of(data)
        self._move_installed_modules()

        flags = [self._moved(flag, folder) for flag in tool.arguments.flags]
        self.tool = replace(
            tool,
            start_folder=self.path_of(tool.start_folder.resolve()),
            arguments=Arguments(tuple(flag for flag in flags if flag)),
            env={**tool.env, **({"TF_DATA_DIR": str(self.data_dir)} if Path(data_dir).is_absolute() else {})},
            reporter=Reporter(),
        )

    def path_of(self, original: Path) -> Path:
        return self._root / original.relative_to("/")

    def original_of(self, path: Path) -> Path:
        path = path.resolve()
        return "/" / path.relative_to(self._root) if path.is_relative_to(self._root) else path

    def holds(self, path: Path) -> bool:
        return path.is_file() and path.is_relative_to(self._root)

    def in_users_terms(self, text: str) -> str:
        return text.replace(str(self._root), "")

    def write(self, contents: Mapping[Path, bytes]) -> None:
        """Replace files of the copy, which are named by their originals."""
        for original, content in contents.items():
            if original.is_file():
                self._copy_file(original)
                self.originals.setdefault(original, self.path_of(original).read_bytes())
            self._make_folder(original.parent)
            self._edited.add(original)
            self.path_of(original).unlink(missing_ok=True)
            self.path_of(original).write_bytes(content)

    def edited(self) -> dict[Path, bytes]:
        contents = {original: self.path_of(original).read_bytes() for original in sorted(self._edited)}
        return {original: content for original, content in contents.items() if content != self.originals.get(original)}

    def reset(self) -> None:
        for original in self._edited:
            if original in self.originals:
                self.path_of(original).write_bytes(self.originals[original])
            else:
                self.path_of(original).unlink()
        self._edited.clear()

    def _moved(self, flag: Flag, folder: Path) -> Flag | None:
        if flag.name == "chdir":
            return Flag("chdir", str(self.folder))
        if flag.name != "var-file":
            return flag
        file = folder / str(flag.value)
        if not file.is_file():
            return None  # It is a pipe, which the check has emptied.
        self._copy_file(file.resolve())
        return Flag("var-file", str(self.path_of(file.parent.resolve()) / file.name))

    def _move_installed_modules(self) -> None:
        """`init` records an absolute folder where the data folder or a link is absolute."""
        manifest = self.data_dir / "modules" / "modules.json"
        if manifest.is_file() and manifest.resolve().is_relative_to(self._root):
            installed = msgspec.json.decode(manifest.read_bytes())
            for module in installed["Modules"]:
                if Path(module["Dir"]).is_absolute():
                    module["Dir"] = str(self.path_of(Path(module["Dir"]).resolve()))
            manifest.write_bytes(msgspec.json.encode(installed))

    def _make_folder(self, original: Path) -> None:
        """Turn the link to a folder into a folder of links, so that one entry can be replaced."""
        for folder in (*reversed(original.parents), original):
            copy = self.path_of(folder)
            if copy.is_symlink() or not copy.exists():
                copy.unlink(missing_ok=True)
                copy.mkdir()
                self._link_entries(folder)

    def _link_entries(self, folder: Path) -> None:
        for entry in _entries(folder):
            # A link of the user's leads to the copy of its target, which may be edited.
            target = self.path_of(Path(os.path.realpath(entry))) if entry.is_symlink() else entry
            self.path_of(entry).symlink_to(target)

    def _copy_folder(self, top: Path) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            if folder in self._copied:
                continue
            self._count(folder, 0)
            self._make_folder(folder)
            for entry in _entries(folder):
                if not os.access(entry, os.R_OK):
                    continue
                if entry.is_file():
                    self._copy_file(entry.resolve())
                elif entry.is_dir() and not entry.is_symlink() and not self._stays_linked(entry):
                    pending.append(entry)

    def _stays_linked(self, folder: Path) -> bool:
        return folder.name in _LINKED or folder in self._linked or folder == self._root.parent

    def _copy_file(self, original: Path) -> None:
        if original in self._copied:
            return
        self._count(original, original.stat().st_size)
        self._make_folder(original.parent)
        copy = self.path_of(original)
        copy.unlink(missing_ok=True)
        shutil.copy2(original, copy)
        if original.name.endswith(_SOURCE):
            self.originals[original] = copy.read_bytes()

    def _count(self, original: Path, size: int) -> None:
        self._copied.add(original)
        self._files, self._bytes = self._files + 1, self._bytes + size
        if self._files > MAX_COPY_FILES or self._bytes > MAX_COPY_BYTES:
            raise TooLargeError(
                f"A fix is proved on a copy of the stack and its modules, which may hold {MAX_COPY_FILES:,} files and"
                f" {MAX_COPY_BYTES // 2**20:,} MiB. This one passed that at {original}."
            )


def _entries(folder: Path) -> Iterable[Path]:
    return list(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else []
