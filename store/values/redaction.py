"""Hides the secrets in a value. Nothing is shown without passing through here."""

import hmac
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, NewType

import msgspec

from store.values.equality import canonical, number_text
from store.values.model import ABSENT, Sensitive, Unknown, Value, bare, walk
from store.values.paths import quote
from store.values.secrets import SecretMatcher
from store.values.text import ForeignName, Part, Text

# JSON-ready, with nothing secret left in it.
Redacted = NewType("Redacted", object)

HIDDEN = "(sensitive)"
ELSEWHERE = "a resource in a stack that you may not read"
MAX_QUOTE_LENGTH = 300
_REMEMBERED = 4096
_QUOTED_KEY = re.compile(r'\["((?:[^"\\]|\\.)*)"\]')


class Redactor:
    """A redactor hides what is marked as sensitive, and whatever holds a known secret."""

    def __init__(
        self, fingerprint_key: bytes, secrets: SecretMatcher, sees: Callable[[str], bool] = lambda stack: False
    ) -> None:
        """`sees` says which other stacks the reader may be told of."""
        self.sees = sees
        self._key = fingerprint_key
        self.secrets = secrets
        # Keys and many values come again in each resource of a reply.
        self._holds_secret = lru_cache(_REMEMBERED)(secrets.found_in) if len(secrets) else secrets.found_in

    def fingerprint(self, value: Value) -> str:
        return hmac.digest(self._key, canonical(value).encode(), "sha256")[:8].hex()

    def hides(self, value: Value) -> bool:
        """Tell whether the value is hidden as a whole."""
        if isinstance(value, Sensitive):
            return not isinstance(bare(value), Unknown)
        if isinstance(value, (int, Decimal)):
            value = number_text(value)
        return isinstance(value, str) and self._holds_secret(value)

    def hides_together(self, forms: Iterable[Value]) -> bool:
        """Tell whether all these forms of one value, such as before and after, must be hidden whole.

        A service may cut a secret short or respell it past finding. So where one form has a secret that another lacks,
        at any depth, what the other has in its place is taken for that secret.
        """
        forms = list(forms)
        if any(map(self.hides, forms)):
            return True
        if not any(isinstance(form, (dict, list, Sensitive)) for form in forms):
            return False
        filled = (form for form in forms if form and form is not ABSENT and not isinstance(bare(form), Unknown))
        return len({self._hidden_parts(form) for form in filled}) > 1

    def _hidden_parts(self, value: Value) -> frozenset[str]:
        parts = (it for part in walk(value) for it in (part if isinstance(part, dict) else [part]))
        return frozenset(canonical(bare(part)) for part in parts if self.hides(part))

    def value(self, value: Value) -> Redacted:
        if value is None or (type(value) is str and not self._holds_secret(value)):
            return Redacted(value)
        if self.hides(value):
            return Redacted({"sensitive": True, "fingerprint": self.fingerprint(value)})
        value = bare(value)
        if isinstance(value, dict):
            return Redacted({self._map_key(key): self.value(member) for key, member in value.items()})
        if isinstance(value, list):
            return Redacted([self.value(member) for member in value])
        if isinstance(value, Unknown):
            return Redacted({"unknown": True})
        return Redacted({"absent": True} if value is ABSENT else value)

    def attributes(self, attributes: Value) -> Redacted:
        """Redact a resource's values. Its attribute names come from the provider, and so are never secret."""
        if isinstance(attributes, dict):
            return Redacted({name: self.value(member) for name, member in attributes.items()})
        return self.value(attributes)

    def address(self, text: str) -> str:
        """Redact an address or a path, or words that hold some. Only their quoted keys can come from values."""
        return _QUOTED_KEY.sub(lambda key: f'["{self._map_key(key[1])}"]', text) if '["' in text else text

    def text(self, text: Text, *, hide_quotes: bool = False) -> str:
        return "".join([it if type(it) is str and '["' not in it else self._part(it, hide_quotes) for it in text])

    def _part(self, part: Part, hide_quotes: bool) -> str:
        if isinstance(part, ForeignName):
            stack, address = part.reveal()
            return f"{stack}:{self.address(address)}" if self.sees(stack) else ELSEWHERE
        if isinstance(part, str):
            return self.address(part)
        shown = HIDDEN if hide_quotes else display(self.value(part.value))
        return shown if len(shown) <= MAX_QUOTE_LENGTH else shown[: MAX_QUOTE_LENGTH - 1] + "…"

    def _map_key(self, key: str) -> str:
        return f"(sensitive {self.fingerprint(key)[:8]})" if self._holds_secret(key) else key


def hides_secret(shown: dict[str, Any]) -> bool:
    """Tell whether a redacted object stands for a secret, or has one as a key. Its members are not searched."""
    return shown.keys() == {"sensitive", "fingerprint"} or any(key.startswith("(sensitive ") for key in shown)


def display(shown: Any, *, fingerprints: bool = False) -> str:
    """Write a redacted value on one line, as HCL would."""
    inner = partial(display, fingerprints=fingerprints)
    if isinstance(shown, dict):
        if shown.get("sensitive") is True and shown.keys() == {"sensitive", "fingerprint"}:
            return f"(sensitive {str(shown['fingerprint'])[:8]})" if fingerprints else HIDDEN
        if len(shown) == 1 and (shown.get("unknown") is True or shown.get("absent") is True):
            return "(known after apply)" if "unknown" in shown else "(absent)"
        members = (f"{key if key.isidentifier() else quote(key)} = {inner(member)}" for key, member in shown.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(shown, list):
        return "[" + ", ".join(map(inner, shown)) + "]"
    if isinstance(shown, str):
        return quote(shown)
    return number_text(shown) if isinstance(shown, Decimal) else msgspec.json.encode(shown).decode()
