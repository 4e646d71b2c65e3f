"""Runs one child process: shows its output as it comes, passes signals on, and keeps to a deadline."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from store.errors import SetupError

Sink = Callable[[bytes], None]

POLL_SECONDS = 0.03
GRACE_SECONDS = 30  # After the deadline, for the tool to finish its calls and unlock before it is killed.


@dataclass
class Stop:
    """Asks a run to end, from a signal handler or another thread. As in Terraform, a second request is abrupt."""

    requests: int = 0
    tool_is_running: bool = False

    def request(self) -> None:
        self.requests += 1


@dataclass(frozen=True)
class Finished:
    code: int
    output: bytes
    errors: bytes
    interrupted: bool
    timed_out: bool


@dataclass
class _Tail:
    """Output goes to a nameless file. A pipe would kill an apply whose reader died or stall one whose reader hung."""

    file: IO[bytes]
    sink: Sink | None
    content: bytearray = field(default_factory=bytearray)

    def read(self) -> None:
        while chunk := os.pread(self.file.fileno(), 1 << 20, len(self.content)):
            self.content += chunk
            if self.sink:
                self.sink(chunk)


def run(
    command: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    stop: Stop,
    *,
    deadline: float | None = None,
    interactive: bool = False,
    answer: bytes = b"",
    on_output: Sink | None = None,
    on_errors: Sink | None = None,
) -> Finished:
    """`deadline` is a time of `time.monotonic`. `answer` is all the input of a child that is not interactive."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors, tempfile.TemporaryFile() as given:
        os.pwrite(given.fileno(), answer, 0)
        tails = _Tail(output, on_output), _Tail(errors, on_errors)
        earlier_requests = stop.requests
        try:
            # In a session of its own, or Ctrl-C would reach it twice: from the terminal, and from here.
            child = subprocess.Popen(
                command,
                cwd=folder,
                env=env,
                stdin=None if interactive else given,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise SetupError(f"Cannot run {command[0]}: {error.strerror}.") from error
        stop.tool_is_running = True
        try:
            timed_out = _watch(child, tails, stop, earlier_requests, deadline)
        except BaseException:
            child.send_signal(signal.SIGINT)
            child.wait()
            raise
        finally:
            stop.tool_is_running = False
        interrupted = timed_out or stop.requests > earlier_requests
        return Finished(child.returncode, bytes(tails[0].content), bytes(tails[1].content), interrupted, timed_out)


def _watch(
    child: subprocess.Popen[bytes], tails: Sequence[_Tail], stop: Stop, forwarded: int, deadline: float | None
) -> bool:
    """Wait for the child's end, and say whether the deadline brought it."""
    timed_out = has_ended = False
    # `wait` with a timeout sleeps in steps, which would add to each of a scan's many short runs.
    waiting = threading.Thread(target=child.wait, daemon=True)
    waiting.start()
    while not has_ended:
        overdue = time.monotonic() - deadline if deadline is not None else -1
        if stop.requests > forwarded:
            forwarded += 1
            child.send_signal(signal.SIGINT)
        elif overdue > 0 and not timed_out:
            timed_out = True
            child.send_signal(signal.SIGINT)
        elif overdue > GRACE_SECONDS:
            child.kill()
        waiting.join(POLL_SECONDS)
        has_ended = not waiting.is_alive()
        for tail in tails:
            tail.read()
    if timed_out:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)  # Its providers and provisioners.
    return timed_out


def by_line(sink: Sink) -> Sink:
    """Turn chunks into whole lines."""
    rest = b""

    def feed(chunk: bytes) -> None:
        nonlocal rest
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            sink(line)

    return feed
