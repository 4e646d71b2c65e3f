"""The real `driftlog` command, forked from a process that has imported it already.

The suite starts it a thousand times, and the imports would be a third of the suite's time.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from store.cli import COMMANDS, main

_FORKS = multiprocessing.get_context("forkserver")
_COMMAND_MODULES = sorted({target.partition(":")[0] for target, _ in COMMANDS.values()})
_LOADED_ON_USE = ["httpcore", "sqlalchemy.dialects.postgresql.psycopg", "psycopg", "alembic.command"]


def preload(*modules):
    """It counts only before the first fork."""
    _FORKS.set_forkserver_preload([*_COMMAND_MODULES, *_LOADED_ON_USE, __name__, *modules])


preload()


class Forked(_FORKS.Process):
    """Enough of `Popen`. `streams` are the files for standard input, output and errors."""

    def __init__(self, arguments, env, streams, cwd=None):
        super().__init__(target=_run, args=([*map(str, arguments)], dict(env), streams, cwd))
        self.start()

    def poll(self):
        return self.exitcode

    def wait(self, seconds=None):
        self.join(seconds)
        if self.exitcode is None:
            raise subprocess.TimeoutExpired("driftlog", seconds)
        return self.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)


def run_driftlog(arguments, env, *, cwd=None, input=""):
    with tempfile.TemporaryDirectory() as folder:
        given, output, errors = streams = [Path(folder, name) for name in ("in", "out", "err")]
        given.write_bytes(input.encode())
        process = Forked(arguments, env, streams, cwd)
        try:
            return subprocess.CompletedProcess(arguments, process.wait(), output.read_text(), errors.read_text())
        finally:
            process.kill()


def _run(arguments, env, streams, cwd):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd or ".")
    for number, (path, mode) in enumerate(zip(streams, ("rb", "ab", "ab"), strict=True)):
        with Path(path).open(mode) as file:
            os.dup2(file.fileno(), number)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.argv = ["driftlog", *arguments]
    main()
