"""A disk that can be filled: a small tmpfs, or where none can be mounted, a limit on the size of files."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.programs import require

MEGABYTES = 4096
# The disk is shrunk until this much is free, so that filling it is quick.
BALLAST_BYTES = 2**26


class Disk:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="driftlog-disk-"))
        self.folder.chmod(0o755)
        if os.geteuid() == 0 and shutil.which("mount"):
            options = f"size={MEGABYTES}m,mode=755"
            subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", self.folder], capture_output=True)
        self.is_tmpfs = self.folder.is_mount()

    def full(self, writers):
        """`writers` are the IDs of the processes that write to it."""
        return self._ballast() if self.is_tmpfs else _size_limit(writers)

    def remove(self):
        if self.is_tmpfs:
            subprocess.run(["umount", "--lazy", self.folder], check=True)
        shutil.rmtree(self.folder)

    @contextmanager
    def _ballast(self):
        self._resize(shutil.disk_usage(self.folder).used + BALLAST_BYTES)
        with tempfile.TemporaryFile(dir=self.folder) as ballast:
            for step in (2**24, 2**18, 2**12):
                with suppress(OSError):
                    for _ in range(MEGABYTES):
                        os.posix_fallocate(ballast.fileno(), os.fstat(ballast.fileno()).st_size, step)
            yield
        self._resize(f"{MEGABYTES}m")

    def _resize(self, size):
        subprocess.run(["mount", "-o", f"remount,size={size}", self.folder], check=True)


@contextmanager
def _size_limit(writers):
    def limit(size):
        for writer in writers:
            # As the process's own user, for root in a container may not set another's limits.
            with suppress(FileNotFoundError):
                owner = Path(f"/proc/{writer}").stat().st_uid
                command = [require("prlimit"), f"--pid={writer}", f"--fsize={size}:"]
                done = subprocess.run(command, user=owner, capture_output=True, text=True)
                assert done.returncode == 0 or not Path(f"/proc/{writer}").exists(), done.stderr

    limit(0)
    try:
        yield
    finally:
        limit("unlimited")
