"""Delivers a run's uploads in order, and keeps them on disk while the daemon is away.

A spool file holds all that one run has yet to send, so it depends on no other file. Every upload has an
idempotency key, so two processes may send the same file and no lock is needed.
"""

import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import zstandard

from store import private_files
from store.errors import (
    BadRequestError,
    ConflictError,
    DriftlogError,
    ForbiddenError,
    SetupError,
    StalledError,
    ThrottledError,
    TooLargeError,
    UnauthenticatedError,
    UnavailableError,
    UnreadableError,
)
from store.pipeline.reporter import Reporter
from store.pipeline.uploads.client import Client, convert

T = TypeVar("T")

AWAY = (UnavailableError, ThrottledError, StalledError)
_NOT_THE_RECORDS_FAULT = (*AWAY, UnauthenticatedError, ForbiddenError, SetupError)
UNREADABLE = (BadRequestError, TooLargeError, UnreadableError)
_APPLIES = "/v1/applies"
_DETAILS = {"/v1/schemas": "the providers' schemas", "/v1/sources": "the source", "/v1/states": "the state"}
MAX_SPOOLED_RUNS = 200  # For one stack. Past it only applies are kept: a plan can be made again.


class QueuedUpload(msgspec.Struct, frozen=True):
    path: str
    query: dict[str, str | int | bool | list[str] | None]
    body: bytes
    links: dict[str, str] = {}  # A parameter's name, and the key of the earlier upload whose id it takes.
    key: str = msgspec.field(default_factory=lambda: str(uuid.uuid4()))


class _Batch(msgspec.Struct):
    waiting: list[QueuedUpload] = []
    ids: dict[str, str] = {}

    def deliver(self, client: Client, reporter: Reporter) -> Iterator[tuple[str, dict[str, Any]]]:
        """A file that the daemon cannot read costs its own detail, unless it is the plan."""
        while self.waiting:
            upload = self.waiting[0]
            query = upload.query | {name: self.ids.get(key) for name, key in upload.links.items()}
            try:
                reply = client.upload(upload.path, query, upload.body, upload.key)
            except ConflictError:
                if upload.path != "/v1/states":
                    raise
                reply = {}  # The daemon holds the state: it may be the backend, under another host name.
            except UNREADABLE as error:
                self._go_without(upload, error, reporter)
                continue
            self.ids[upload.key] = str(reply.get("id"))
            del self.waiting[0]
            yield upload.key, reply

    def _go_without(self, upload: QueuedUpload, error: DriftlogError, reporter: Reporter) -> None:
        if upload.path == _APPLIES and upload.body:
            status = {"status": upload.query.get("status") or "succeeded"}
            self.waiting[0] = msgspec.structs.replace(upload, query=upload.query | status, body=b"")
        elif upload.path in _DETAILS:
            del self.waiting[0]
        else:
            raise error
        lost = _DETAILS.get(upload.path, "the apply's output")
        reporter.warn(f"The record goes without {lost}: {str(error).rstrip('.')}.")


def folder_of(url: str, env: Mapping[str, str]) -> Path:
    return private_files.state_home(env) / "spool" / private_files.file_name(url)


def waiting(folder: Path, stack: str | None = None) -> list[Path]:
    """Lists the spooled runs, the oldest first."""
    return sorted(folder.glob(f"*-{private_files.file_name(stack) if stack else '*'}.run"))


def send_waiting(client: Client, files: list[Path], reporter: Reporter) -> int:
    """Send spooled runs, and count those that arrived. One that never can is set aside, so that it blocks no other."""
    sent = 0
    for file in files:
        try:
            list(msgspec.msgpack.decode(zstandard.decompress(file.read_bytes()), type=_Batch).deliver(client, reporter))
        except FileNotFoundError:
            continue  # Another process sent it.
        except _NOT_THE_RECORDS_FAULT:
            raise
        except (DriftlogError, msgspec.DecodeError, zstandard.ZstdError) as error:
            aside = file.replace(file.with_suffix(".refused"))
            reporter.warn(f"A spooled run cannot be recorded, and is kept as {aside}: {error}")
        else:
            file.unlink(missing_ok=True)
            sent += 1
    return sent


class UploadQueue:
    """This holds the uploads of one run. They go after anything that the stack has spooled."""

    def __init__(self, client: Client, stack: str, folder: Path, reporter: Reporter) -> None:
        self.outage: DriftlogError | None = None
        self._client = client
        self._stack = stack
        self._folder = folder
        self._reporter = reporter
        self._batch = _Batch()
        self._replies: dict[str, dict[str, Any]] = {}
        self._file: Path | None = None

    def catch_up(self) -> None:
        older = [file for file in waiting(self._folder, self._stack) if file != self._file]
        if sent := send_waiting(self._client, older, self._reporter):
            self._reporter.step(f"Sent {sent} spooled {'run' if sent == 1 else 'runs'}.")

    def add(self, upload: QueuedUpload) -> str:
        self._batch.waiting.append(upload)
        return upload.key

    def withdraw(self, key: str) -> QueuedUpload:
        """Take back an upload that is still waiting."""
        keys = [upload.key for upload in self._batch.waiting]
        return self._batch.waiting.pop(keys.index(key))

    def is_next(self, key: str) -> bool:
        return any(upload.key == key for upload in self._batch.waiting[:1])

    def discard(self) -> None:
        self._batch.waiting.clear()

    def adopt(self, known_id: str) -> str:
        """Returns a key that links to something that the daemon already has."""
        self._batch.ids[known_id] = known_id
        return known_id

    def id_of(self, key: str) -> str | None:
        return self._batch.ids.get(key)

    def reply_to(self, key: str, kind: type[T]) -> T | None:
        return convert(self._replies[key], kind) if key in self._replies else None

    def deliver(self, *, keep: bool) -> None:
        """Send what waits. If the daemon is away, note it in `outage`, and with `keep` spool what is left."""
        try:
            self.catch_up()
            for key, reply in self._batch.deliver(self._client, self._reporter):
                self._replies[key] = reply
        except AWAY as error:
            self.outage = error
            if keep:
                self.save()
        else:
            self.outage = None
            self._replace_file(None)

    def save(self) -> None:
        has_apply = any(upload.path == _APPLIES for upload in self._batch.waiting)
        if not has_apply and len(waiting(self._folder, self._stack)) >= MAX_SPOOLED_RUNS:
            self._reporter.warn(f"The spool holds {MAX_SPOOLED_RUNS} runs of this stack, so this plan is not kept.")
            return
        # Always a new name: another process that is sending the old file will delete it.
        file = self._folder / f"{time.time_ns():020}-{private_files.file_name(self._stack)}.run"
        try:
            private_files.write(file, zstandard.compress(msgspec.msgpack.encode(self._batch)))
        except OSError as error:
            self._reporter.warn(f"Cannot write to the spool: {error}.")
        else:
            self._replace_file(file)

    @property
    def has_backlog(self) -> bool:
        return bool(waiting(self._folder, self._stack))

    @property
    def copy_was_refused(self) -> bool:
        return {} in self._replies.values()

    @property
    def spooled(self) -> bool:
        return self._file is not None

    def _replace_file(self, file: Path | None) -> None:
        if self._file:
            self._file.unlink(missing_ok=True)
        self._file = file
