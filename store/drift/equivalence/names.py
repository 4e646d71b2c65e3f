"""Addresses and names of things: IP addresses, hosts, URLs, ARNs and links."""

import ipaddress
import re

from store.drift.equivalence.traits import AttributeTraits, guessed

HOST = re.compile(r"(?:\d+ ){0,3}(?:[\w*-]{1,63}\.){1,20}[A-Za-z][\w-]{1,62}\.?", re.ASCII)
_URL = re.compile(r"([A-Za-z][\w+.-]*)://([^/?#@\s]+)([/?#]\S*)?")
_PORTS = {"http": ":80", "https": ":443"}
_ARN = re.compile(r"arn:[\w-]+:([\w-]+):[\w-]*:(\d*):(.+)")
_API_LINK = re.compile(r"(?:https:)?//[\w.-]+\.googleapis\.com/(?:\w+/)?(?:(?:v\d\w*|beta|alpha)/)?(?=projects/)")
_API_URL = re.compile(r"https://(?:[\w.-]+\.(?:googleapis|amazonaws)\.com/|\S+/v\d\w*/)")
_RESOURCE_PATHS = ("projects/", "organizations/", "folders/", "billingAccounts/", "/subscriptions/", "/providers/")
_HEX_PAIRS = re.compile(r"[0-9a-f]{2}(?:[:.-]?[0-9a-f]{2}){5,63}")
_PORT_RANGE = re.compile(r"(\d+)-\1")
_PROTOCOLS = ({"tcp", "6"}, {"udp", "17"}, {"icmp", "1"}, {"icmpv6", "58"}, {"all", "-1"})

_NETWORK = guessed("network")
_PROTOCOL = guessed("protocol")
_PORT = guessed("port")
_IMAGE = guessed("image")
_HEX_NAMES = guessed("hex-pairs")
_MATCHED_EXACTLY = guessed("exact-url")


def same_ip(remote: str, wanted: str, traits: AttributeTraits) -> bool:
    try:
        one, other = ipaddress.ip_interface(remote), ipaddress.ip_interface(wanted)
    except ValueError:
        return False
    masked = traits.named(_NETWORK) and not traits.read_back and one.ip == one.network.network_address
    return one == other or (masked and one.network == other.network)


def same_network_term(left: str, right: str, traits: AttributeTraits) -> bool:
    left, right = left.lower(), right.lower()
    if traits.named(_PROTOCOL):
        return {left, right} in _PROTOCOLS
    if traits.named(_PORT):
        return _single_port(left) == _single_port(right)
    if traits.named(_HEX_NAMES) and _HEX_PAIRS.fullmatch(left) and _HEX_PAIRS.fullmatch(right):
        return re.sub("[:.-]", "", left) == re.sub("[:.-]", "", right)
    return False


def _single_port(text: str) -> str:
    found = _PORT_RANGE.fullmatch(text)
    return found[1] if found else text


def same_but_for_dot(left: str, right: str, traits: AttributeTraits) -> bool:
    if left.endswith(".") == right.endswith(".") or not (HOST.fullmatch(left) and HOST.fullmatch(right)):
        return False
    return left.lower().removesuffix(".") == right.lower().removesuffix(".")


def same_but_escaped(remote: str, wanted: str, traits: AttributeTraits) -> bool:
    """A DNS service writes `*` as `\\052`."""
    plain = re.sub(r"\\([01][0-7]{2})", lambda escape: chr(int(escape[1], 8)), remote)
    return plain != remote and bool(HOST.fullmatch(plain)) and plain.removesuffix(".") == wanted.removesuffix(".")


def same_url(left: str, right: str, traits: AttributeTraits) -> bool:
    if traits.named(_MATCHED_EXACTLY) and traits.read_back:
        return False
    return _url(left) is not None and _url(left) == _url(right)


def _url(text: str) -> tuple[str, str, str] | None:
    found = _URL.fullmatch(text)
    if not found:
        return None
    scheme = found[1].lower()
    return scheme, found[2].lower().removesuffix(_PORTS.get(scheme, "")), found[3] or "/"


def same_but_for_slash(left: str, right: str, traits: AttributeTraits) -> bool:
    doubtful = (
        traits.read_back or traits.in_document or traits.named(_MATCHED_EXACTLY) or left.startswith(("s3:", "gs:"))
    )
    return not doubtful and left.removesuffix("/") == right.removesuffix("/") != ""


def same_object(left: str, right: str, traits: AttributeTraits) -> bool:
    """A name or ID against the ARN or link that ends in it."""
    if traits.named(_IMAGE) and not left.startswith("https:") and _image(left) == _image(right):
        return True
    short, long = sorted((_API_LINK.sub("", left, 1), _API_LINK.sub("", right, 1)), key=len)
    if short == long or long == f"refs/heads/{short}":
        return True
    if arn := _ARN.fullmatch(long):
        return _names_arn(short, long, *arn.groups())
    if short.startswith(_RESOURCE_PATHS) and not _URL.fullmatch(long):
        # A role is the same one within a subscription and outside it.
        return short.startswith("/providers/") and long.startswith("/subscriptions/") and long.endswith(short)
    linked = long.startswith(_RESOURCE_PATHS) or (_API_URL.match(long) is not None and not short.startswith("/"))
    return linked and bool(short) and long.endswith(f"/{short.removeprefix('/')}") and "://" not in short


def _names_arn(short: str, arn: str, service: str, account: str, resource: str) -> bool:
    if short.startswith("arn:"):
        return service == "logs" and arn == f"{short}:*"
    if resource == "root":
        return short == account
    named = re.split("[/:]", resource, maxsplit=1)[-1]
    if service == "secretsmanager":
        named = named[: -len("-XXXXXX")]
    return short in (resource, named) or (service in ("iam", "ecs") and short == resource.rsplit("/", 1)[-1])


def _image(text: str) -> str:
    return text.removeprefix("index.").removeprefix("docker.io/").removeprefix("library/").removesuffix(":latest")
