"""A small typed client for the daemon's HTTP API."""

import gzip
import math
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from store.contract.changes import PlannedResource
from store.contract.digest import Digest
from store.contract.feed import Event
from store.contract.findings import Finding, Suppressed
from store.contract.fixes import FixReceipt, FixReport
from store.contract.stacks import Run, Stack
from store.contract.tokens import ExchangedToken
from store.errors import DriftlogError, SetupError, ThrottledError, UnauthenticatedError, UnavailableError
from store.pipeline.uploads import credentials
from store.pipeline.uploads.credentials import Identity, in_github_actions, is_jwt
from store.pipeline.uploads.trust import Trust, read_certificates

T = TypeVar("T")
Query = Mapping[str, str | int | bool | list[str] | None]

DEFAULT_URL = "http://127.0.0.1:8750"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
RETRY_WAITS = (0.5, 1.5)  # Seconds: enough for a dropped connection. The spool covers longer outages.
MAX_RETRY_AFTER = 30
TIMEOUT = httpx.Timeout(120, connect=5)  # Judging a very large plan takes a while.
PAGE_SIZE = 1000
LONG_POLL_SECONDS = 25  # Below the idle limit of common proxies.
RECONNECT_SECONDS = 1

_REFUSALS = {kind.status: kind for kind in DriftlogError.__subclasses__()}
_DECODER = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal)  # Terraform's numbers are exact.


class Client:
    """Raises the errors of `store.errors`. `UnavailableError` means that trying later may work."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        token: str | None = None,
        trust: Trust | None = None,
        identity: Identity | None = None,
    ) -> None:
        """An OIDC token, given as `token` or fetched by `identity`, is exchanged for one that outlasts an apply."""
        self.url = url.rstrip("/")
        self.trust = trust or Trust()
        self._token, self._identity = token, identity
        self._given = token
        self._exchange_at = 0 if identity or is_jwt(token or "") else math.inf
        if token and not (token.isascii() and token.isprintable()):
            raise SetupError("The token holds a character that no token has. Check DRIFTLOG_TOKEN.")
        is_local = _checked(self.url).host in LOOPBACK
        self._http = httpx.Client(
            base_url=self.url,
            verify=self.trust.verification(),
            timeout=TIMEOUT,
            trust_env=not is_local,  # A proxy cannot reach this machine's loopback.
        )

    @classmethod
    def from_environment(cls, env: Mapping[str, str] = os.environ) -> Self:
        url = daemon_url(env)
        token = env.get("DRIFTLOG_TOKEN", "").strip() or credentials.find(url, env)
        ca_file = env.get("DRIFTLOG_CA_FILE", "").strip()
        trust = Trust(read_certificates(Path(ca_file), "DRIFTLOG_CA_FILE") if ca_file else None)
        client = cls(url, token, trust, None if token else in_github_actions(url, env))
        # Now, while the OIDC token is fresh. If the daemon is away, the next request tries again.
        with suppress(UnavailableError, ThrottledError):
            client._exchange_if_due()
        return client

    @property
    def token(self) -> str | None:
        self._exchange_if_due()
        return self._token

    def _exchange_if_due(self) -> None:
        if time.time() < self._exchange_at:
            return
        headers = {"Authorization": f"Bearer {self._identity() if self._identity else self._given}"}
        request = self._http.build_request("POST", "/v1/tokens/exchange", headers=headers)
        try:
            given = convert(self._document(self._answer(request, repeatable=True)), ExchangedToken)
        except UnauthenticatedError:
            if self._identity or self._token == self._given:
                raise
            self._exchange_at = math.inf  # The job's one OIDC token has expired, and what it got may still work.
        else:
            self._token, self._exchange_at = given.token, time.time() + given.expires_in / 2

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        *,
        json: object = None,
        content: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """Send any request. Only one that is safe to repeat is retried."""
        params = {name: value for name, value in (query or {}).items() if value is not None}
        request = self._http.build_request(method, path, params=params, json=json, content=content, headers=headers)
        if token := self.token:
            request.headers["Authorization"] = f"Bearer {token}"
        return self._answer(request, repeatable=method == "GET" or "Idempotency-Key" in request.headers)

    def _answer(self, request: httpx.Request, *, repeatable: bool) -> httpx.Response:
        for wait in RETRY_WAITS if repeatable else ():
            try:
                reply = self._send(request)
            except UnavailableError as error:
                if isinstance(error.__cause__, httpx.ReadTimeout):
                    raise  # It has waited long enough.
                time.sleep(wait)
                continue
            if not _is_transient(reply):
                return self._accepted(reply)
            time.sleep(_retry_after(reply) or wait)
        return self._accepted(self._send(request))

    def upload(self, path: str, query: Query, body: bytes, key: str | None = None) -> dict[str, Any]:
        """Post a file that the tool wrote. Sending the same `key` again records nothing new."""
        headers = {"Content-Encoding": "gzip", "Idempotency-Key": key or str(uuid.uuid4())}
        content = gzip.compress(body, compresslevel=3, mtime=0)
        return self._document(self.request("POST", path, query, content=content, headers=headers))

    def get(self, path: str, query: Query | None = None) -> dict[str, Any]:
        return self._document(self.request("GET", path, query))

    def pages(self, path: str, name: str, kind: type[T], query: Query | None = None) -> Iterator[T]:
        """Yields every item of the list `name`, fetched a page at a time."""
        query = {"limit": PAGE_SIZE, **(query or {})}
        while True:
            page = self.get(path, query)
            items = convert(page.get(name), list[Any])
            yield from (convert(item, kind) for item in items)
            # The feed never ends in a null: it has caught up when its position stops moving.
            if page.get("next") in (None, query.get("after")):
                return
            query = {**query, "after": page["next"]}

    def stacks(self, stack: str | None = None, *, retired: bool = False) -> Iterator[Stack]:
        """Lists the fleet. An archived or deleted stack is listed only by its exact name, or with `retired`."""
        return self.pages("/v1/stacks", "stacks", Stack, {"stack": stack, "retired": retired or None})

    def findings(
        self,
        stack: str | None = None,
        status: str | None = None,
        min_severity: str | None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[Finding]:
        """Lists findings, the worst first. The times select those that last opened, or were resolved, between them."""
        query = {"stack": stack, "status": status, "min_severity": min_severity, **_between(since, until)}
        return self.pages("/v1/findings", "findings", Finding, query)

    def finding(self, finding_id: str) -> Finding:
        return convert(self.get(f"/v1/findings/{quote(finding_id, safe='')}"), Finding)

    def suppressed(self, stack: str | None = None) -> Iterator[Suppressed]:
        """Lists what each stack's last examined plan left out as noise."""
        return self.pages("/v1/suppressed", "suppressed", Suppressed, {"stack": stack})

    def planned_changes(self, stack: str, plan_id: str) -> Iterator[PlannedResource]:
        """Lists what a plan would do, with destroys and replacements first."""
        return self.pages(f"/v1/plans/{quote(plan_id, safe='')}/changes", "changes", PlannedResource, {"stack": stack})

    def report_fix(self, stack: str, report: FixReport) -> FixReceipt:
        """Record that a plan proved or refuted a remedy. `ConflictError` means that the finding has changed since."""
        # The daemon knows a repeat by its content. The key only tells `request` that it may retry.
        headers = {"Idempotency-Key": str(uuid.uuid4())}
        reply = self.request("POST", "/v1/fixes", {"stack": stack}, json=msgspec.to_builtins(report), headers=headers)
        return convert(self._document(reply), FixReceipt)

    def runs(
        self,
        stack: str | None = None,
        kind: str | None = None,
        digest: str | None = None,
        *,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[Run]:
        """Lists runs, the newest first. `digest` is the SHA-256 of a saved plan file."""
        query = {"stack": stack, "kind": kind, "digest": digest, **_between(since, until)}
        return self.pages("/v1/runs", "runs", Run, query)

    def digest(self, since: datetime, stack: str | None = None) -> Digest:
        """Sums up what has happened from that time until now."""
        return convert(self.get("/v1/digest", {"stack": stack, **_between(since, None)}), Digest)

    def events(self, after: int = 0, stack: str | None = None, type: str | None = None) -> Iterator[Event]:
        return self.pages("/v1/events", "events", Event, {"after": after, "stack": stack, "type": type})

    def follow(
        self,
        after: int = 0,
        stack: str | None = None,
        type: str | None = None,
        on_outage: Callable[[DriftlogError], None] = lambda error: None,
        on_rewind: Callable[[int], None] = lambda position: None,
    ) -> Iterator[Event]:
        """Yields every event after a position, once and in order, for ever. `on_outage` is called once an outage.

        If the database went back, `on_rewind` is called with the position that was reached, and the events go on from
        where the two timelines agree.
        """
        query: Query = {"stack": stack, "type": type, "limit": PAGE_SIZE, "wait": LONG_POLL_SECONDS}
        connected, told, mark = True, False, None
        while True:
            try:
                reply = self.request("GET", "/v1/events", {**query, "after": after, "mark": mark})
            except (UnavailableError, ThrottledError) as error:
                if connected:
                    on_outage(error)
                connected = False
                time.sleep(RECONNECT_SECONDS)
                continue
            connected, page, mark = True, self._document(reply), reply.headers.get("Driftlog-Mark")
            if page.get("rewound") and not told:
                on_rewind(after)
            # A position that stays past the head has no mark, and is told of once.
            told = mark is None
            yield from convert(page.get("events"), list[Event])
            after = convert(page.get("next"), int)

    def _send(self, request: httpx.Request) -> httpx.Response:
        try:
            return self._http.send(request)
        except httpx.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                advice = "If a private authority signed it, name that one's certificate in DRIFTLOG_CA_FILE."
                raise UnavailableError(f"The certificate of {self.url} is not trusted: {error}. {advice}") from error
            advice = "Is `driftlog serve` running there?"
            raise UnavailableError(f"Cannot reach the daemon at {self.url}: {error}. {advice}") from error

    def _accepted(self, reply: httpx.Response) -> httpx.Response:
        if reply.is_success:
            return reply
        try:
            detail = str(reply.json()["detail"])
        except (ValueError, KeyError, TypeError):
            advice = "" if reply.is_server_error else " Check DRIFTLOG_URL."
            detail = f"{self.url} answered {reply.status_code} {reply.reason_phrase}.{advice}"
        if reply.status_code == 401 and not self._identity:
            missing = f"There is no token for {self.url}. Set DRIFTLOG_TOKEN."
            detail = f"{detail.rstrip('.')}. Check DRIFTLOG_TOKEN." if self._token else missing
        raise (UnavailableError if reply.is_server_error else _REFUSALS.get(reply.status_code, SetupError))(detail)

    def _document(self, reply: httpx.Response) -> dict[str, Any]:
        try:
            return _DECODER.decode(reply.content)
        except msgspec.DecodeError as error:
            raise SetupError(f"{self.url} does not answer as a driftlog daemon does. Check DRIFTLOG_URL.") from error


def daemon_url(env: Mapping[str, str]) -> str:
    return env.get("DRIFTLOG_URL", "").strip() or DEFAULT_URL


def convert(document: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise SetupError(f"The daemon's reply is not one that this client knows: {error}.") from error


def _between(since: datetime | None, until: datetime | None) -> dict[str, str]:
    return {name: time.isoformat() for name, time in (("since", since), ("until", until)) if time}


def _checked(url: str) -> httpx.URL:
    problem = "The daemon's URL must look like http://HOST:PORT, with no user or query. Check DRIFTLOG_URL."
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise SetupError(problem) from error
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or parsed.query:
        raise SetupError(problem)
    return parsed


def _is_transient(reply: httpx.Response) -> bool:
    return reply.is_server_error or reply.status_code in (408, 429)


def _retry_after(reply: httpx.Response) -> int:
    seconds = reply.headers.get("Retry-After", "")
    return min(int(seconds), MAX_RETRY_AFTER) if seconds.isdecimal() else 0
