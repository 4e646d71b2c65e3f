"""What the daemon and a worker say to each other."""

import pickle
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from store.contract.findings import Judgement
from store.log.keys import Keys
from store.service.recording.plans import PlanDetails
from store.service.recording.receipts import Upload
from store.service.store import Store

Record = Callable[[Store, Upload, PlanDetails], Judgement]
# A worker has taken its job; has a command to append; wants SQLite's turn to write, or has had it; or is done.
Word = Literal["taken", "append", "write", "written", "reply", "refusal"]


@dataclass(frozen=True)
class Job:
    database: str
    keys: Keys
    # The daemon's, whose own memory decides whether the database has gone back.
    epoch: int
    lost_secrets: dict[str, frozenset[str]]
    record: Record
    upload: Upload
    details: PlanDetails


class ClosedError(BaseException):
    """The other process has gone. It is no `Exception`, so that nothing takes it for a rule's fault and goes on."""


class Channel:
    """Only a daemon and its own child hold the two ends, so it can carry pickles."""

    def __init__(self, end: socket.socket) -> None:
        self.socket, self._reader, self._writer = end, end.makefile("rb"), end.makefile("wb")

    def send(self, message: object) -> None:
        try:
            pickle.dump(message, self._writer, pickle.HIGHEST_PROTOCOL)
            self._writer.flush()
        except OSError:
            raise ClosedError from None

    def receive(self) -> Any:
        try:
            return pickle.load(self._reader)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise ClosedError from None

    def close(self) -> None:
        for part in (self._reader, self._writer, self.socket):
            with suppress(OSError):
                part.close()
