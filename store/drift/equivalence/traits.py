"""What an attribute's name says about how its values may be compared."""

import re
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from store.drift.providers.knowledge import ResourceFacts, guessed_words
from store.terraform.schema import Shape

_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in text.split())


def guessed(name: str) -> frozenset[str]:
    """Return one of the word lists in `generic.toml`."""
    return vocabulary(" ".join(guessed_words(name)))


_SECRET = guessed("secret")
_HOLDS_IT = guessed("holds-a-secret")
_LABELS = guessed("label")
_SCRIPT = guessed("script")
_SCRIPT_ANYWHERE = guessed_words("script-anywhere")
_OBJECT_KEY = guessed("object-key")
_PAYLOADS = guessed("payload")
_KEY_VALUES = guessed_words("key-value")
_STORES = guessed("store")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_+[A-Z0-9]+)+")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """Split a name into singular, lower-case words, so that `maxTTLSeconds` and `max_ttl_seconds` agree."""
    return tuple(word.lower().removesuffix("s") for word in _WORD.findall(name))


class AttributeTraits(msgspec.Struct, frozen=True):
    """A comparison knows these things about an attribute.

    `names` runs from the resource down, into a document's keys.
    """

    names: tuple[str, ...] = ()
    resource_type: str = ""
    provider: str = ""
    shape: Shape | None = None
    facts: ResourceFacts = msgspec.field(default_factory=ResourceFacts)
    marked: bool = False
    # The value once read back as written, so no guess may call another spelling the same.
    read_back: bool = False
    in_document: bool = False
    # Inside a policy, whose canonical form has already set aside all that its language allows.
    in_policy: bool = False

    def inside(self, name: str) -> "AttributeTraits":
        return replace(self, names=(*self.names, name))

    @property
    def _own(self) -> tuple[str, ...]:
        return words(self.names[-1]) if self.names else ()

    def named(self, choices: frozenset[str]) -> bool:
        return not choices.isdisjoint(self._own)

    def ends_in(self, choices: frozenset[str]) -> bool:
        return not choices.isdisjoint(self._own[-1:])

    def under(self, choices: frozenset[str]) -> bool:
        return any(not choices.isdisjoint(words(name)) for name in self.names)

    @property
    def secret(self) -> bool:
        return self.marked or self.ends_in(_SECRET) or (self.named(_SECRET) and self.ends_in(_HOLDS_IT))

    @property
    def label(self) -> bool:
        """Tell whether this is a tag, label or environment variable, whose text means nothing to the service."""
        if self.names == ("environment",):
            return False  # On its own it names a stage.
        return any(not _LABELS.isdisjoint(words(name.removesuffix("_all"))[-1:]) for name in self.names)

    @property
    def script(self) -> bool:
        own = f"_{'_'.join(self._own)}_"
        return self.ends_in(_SCRIPT) or any(f"_{phrase}_" in own for phrase in _SCRIPT_ANYWHERE)

    @property
    def object_key(self) -> bool:
        return self.ends_in(_OBJECT_KEY)

    @property
    def payload(self) -> bool:
        return self.named(_PAYLOADS)

    @property
    def stored_text(self) -> bool:
        """Tell whether this is an object's body, or a value in a key-value store."""
        if not self.names:
            return False
        in_map = len(self.names) > 1 and (self.names[0] in _KEY_VALUES or _VARIABLE.fullmatch(self.names[-1]))
        in_store = not _STORES.isdisjoint(words(self.resource_type)[-1:]) and AttributeTraits(self.names[:1]).payload
        return bool(in_map) or in_store

    @property
    def verbatim(self) -> bool:
        """Tell whether the service passes this text on without reading it, so that every byte counts."""
        return self.secret or self.label or self.script or self.stored_text
