"""The search index's terms: keyed hashes, so that the database holds no value even of an unmarked secret."""

import hashlib
from collections.abc import Iterator
from decimal import Decimal

from store.log.keys import Keys
from store.terraform.addresses import without_keys
from store.terraform.instance import Identity
from store.values.equality import number_text
from store.values.model import Value

MAX_TERM_LENGTH = 512  # An ARN or a URL fits; a policy or a script is nothing that anyone searches for whole.
MAX_TERMS = 2000


class Terms:
    def __init__(self, keys: Keys) -> None:
        self._hash = hashlib.blake2b(key=keys.subkey("search"), digest_size=8)
        # Stands for the values of a resource that has too many. Every search by value reads such a resource.
        self.any_value = self.of("any value", "")

    def of(self, field: str, text: str) -> int:
        keyed = self._hash.copy()
        keyed.update(f"{field}\0{text}".encode())
        return int.from_bytes(keyed.digest(), signed=True)

    def key(self, first_name: str, address: str, deposed: str = "") -> int:
        return self.of("key", f"{first_name}\0{address}\0{deposed}")

    def of_resource(self, who: Identity, value: Value) -> set[int]:
        texts = set(searchable(value))
        values = {self.of("value", text) for text in texts} if len(texts) <= MAX_TERMS else {self.any_value}
        names = (("type", who.type), ("address", without_keys(who.address)), ("provider", who.provider.split("/")[-1]))
        return {self.of(field, text) for field, text in names} | values


def searchable(value: Value) -> Iterator[str]:
    """Yield the strings and numbers that are not marked as sensitive."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from searchable(member)
    elif isinstance(value, str):
        if 0 < len(value) <= MAX_TERM_LENGTH:
            yield value
    elif isinstance(value, int | Decimal) and not isinstance(value, bool):
        yield number_text(value)
