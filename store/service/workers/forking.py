"""Starting workers. They are forked from a copy of the daemon that was made before it had a thread or a connection.

So a worker starts in milliseconds with the code and the provider files loaded, and holds none of the daemon's locks.
"""

import gc
import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from store.drift.providers.knowledge import Knowledge
from store.service.workers.channel import Channel
from store.service.workers.worker import work
from store.settings import Limits

log = logging.getLogger(__name__)


class Forker:
    def __init__(self, knowledge: Knowledge, limits: Limits) -> None:
        self._requests, theirs = socket.socketpair()
        with theirs:
            _fork(partial(_serve, theirs, partial(work, knowledge=knowledge, limits=limits)), self._requests)

    def start_worker(self) -> Channel:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._requests, [b"\0"], [theirs.fileno()])
        return Channel(ours)


def _serve(requests: socket.socket, run: Callable[[socket.socket], None]) -> None:
    # A signal for the whole group must let plans finish. Each of these processes ends when its socket closes.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    gc.freeze()
    while ends := socket.recv_fds(requests, 1, 1)[1]:
        with socket.socket(fileno=ends[0]) as end, suppress(OSError):
            _fork(partial(run, end), requests)


def _fork(run: Callable[[], None], parents_end: socket.socket) -> None:
    if os.fork() == 0:
        try:
            parents_end.close()
            run()
        except Exception:
            log.exception("a worker failed")
        finally:
            os._exit(0)
