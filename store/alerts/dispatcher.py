"""Sending what the outbox holds: at least once, and in order for each stack and destination."""

import asyncio
import logging
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace

import aiohttp

from store.alerts import claims, outbox
from store.alerts.claims import DeliveryResult
from store.alerts.deliveries import forget_old
from store.alerts.destinations import read_destinations
from store.alerts.digests import queue_digest
from store.alerts.formats import FORMATS
from store.alerts.model import DeliveryClaim, Destination
from store.alerts.network import Router, open_session
from store.alerts.sending import post, scheduled
from store.errors import DriftlogError, NotFoundError, UnavailableError
from store.service.clock import now_micros
from store.service.store import Store
from store.settings import Delivery

log = logging.getLogger(__name__)

SENDS_A_DESTINATION = 8
BURST = 3
_THREADS = 8
_POLL_SECONDS = 1
_COMMIT_PAUSE_SECONDS = 0.1  # However fast commits come, they cause one look in this time.
_SWEEP_SECONDS = 60
_LEASE_SLACK_SECONDS = 3
_STOP_SECONDS = 2


@dataclass
class _Lane:
    """What this daemon remembers of a destination. Forgetting it costs only time."""

    epoch: int
    scanned: int = 0
    next_fill: float = 0
    next_sweep: float = 0
    digest: str = ""
    allowance: float = BURST
    counted: float = field(default_factory=time.monotonic)

    def allowed(self, rate: float) -> int:
        before, self.counted = self.counted, time.monotonic()
        self.allowance = min(BURST, self.allowance + (self.counted - before) * rate)
        return int(self.allowance)


class WebhookDispatcher:
    def __init__(self, store: Store, settings: Delivery, router: Router) -> None:
        self._store, self._settings, self._router = store, settings, router
        self._lease = settings.timeout_seconds + _LEASE_SLACK_SECONDS
        self._lanes: dict[str, _Lane] = {}
        self._held: dict[tuple[int, int], DeliveryClaim] = {}
        self._base_url, self._has_base_url = "", asyncio.Event()
        # Setting it only shortens the wait: the outbox is read either way.
        self._wake = asyncio.Event()
        self._commit_noted = False
        # Its own threads, so that a flood of alerts takes none from Terraform's requests.
        self._threads = ThreadPoolExecutor(_THREADS, "alerts")

    def link_to(self, base_url: str) -> None:
        """Nothing is sent before this is known."""
        self._base_url = base_url.rstrip("/")
        self._has_base_url.set()

    def note_commit(self) -> None:
        def look() -> None:
            self._commit_noted = False
            self._wake.set()

        if not self._commit_noted:
            self._commit_noted = True
            asyncio.get_running_loop().call_later(_COMMIT_PAUSE_SECONDS, look)

    async def run(self) -> None:
        await self._has_base_url.wait()
        sends: set[asyncio.Task[None]] = set()
        async with open_session(self._settings.timeout_seconds) as session:
            try:
                while True:
                    self._wake.clear()
                    taken: list[tuple[Destination, DeliveryClaim]] = []
                    busy = Counter(claim.destination for claim in self._held.values())
                    looking = asyncio.ensure_future(asyncio.to_thread(self._look, busy, taken))
                    try:
                        wait = await asyncio.shield(looking)
                    finally:
                        # Even at a stop or a fault, whatever was claimed must be known, to be sent or given back.
                        await asyncio.gather(looking, return_exceptions=True)
                        for destination, claim in taken:
                            self._held[claim.number, claim.attempts] = claim
                            sends.add(send := asyncio.create_task(self._deliver(session, destination, claim)))
                            send.add_done_callback(sends.discard)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(wait):
                            await self._wake.wait()
            finally:
                await self._stop(sends)

    async def _stop(self, sends: set[asyncio.Task[None]]) -> None:
        if sends:
            await asyncio.wait(sends, timeout=_STOP_SECONDS)
        for send in sends:
            send.cancel()
        await asyncio.gather(*sends, return_exceptions=True)
        unfinished, self._held = list(self._held.values()), {}
        with suppress(DriftlogError):  # Then the leases run out.
            await asyncio.to_thread(claims.hold_for, self._store, unfinished, 0)

    def _look(self, busy: Counter[str], taken: list[tuple[Destination, DeliveryClaim]]) -> float:
        """Adds to `taken` what is due, and says how long to wait for more."""
        wait = float(_POLL_SECONDS)
        head, epoch = self._store.head(), self._store.timeline.epoch
        found = read_destinations(self._store)
        kept = {name: lane for name, lane in self._lanes.items() if lane.epoch == epoch}
        self._lanes = {it.id: kept.get(it.id) or _Lane(epoch) for it in found}
        for destination in found:
            lane = self._lanes[destination.id]
            try:
                behind = self._fill_apart(destination, lane, head)
                due, next_due = self._take(destination, lane, SENDS_A_DESTINATION - busy[destination.id])
            except NotFoundError:
                continue  # It was removed just now.
            taken += [(destination, claim) for claim in due]
            wait = 0 if behind else min(wait, next_due or wait)
        return wait

    def _fill_apart(self, destination: Destination, lane: _Lane, head: int) -> bool:
        """Whether there is more to read now. An event that cannot be read stops only those who follow it."""
        if lane.next_fill > time.monotonic():
            return False
        try:
            self._fill(destination, lane, head)
        except (NotFoundError, UnavailableError):
            raise
        except Exception:
            log.exception("webhook %s cannot follow the log", destination.id)
            lane.next_fill = time.monotonic() + _SWEEP_SECONDS
        return lane.scanned < head

    def _fill(self, destination: Destination, lane: _Lane, head: int) -> None:
        if lane.scanned < head:
            lane.scanned = outbox.fill_outbox(self._store, destination, lane.epoch, lane.scanned)
        if destination.wanted.digest:
            lane.digest = queue_digest(self._store, destination, lane.digest)
        if lane.next_sweep <= time.monotonic():
            interval = destination.wanted.remind_seconds
            lane.next_sweep = time.monotonic() + min(_SWEEP_SECONDS, interval / 10 if interval else _SWEEP_SECONDS)
            forget_old(self._store, destination, self._settings)
            if interval:
                outbox.queue_reminders(self._store, destination.id)

    def _take(self, destination: Destination, lane: _Lane, free: int) -> tuple[list[DeliveryClaim], float | None]:
        if destination.disabled or free <= 0:
            return [], None
        if (paused := destination.paused_until - now_micros()) > 0:
            return [], paused / 1e6
        if rate := FORMATS[destination.wanted.format].rate:
            free = min(free, lane.allowed(rate))
            if not free:
                return [], (1 - lane.allowance) / rate
        due, next_due = claims.claim_due(self._store, destination.id, free, self._lease)
        lane.allowance -= len(due) if rate else 0
        return due, next_due

    async def _deliver(self, session: aiohttp.ClientSession, destination: Destination, claim: DeliveryClaim) -> None:
        in_thread = asyncio.get_running_loop().run_in_executor
        try:
            body = await in_thread(self._threads, self._render, destination, claim, time.monotonic())
            outcome = (
                body
                if isinstance(body, DeliveryResult)
                else await post(session, self._router, destination, claim, body)
            )
            outcome = scheduled(outcome, claim, self._settings)
            await in_thread(self._threads, claims.settle, self._store, claim, outcome)
            if outcome.status == "skipped" and (lane := self._lanes.get(destination.id)):
                lane.allowance += 1
            elif outcome.status == "failed" or (outcome.status == "pending" and claim.attempts == 1):
                fate = "failed" if outcome.status == "failed" else "will be tried again"
                log.warning("delivery %s to %s %s: %s", claim.id, destination.id, fate, outcome.words)
        except DriftlogError as error:
            log.warning("delivery %s to %s will be tried again: %s", claim.id, destination.id, error)
        except Exception:
            log.exception("delivery %s to %s will be tried again", claim.id, destination.id)
        del self._held[claim.number, claim.attempts]
        self._wake.set()

    def _render(self, destination: Destination, claim: DeliveryClaim, started: float) -> bytes | DeliveryResult:
        try:
            kind = FORMATS[destination.wanted.format]
            stack = self._store.stack_once_named(claim.stack)
            alert = kind.alert(self._store, destination.wanted, replace(claim, stack=stack.name))
            if alert is None:
                return DeliveryResult("skipped", "nothing to say")
            body = kind.body(replace(alert, stack=stack.name, first_name=stack.first_name), destination, self._base_url)
        except UnavailableError:
            raise
        except Exception as error:
            # Trying again would only hold up the stack's later alerts. The error's text may quote a value.
            return DeliveryResult("failed", f"the message cannot be made: {type(error).__name__}")
        # A send that outlasted its lease could arrive after the next message.
        if time.monotonic() - started > 1 and not claims.hold_for(self._store, [claim], self._lease):
            raise UnavailableError("its lease ran out")
        return body
