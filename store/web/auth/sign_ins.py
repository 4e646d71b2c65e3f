"""Counting failed sign-ins by the client's address."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from store.errors import SetupError

WINDOW_SECONDS = 60
MAX_ADDRESSES = 10_000
_IPV6_SUBSCRIBER = 64  # One client has a whole network of this size to choose from.


class SignIns:
    def __init__(self, limit: int, proxies: Iterable[str], clock: Callable[[], float] = time.monotonic) -> None:
        self.limit, self._clock = limit, clock
        try:
            self._proxies = [ip_network(proxy, strict=False) for proxy in proxies]
        except ValueError as error:
            raise SetupError(f"`trusted_proxies` takes addresses and networks, such as 10.0.0.0/8: {error}") from None
        # When each address's window began, and its failures since. The oldest comes first.
        self._failures: OrderedDict[str, tuple[float, int]] = OrderedDict()

    def client(self, peer: str | None, forwarded: Sequence[str]) -> str:
        """Return the nearest address that is not a trusted proxy. The client could have forged any before it."""
        address, hops = _parsed(peer or ""), ",".join(forwarded).split(",")
        while address and hops and any(address in proxy for proxy in self._proxies):
            if (earlier := _parsed(hops.pop())) is None:
                break
            address = earlier
        if isinstance(address, IPv6Address):
            return str(ip_network((int(address).to_bytes(16), _IPV6_SUBSCRIBER), strict=False))
        return str(address or "an unknown address")

    def fail(self, client: str) -> bool:
        """Count a failure, and say whether it is past the limit."""
        now = self._clock()
        since, count = self._failures.get(client, (now, 0))
        if now - since >= WINDOW_SECONDS:
            since, count = now, 0
            self._failures.move_to_end(client)
        self._failures[client] = since, count + 1
        if len(self._failures) > MAX_ADDRESSES:
            self._failures.popitem(last=False)
        return count >= self.limit


def _parsed(hop: str) -> IPv4Address | IPv6Address | None:
    hop = hop.strip()
    if hop.startswith("[") or hop.count(":") == 1:  # Some proxies add the port.
        hop = hop[1:].partition("]")[0] if hop.startswith("[") else hop.partition(":")[0]
    try:
        address = ip_address(hop)
    except ValueError:
        return None
    return address.ipv4_mapped or address if isinstance(address, IPv6Address) else address
