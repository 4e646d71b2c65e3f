"""One worker. It reads the database itself, but only the daemon appends, so a worker can die at any moment."""

import gc
import logging
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import msgspec

from store.drift.providers.knowledge import Knowledge
from store.errors import DriftlogError
from store.log.database import Database
from store.log.timeline import Seen
from store.service.store import Append, Store
from store.service.workers.channel import Channel, ClosedError, Job, Word
from store.settings import Limits

log = logging.getLogger(__name__)

T = TypeVar("T")

IDLE_SECONDS = 600
# When the cores are all busy, the daemon and the database go first.
_NICENESS = 3
# Python seldom gives memory back, so a worker that has needed more than this ends after its job.
_RETIRING_BYTES = 512 * 2**20
_encode = msgspec.json.Encoder(decimal_format="number").encode


class _ThroughDaemon:
    """This stands in for the store's writer."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.on_commit: Callable[[], None] = lambda: None

    def run(self, command: Callable[[Append], T], stack: str | None = None) -> T:
        return cast(T, self._ask("append", (command, stack)))

    @contextmanager
    def turn_to_write(self) -> Iterator[None]:
        self._ask("write", None)
        try:
            yield
        finally:
            self._channel.send(("written", None))

    def close(self) -> None:
        pass

    def _ask(self, word: Word, content: object) -> Any:
        self._channel.send((word, content))
        if isinstance(answer := self._channel.receive(), DriftlogError):
            raise answer
        return answer


def work(end: socket.socket, knowledge: Knowledge, limits: Limits) -> None:
    os.nice(_NICENESS)
    with suppress(ValueError, OSError):  # A lower limit may be in force, and macOS takes none.
        resource.setrlimit(resource.RLIMIT_DATA, (limits.worker_megabytes * 2**20,) * 2)
    # A plan is many objects and few cycles, so they are collected between jobs.
    gc.disable()
    channel, store = Channel(end), None
    # The alarm's default action ends the process, and the daemon treats every death alike.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with suppress(ClosedError, MemoryError):
        while _peak_bytes() < _RETIRING_BYTES:
            signal.alarm(IDLE_SECONDS)
            job: Job = channel.receive()
            signal.setitimer(signal.ITIMER_REAL, limits.judging_seconds)
            channel.send(("taken", None))
            try:
                store = store or _open(job, channel, knowledge)
                store.lost_secrets = job.lost_secrets
                channel.send(("reply", _encode(job.record(store, job.upload, job.details))))
            except DriftlogError as refusal:
                channel.send(("refusal", refusal))
            except MemoryError:
                raise
            except Exception:
                log.exception("a plan for %s could not be recorded", job.details.stack)
                channel.send(("refusal", DriftlogError("driftlog failed. The daemon's log has the fault")))
            del job
            gc.collect(1)


def _open(job: Job, channel: Channel, knowledge: Knowledge) -> Store:
    database, daemon = Database(job.database), _ThroughDaemon(channel)
    database.conceals_causes, database.turn_to_write = True, daemon.turn_to_write
    database.timeline.seen = Seen(job.epoch, database.timeline.seen.head)
    try:
        store = Store(database, job.keys, daemon)
    except DriftlogError:
        database.close()
        raise
    store.knowledge = knowledge
    return store


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
