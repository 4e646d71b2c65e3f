"""Sentences that quote values and name other stacks. Both stay apart from the words until they are redacted."""

from dataclasses import dataclass
from typing import TypeAlias

import msgspec

from store.values.model import Value


class Quote(msgspec.Struct, frozen=True):
    """A quote is a value, or anything made from one, inside a sentence."""

    value: Value


@dataclass(frozen=True, slots=True, repr=False)
class ForeignName:
    """This names a resource in another stack. Only a `Redactor` puts it into words, for it knows who reads them."""

    _stack: str
    _address: str

    def __str__(self) -> str:
        raise TypeError("the name of another stack's resource must be a part of its own in a Text")

    def reveal(self) -> tuple[str, str]:
        """Return the stack and the address, for storing and for redacting. No rule calls this."""
        return self._stack, self._address


# The address of one of the stack's own resources, or the name of another stack's.
ResourceName: TypeAlias = str | ForeignName
Part: TypeAlias = str | Quote | ForeignName
Text: TypeAlias = tuple[Part, ...]
