"""One attempt at one message, and what its answer means."""

import random
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from email.utils import parsedate_to_datetime

import aiohttp
from standardwebhooks import Webhook
from yarl import URL

from store.alerts.claims import DeliveryResult
from store.alerts.formats import FORMATS
from store.alerts.model import TEST, DeliveryClaim, Destination
from store.alerts.network import failure_words
from store.service.clock import now, now_micros
from store.settings import Delivery

MAX_RETRY_AFTER_SECONDS = 86400


async def post(
    session: aiohttp.ClientSession, destination: Destination, claim: DeliveryClaim, body: bytes
) -> DeliveryResult:
    moment = now()
    signatures = (Webhook(it).sign(claim.id, moment, body.decode()) for it in destination.target.signing_secrets())
    headers = {
        "webhook-id": claim.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    try:
        # As it was given: a Teams URL is signed, and decoding its `%2F` would change it.
        url = URL(destination.wanted.url, encoded=True)
        async with session.post(url, data=body, headers=headers, allow_redirects=False) as reply:
            status, pause = reply.status, retry_after(reply.headers.get("Retry-After", ""))
    except Exception as error:
        return DeliveryResult("pending", failure_words(error))
    if 200 <= status < 300:
        return DeliveryResult("delivered", f"HTTP {status}")
    if status == 410 or status in FORMATS[destination.wanted.format].refusals:
        return DeliveryResult("failed", f"HTTP {status}", gone=status == 410)
    return DeliveryResult("pending", f"HTTP {status}", pause_seconds=pause)


def scheduled(outcome: DeliveryResult, claim: DeliveryClaim, settings: Delivery) -> DeliveryResult:
    """A failed attempt gets the time of its next, or is the last."""
    if outcome.status != "pending":
        return outcome
    if claim.type == TEST or now_micros(-settings.give_up_seconds) > claim.created:
        return replace(outcome, status="failed")
    doubled = settings.first_retry_seconds * 2.0 ** min(claim.attempts - 1, 40)
    backoff = min(doubled, settings.longest_retry_seconds) * random.uniform(0.5, 1)
    return replace(outcome, retry_seconds=max(backoff, outcome.pause_seconds))


def retry_after(header: str) -> float:
    """Seconds or a date. Anything else asks for nothing."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if header.strip().replace(".", "", 1).isdecimal():
            seconds = float(header)
        else:
            until = parsedate_to_datetime(header)
            seconds = (until.replace(tzinfo=until.tzinfo or UTC) - now()).total_seconds()
    return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)
