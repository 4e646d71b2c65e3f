"""The answer to a comparison, and what it rests on."""

from dataclasses import dataclass, field
from typing import Literal

from store.drift.causes import Certainty
from store.drift.providers.entries import AttributeEntry
from store.values.diff import Difference

Answer = Literal["same", "different", "cannot tell"]
# What a step rests on: the history or the schema, an entry of a provider file, or a guess.
Ground = Literal["shown", "likely"] | AttributeEntry


@dataclass
class ValueComparison:
    """This is the result of comparing two values.

    In `rest`, `before` is the remote side and `after` the wanted one. Its values are unmarked.
    """

    # The kinds of respelling that were set aside.
    rules: list[str] = field(default_factory=list)
    rest: list[Difference] = field(default_factory=list)
    # A list was reordered, and nothing proves that it is a set.
    order_unproven: bool = False
    # A list was reordered where order counts, or probably does.
    reordered: bool = False
    # The weakest ground on which anything was set aside. Values are the same only if every part is.
    same_by: Ground = "shown"
    # The strongest ground on which a part differs, if any does. One such part is enough.
    differs_by: Ground | None = None

    @property
    def answer(self) -> Answer:
        return "same" if not self.rest else "different" if self.differs_by else "cannot tell"

    @property
    def equivalent(self) -> bool:
        return not self.rest

    @property
    def certainty(self) -> Certainty:
        return "known" if isinstance(self._ground, AttributeEntry) else self._ground

    @property
    def entry(self) -> AttributeEntry | None:
        """Return the provider file's entry that a `known` answer rests on."""
        return self._ground if isinstance(self._ground, AttributeEntry) else None

    @property
    def _ground(self) -> Ground:
        return (self.differs_by or "likely") if self.rest else self.same_by

    def absorb(self, other: "ValueComparison") -> None:
        self.rules += [rule for rule in other.rules if rule not in self.rules]
        self.rest += other.rest
        self.order_unproven |= other.order_unproven
        self.reordered |= other.reordered
        # Of two entries, the later is the one further inside, which says more.
        self.same_by = min(other.same_by, self.same_by, key=_strength)
        self.differs_by = max(self.differs_by, other.differs_by, key=_strength)


def _strength(ground: Ground | None) -> int:
    return 2 if isinstance(ground, AttributeEntry) else {None: 0, "likely": 1, "shown": 3}[ground]
