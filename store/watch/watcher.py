"""Claims the checks that are due, runs a few at a time, and reports how each went."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from store.contract.watches import Lease, LeaseOffer, LeaseReceipt, LeaseRenewal
from store.errors import DriftlogError, NotFoundError, ThrottledError, UnavailableError
from store.pipeline.tools.tool import ToolError
from store.pipeline.uploads.client import Client, convert
from store.private_files import file_name
from store.settings import Settings
from store.watch.attempt import attempt
from store.watch.check import CheckOrder, CheckResult
from store.watch.entries import read_entries
from store.watch.environment import for_log
from store.watch.requests import FAILURES, Claim, Pace, Report, Roster

log = logging.getLogger(__name__)
T = TypeVar("T")

_AWAY = (UnavailableError, ThrottledError)
_REPORT_WAITS = (1, 2, 4, 8, 15)


class Watcher:
    def __init__(self, client: Client, settings: Settings, *, name: str, work_folder: Path) -> None:
        self._client, self._checks = client, settings.checks
        self._entries = read_entries(settings, [client.token])
        self._name, self._work_folder = settings.checks.name or name, work_folder.absolute()
        self._urls = [client.url, *([settings.public_url.rstrip("/")] if settings.public_url else [])]
        self._urls += [client.url + settings.path_prefix] if settings.path_prefix else []
        self._stopping, self._wake = threading.Event(), threading.Event()
        self._running: dict[str, Future[tuple[CheckResult, bool]]] = {}
        logging.getLogger("httpx").setLevel(logging.WARNING)

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    def run(self) -> None:
        """Until it is stopped. It outlasts an outage, but not a refusal."""
        is_enrolled, is_away = False, False
        with self._pool() as pool:
            while not self._stopping.is_set():
                try:
                    if not is_enrolled:
                        self._enrol()
                    is_enrolled = True
                    self._collect()
                    self._fill(pool, set(self._entries))
                    is_away = False
                except _AWAY as error:
                    if not is_away:
                        log.warning("no check can start until the daemon answers: %s", error)
                    is_away = True
                self._pause()

    def run_once(self) -> dict[str, CheckResult | None]:
        """Check each stack now, and again where a finding or a failure needs it. None for one that was not free."""
        self._enrol()
        endings: dict[str, CheckResult | None] = dict.fromkeys(self._entries)
        fresh, again = set(self._entries), dict[str, float]()
        patience = 2 * max(self._checks.retry_seconds, self._checks.confirm_seconds) + self._checks.lease_seconds
        with self._pool() as pool:
            while (fresh or again or self._running) and not self._stopping.is_set():
                for stack, (endings[stack], follows) in self._collect().items():
                    again |= {stack: time.monotonic() + patience} if follows else {}
                fresh -= self._fill(pool, fresh, now=True)
                started = self._fill(pool, set(again))
                again = {stack: until for stack, until in again.items() if stack not in started}
                if len(self._running) < self._checks.at_once:
                    # There was room, so what is left is locked or in another watcher's hands.
                    fresh, again = set(), {stack: until for stack, until in again.items() if until > time.monotonic()}
                if again or self._running:
                    self._pause()
            if self._stopping.is_set():
                raise ToolError("Interrupted.")
        return endings

    @contextmanager
    def _pool(self) -> Iterator[ThreadPoolExecutor]:
        with ThreadPoolExecutor(self._checks.at_once, "check") as pool:
            try:
                yield pool
            finally:
                self.stop()

    def _pause(self) -> None:
        self._wake.wait(self._checks.poll_seconds)
        self._wake.clear()

    def _enrol(self) -> None:
        pace = msgspec.convert(self._checks, Pace, from_attributes=True)
        schedules = {stack: entry.schedule for stack, entry in self._entries.items()}
        for stack, entry in self._entries.items():
            if entry.settings:
                self._client.request("PUT", "/v1/stacks", {"stack": stack}, json=entry.settings)
        roster = Roster(watcher=self._name, pace=pace, stacks=schedules)
        self._client.request("PUT", "/v1/watches", json=msgspec.to_builtins(roster))

    def _collect(self) -> dict[str, tuple[CheckResult, bool]]:
        return {stack: self._running.pop(stack).result() for stack, it in list(self._running.items()) if it.done()}

    def _fill(self, pool: ThreadPoolExecutor, stacks: set[str], *, now: bool = False) -> set[str]:
        started = set()
        while len(self._running) < self._checks.at_once and (idle := stacks - set(self._running)):
            offer = self._ask(LeaseOffer, "POST", "/v1/leases", Claim(watcher=self._name, stacks=tuple(idle), now=now))
            if lease := offer.lease:
                started.add(lease.stack)
                self._running[lease.stack] = pool.submit(self._check, lease)
                self._running[lease.stack].add_done_callback(lambda _: self._wake.set())
            if offer.unknown:
                self._enrol()
            if lease is None or self._stopping.is_set():
                break
        return started

    def _check(self, lease: Lease) -> tuple[CheckResult, bool]:
        recipe, next_renewal = self._entries[lease.stack].recipe, 0.0

        def must_stop() -> bool:
            nonlocal next_renewal
            if self._stopping.is_set() or time.monotonic() < next_renewal:
                return self._stopping.is_set()
            next_renewal = time.monotonic() + min(self._checks.poll_seconds, self._checks.lease_seconds / 4)
            return not self._keep(lease)

        folder = self._work_folder / file_name(f"{self._client.url} {lease.stack}")
        try:
            order = CheckOrder(
                recipe=recipe, lease=lease, urls=self._urls, trust=self._client.trust, work_folder=str(folder)
            )
            ending = attempt(order, must_stop)
        except OSError as error:
            ending = CheckResult("setup", said=str(error))
        summary = FAILURES.get(ending.result) or ending.verdict or "The check was stopped or inconclusive."
        said = for_log(ending.said, [lease.token, *recipe.secrets])
        level = logging.WARNING if ending.result in FAILURES else logging.INFO
        log.log(level, "check of %s: %s", lease.stack, f"{summary} {said}".strip())
        return ending, self._report(lease, ending)

    def _keep(self, lease: Lease) -> bool:
        try:
            return not self._ask(LeaseRenewal, "PUT", f"/v1/leases/{lease.id}", None, lease.stack).give_way
        except DriftlogError as error:
            return isinstance(error, _AWAY)

    def _report(self, lease: Lease, ending: CheckResult) -> bool:
        """Whether another check follows soon. A report that is lost costs one more check when the lease runs out."""
        for wait in _REPORT_WAITS:
            try:
                return self._ask(
                    LeaseReceipt, "POST", f"/v1/leases/{lease.id}", Report(result=ending.result), lease.stack
                ).again
            except NotFoundError:
                return False
            except DriftlogError as error:
                log.warning("the check of %s could not be reported: %s", lease.stack, error)
                if not isinstance(error, _AWAY) or self._stopping.wait(wait):
                    break
        return False

    def _ask(self, kind: type[T], method: str, path: str, body: object, stack: str | None = None) -> T:
        return convert(
            self._client.request(method, path, {"stack": stack}, json=msgspec.to_builtins(body)).json(), kind
        )
