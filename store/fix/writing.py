"""Puts proved edits into the user's files."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from store.errors import ConflictError


def write_files(originals: Mapping[Path, bytes], contents: Mapping[Path, bytes]) -> None:
    """Write nothing unless all the source is as it was proved. Each file is replaced whole, and keeps its mode."""
    if not contents:
        return
    with ExitStack() as cleanup:
        ready = {}
        for file, content in contents.items():
            partial = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=file.parent, prefix=".driftlog-")))
            ready[file] = partial / "partial"
            with ready[file].open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            if file.is_file():
                shutil.copymode(file, ready[file])
                with suppress(PermissionError):
                    os.chown(ready[file], file.stat().st_uid, file.stat().st_gid)
        for file in sorted(originals.keys() | contents.keys()):
            if (file.read_bytes() if file.is_file() else None) != originals.get(file):
                raise ConflictError(
                    f"{file} changed while the fix was being proved. Nothing was written: run it again."
                )
        for file, partial in ready.items():
            partial.replace(file)
