"""Files that only their owner can read, and the folder where the client keeps them."""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def state_home(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "driftlog"


def cache_home(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "driftlog"


def file_name(text: str) -> str:
    """A name that is safe in a path, for a URL or a stack."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def make_folder(path: Path) -> None:
    if not path.parent.is_dir():
        make_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)


def write(path: Path, content: bytes) -> None:
    """Writes or replaces a file, and makes its folder if there is none."""
    make_folder(path.parent)
    with new_private_file(path, replacing=True) as file:
        file.write(content)


@contextmanager
def new_private_file(path: Path, *, replacing: bool = False) -> Iterator[IO[bytes]]:
    """The file appears whole and durable, or not at all. Unless `replacing`, an existing one is a FileExistsError."""
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".partial-")
    try:
        with os.fdopen(descriptor, "w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replacing else os.link)(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)
    # A folder that may be written but not read cannot be synced.
    with suppress(PermissionError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
