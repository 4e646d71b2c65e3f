"""Old state files, taken in as a stack's history."""

import gzip
import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from store.contract.states import ImportedStates
from store.errors import BadRequestError, ConflictError, TooLargeError, UnreadableError
from store.events import locking, types
from store.events.envelope import check_stack_name, iso
from store.events.stack import StackSummary
from store.log.blobs import BlobBatch
from store.log.manifests import NO_STATE
from store.service.access import DAEMON
from store.service.states.backend import state_and_prunes
from store.service.store import Append, Store
from store.service.stored.states import new_version
from store.terraform.state import StateFile, read_state_copy

MAX_FILES = 10_000
MAX_FILE_BYTES = 512 * 2**20
_ENDINGS = (".tfstate", ".tfstate.backup")


@dataclass(frozen=True)
class _File:
    path: Path
    digest: bytes
    serial: int
    lineage: str | None
    modified: float

    @property
    def age(self) -> tuple[float, bool, Path]:
        """A checkout gives every file one time, and then a backup is the older."""
        return self.modified, ".backup" not in self.path.suffixes, self.path


def state_files_in(folder: Path) -> list[Path]:
    """Subfolders are left out, because their files belong to other workspaces."""
    return sorted(path for path in folder.iterdir() if path.name.removesuffix(".gz").endswith(_ENDINGS))


def import_state_files(store: Store, stack: str, files: Sequence[Path]) -> ImportedStates:
    """Import all the files in one commit, or none. The newest becomes the current state."""
    check_stack_name(stack)
    if not files:
        raise BadRequestError("there is no *.tfstate or *.tfstate.backup file to import")
    if len(files) > MAX_FILES:
        raise TooLargeError(f"{len(files):,} state files are more than the limit of {MAX_FILES:,}")
    _check_empty(store.stack(stack))
    ordered = _in_order([_describe(path) for path in files])

    def prepare(seen: StackSummary) -> Callable[[Append], None]:
        _check_empty(seen)
        versions = list(_versions(store, seen, ordered))

        def command(append: Append) -> None:
            _check_empty(append.fold.stack(stack))
            for batch, imported in versions:
                batch.write(append.connection)
                append.append(stack, imported, DAEMON.name)

        return command

    store.commit(stack, prepare, state_and_prunes)
    newest = ordered[-1]
    return ImportedStates(
        stack=stack,
        versions=len(ordered),
        duplicates=len(files) - len(ordered),
        serial=newest.serial,
        lineage=newest.lineage,
        current=str(newest.path),
    )


def _check_empty(stack: StackSummary) -> None:
    if stack.state:
        raise ConflictError(f"{stack.name} already has a state. Import old files into a stack that has none")
    locking.check_holder(stack, None, "an import")


def _in_order(files: list[_File]) -> list[_File]:
    distinct = {file.digest: file for file in sorted(files, key=lambda file: file.age)}.values()
    last_used = {file.lineage: file.age for file in sorted(distinct, key=lambda file: file.age)}
    return sorted(distinct, key=lambda file: (last_used[file.lineage], file.serial, file.age))


def _versions(store: Store, stack: StackSummary, files: list[_File]) -> Iterator[tuple[BlobBatch, types.StateImported]]:
    """Each file is read a second time, so that only one is in memory."""
    previous = NO_STATE
    for file in files:
        body, state = _read(file.path)
        if _digest(body) != file.digest:
            raise ConflictError(f"{file.path} changed during the import")
        version = new_version(store, stack, state, len(body), even_if_same=True, previous=previous)
        assert version is not None
        version.batch.prepare()
        previous, modified = version.manifest, iso(datetime.fromtimestamp(file.modified, UTC))
        yield version.batch, types.StateImported(**version.fields, modified=modified)


def _describe(path: Path) -> _File:
    body, state = _read(path)
    if state.serial is None:
        raise UnreadableError(f"{path}: this has no serial, so it is not a state file that Terraform could use")
    return _File(path, _digest(body), state.serial, state.lineage, path.stat().st_mtime)


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body.strip()).digest()


def _read(path: Path) -> tuple[bytes, StateFile]:
    try:
        body, state = read_state_copy(_content(path))
        # JSON has a bare carriage return only between its tokens, where Windows put it.
        return read_state_copy(body.replace(b"\r\n", b"\n")) if b"\r\n" in body else (body, state)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnreadableError(f"{path}: this file starts as gzip but is cut off or damaged") from None
    except OSError as error:
        raise UnreadableError(f"{path}: {error.strerror or error}") from None
    except (UnreadableError, TooLargeError) as error:
        raise type(error)(f"{path}: {error}") from None


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        body = source.read(MAX_FILE_BYTES + 1)
    if len(body) > MAX_FILE_BYTES:
        raise TooLargeError(f"this file holds more than the limit of {MAX_FILE_BYTES // 2**20} MB")
    return body
