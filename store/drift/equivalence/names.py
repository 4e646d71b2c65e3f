"""Addresses and names of things: IP addresses, hosts, URLs, ARNs and links."""

import ipaddress
import re

from store.drift.equivalence.traits import AttributeTraits

HOST = re.compile(r"(?:\d+ ){0,3}(?:[\w*-]{1,63}\.){1,20}[A-Za-z][\w-]{1,62}\.?", re.ASCII)
_URL = re.compile(r"([A-Za-z][\w+.-]*)://([^/?#@\s]+)([/?#]\S*)?")
_PORTS = {"http": ":80", "https": ":443"}
_ARN = re.compile(r"arn:[\w-]+:([\w-]+):[\w-]*:(\d*):(.+)")
_API_LINK = re.compile(r"^(?:(?:https:)?//[\w.-]+\.googleapis\.com/(?:\w+/)?)?(?:(?:v\d\w*|beta|alpha)/)?(?=projects/)")
_API_URL = re.compile(r"https://(?:[\w.-]+\.(?:googleapis|amazonaws)\.com/|\S+/v\d\w*/)")
_RESOURCE_PATHS = ("projects/", "organizations/", "folders/", "billingAccounts/", "/subscriptions/", "/providers/")
_PROJECT = re.compile(r"projects/([^/]+)(/.+)?")
_DATED_IMAGE = re.compile(r"projects/([^/]+)/global/images/([a-z\d-]{1,63}-v\d{8}[a-z\d-]{0,63})")
_FAMILY = re.compile(r"(?:(?:projects/)?(?!global/|family/)([^/]+)/)?(?:global/images/)?(family/)?([a-z\d-]+)")
_ARCHITECTURES = frozenset({"arm64", "amd64", "aarch64"})
_PORT_RANGE = re.compile(r"(\d{1,5})(?:-(\d{1,5}))?", re.ASCII)
_PROTOCOLS = {"tcp": "6", "udp": "17", "icmp": "1", "icmpv6": "58", "all": "-1"}


def same_ip(remote: str, wanted: str, traits: AttributeTraits) -> bool | None:
    try:
        one, other = ipaddress.ip_interface(remote), ipaddress.ip_interface(wanted)
    except ValueError:
        return None
    # An address with no length may be the same one as with it.
    return None if one != other and one.ip == other.ip and ("/" in remote) != ("/" in wanted) else one == other


def is_range_of_size(remote: str, wanted: str, traits: AttributeTraits) -> bool:
    """Tell whether the remote range has the size asked for. `/24` asks the service to choose a range of that size."""
    return remote[remote.rfind("/") :] == wanted and "/" in wanted and bool(same_ip(remote, remote, traits))


def same_protocol(left: str, right: str, traits: AttributeTraits) -> bool | None:
    one, other = (_PROTOCOLS.get(text.lower(), text) for text in (left, right))
    return one == other if all(it.removeprefix("-").isdigit() for it in (one, other)) else None


def same_ports(left: str, right: str, traits: AttributeTraits) -> bool | None:
    one, other = _PORT_RANGE.fullmatch(left), _PORT_RANGE.fullmatch(right)
    return (one[1], one[2] or one[1]) == (other[1], other[2] or other[1]) if one and other else None


def dns_name(text: str) -> str:
    r"""Normalise a DNS name. A DNS service writes `*` as `\052`."""
    plain = re.sub(r"\\([01][0-7]{2})", lambda escape: chr(int(escape[1], 8)), text)
    # A record's data that is not a name, such as a TXT record's, keeps its case.
    is_name = HOST.fullmatch(plain) or re.fullmatch(r"[\w*@.-]+", plain)
    return plain.lower().removesuffix(".") if is_name else text


def same_url(left: str, right: str, traits: AttributeTraits) -> bool | None:
    one, other = _url(left), _url(right)
    return one == other if one and other else None


def _url(text: str) -> tuple[str, str, str] | None:
    found = _URL.fullmatch(text)
    if not found:
        return None
    scheme = found[1].lower()
    return scheme, found[2].lower().removesuffix(_PORTS.get(scheme, "")), found[3] or "/"


def same_reference(left: str, right: str, traits: AttributeTraits) -> bool | None:
    """Tell whether two references name one object.

    For an attribute that is known to name something, any path that ends in the name will do.
    """
    short, long = sorted((left, right), key=len)
    ends_in_it = "/" not in short and ":" not in short and long.endswith((f"/{short}", f":{short}"))
    return same_object(left, right, traits) or ends_in_it or None


def same_object(left: str, right: str, traits: AttributeTraits) -> bool:
    """Tell whether one text is a name or ID, and the other is plainly an ARN or a link that ends in it."""
    short, long = sorted((_API_LINK.sub("", left), _API_LINK.sub("", right)), key=len)
    if short == long or long == f"refs/heads/{short}":
        return True
    if arn := _ARN.fullmatch(long):
        return _names_arn(short, long, *arn.groups())
    if short.startswith(_RESOURCE_PATHS) and not _URL.fullmatch(long):
        # A role is the same one within a subscription and outside it.
        return short.startswith("/providers/") and long.startswith("/subscriptions/") and long.endswith(short)
    if (project := _PROJECT.fullmatch(long)) and short == f"{project[1]}/{long.rsplit('/', 1)[-1]}":
        return True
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


def resolves_to(remote: str, wanted: str, traits: AttributeTraits) -> bool:
    """Tell whether the service may have looked up the configured name and returned the other.

    The texts cannot prove it.
    """
    remote, wanted = _API_LINK.sub("", remote), _API_LINK.sub("", wanted)
    one, other = _PROJECT.fullmatch(remote), _PROJECT.fullmatch(wanted)
    # A project has a number as well as an ID.
    if one and other and one[2] == other[2] and one[1].isdigit() != other[1].isdigit():
        return True
    return _is_of_family(remote, wanted)


def _is_of_family(link: str, wanted: str) -> bool:
    """Tell whether an image belongs to a family. A family resolves to its newest build, whose name adds a date."""
    image, family = _DATED_IMAGE.fullmatch(link), _FAMILY.fullmatch(wanted)
    if not image or not family or family[1] not in (None, image[1]):
        return False
    built, asked = image[2].split("-"), family[3].split("-")
    if _ARCHITECTURES.intersection(built) != _ARCHITECTURES.intersection(asked):
        return False
    built, asked = ([it for it in name if it not in _ARCHITECTURES and it != "lts"] for name in (built, asked))
    added = [it for it in built[len(asked) :] if not it.removeprefix("v").isdigit()]
    names_a_release = bool(family[2]) or any(map(str.isdigit, asked))
    return names_a_release and built[: len(asked)] == asked and len(asked) < len(built) and len(added) <= 1


def image(text: str) -> str:
    return text.removeprefix("index.").removeprefix("docker.io/").removeprefix("library/").removesuffix(":latest")
