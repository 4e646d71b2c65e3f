"""Sentences that quote values. The values stay apart from the words until they are redacted."""

from dataclasses import dataclass
from typing import TypeAlias

from store.values.model import Value


@dataclass(frozen=True, slots=True)
class Quote:
    """A value, or anything made from one, inside a sentence."""

    value: Value


Text: TypeAlias = tuple[str | Quote, ...]
