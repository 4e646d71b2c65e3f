"""Which element of one unordered collection is which of another. An index of leaves keeps it near linear."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from store.values.equality import canonical, same
from store.values.model import ABSENT, SetValue, Unknown, Value, bare, has_unknown

# How many elements are compared with one that has changed, to find what it was.
_CANDIDATES = 32

_Leaf = tuple[str, str]
Pair = tuple[Value, Value]


@dataclass
class Pairing:
    """A pairing sorts the elements that are not the same on both sides."""

    # The second is partly unknown, and could turn out to be the first.
    resolved: list[Pair] = field(default_factory=list)
    # Different, but with more in common than any others.
    edited: list[Pair] = field(default_factory=list)
    removed: list[Value] = field(default_factory=list)
    added: list[Value] = field(default_factory=list)


def pair_up(before: Sequence[Value], after: Sequence[Value], key: Callable[[Value], str] = canonical) -> Pairing:
    pairing, old, new = Pairing(), *unmatched(before, after, key)
    pool, rest = _Pool(old), []
    # The elements that say most choose first.
    for element, leaves in sorted(((it, frozenset(_leaves(it))) for it in new), key=lambda it: -len(it[1])):
        at = pool.resolution(element, leaves) if has_unknown(element) else None
        if at is None:
            rest.append((element, leaves))
        else:
            pairing.resolved.append((pool.take(at), element))
    for element, leaves in rest:
        at = pool.nearest(leaves) if isinstance(bare(element), dict) else None
        if at is None:
            pairing.added.append(element)
        else:
            pairing.edited.append((pool.take(at), element))
    pairing.removed = list(pool.elements.values())
    return pairing


def unmatched(
    before: Sequence[Value], after: Sequence[Value], key: Callable[[Value], str] = canonical
) -> tuple[list[Value], list[Value]]:
    """Return what each side has that the other lacks, counting repeats."""
    old, new = [key(element) for element in before], [key(element) for element in after]
    return _surplus(before, old, Counter(new)), _surplus(after, new, Counter(old))


def _surplus(elements: Sequence[Value], keys: list[str], others: Counter[str]) -> list[Value]:
    surplus = []
    for element, key in zip(elements, keys, strict=True):
        others[key] -= 1
        if others[key] < 0:
            surplus.append(element)
    return surplus


def could_become(planned: Value, actual: Value) -> bool:
    """Tell whether `actual` is `planned` with its unknowns resolved."""
    planned, actual = bare(planned), bare(actual)
    if isinstance(planned, Unknown):
        return True
    if isinstance(planned, dict) and isinstance(actual, dict):
        names = planned.keys() | actual.keys()
        return all(could_become(planned.get(name, ABSENT), actual.get(name, ABSENT)) for name in names)
    if not (isinstance(planned, list) and isinstance(actual, list)):
        return same(planned, actual)
    if isinstance(planned, SetValue) or isinstance(actual, SetValue):
        return _set_could_become(planned, actual)
    return len(planned) == len(actual) and all(map(could_become, planned, actual))


def _set_could_become(planned: list[Value], actual: list[Value]) -> bool:
    """Tell whether a planned set could resolve to the actual one.

    Elements that resolve to one value merge, so two may share a partner.
    """
    pairing = pair_up(actual, planned)
    stray = pairing.removed + [old for old, _ in pairing.edited]
    unmet = pairing.added + [new for _, new in pairing.edited]
    if len(actual) > len(planned) or len(stray) + len(unmet) > _CANDIDATES:
        return False
    return all(any(could_become(it, element) for it in planned) for element in stray) and all(
        any(could_become(element, it) for it in actual) for element in unmet
    )


def _leaves(value: Value, where: str = "") -> Iterator[_Leaf]:
    value = bare(value)
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _leaves(member, f"{where}.{name}")
    elif isinstance(value, list):
        for member in value:
            yield from _leaves(member, where)
    elif not isinstance(value, Unknown) and value is not None and value != "":
        yield where, canonical(value)


class _Pool:
    """The pool holds the elements that have no partner yet."""

    def __init__(self, elements: Sequence[Value]) -> None:
        self.elements = dict(enumerate(elements))
        self._leaves = [frozenset(_leaves(element)) for element in elements]
        self._holders: dict[_Leaf, dict[int, None]] = defaultdict(dict)
        for at, leaves in enumerate(self._leaves):
            for leaf in leaves:
                self._holders[leaf][at] = None

    def take(self, at: int) -> Value:
        for leaf in self._leaves[at]:
            del self._holders[leaf][at]
        return self.elements.pop(at)

    def resolution(self, element: Value, leaves: frozenset[_Leaf]) -> int | None:
        holders = min((self._holders[leaf] for leaf in leaves), key=len) if leaves else self.elements
        fitting = islice((at for at in holders if leaves <= self._leaves[at]), _CANDIDATES)
        return next((at for at in fitting if could_become(element, self.elements[at])), None)

    def nearest(self, leaves: frozenset[_Leaf]) -> int | None:
        rarest_first = sorted(leaves, key=lambda leaf: (len(self._holders[leaf]), leaf))
        candidates = islice((at for leaf in rarest_first for at in self._holders[leaf]), _CANDIDATES)
        best = max(candidates, key=lambda at: len(leaves & self._leaves[at]), default=None)
        if best is None:
            return None
        shared, fewest = len(leaves & self._leaves[best]), min(len(leaves), len(self._leaves[best]))
        return best if 2 * shared >= fewest else None
