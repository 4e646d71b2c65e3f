"""Claims the checks that are due, runs a few at a time, and reports how each went."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from store.contract.tokens import IssuedToken
from store.contract.watches import Lease, LeaseOffer, LeaseReceipt, LeaseRenewal, Unwatchable
from store.errors import BadRequestError, DriftlogError, NotFoundError, PrunedError, ThrottledError, UnavailableError
from store.events.envelope import check_stack_name
from store.pipeline.tools.tool import ToolError
from store.pipeline.uploads.client import Client, convert
from store.private_files import file_name
from store.settings import MAX_WATCHES, Settings
from store.watch.attempt import attempt
from store.watch.entries import CheckSettings, Watched, read_entries
from store.watch.environment import for_log
from store.watch.orders import CheckOrder, CheckResult, Order, SearchOrder
from store.watch.patterns import PatternStacks
from store.watch.requests import FAILURES, Claim, Pace, ReadTokenRequest, Report, Roster

log = logging.getLogger(__name__)
T = TypeVar("T")

_AWAY = (UnavailableError, ThrottledError)
_REPORT_WAITS = (1, 2, 4, 8, 15)
_NO_MATCH = CheckResult("source", said="It matches no folder that has a state.")


class Watcher:
    def __init__(self, client: Client, settings: Settings, *, name: str, work_folder: Path) -> None:
        self._client, self._checks = client, settings.checks
        self._named, patterns = read_entries(settings, [client.token])
        self._patterns = [PatternStacks(it, settings.checks.retry_seconds) for it in patterns]
        self._entries = dict(self._named)
        # The stacks that the daemon has said are archived or renamed, and the settings that it has been sent.
        self._unwatchable: dict[str, Unwatchable] = {}
        self._configured: set[str] = set()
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
                    is_enrolled &= not self._search(pool)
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
        patience = 2 * max(self._checks.retry_seconds, self._checks.confirm_seconds) + self._checks.lease_seconds
        with self._pool() as pool:
            self._search(pool)
            wait([it.running for it in self._patterns if it.running])
            self._search(None)
            self._enrol()
            endings: dict[str, CheckResult | None] = dict.fromkeys(self._entries)
            fresh, again = set(self._entries), dict[str, float]()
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
        for name, why in self._unwatchable.items():
            endings[name] = CheckResult("setup" if why.renamed_to else "yielded", said=_unwatchable_note(name, why))
        return endings | {
            it.pattern.label: replace(it.failure, said="") if it.failure else _NO_MATCH
            for it in self._patterns
            if not it.stacks()
        }

    def _search(self, pool: ThreadPoolExecutor | None) -> bool:
        """Start the searches that are due, take in those that have ended, and say whether the roster has changed."""
        was = (self._entries.keys(), self._is_partial)
        if ended := [it for it in self._patterns if it.collect()]:
            self._entries = dict(self._named)
            for entry in (entry for it in self._patterns for entry in it.stacks()):
                self._add(entry)
        if pool:
            for each in self._patterns:
                each.start_if_due(partial(self._start_search, pool))
        return bool(ended) and was != (self._entries.keys(), self._is_partial)

    def _add(self, entry: Watched) -> None:
        """An entry that names a stack, or an earlier pattern, has the last word on it."""
        try:
            if len(self._entries) >= MAX_WATCHES:
                raise BadRequestError(f"a watcher has at most {MAX_WATCHES} stacks")
            self._entries.setdefault(check_stack_name(entry.recipe.stack), entry)
        except BadRequestError as error:
            log.warning("%s is not watched: %s", entry.recipe.stack, error)

    @property
    def _is_partial(self) -> bool:
        return any(it.found is None for it in self._patterns)

    def _start_search(self, pool: ThreadPoolExecutor, stacks: PatternStacks, thorough: bool) -> Future[CheckResult]:
        pattern, known = stacks.pattern, stacks.found or {}
        make = partial(SearchOrder, pattern=pattern, known=known, thorough=thorough, at_once=self._checks.at_once)
        running = pool.submit(self._attempt, make, pattern.template.recipe, pattern.label, (), self._stopping.is_set)
        running.add_done_callback(lambda _: self._wake.set())
        return running

    def _attempt(
        self,
        make: Callable[..., Order],
        recipe: CheckSettings,
        key: str,
        own: tuple[str, ...],
        must_stop: Callable[[], bool],
    ) -> CheckResult:
        folder = self._work_folder / file_name(f"{self._client.url} {key}")
        order = make(recipe=recipe, urls=self._urls, trust=self._client.trust, work_folder=str(folder))
        try:
            if not recipe.reads:
                return attempt(order, must_stop)
            wanted = ReadTokenRequest(stacks=(*own, *recipe.reads), seconds=min(order.seconds, 86400))
            lent = self._ask(IssuedToken, "POST", "/v1/read-tokens", wanted)
            try:
                ending = attempt(replace(order, read_token=lent.token), must_stop)
                return replace(ending, said=ending.said.replace(lent.token, "(hidden)"))
            finally:
                with suppress(DriftlogError):
                    self._client.request("DELETE", f"/v1/read-tokens/{lent.id}")
        except (DriftlogError, OSError) as error:
            return CheckResult("setup", said=str(error))

    @contextmanager
    def _pool(self) -> Iterator[ThreadPoolExecutor]:
        with ThreadPoolExecutor(self._checks.at_once + bool(self._patterns), "check") as pool:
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
            if entry.settings and stack not in self._configured:
                with suppress(PrunedError):  # It was renamed, which the first claim will say.
                    self._client.request("PUT", "/v1/stacks", {"stack": stack}, json=entry.settings)
                self._configured.add(stack)
        roster = Roster(watcher=self._name, pace=pace, stacks=schedules, partial=self._is_partial)
        self._client.request("PUT", "/v1/watches", json=msgspec.to_builtins(roster))

    def _collect(self) -> dict[str, tuple[CheckResult, bool]]:
        return {stack: self._running.pop(stack).result() for stack, it in list(self._running.items()) if it.done()}

    def _fill(self, pool: ThreadPoolExecutor, stacks: set[str], *, now: bool = False) -> set[str]:
        started = set()
        while len(self._running) < self._checks.at_once and (idle := stacks - set(self._running)):
            offer = self._ask(LeaseOffer, "POST", "/v1/leases", Claim(watcher=self._name, stacks=tuple(idle), now=now))
            if lease := offer.lease:
                started.add(lease.stack)
                self._running[lease.stack] = pool.submit(self._check, lease, self._entries[lease.stack].recipe)
                self._running[lease.stack].add_done_callback(lambda _: self._wake.set())
            for name, why in offer.unwatchable.items():
                if self._unwatchable.setdefault(name, why) is why:
                    log.warning("%s", _unwatchable_note(name, why))
            if offer.unknown:
                self._unwatchable = {name: it for name, it in self._unwatchable.items() if name not in offer.unknown}
                self._configured -= set(offer.unknown)
                self._enrol()
            if lease is None or self._stopping.is_set():
                break
        return started

    def _check(self, lease: Lease, recipe: CheckSettings) -> tuple[CheckResult, bool]:
        next_renewal = 0.0

        def must_stop() -> bool:
            nonlocal next_renewal
            if self._stopping.is_set() or time.monotonic() < next_renewal:
                return self._stopping.is_set()
            next_renewal = time.monotonic() + min(self._checks.poll_seconds, self._checks.lease_seconds / 4)
            return not self._keep(lease)

        ending = self._attempt(partial(CheckOrder, lease=lease), recipe, lease.stack, (lease.stack,), must_stop)
        for each in self._patterns:
            each.note_fetch(recipe.source, ending.tip)
        said, receipt = for_log(ending.said, [lease.token, *recipe.secrets]), None
        if ending.result == "inconclusive":
            receipt = self._report(lease, ending)
            ending = replace(ending, result="yielded") if receipt.skipped else ending
        summary = FAILURES.get(ending.result) or ending.verdict or "The check was stopped, or a real run came between."
        level = logging.WARNING if ending.result in FAILURES else logging.INFO
        log.log(level, "check of %s: %s", lease.stack, f"{summary} {said}".strip())
        return replace(ending, said=""), (receipt or self._report(lease, ending)).again

    def _keep(self, lease: Lease) -> bool:
        try:
            return not self._ask(LeaseRenewal, "PUT", f"/v1/leases/{lease.id}", None, lease.stack).give_way
        except DriftlogError as error:
            return isinstance(error, _AWAY)

    def _report(self, lease: Lease, ending: CheckResult) -> LeaseReceipt:
        """A report that is lost costs one more check when the lease runs out."""
        for pause in _REPORT_WAITS:
            try:
                return self._ask(
                    LeaseReceipt, "POST", f"/v1/leases/{lease.id}", Report(result=ending.result), lease.stack
                )
            except (NotFoundError, PrunedError):
                break
            except DriftlogError as error:
                log.warning("the check of %s could not be reported: %s", lease.stack, error)
                if not isinstance(error, _AWAY) or self._stopping.wait(pause):
                    break
        return LeaseReceipt(again=False)

    def _ask(self, kind: type[T], method: str, path: str, body: object, stack: str | None = None) -> T:
        return convert(
            self._client.request(method, path, {"stack": stack}, json=msgspec.to_builtins(body)).json(), kind
        )


def _unwatchable_note(name: str, why: Unwatchable) -> str:
    if why.renamed_to:
        return f"{name} is not checked: it was renamed to {why.renamed_to}. Put that in its entry."
    return f"{name} is not checked: it is archived."
