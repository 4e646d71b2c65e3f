"""The daemon's side: which plan goes to a worker when, appending for it, and what follows its death."""

import asyncio
import logging
import os
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import cast

import msgspec

from store.errors import DriftlogError, UnavailableError
from store.events.envelope import LogEvent, plan_record
from store.service.recording.plans import PlanDetails
from store.service.recording.receipts import Upload
from store.service.store import Append, Store
from store.service.stored.secrets import known_secrets
from store.service.workers.channel import Channel, ClosedError, Job, Record
from store.service.workers.forking import Forker
from store.settings import Limits

log = logging.getLogger(__name__)

MOST_BY_DEFAULT = 8
LARGE_BYTES = 4 * 2**20
_encode = msgspec.json.Encoder(decimal_format="number").encode


@dataclass
class _Attempt:
    epoch: int
    is_taken: bool = False
    recorded: LogEvent | None = None


class PlanWorkers:
    def __init__(self, store: Store, forker: Forker | None, limits: Limits) -> None:
        """Without a forker, plans are judged in this process."""
        count = limits.workers or min(max(os.cpu_count() or 0, 2), MOST_BY_DEFAULT)
        self._store, self._forker, self._limits = store, forker, limits
        self._threads = ThreadPoolExecutor(count, "plans")
        # One worker stays free for small plans.
        self._large = asyncio.Semaphore(max(count - 1, 1))
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._idle: list[tuple[int, Channel]] = []

    async def record(self, record: Record, upload: Upload, details: PlanDetails) -> bytes:
        """Return the judgement as JSON. A stack's plans wait for each other here, where they hold no worker."""
        turn = self._turns.setdefault(details.stack, asyncio.Lock())
        async with turn, self._large if len(upload.body) > LARGE_BYTES else nullcontext():
            return await asyncio.get_running_loop().run_in_executor(
                self._threads, self._record, record, upload, details
            )

    def close(self) -> None:
        self._threads.shutdown()
        while self._idle:
            self._idle.pop()[1].close()

    def _record(self, record: Record, upload: Upload, details: PlanDetails) -> bytes:
        store = self._store
        with store.turn(details.stack):
            while True:
                attempt = _Attempt(store.timeline.epoch)
                idle = self._idle_worker(attempt.epoch)
                if (channel := idle or self._new_worker()) is None:
                    return _encode(record(store, upload, details))
                url = store.database.url.render_as_string(hide_password=False)
                job = Job(url, store.keys, attempt.epoch, dict(store.lost_secrets), record, upload, details)
                try:
                    answer = self._converse(channel, job, attempt)
                except ClosedError:
                    channel.close()
                    is_blameless = attempt.epoch != store.timeline.epoch or (idle and not attempt.is_taken)
                    upload = upload if is_blameless else self._after_death(upload, details, attempt)
                    continue
                except BaseException:
                    channel.close()
                    raise
                self._idle.append((attempt.epoch, channel))
                if isinstance(answer, DriftlogError):
                    raise answer
                # Should the database go back, this process must still know the plan's secrets.
                known_secrets(store, details.stack)
                return answer

    def _after_death(self, upload: Upload, details: PlanDetails, attempt: _Attempt) -> Upload:
        limits = f"{self._limits.worker_megabytes} MB and {self._limits.judging_seconds:g} seconds"
        if not upload.is_explained:
            raise UnavailableError(
                f"two workers died with this plan, though the second did not explain it. Each may take {limits}"
            )
        log.warning("a worker died with a plan for %s, which is not explained. Each may take %s", details.stack, limits)
        return replace(upload, is_explained=False, recorded=attempt.recorded)

    def _idle_worker(self, epoch: int) -> Channel | None:
        with self._store.turn("idle workers"):
            while self._idle:
                since, channel = self._idle.pop()
                if since == epoch:
                    return channel
                channel.close()  # What it remembers may be of a lost timeline.
        return None

    def _new_worker(self) -> Channel | None:
        try:
            return self._forker.start_worker() if self._forker else None
        except OSError as error:
            log.error("no worker can be started, so the daemon judges a plan itself. Restart it: %s", error)
            return None

    def _converse(self, channel: Channel, job: Job, attempt: _Attempt) -> bytes | DriftlogError:
        channel.send(job)
        while True:
            word, content = channel.receive()
            try:
                if word == "taken":
                    attempt.is_taken = True
                elif word == "append":
                    self._append(channel, content, attempt)
                elif word == "write":
                    with self._store.database.turn_to_write():
                        channel.send(None)
                        channel.receive()
                else:
                    return cast(bytes | DriftlogError, content)
            except DriftlogError as refusal:
                if attempt.epoch != self._store.timeline.epoch:
                    raise ClosedError from None
                channel.send(refusal)

    def _append(
        self, channel: Channel, request: tuple[Callable[[Append], object], str | None], attempt: _Attempt
    ) -> None:
        outcome = self._store.writer.run(*request)
        if isinstance(outcome, LogEvent) and plan_record(outcome):
            attempt.recorded = outcome
        channel.send(outcome)
