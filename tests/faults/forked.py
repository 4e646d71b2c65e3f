"""The real daemon, forked from a process that has imported it already, so that a restart costs little."""

import multiprocessing
import os
import runpy
import sys

from tests.support.daemon import Daemon

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["store.cli", "store.cli.serve", "store.daemon", "psycopg", __name__])


class _Process(_FORKS.Process):
    def poll(self):
        return self.exitcode

    def wait(self, seconds=None):
        self.join(seconds)


class ForkedDaemon(Daemon):
    def start(self, *, wait=True):
        arguments = ["serve", *self.location, "--listen", f"127.0.0.1:{self.port}"]
        env = {"DRIFTLOG_ADMIN_TOKEN": self.token, "DRIFTLOG_KEY": self.key}
        self.process = _Process(target=_serve, args=(arguments, env, self.log))
        self.process.start()
        if wait:
            self.wait_until_ready()
        return self


def _serve(arguments, env, log):
    os.environ.update(env)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv = ["driftlog", *arguments]
    runpy.run_module("store.cli", run_name="__main__")
