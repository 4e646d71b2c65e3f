"""The result of a rewrite, and the choice among the ways of making one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from store.fix.edits import CannotEditError, Edit
from store.fix.tracing.terms import Place, Step, Term

SHARED = "The value is not written where it can be edited without changing something else."

# Whether the term's text may be edited, in these members or in all, and whether for one instance only.
Permission = Callable[[Term, list[Step] | None, list[Term], bool], bool]


class OutOfReachError(CannotEditError):
    """The value is set where no edit reaches, and writing over the reference to it would only hide that."""


@dataclass
class Rewrite:
    edits: list[Edit] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    # What the user should know of it, beyond the new value.
    notes: list[str] = field(default_factory=list)

    def __add__(self, other: "Rewrite") -> "Rewrite":
        return Rewrite(self.edits + other.edits, self.places + other.places, self.notes + other.notes)


def first_of(ways: Iterator[Callable[[], Rewrite]]) -> Rewrite:
    failure = CannotEditError(SHARED)
    for way in ways:
        try:
            return way()
        except OutOfReachError:
            raise
        except CannotEditError as error:
            failure = error
    raise failure
