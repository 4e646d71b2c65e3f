"""The HTTP client for alerts: it never connects to a link-local address, and a slow name holds up only itself."""

import asyncio
import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import unquote

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from store.errors import SetupError
from store.settings import Egress

LookUp = Callable[..., Sequence[Any]]

# IPv4-mapped, IPv4-compatible, IPv4-translated and NAT64: each ends in the IPv4 address that it reaches.
_CARRIERS = tuple(map(ip_network, ("::ffff:0:0/96", "::/96", "::ffff:0:0:0/96", "64:ff9b::/96")))
# The metadata services of AWS and Google over IPv6, which lie outside fe80::/10.
_METADATA = frozenset(map(ip_address, ("fd00:ec2::254", "fd20:ce::254")))


def is_link_local(host: str) -> bool:
    """A cloud's metadata service has such an address. Every spelling counts, but a name is not looked up."""
    address = _literal(host)
    if isinstance(address, IPv6Address):
        if any(address in carrier for carrier in _CARRIERS):
            address = IPv4Address(address.packed[-4:])
        else:
            address = address.sixtofour or address
    return address is not None and (address.is_link_local or address in _METADATA)


def _literal(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return IPv6Address(host.strip("[]").partition("%")[0])
    with suppress(OSError, ValueError):
        # As the resolver reads it: octal, hexadecimal, or fewer than four parts.
        return IPv4Address(socket.inet_aton(unquote(host).rstrip(".")))
    return None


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


class Router:
    """It says which way a request leaves: through the egress proxy, or directly."""

    def __init__(self, egress: Egress, look_up: LookUp = socket.getaddrinfo) -> None:
        self._egress, self._resolver = egress, Resolver(look_up)
        self.has_proxy = bool(egress.proxy)
        if egress.proxy and not _is_proxy_url(egress.proxy):
            # The URL may hold a password.
            raise SetupError("`egress.proxy` must look like http://HOST:PORT, and cannot be link-local")

    async def proxy_for(self, host: str) -> str | None:
        """The proxy makes the connection, so the host is checked here. A name that only it knows is left to it."""
        if not self.has_proxy or any(fnmatchcase(host.lower(), it.lower()) for it in self._egress.direct):
            return None
        if is_link_local(host):
            raise LinkLocalError
        with suppress(socket.gaierror):
            await self._resolver.resolve(host, family=socket.AF_UNSPEC)
        return self._egress.proxy


def _is_proxy_url(text: str) -> bool:
    try:
        url = URL(text)
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.host) and not is_link_local(url.host or "")


DIRECT = Router(Egress())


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
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the egress proxy answered {error.status}"
    known = (
        (aiohttp.ClientProxyConnectionError, "cannot connect to the egress proxy"),
        (TimeoutError, "no answer in time"),
        (aiohttp.ClientConnectorDNSError, "the name does not resolve"),
        (aiohttp.ClientConnectorCertificateError, "the certificate is not trusted"),
        (aiohttp.ClientSSLError, "TLS failed"),
        (aiohttp.ClientConnectorError, "cannot connect"),
        (aiohttp.ClientConnectionError, "the connection was dropped"),
    )
    return next((words for kind, words in known if isinstance(error, kind)), type(error).__name__)
