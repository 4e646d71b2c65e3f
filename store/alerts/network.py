"""The HTTP client for alerts: it never connects to a link-local address, and a slow name holds up only itself."""

import asyncio
import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult

from store.alerts.link_local import is_link_local

LookUp = Callable[..., Sequence[Any]]


class LinkLocalError(OSError):
    pass


class Resolver(AbstractResolver):
    """A thread for each look-up, of which aiohttp runs one a name. In a shared pool, hung ones would starve others."""

    def __init__(self, look_up: LookUp = socket.getaddrinfo) -> None:
        self._look_up = look_up

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        answer = Future[Sequence[Any]]()
        answer.set_running_or_notify_cancel()

        def ask() -> None:
            try:
                answer.set_result(self._look_up(host, port, family, socket.SOCK_STREAM))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=ask, name="resolver", daemon=True).start()
        found = await asyncio.wrap_future(answer)
        if any(is_link_local(address[0]) for *_, address in found):
            raise LinkLocalError
        flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
        return [
            ResolveResult(hostname=host, host=address[0], port=address[1], family=kind, proto=proto, flags=flags)
            for kind, _, proto, _, address in found
        ]

    async def close(self) -> None:
        """It holds nothing."""


def guarded_socket(info: aiohttp.AddrInfoType) -> socket.socket:
    """Every connection starts here, with the very address that it will use, be it resolved or literal."""
    family, kind, proto, _, address = info
    if is_link_local(str(address[0])):
        raise LinkLocalError
    return socket.socket(family, kind, proto)


def open_session(timeout_seconds: float, look_up: LookUp = socket.getaddrinfo) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, resolver=Resolver(look_up), socket_factory=guarded_socket),
        timeout=aiohttp.ClientTimeout(total=timeout_seconds),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "driftlog", "Content-Type": "application/json"},
    )


def failure_words(error: Exception) -> str:
    """Never the error's own text, which may hold the URL."""
    if isinstance(getattr(error, "os_error", error), LinkLocalError):
        return "refused: the address is link-local"
    known = (
        (TimeoutError, "no answer in time"),
        (aiohttp.ClientConnectorDNSError, "the name does not resolve"),
        (aiohttp.ClientConnectorCertificateError, "the certificate is not trusted"),
        (aiohttp.ClientSSLError, "TLS failed"),
        (aiohttp.ClientConnectorError, "cannot connect"),
        (aiohttp.ClientConnectionError, "the connection was dropped"),
    )
    return next((words for kind, words in known if isinstance(error, kind)), type(error).__name__)
