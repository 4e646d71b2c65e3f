"""`driftlog prune` and `driftlog rebuild`, run in turn while the clients write and the faults go on."""

import itertools
import os
import time

from tests.faults.history import KEEP
from tests.support.forking import Forked

# Stack `one` is never pruned, so that all of its versions are read back.
COMMANDS = (["rebuild"], ["prune", "--keep", KEEP, "--stack", "two"], ["prune", "--keep", KEEP, "--stack", "plans/*"])
# A rebuild costs more as the log grows. Resting in proportion keeps a long run's cost linear.
REST = 3


class Upkeep:
    """It has no thread of its own, for `multiprocessing` loses exit codes when two threads wait for processes."""

    def __init__(self, daemon, history, counts):
        self._daemon, self._history, self._counts = daemon, history, counts
        self._commands, self._process, self._due = itertools.cycle(COMMANDS), None, 0
        self._output = daemon.folder / "upkeep.log"

    def advance(self):
        if self._process and self._process.poll() is not None:
            self.finish()
        if not self._process and time.monotonic() >= self._due:
            self._command, self._started = next(self._commands), time.monotonic()
            self._output.write_text("")
            arguments, env = [*self._command, *self._daemon.location], os.environ | {"DRIFTLOG_KEY": self._daemon.key}
            self._process = Forked(arguments, env, (os.devnull, self._output, self._output))

    def finish(self):
        """A fault may end a command, but only with an error that says so."""
        if not self._process:
            return
        code, said, self._process = self._process.wait(600), self._output.read_text(), None
        if self._counts["prunes"] and self._counts["rebuilds"]:  # Even a short run has both kinds.
            self._due = time.monotonic() + REST * (time.monotonic() - self._started)
        if code == 0:
            self._counts[f"{self._command[0]}s"] += 1
        elif "Traceback" not in said and ("database is not available" in said or "database went back" in said):
            self._counts["prunes and rebuilds ended by a fault"] += 1
        elif self._history.uploads or "No stack matches" not in said:
            self._history.surprises.append(f"{self._command[0]} exited with {code}: {said}")

    def close(self):
        if self._process:
            self._process.kill()
            self._process.wait()
