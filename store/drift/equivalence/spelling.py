"""The rules under which two scalars mean the same. When in doubt they do not."""

import base64
import re
from collections.abc import Callable

from store.drift.equivalence import amounts, names
from store.drift.equivalence.traits import AttributeTraits, guessed

_Rule = Callable[[str, str, AttributeTraits], bool]

_CASELESS = re.compile(
    r"\{?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?|(?:#|0x)?[0-9a-f]{6,}|[0-9a-f]{2}(?:[:-][0-9a-f]{2})+"
    r"|/subscriptions/\S+|[\w.+:-]+@[\w.-]+|true|false",
    re.IGNORECASE,
)
_ENCODED = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{20,}={0,2}|[A-Za-z0-9+/]{6,}={1,2}")
_PEM = re.compile(r"\s*-----BEGIN [A-Z0-9 ]+-----")
_SSH_KEY = re.compile(r"((?:ssh|ecdsa|sk)-\S+ [A-Za-z0-9+/=]+)(?: [^\n]*)?\s*")
# SPF, DKIM, DMARC and the like, or the proof that one owns a domain.
_TXT_RECORD = re.compile(r"v=[A-Za-z]+\d\b|[\w.-]+[_-]verification[\w-]*=|MS=ms\d")
_QUOTED_OR_SPACE = re.compile(r"""("[^"]*"|'[^']*'|`[^`]*`)|\s+""")
_SPACE_AROUND_SIGN = re.compile(r"""("[^"]*"|'[^']*'|`[^`]*`)| ?([,;(){}=]) ?""")

_CHOICES = guessed("choice")
_HOSTS = guessed("host")
_PAYLOADS = guessed("payload")
_QUERIES = guessed("query")
_RECORDS = guessed("dns-record")


def spelling_rule(remote: str, wanted: str, traits: AttributeTraits) -> str | None:
    """The name of the rule that makes two different texts the same."""
    if _same_key_material(remote, wanted):
        return "the layout of a key or certificate"
    if traits.secret or traits.label or traits.object_key:
        # An encryption key is named, not spelled out; a CIDR is often called a prefix.
        exempt = () if traits.secret or traits.label else _KEY_RULES
        return next((name for name, rule in exempt if rule(remote, wanted, traits)), None)
    if remote.rstrip("\r\n") == wanted.rstrip("\r\n"):
        return "a trailing newline"
    if traits.script or wanted.startswith("#!"):
        return "base64 encoding" if _same_but_encoded(remote, wanted, traits) else None
    return next((name for name, rule in _RULES if rule(remote, wanted, traits)), None)


def _same_key_material(left: str, right: str) -> bool:
    if _PEM.match(left):
        return "".join(left.split()) == "".join(right.split())
    one, other = _SSH_KEY.fullmatch(left), _SSH_KEY.fullmatch(right)
    return bool(one and other and one[1] == other[1])


def _same_but_encoded(left: str, right: str, traits: AttributeTraits) -> bool:
    plain, encoded = sorted((left, right), key=len)
    return not traits.read_back and len(plain) > 3 and base64.b64encode(plain.encode()).decode() == encoded


def _same_but_for_case(left: str, right: str, traits: AttributeTraits) -> bool:
    if left.lower() != right.lower():
        return False
    if amounts.quantity(left) is not None and amounts.quantity(right) is not None:
        return False  # 500m is not 500M.
    if amounts.duration(left) is not None and amounts.quantity(right) is not None:
        return False
    if _CASELESS.fullmatch(left) or (traits.named(_HOSTS) and names.HOST.fullmatch(left)):
        return True
    if traits.ends_in(_CHOICES):
        return True
    verbatim = traits.named(_PAYLOADS | _QUERIES) or "\n" in left or "://" in left or left.startswith("/")
    return not (traits.read_back or traits.in_document or verbatim or _ENCODED.fullmatch(left))


def _same_but_for_spacing(left: str, right: str, traits: AttributeTraits) -> bool:
    if traits.named(_QUERIES):
        return _query(left) == _query(right)
    if traits.ends_in(_CHOICES) and any(character.isalpha() for character in left):
        return _squeezed(left) == _squeezed(right) and left.lower() != right.lower()
    if traits.read_back or traits.in_document:
        return False
    if "\n" in left.strip() or "\n" in right.strip():
        # Indentation may be syntax.
        return [line.rstrip() for line in left.strip().splitlines()] == [
            line.rstrip() for line in right.strip().splitlines()
        ]
    if traits.named(_PAYLOADS):
        return False
    return _spaced(left) == _spaced(right) or _is_slug_of(left, right)


def _squeezed(text: str) -> str:
    return re.sub(r"(?<=[a-z])[ _-]+|[ _]+(?=[a-z])", "", text.strip().lower())


def _is_slug_of(remote: str, wanted: str) -> bool:
    """`westeurope` for `West Europe`."""
    return wanted != wanted.lower() and " " in wanted and remote.isalnum() and remote == wanted.replace(" ", "").lower()


def _spaced(text: str) -> str:
    collapsed = _QUOTED_OR_SPACE.sub(lambda found: found[1] or " ", text.strip())
    return _SPACE_AROUND_SIGN.sub(lambda found: found[1] or found[2], collapsed)


def _query(text: str) -> str:
    if "--" in text or "#" in text or "//" in text:
        return text.strip()  # A line break ends a comment.
    return _spaced(text).removesuffix(";")


def _same_but_quoted(left: str, right: str, traits: AttributeTraits) -> bool:
    plain, quoted = sorted((left, right), key=len)
    is_record = traits.named(_RECORDS) or _TXT_RECORD.match(plain) is not None
    return is_record and quoted.replace('" "', "") == f'"{plain}"'


def _same_key_name(left: str, right: str, traits: AttributeTraits) -> bool:
    return max(left, right, key=len).startswith(("arn:aws:kms", "projects/")) and names.same_object(left, right, traits)


_KEY_RULES: tuple[tuple[str, _Rule], ...] = (
    ("the form of an IP address", names.same_ip),
    ("a name against its ID, ARN or link", _same_key_name),
)
_RULES: tuple[tuple[str, _Rule], ...] = (
    ("the form of a number", amounts.same_number),
    ("the form of a duration", amounts.same_duration),
    ("the unit of a quantity", amounts.same_quantity),
    ("the form of an instant", amounts.same_instant),
    ("the form of an IP address", names.same_ip),
    ("case", _same_but_for_case),
    ("the form of a flag", amounts.same_flag),
    ("the form of a protocol, port, MAC address or fingerprint", names.same_network_term),
    ("a trailing dot", names.same_but_for_dot),
    ("the escaping of a DNS name", names.same_but_escaped),
    ("the form of a URL", names.same_url),
    ("a trailing slash", names.same_but_for_slash),
    ("a name against its ID, ARN or link", names.same_object),
    ("case and spacing", _same_but_for_spacing),
    ("the quoting of a DNS record", _same_but_quoted),
    ("base64 encoding", _same_but_encoded),
)
