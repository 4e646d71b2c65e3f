"""Ends waits on a PostgreSQL server or a daemon that has frozen, which would otherwise last for ever.

A frozen process keeps its connections open, so no TCP timeout fires, and a limit on statements would also cut off
honest long ones. So when a use of the database lasts, a fresh connection finds out why.
"""

import logging
import os
import socket
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
import sqlalchemy as sa

log = logging.getLogger(__name__)

LOOK_SECONDS = 1
SILENT_HOLDER_SECONDS = 10
# Our own sessions that are in a write, keep another session waiting, and have long been waiting for their daemon.
_END_SILENT_HOLDERS = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND application_name = current_setting('application_name')
      AND backend_xid IS NOT NULL AND wait_event_type = 'Client'
      AND state_change < now() - interval '{SILENT_HOLDER_SECONDS} seconds'
      AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)
"""


class Watchdog:
    def __init__(self, engine: sa.Engine, options: dict[str, Any]) -> None:
        self.server_is_silent = False
        self._options = dict(engine.dialect.create_connect_args(engine.url)[1]) | options
        self._uses: dict[object, float] = {}
        self._sockets: weakref.WeakKeyDictionary[Any, socket.socket] = weakref.WeakKeyDictionary()
        self._hosts: weakref.WeakKeyDictionary[Any, tuple[str, int]] = weakref.WeakKeyDictionary()
        self._guard, self._closed = threading.Lock(), threading.Event()
        sa.event.listen(engine, "connect", self._remember, insert=True)
        sa.event.listen(engine, "close", self._forget)
        threading.Thread(target=self._watch, name="database-watchdog", daemon=True).start()

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._uses[use := object()] = time.monotonic()
        try:
            yield
        finally:
            del self._uses[use]

    def close(self) -> None:
        self._closed.set()

    def _remember(self, connection: Any, _: object) -> None:
        # A descriptor of our own: the driver may close its one at any moment, and the number be used again.
        with self._guard:
            self._sockets[connection] = socket.socket(fileno=os.dup(connection.fileno()))
            self._hosts[connection] = connection.info.host, connection.info.port

    def _forget(self, connection: Any, _: object) -> None:
        with self._guard:
            self._hosts.pop(connection, None)
            if own := self._sockets.pop(connection, None):
                own.close()

    def _watch(self) -> None:
        while not self._closed.wait(LOOK_SECONDS):
            long_ago = time.monotonic() - LOOK_SECONDS
            if self.server_is_silent or any(start < long_ago for start in self._uses.copy().values()):
                self._leave_silent_hosts()
                self.server_is_silent = not self._server_answers()
            if self.server_is_silent:
                self._hang_up()

    def _leave_silent_hosts(self) -> None:
        """Close the connections to hosts that no longer answer.

        Of several hosts another may answer, while our connections still wait for the frozen one.
        """
        if "," in self._options.get("host", ""):
            with self._guard:
                in_use = set(self._hosts.values())
            for host, port in in_use:
                if not self._server_answers(host=host, port=port):
                    self._hang_up((host, port))

    def _server_answers(self, **server: Any) -> bool:
        try:
            with psycopg.connect(**self._options | server, autocommit=True) as connection:
                if connection.execute(_END_SILENT_HOLDERS).fetchall():
                    log.warning("ended the transaction of a daemon that went silent and kept others waiting")
        except psycopg.Error as error:
            # A refusal, such as for too many connections, is an answer.
            return not isinstance(error, psycopg.errors.ConnectionTimeout)
        return True

    def _hang_up(self, host: tuple[str, int] | None = None) -> None:
        with self._guard:
            for connection, own in self._sockets.items():
                if host in (None, self._hosts[connection]):
                    with suppress(OSError):
                        own.shutdown(socket.SHUT_RDWR)
