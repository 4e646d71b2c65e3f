"""Sending what the outbox holds: at least once, and in order for each stack and destination."""

import asyncio
import logging
import random
from collections import Counter
from contextlib import suppress

import aiohttp
from standardwebhooks import Webhook

from store.alerts.message import standard_body
from store.errors import DriftlogError
from store.service import outbox
from store.service.clock import now, now_micros
from store.service.destinations import Destination, read_destinations
from store.service.store import Store
from store.settings import Delivery

log = logging.getLogger(__name__)

SENDS_A_DESTINATION = 8
MAX_RETRY_SECONDS = 3600
_POLL_SECONDS = 1
_LEASE_SLACK_SECONDS = 5


class Courier:
    def __init__(self, store: Store, settings: Delivery) -> None:
        self._store, self._settings = store, settings
        self._sending = Counter[str]()
        # Setting it only shortens the wait: the outbox is read either way.
        self.wake = asyncio.Event()

    async def run(self) -> None:
        timeout = aiohttp.ClientTimeout(total=self._settings.timeout_seconds)
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as session, asyncio.TaskGroup() as sends:
            while True:
                self.wake.clear()
                claims, wait = await asyncio.to_thread(self._claim)
                for destination, claim in claims:
                    self._sending[destination.id] += 1
                    sends.create_task(self._deliver(session, destination, claim))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.wake.wait(), wait)

    def _claim(self) -> tuple[list[tuple[Destination, outbox.Claim]], float]:
        claims: list[tuple[Destination, outbox.Claim]] = []
        wait, lease = float(_POLL_SECONDS), self._settings.timeout_seconds + _LEASE_SLACK_SECONDS
        for destination in read_destinations(self._store):
            if outbox.fill_outbox(self._store, destination):
                wait = 0
            free = SENDS_A_DESTINATION - self._sending[destination.id]
            taken, next_due = outbox.claim_due(self._store, destination.id, free, lease)
            claims += [(destination, claim) for claim in taken]
            wait = min(wait, next_due or wait)
        return claims, wait

    async def _deliver(self, session: aiohttp.ClientSession, destination: Destination, claim: outbox.Claim) -> None:
        try:
            delivered, outcome = await self._send(session, destination, claim)
            expired = now_micros(-self._settings.give_up_seconds) > claim.created
            status = "delivered" if delivered else "failed" if expired else "pending"
            await asyncio.to_thread(outbox.settle, self._store, claim, status, outcome, self._backoff(claim))
        except DriftlogError as error:
            log.warning("delivery %s will be tried again: %s", claim.id, error)
        finally:
            self._sending[destination.id] -= 1
            self.wake.set()

    async def _send(
        self, session: aiohttp.ClientSession, destination: Destination, claim: outbox.Claim
    ) -> tuple[bool, str]:
        body, moment = await asyncio.to_thread(standard_body, self._store, claim), now()
        headers = {
            "Content-Type": "application/json",
            "webhook-id": claim.id,
            "webhook-timestamp": str(int(moment.timestamp())),
            "webhook-signature": Webhook(destination.target.secret).sign(claim.id, moment, body.decode()),
        }
        try:
            url = destination.target.wanted.url
            async with session.post(url, data=body, headers=headers, allow_redirects=False) as reply:
                return 200 <= reply.status < 300, f"HTTP {reply.status}"
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            # The error's own text may hold the URL.
            return False, type(error).__name__

    def _backoff(self, claim: outbox.Claim) -> float:
        doubled = self._settings.first_retry_seconds * 2.0 ** min(claim.attempts - 1, 40)
        return min(doubled, MAX_RETRY_SECONDS) * random.uniform(0.5, 1)
