"""A finding's fields as they may be shown. The API and `driftlog explain` both redact here."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from store.values.model import Value, mark
from store.values.redaction import Redacted, Redactor
from store.values.text import Text


class Quoting(Protocol):
    """The part of a finding that holds values."""

    @property
    def before(self) -> Value: ...
    @property
    def after(self) -> Value: ...
    @property
    def explanation(self) -> Text: ...
    @property
    def fix(self) -> Text: ...
    @property
    def trail(self) -> Mapping[str, Value]: ...
    @property
    def route(self) -> Sequence[str]: ...


def shown_values(detail: Quoting, redactor: Redactor) -> dict[str, Any]:
    # Where one form of a value is secret, its other forms give it away: lower case, cut short, or spelt for a fix.
    secret = any(redactor.hides(value) for value in (detail.before, detail.after, *detail.trail.values()))

    def shown(value: Value) -> Redacted:
        return redactor.value(mark(value) if secret else value)

    return {
        "before": shown(detail.before),
        "after": shown(detail.after),
        "explanation": redactor.text(detail.explanation, hide_quotes=secret),
        "fix": redactor.text(detail.fix, hide_quotes=secret),
        "trail": {name: shown(value) for name, value in detail.trail.items()},
        "route": [redactor.address(step) for step in detail.route],
    }
