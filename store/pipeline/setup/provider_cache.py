"""One copy of each provider for many stacks.

The tool's own cache does the sharing, but it is not safe for two downloads at once, nor for a download over a provider
that is running. So an `init` runs alone unless one just like it has lately succeeded, and then it only makes links.
"""

import fcntl
import hashlib
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from store import private_files
from store.pipeline.source.files import configuration_files
from store.terraform.lock_file import LOCK_FILE, LockedProvider, locked_providers, with_hashes

# After this a newer release of a provider may be out, or someone may have emptied the cache.
_FRESH_SECONDS = 600
_REQUIREMENT = re.compile(
    rb'\b(source|version)"?\s*[=:]\s*"([^"]*)"|^\s*(?:resource|data|provider)\s+"?([a-z0-9-]+)', re.M
)


@dataclass(frozen=True)
class ProviderCache:
    home: Path

    @classmethod
    def of_user(cls, env: Mapping[str, str]) -> "ProviderCache":
        return cls(private_files.cache_home(env) / "providers")

    @contextmanager
    def installing(self, folder: Path, env: Mapping[str, str], *, may_edit_lock_file: bool) -> Iterator[dict[str, str]]:
        """Yield the variables for `init`. If it fails, leave by an exception."""
        packages = Path(env.get("TF_PLUGIN_CACHE_DIR") or self.home / "packages")
        for each in (packages, self.home / "notes"):
            private_files.make_folder(each)
        added, lock_file = {"TF_PLUGIN_CACHE_DIR": str(packages)}, folder / LOCK_FILE
        if not lock_file.exists():
            # With no checksum to go by, the tool would download each provider again. There is no lock file to break.
            added["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"] = "true"
        note = self.home / "notes" / _signature(folder, packages)
        with (self.home / "lock").open("w") as turn:
            if not _is_fresh(note):
                fcntl.flock(turn, fcntl.LOCK_EX)
            if was_fresh := _is_fresh(note):
                fcntl.flock(turn, fcntl.LOCK_UN)
            if may_edit_lock_file and lock_file.exists():
                self._add_known_hashes(lock_file)
            if lock_file.exists() and self._would_unpack_again(lock_file, packages):
                # Another stack may be running the shared copy, so this one gets its own. Its checksums are learnt.
                added["TF_PLUGIN_CACHE_DIR"] = ""
            yield added
            if not was_fresh:
                self._learn_hashes(lock_file)
                note.touch()

    def _add_known_hashes(self, lock_file: Path) -> None:
        """A lock file from another platform has no checksum for an unpacked provider, so the cache would go unused.

        A list that shares a checksum with the file's own is of the same release, and the tool has verified it.
        """
        content, known = lock_file.read_bytes(), self._known_hashes()
        alike = {it: known.get(_key(it), frozenset()) for it in locked_providers(content)}
        if more := {
            it: hashes | it.hashes for it, hashes in alike.items() if hashes & it.hashes and hashes - it.hashes
        }:
            lock_file.unlink()  # It may be a link to a file that others share.
            lock_file.write_bytes(with_hashes(content, more))

    def _would_unpack_again(self, lock_file: Path, packages: Path) -> bool:
        """The tool writes over a cached provider unless the lock file has its `h1:` checksum."""
        known = self._known_hashes()
        for it in locked_providers(lock_file.read_bytes()):
            unpacked = {each for each in known.get(_key(it), ()) if each.startswith("h1:")}
            if unpacked and not unpacked & it.hashes and (packages / it.address / it.version).exists():
                return True
        return False

    def _learn_hashes(self, lock_file: Path) -> None:
        known = self._known_hashes()
        for it in locked_providers(lock_file.read_bytes()) if lock_file.exists() else ():
            had = known.get(_key(it), frozenset())
            known[_key(it)] = it.hashes | had if it.hashes & had else it.hashes
        private_files.write(self.home / "hashes", msgspec.json.encode(known))

    def _known_hashes(self) -> dict[str, frozenset[str]]:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode((self.home / "hashes").read_bytes(), type=dict[str, frozenset[str]])
        return {}


def _key(provider: LockedProvider) -> str:
    return f"{provider.address} {provider.version}"


def _is_fresh(note: Path) -> bool:
    return note.exists() and time.time() - note.stat().st_mtime < _FRESH_SECONDS


def _signature(folder: Path, packages: Path) -> str:
    """Two folders with the same one need the same providers."""
    needs: set[object] = {str(packages)}
    if (folder / LOCK_FILE).is_file():
        needs |= {(_key(it), *sorted(it.hashes)) for it in locked_providers((folder / LOCK_FILE).read_bytes())}
    else:
        for content in configuration_files(folder).values():
            for name, value, provider in _REQUIREMENT.findall(content or b""):
                is_local = name == b"source" and value.startswith(b".")
                needs.add((folder / value.decode(errors="replace")).resolve() if is_local else value or provider)
    return hashlib.sha256(repr(sorted(map(repr, needs))).encode()).hexdigest()[:32]
