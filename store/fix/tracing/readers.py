"""Which attributes each piece of the source feeds, so that an edit for one does not change another."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from store.fix.tracing.terms import Step, Term, TermSet, members

# What a reader takes of a collection, if not one member: all of it, only its keys, or any part at all.
_WHOLE, _KEYS, _ANY = range(-3, 0)


class Readers:
    """A reader is the term of an attribute or a block, in one instance."""

    def __init__(self, uses: Iterable[Term]) -> None:
        self._readers: dict[Hashable, list[Term]] = defaultdict(list)
        for use in uses:
            self._use(use)

    def others(self, term: Term, steps: Iterable[Step] | None, own: list[Term], *, in_instance: bool) -> list[Term]:
        """Return some of those who would see a change to these members of the term, or to all of it."""
        condition = term.place.condition if term.place and in_instance else None
        parts = (_ANY,) if steps is None else (_WHOLE, _KEYS, *steps)
        return [it for part in parts for it in self._readers.get((term.position, condition, part), ()) if it not in own]

    def _use(self, term: Term) -> None:
        if term.kind not in ("block", "blocks"):
            self._read(term)
            return
        self._mark(term, _WHOLE, term)
        for inner in (*members(term).values(), *term.operands):
            self._use(inner)

    def _read(self, reader: Term) -> None:
        waiting: list[tuple[Term, Step]] = [(reader, _WHOLE)]
        while waiting:
            term, part = waiting.pop()
            if self._add((term, part), reader):
                self._mark(term, part, reader)
                waiting += _sources(term, part)

    def _mark(self, term: Term, part: Step, reader: Term) -> None:
        if term.place:
            for condition in (None, term.place.condition):
                self._add((term.position, condition, part), reader)
                self._add((term.position, condition, _ANY), reader)

    def _add(self, key: Hashable, reader: Term) -> bool:
        """Two readers and then one of another attribute answer every question, and keep the work linear."""
        known = self._readers[key]
        if reader in known or (len(known) > 1 and (len(known) > 2 or reader.position == known[0].position)):
            return False
        known.append(reader)
        return True


def _sources(term: Term, part: Step) -> Iterator[tuple[Term, Step]]:
    if term.inner:
        yield term.inner, part
    if term.within:
        yield term.within
    for operand in term.operands:
        yield operand, part if term.function == "merge" else _KEYS if term.function == "keys" else _WHOLE
    if part == _WHOLE or (part == _KEYS and isinstance(term.value, TermSet)):
        yield from ((member, _WHOLE) for member in members(term).values())
