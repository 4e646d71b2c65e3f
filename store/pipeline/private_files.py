"""Files that only their owner can read, and the folder where the client keeps them."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path


def state_home(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "driftlog"


def file_name(text: str) -> str:
    """A name that is safe in a path, for a URL or a stack."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def make_folder(path: Path) -> None:
    if not path.parent.is_dir():
        make_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)


def write(path: Path, content: bytes) -> None:
    """Write durably, and whole or not at all."""
    make_folder(path.parent)
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".partial-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
