"""Which of a provider's errors may quote a secret, and how much of such an error can be published.

A provider can print any value of a resource, cut short or respelt, where no search for known secrets finds it. So an
error is shown whole only where nothing near it is sensitive, and otherwise as far as its first colon or quote.
"""

import re
from collections.abc import Callable

from store.terraform.plan import Plan
from store.terraform.schema import Schemas
from store.values.model import has_sensitive, walk
from store.values.redaction import HIDDEN
from store.values.secrets import marked_texts

MAX_ERROR_LENGTH = 1000
# The details of these hold a command's output, or values that are in no plan or state, and so carry no mark.
_PRINTS_VALUES = re.compile(r"provisioner|inconsistent|invalid (result )?object|invalid plan|external program", re.I)
_HEADLINE = re.compile(r"""[^:=("'`\[{<\n]*""")
_PIECE = 6  # So many characters of a secret in a row are taken for a copy of it.


class ErrorSecrets:
    def __init__(self, plan: Plan, schemas: Schemas, holds_secret: Callable[[str], bool], *, has_secrets: bool) -> None:
        """`has_secrets` says whether the stack has any, for an error of no planned resource may be about any value."""
        self._plan, self._schemas, self._holds_secret, self._has_secrets = plan, schemas, holds_secret, has_secrets

    def headline_in_place_of(self, address: str, summary: str, detail: str) -> str | None:
        """Return all that may be shown of the error, or None if it may be shown whole."""
        own = [it for it in self._plan.changes if it.address == address]
        values = [
            side for it in own or self._plan.changes for side in (it.before(self._schemas), it.after(self._schemas))
        ]
        text = f"{summary}: {detail}"
        copies = [it for it in walk(values) if isinstance(it, str) and self._holds_secret(it)]
        is_near_secret = has_sensitive(values) or copies or (not own and self._has_secrets)
        if (
            is_near_secret
            or _PRINTS_VALUES.search(summary)
            or any(map(self._holds_secret, (text, " ".join(text.split()))))
        ):
            return self._headline(summary, [*marked_texts(values), *copies])
        return None

    def _headline(self, summary: str, secrets: list[str]) -> str:
        start = _HEADLINE.findall(summary)[0].strip()[:MAX_ERROR_LENGTH]
        folded = start.casefold()
        pieces = {folded[at : at + _PIECE] for at in range(len(folded) - _PIECE + 1)}

        def shows(secret: str) -> bool:
            if len(secret) < _PIECE:
                return bool(secret and re.search(rf"(?<!\w){re.escape(secret)}(?!\w)", folded))
            return any(piece in secret for piece in pieces)

        # A known secret with a colon in it would be cut in two.
        is_split = self._holds_secret(summary) and not self._holds_secret(summary.removeprefix(start))
        is_unsafe = is_split or self._holds_secret(start) or any(shows(it.strip().casefold()) for it in secrets)
        return HIDDEN if not start or is_unsafe else start
