"""Guesses which comparers to try from the name and the values, where no provider file says."""

import re
from collections.abc import Iterator

from store.drift.equivalence import amounts, names, spelling
from store.drift.equivalence.comparers import COMPARERS, Comparer
from store.drift.equivalence.traits import AttributeTraits, guessed
from store.drift.providers.knowledge import guessed_words
from store.values.equality import canonical
from store.values.model import Value

_NOT_NUMBERS = guessed("not-a-number")
_VERSIONS = guessed("version")
_TIMES = guessed("time")
_SIZES = guessed("size")
_MODES = guessed("file-mode")
_PROTOCOLS = guessed("protocol")
_PORTS = guessed("port")
_IMAGES = guessed("image")
_HEX_NAMES = guessed("hex-pairs")
_EXACT_URLS = guessed("exact-url")
_CHOICES = guessed("choice")
_HOSTS = guessed("host")
_QUERIES = guessed("query")
_RECORDS = guessed("dns-record")
_PRECEDENCE = guessed("ordered")
_RANKS = guessed("rank")
_SETS = guessed("set")
_EVENT_PATTERNS = guessed_words("event-pattern")

# UUIDs, hexadecimal, Azure's resource IDs, mail addresses and flags have no case wherever they are.
_CASELESS = re.compile(
    r"\{?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?|(?:#|0x)?[0-9a-f]{6,}|[0-9a-f]{2}(?:[:.-]?[0-9a-f]{2})+"
    r"|/subscriptions/\S+|[\w.+:-]+@[\w.-]+|true|false",
    re.IGNORECASE,
)
# Paths, qualified identifiers, expressions and generated keys have case.
_HAS_CASE = re.compile(r"[\n/:=]|^(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+]{20,}$")
_HEX_PAIRS = re.compile(r"[0-9a-f]{2}(?:[:.-]?[0-9a-f]{2}){5,63}", re.IGNORECASE)
# SPF, DKIM, DMARC and the like, or the proof that one owns a domain.
_TXT_RECORD = re.compile(r'"?(?:v=[A-Za-z]+\d\b|[\w.-]{1,99}[_-]verification[\w-]*=|MS=ms\d)')

# Narrower than any comparer that an entry can name, because nothing says what the attribute holds.
_FILE_MODE = Comparer(COMPARERS["number"].rule, form=lambda text: text.lstrip("0"))
_SEPARATORS = Comparer("the form of a MAC address or fingerprint", form=lambda text: re.sub("[:.-]", "", text.lower()))
_LINE_ENDS = Comparer(COMPARERS["whitespace"].rule, form=spelling.trimmed_lines)
_SPACING = Comparer(COMPARERS["whitespace"].rule, form=spelling.spaced)
_LINK = Comparer(
    COMPARERS["reference"].rule, test=lambda *given: names.same_object(*given) or None, probably=names.resolves_to
)


def comparers_to_try(remote: str, wanted: str, traits: AttributeTraits) -> Iterator[Comparer]:
    if traits.verbatim or wanted.startswith("#!"):
        # A script that comes back encoded has the same bytes.
        yield from [COMPARERS["base64"]] if traits.script and not traits.secret else []
        return
    yield from (COMPARERS["key-material"], COMPARERS["ip"])
    if traits.object_key:
        # An encryption key is named, not spelled out; a CIDR is often called a prefix.
        yield from [_LINK] if max(remote, wanted, key=len).startswith(("arn:aws:kms", "projects/")) else []
        return
    yield COMPARERS["trailing-newline"]
    yield from _for_amounts(remote, wanted, traits)
    if _has_no_case(remote, wanted, traits):
        yield COMPARERS["caseless"]
    yield from _for_names(remote, wanted, traits)
    yield from _for_layout(remote, wanted, traits)


def _for_amounts(remote: str, wanted: str, traits: AttributeTraits) -> Iterator[Comparer]:
    if traits.named(_MODES) and remote.isdigit() and wanted.isdigit():
        yield _FILE_MODE
    if traits.ends_in(_VERSIONS):
        yield COMPARERS["version"]
    # A document has numbers and flags of its own, so one that it quotes is text.
    if not traits.in_document:
        yield from [] if traits.ends_in(_NOT_NUMBERS) else [COMPARERS["number"]]
        yield COMPARERS["flag"]
    if traits.named(_TIMES) or not traits.named(_SIZES):
        yield COMPARERS["duration"]
    if not traits.named(_TIMES) and None in (amounts.number(remote), amounts.number(wanted)):
        yield COMPARERS["quantity"]
    yield COMPARERS["instant"]


def _has_no_case(remote: str, wanted: str, traits: AttributeTraits) -> bool:
    if remote.lower() != wanted.lower():
        return False
    if amounts.quantity(wanted) is not None and (amounts.quantity(remote) or amounts.duration(remote)) is not None:
        return False  # 500m is not 500M.
    if _CASELESS.fullmatch(remote) or (traits.named(_HOSTS) and names.HOST.fullmatch(remote)):
        return True
    if traits.ends_in(_CHOICES):
        return True
    return not (traits.in_document or traits.payload or traits.named(_QUERIES) or _HAS_CASE.search(remote))


def _for_names(remote: str, wanted: str, traits: AttributeTraits) -> Iterator[Comparer]:
    for words, name in ((_PROTOCOLS, "protocol"), (_PORTS, "port-range"), (_IMAGES, "image")):
        if traits.named(words):
            yield COMPARERS[name]
    if traits.named(_HEX_NAMES) and _HEX_PAIRS.fullmatch(remote) and _HEX_PAIRS.fullmatch(wanted):
        yield _SEPARATORS
    # A file's name looks like a host's, so a difference of case alone is not enough.
    if remote.lower() != wanted.lower() and names.HOST.fullmatch(wanted):
        yield COMPARERS["dns-name"]
    yield _LINK
    if not traits.named(_EXACT_URLS):
        yield COMPARERS["url"]
        if not traits.in_document and not remote.startswith(("s3:", "gs:")):
            yield COMPARERS["trailing-slash"]


def _for_layout(remote: str, wanted: str, traits: AttributeTraits) -> Iterator[Comparer]:
    if '"' in (remote[:1], wanted[:1]) and (traits.named(_RECORDS) or _TXT_RECORD.match(wanted)):
        yield COMPARERS["txt-record"]
    yield from (COMPARERS["base64"], COMPARERS["xml"])
    if traits.named(_QUERIES):
        yield COMPARERS["query"]
    elif traits.ends_in(_CHOICES) and any(map(str.isalpha, remote)):
        yield from [COMPARERS["location"]] if remote.lower() != wanted.lower() else []
    elif traits.in_document:
        return
    elif "\n" in remote.strip() or "\n" in wanted.strip():
        yield _LINE_ENDS
    elif not traits.payload:
        yield _SPACING
        # `westeurope` for `West Europe`.
        if " " in wanted and not wanted.islower() and remote.isalnum() and remote.islower():
            yield COMPARERS["location"]
    if "," in remote and not (traits.payload or traits.under(_PRECEDENCE) or traits.named(_QUERIES)):
        yield COMPARERS["comma-list"]


def is_event_pattern(traits: AttributeTraits) -> bool:
    return any(name in _EVENT_PATTERNS for name in traits.names[-1:])


def are_ranked(elements: list[Value]) -> bool:
    """Tell whether each element states its own priority, so that its position in the list does not matter."""
    return all(
        isinstance(element, dict)
        and any(AttributeTraits((name,)).ends_in(_RANKS) and element[name] for name in element)
        for element in elements
    )


def order_counts(elements: list[Value], traits: AttributeTraits) -> bool:
    if are_ranked(elements):
        return False
    if traits.named(_PRECEDENCE) or traits.script or _repeat_a_name(elements):
        return True
    return traits.in_document and not traits.ends_in(_SETS)


def _repeat_a_name(elements: list[Value]) -> bool:
    """Tell whether two settings share a name. The later one then wins, so their order matters."""
    given = [canonical(it.get("name") or it.get("key")) for it in elements if isinstance(it, dict) and "value" in it]
    return len(set(given)) < len(given)
