"""An OIDC issuer's signing keys: found by discovery, cached, and fetched again at a bounded rate."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import httpx
import msgspec

from store.alerts.network import DIRECT, Router
from store.errors import ThrottledError, UnauthenticatedError, UnavailableError
from store.pipeline.uploads.client import LOOPBACK

log = logging.getLogger(__name__)

FRESH_SECONDS = 600
# How long known keys still serve while the issuer is away.
STALE_SECONDS = 86400
# Shorter than Terraform's retries, so that a token under a new key gets in.
REFETCH_SECONDS = 3
FETCH_SECONDS = 5
MAX_DOCUMENT_BYTES = 2**20

FETCH_FAILURES = (httpx.HTTPError, OSError, ValueError, RecursionError, msgspec.DecodeError)

Key = dict[str, Any]


class Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str
    # An issuer that only signs tokens for CI jobs has neither.
    authorization_endpoint: str = ""
    token_endpoint: str = ""
    token_endpoint_auth_methods_supported: list[str] = []


class _KeySet(msgspec.Struct):
    keys: list[Key]


def is_protected(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        return False
    return bool(parsed.host) and (parsed.scheme == "https" or (parsed.scheme == "http" and parsed.host in LOOPBACK))


class IssuerKeys:
    def __init__(self, issuer: str, clock: Callable[[], float] = time.monotonic, router: Router = DIRECT) -> None:
        self._issuer, self._clock, self._router = issuer, clock, router
        self._keys: list[Key] = []
        self._fetched = self._tried = -math.inf
        self._fetching = asyncio.Lock()

    async def find(self, key_id: str | None) -> list[Key]:
        asked = self._clock()
        known = self._known(key_id)
        if known and (asked - self._fetched < FRESH_SECONDS or self._fetching.locked()):
            return known
        async with self._fetching:
            if self._clock() - self._tried >= REFETCH_SECONDS:
                await self._refresh()
        if known := self._known(key_id):
            return known
        if self._tried > self._fetched:
            raise UnavailableError(
                f"the keys of the issuer {self._issuer} cannot be fetched. The daemon's log says why"
            )
        if self._fetched < asked:
            raise ThrottledError("this OIDC token's key is not known, and the issuer was asked a moment ago. Try again")
        raise UnauthenticatedError("this OIDC token is signed with a key that its issuer does not list")

    def _known(self, key_id: str | None) -> list[Key]:
        if self._clock() - self._fetched > STALE_SECONDS:
            return []
        return [key for key in self._keys if key_id in (None, key.get("kid")) and key.get("use", "sig") == "sig"]

    async def _refresh(self) -> None:
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                self._keys = await self._fetch()
            self._fetched = self._tried = self._clock()
        except FETCH_FAILURES as error:
            log.warning("cannot fetch the keys of %s: %s", self._issuer, str(error) or type(error).__name__)
            self._tried = self._clock()

    async def _fetch(self) -> list[Key]:
        found = await discover(self._issuer, self._router)
        return msgspec.json.decode(await fetch(found.jwks_uri, self._router), type=_KeySet).keys


async def discover(issuer: str, router: Router) -> Discovery:
    body = await fetch(f"{issuer.rstrip('/')}/.well-known/openid-configuration", router)
    found = msgspec.json.decode(body, type=Discovery)
    if found.issuer != issuer:
        raise ValueError(f"it calls itself {found.issuer!r}")
    is_local = httpx.URL(issuer).host in LOOPBACK
    if not is_protected(found.jwks_uri) or not (is_local or found.jwks_uri.startswith("https://")):
        raise ValueError("its jwks_uri is not an https URL")
    return found


async def _way_to(url: str, router: Router) -> dict[str, Any]:
    """Return the options of an HTTP client for this URL. With no egress proxy, the usual variables count."""
    host = httpx.URL(url).host
    if not router.has_proxy:
        return {"trust_env": host not in LOOPBACK}
    # A transport of our own keeps those variables out, and still reads SSL_CERT_FILE.
    return {"transport": httpx.AsyncHTTPTransport(proxy=await router.proxy_for(host))}


async def fetch(url: str, router: Router, form: str | None = None, headers: Mapping[str, str] = {}) -> bytes:
    body, method = b"", "GET" if form is None else "POST"
    client = httpx.AsyncClient(headers={"Accept-Encoding": "identity"}, **await _way_to(url, router))
    async with client as http, http.stream(method, url, content=form, headers=headers) as reply:
        if not reply.is_success:
            raise ValueError(f"{url} answered {reply.status_code}")
        async for chunk in reply.aiter_raw():
            if len(body := body + chunk) > MAX_DOCUMENT_BYTES:
                raise ValueError(f"{url} is larger than the limit of {MAX_DOCUMENT_BYTES // 2**20} MB")
    return body
