"""One attempt at one message, and what its answer means."""

import asyncio
import random
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from email.utils import parsedate_to_datetime

import aiohttp
from standardwebhooks import Webhook
from yarl import URL

from store.alerts.claims import DeliveryResult
from store.alerts.formats import FORMATS
from store.alerts.formats.base import Format
from store.alerts.model import TEST, DeliveryClaim, Destination
from store.alerts.network import Router, failure_words
from store.service.clock import now, now_micros
from store.settings import Delivery

MAX_RETRY_AFTER_SECONDS = 86400
_REASON_BYTES, _REASON_SECONDS = 4096, 1
_PLAIN_WORDS = re.compile(r"[A-Za-z_ .,:;'()-]{1,200}")


async def post(
    session: aiohttp.ClientSession, router: Router, destination: Destination, claim: DeliveryClaim, body: bytes
) -> DeliveryResult:
    moment, kind = now(), FORMATS[destination.wanted.format]
    signatures = (Webhook(it).sign(claim.id, moment, body.decode()) for it in destination.target.signing_secrets())
    headers = {
        "webhook-id": claim.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    try:
        # As it was given: a Teams URL is signed, and decoding its `%2F` would change it.
        url = URL(destination.wanted.url, encoded=True)
        async with asyncio.timeout(session.timeout.total):
            proxy = await router.proxy_for(url.host or "")
            async with session.post(url, data=body, headers=headers, allow_redirects=False, proxy=proxy) as reply:
                status, pause = reply.status, retry_after(reply.headers.get("Retry-After", ""))
                words = f"HTTP {status}{await _reason(reply, kind) if status >= 400 else ''}"
    except Exception as error:
        return DeliveryResult("pending", failure_words(error))
    if 200 <= status < 300:
        return DeliveryResult("delivered", words)
    if status == 410 or status in kind.refusals:
        return DeliveryResult("failed", words, gone=status == 410)
    return DeliveryResult("pending", words, pause_seconds=pause)


async def _reason(reply: aiohttp.ClientResponse, kind: Format) -> str:
    """Only plain words are shown, for an answer may quote the URL or a key."""
    body = b""
    with suppress(aiohttp.ClientError, TimeoutError):
        async with asyncio.timeout(_REASON_SECONDS):
            while len(body) < _REASON_BYTES and (chunk := await reply.content.read(_REASON_BYTES)):
                body += chunk
    said = kind.reason(body).strip()
    return f": {said}" if _PLAIN_WORDS.fullmatch(said) else ""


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
