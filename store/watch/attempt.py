"""A check as its watcher sees it: a worker process, a deadline, and a reason to stop early."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from store.watch import environment
from store.watch.orders import CheckResult, Order
from store.watch.requests import Result

_KILL_SECONDS = 10  # Well past the worker's own grace.
_LOOK_SECONDS = 0.2


def attempt(order: Order, must_stop: Callable[[], bool]) -> CheckResult:
    work = Path(order.work_folder)
    work.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    work.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryFile(dir=work) as output, tempfile.TemporaryFile(dir=work) as errors:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "store.watch.worker"],
            env=environment.allowed(os.environ, (*environment.ALLOWED, "PYTHONPATH", "PYTHONHOME")),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=errors,
            start_new_session=True,  # A signal to the watcher's group must leave it alive to clean up.
        )
        cut_short = _attend(worker, order, must_stop)
        output.seek(0)
        errors.seek(0)
        ending = _last_ending(output.read())
        if worker.returncode != 0:
            ending = msgspec.structs.replace(ending, said=f"{ending.said} {errors.read().decode(errors='replace')}")
    return CheckResult(cut_short) if cut_short and ending.result != "checked" else ending


def _last_ending(output: bytes) -> CheckResult:
    """A worker that was killed may have left half a line."""
    for line in reversed(output.splitlines()):
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(line, type=CheckResult)
    return CheckResult("crash")


def _attend(worker: subprocess.Popen[bytes], order: Order, must_stop: Callable[[], bool]) -> Result | None:
    """Wait for the worker's end, and say why if it had to be stopped."""
    deadline = time.monotonic() + order.seconds
    assert worker.stdin
    try:
        with contextlib.suppress(BrokenPipeError), worker.stdin as lifeline:
            lifeline.write(msgspec.json.encode(order) + b"\n")
            lifeline.flush()
            while not _ends_within(worker, _LOOK_SECONDS):
                if time.monotonic() > deadline:
                    return "timeout"
                if must_stop():
                    return "yielded"
        return None
    finally:
        if not _ends_within(worker, _KILL_SECONDS):
            worker.kill()
            worker.wait()


def _ends_within(worker: subprocess.Popen[bytes], seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        worker.wait(seconds)
    return worker.returncode is not None
