"""A private copy of some folders, in which the tool can write while the user's files stay as they are.

It mirrors absolute paths under one folder. What is not copied is a link to the original, so that any relative path
reads what it always read.
"""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from store.errors import TooLargeError

# These are large, and a plan does not write to them.
_LINKED = (".git", ".terraform", ".terragrunt-cache", "node_modules", ".venv")


class CopyLimits(NamedTuple):
    files: int
    bytes: int
    # What the copy is, as the start of a sentence.
    purpose: str


class Mirror:
    def __init__(self, root: Path, limits: CopyLimits, linked: Iterable[Path] = ()) -> None:
        self.root, self._limits, self._linked = root, limits, set(linked)
        self.root.mkdir()
        self._bytes = self._files = 0
        self._copied: set[Path] = set()
        self._made: set[Path] = set()
        self._link_entries(Path("/"))

    def path_of(self, original: Path) -> Path:
        return self.root / original.relative_to("/")

    def original_of(self, path: Path) -> Path:
        path = path.resolve()
        return "/" / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def in_users_terms(self, text: str) -> str:
        return text.replace(str(self.root), "")

    def make_folder(self, original: Path) -> None:
        """Turn the link to a folder into a folder of links, so that one entry can be replaced."""
        if original in self._made:
            return
        for folder in (*reversed(original.parents), original):
            copy = self.path_of(folder)
            if copy.is_symlink() or not copy.exists():
                copy.unlink(missing_ok=True)
                copy.mkdir()
                self._link_entries(folder)
        self._made.add(original)

    def _link_entries(self, folder: Path) -> None:
        for entry in _entries(folder):
            # A link of the user's leads to the copy of its target, which may be edited.
            target = self.path_of(Path(os.path.realpath(entry))) if entry.is_symlink() else entry
            self.path_of(entry).symlink_to(target)

    def copy_folder(self, top: Path) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            if folder in self._copied:
                continue
            self._count(folder, 0)
            self.make_folder(folder)
            for entry in _entries(folder):
                if not os.access(entry, os.R_OK):
                    continue
                if entry.is_file():
                    self.copy_file(entry.resolve())
                elif entry.is_dir() and not entry.is_symlink() and not self._stays_linked(entry):
                    pending.append(entry)

    def _stays_linked(self, folder: Path) -> bool:
        return folder.name in _LINKED or folder in self._linked or folder == self.root.parent

    def copy_file(self, original: Path) -> None:
        if original in self._copied:
            return
        self._count(original, original.stat().st_size)
        self.make_folder(original.parent)
        copy = self.path_of(original)
        copy.unlink(missing_ok=True)
        shutil.copy2(original, copy)

    def _count(self, original: Path, size: int) -> None:
        self._copied.add(original)
        self._files, self._bytes = self._files + 1, self._bytes + size
        if self._files > self._limits.files or self._bytes > self._limits.bytes:
            raise TooLargeError(
                f"{self._limits.purpose}, which may hold {self._limits.files:,} files and"
                f" {self._limits.bytes // 2**20:,} MiB. This one passed that at {original}."
            )


def _entries(folder: Path) -> Iterable[Path]:
    return list(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else []
