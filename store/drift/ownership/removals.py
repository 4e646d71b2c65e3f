"""What recent applies, of this stack and of others, took out of the resources that they updated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from store.drift.changes.paths import differences, shape_at
from store.drift.ownership.index import IndexedResource, terms
from store.drift.ownership.parts import surplus
from store.terraform.schema import Shape
from store.values.model import Value
from store.values.paths import Path

_CANDIDATES = 200

# A resource as it was, what the apply made of it, and its schema.
Update = tuple[IndexedResource, Value, Shape | None]
Removal = tuple[IndexedResource, Path, Value]


class Removals:
    def __init__(self, updates: Iterable[Update]) -> None:
        self._by_term: dict[str, list[Removal]] = defaultdict(list)
        for resource, written, shape in updates:
            for it in differences(resource.value, written, shape):
                for part in surplus(it.before, it.after, shape_at(shape, it.path)) if it.path else ():
                    for term in resource.names | set(terms(part)):
                        self._by_term[term].append((resource, it.path, part))

    def near(self, victim: IndexedResource) -> Iterator[Removal]:
        """Yield the removals that share a value with a resource, the rarest value first."""
        shared = self._by_term.keys() & victim.terms if self._by_term else ()
        lists = sorted((self._by_term[term] for term in sorted(shared)), key=len)
        return islice(chain.from_iterable(lists), _CANDIDATES)
