"""Link-local addresses, where a cloud's metadata service hands out credentials. No alert is sent to one."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote

# IPv4-mapped, IPv4-compatible, IPv4-translated and NAT64: each ends in the IPv4 address that it reaches.
_CARRIERS = tuple(map(ip_network, ("::ffff:0:0/96", "::/96", "::ffff:0:0:0/96", "64:ff9b::/96")))
# The metadata services of AWS and Google over IPv6, which lie outside fe80::/10.
_METADATA = frozenset(map(ip_address, ("fd00:ec2::254", "fd20:ce::254")))


def is_link_local(host: str) -> bool:
    """Of an address in any spelling. A name is not looked up."""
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
