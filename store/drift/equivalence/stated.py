"""What the provider files say of how one path is compared."""

from dataclasses import dataclass

from store.drift.providers.entries import AttributeEntry
from store.drift.providers.knowledge import ResourceFacts
from store.drift.providers.patterns import Names

_ORDERS = frozenset({"ordered", "set"})
_EMPTY = "empty-is-absent"


@dataclass(frozen=True, slots=True)
class Stated:
    """The provider files say this about comparing one path.

    Spelling, order and emptiness are settled apart, each by the entry nearest to the path, a user's first.
    """

    spelling: AttributeEntry | None = None
    order: AttributeEntry | None = None
    empty_is_absent: AttributeEntry | None = None
    default: AttributeEntry | None = None
    aliases: tuple[AttributeEntry, ...] = ()

    @classmethod
    def of(cls, facts: ResourceFacts, names: Names) -> "Stated":
        if not facts:
            return cls()

        def depth(entry: AttributeEntry) -> int:
            return next(n for n in range(len(names) + 1) if entry in facts.stating("compare", names[:n]))

        entries = sorted(facts.stating("compare", names), key=depth, reverse=True)
        return cls(
            next((it for it in entries if set(it.comparers) - _ORDERS - {_EMPTY}), None),
            next((it for it in entries if set(it.comparers) & {*_ORDERS, "verbatim"}), None),
            next((it for it in entries if _EMPTY in it.comparers), None),
            facts.first("default", names),
            tuple(facts.stating("aliases", names)),
        )

    @property
    def comparers(self) -> tuple[str, ...]:
        return self.spelling.comparers if self.spelling else ()

    @property
    def verbatim(self) -> bool:
        return "verbatim" in self.comparers

    @property
    def is_set(self) -> bool:
        return self.order is not None and "set" in self.order.comparers
