"""Finding secrets under marks, and finding them again wherever they were copied without one."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from urllib.parse import quote, quote_plus

from store.values.equality import number_text
from store.values.model import Sensitive, Value, walk
from store.values.paths import quote as hcl_quote

# Shorter text turns up by chance, and hiding it everywhere would hide everything.
MIN_SECRET_LENGTH = 8
_FEW = 200  # Up to this many, one substring search for each beats a pass over the text.
_GO_ESCAPES = str.maketrans({"<": "\\u003c", ">": "\\u003e", "&": "\\u0026"})


def secrets_in(value: Value) -> Iterator[str]:
    """Every marked string and number that is long enough to be matched by value."""
    for part in walk(value):
        if isinstance(part, Sensitive):
            for leaf in walk(part.value):
                text = number_text(leaf) if isinstance(leaf, int | Decimal) else leaf
                if isinstance(text, str) and len(text.strip()) >= MIN_SECRET_LENGTH:
                    yield text


def _spellings(secret: str) -> set[str]:
    """The secret as `trimspace`, `jsonencode`, `urlencode`, `base64encode` and an address would write it."""
    escaped = json.dumps(secret, ensure_ascii=False)[1:-1]
    return {
        secret.strip(),
        escaped,
        escaped.translate(_GO_ESCAPES),
        hcl_quote(secret)[1:-1],
        quote(secret, safe=""),
        quote_plus(secret),
        base64.b64encode(secret.encode()).decode().rstrip("="),
    }


class SecretMatcher:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = frozenset(secrets)
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for spelling in {spelling for secret in self.secrets for spelling in _spellings(secret)}:
            self._by_start[spelling[:MIN_SECRET_LENGTH]].append(spelling)

    def found_in(self, text: str) -> bool:
        if len(text) < MIN_SECRET_LENGTH or not self._by_start:
            return False
        if len(self._by_start) <= _FEW:
            starts = {start for start in self._by_start if start in text}
        else:
            windows = (text[at : at + MIN_SECRET_LENGTH] for at in range(len(text) - MIN_SECRET_LENGTH + 1))
            starts = {window for window in windows if window in self._by_start}
        return any(spelling in text for start in starts for spelling in self._by_start[start])
