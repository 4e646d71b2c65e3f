"""What has to change in a value, member by member, so that the members that are right are left alone."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from store.drift.changes.blanks import alike, is_blank
from store.fix.edits import CannotEditError
from store.fix.tracing.terms import Step, Term, as_text, members, plain
from store.values.equality import canonical, same
from store.values.model import ABSENT, UNKNOWN, Value

# Past this many comparisons, elements that differ are not paired by their likeness.
MAX_COMPARISONS = 40_000


@dataclass(frozen=True)
class Change:
    """`was` is the value in the plan. `wanted` is absent for a removal, and unknown if only `members` are known."""

    was: Value = UNKNOWN
    wanted: Value = UNKNOWN
    members: "Mapping[Step, Change]" = field(default_factory=dict)
    # Each new element of a list, with the index of the one that it follows, which is -1 at the front.
    added: Sequence[tuple[int, Value]] = ()
    # A list of objects that is not written yet becomes nested blocks.
    as_blocks: bool = True
    # This other element of the same list has the wanted value.
    taken_from: Term | None = None

    @property
    def has_parts(self) -> bool:
        return bool(self.members or self.added)

    @property
    def only_adds_keys(self) -> bool:
        return bool(self.members) and all(it.was is ABSENT or it.was is None for it in self.members.values())

    @property
    def removed(self) -> list[Step]:
        return [step for step, it in self.members.items() if it.wanted is ABSENT]


def at_path(path: Sequence[Step], change: Change) -> Change:
    for step in reversed(path):
        change = Change(members={step: change})
    return change


def result(change: Change, current: Value) -> Value:
    """Return the whole value after the change. Parts of it may be unknown."""
    if change.wanted is not UNKNOWN or current is UNKNOWN:
        return change.wanted
    if isinstance(current, list) or change.added or any(isinstance(step, int) for step in change.members):
        items = dict(enumerate(current)) if isinstance(current, list) else {}
        if not change.members.keys() <= {*items, len(items)}:
            return UNKNOWN
        items |= {int(at): result(it, items.get(int(at), ABSENT)) for at, it in change.members.items()}
        ordered = sorted([*items.items(), *change.added], key=lambda it: it[0])
        return [value for _, value in ordered if value is not ABSENT]
    found = dict(current) if isinstance(current, dict) else {}
    found |= {str(key): result(it, found.get(str(key), ABSENT)) for key, it in change.members.items()}
    return {key: value for key, value in found.items() if value is not ABSENT}


def split(change: Change, term: Term, *, keep_order: bool) -> Change:
    """Break a change of a whole collection into those of its members."""
    if change.has_parts:
        return change
    wanted, is_block = change.wanted, term.kind == "block"
    if isinstance(wanted, list) and isinstance(term.value, list):
        return _split_list(change, term.value, wanted, keep_order=keep_order)
    if not isinstance(wanted, dict) or not (isinstance(term.value, dict) or term.value is UNKNOWN) or term.missing:
        return change
    was, written = change.was if isinstance(change.was, dict) else plain(term), members(term)
    if not isinstance(was, dict):
        return change
    found: dict[Step, Change] = {}
    for key in wanted if is_block else {**wanted, **was}:
        old, new = was.get(key, ABSENT), wanted.get(key, ABSENT)
        is_computed = old is UNKNOWN and key not in written and bool(written)
        if not (is_computed or (alike(old, new) if is_block else same(old, new))):
            found[key] = Change(old, ABSENT if is_block and new is None else new)
    return replace(change, members=found)


def _split_list(change: Change, items: list[Term], wanted: list[Value], *, keep_order: bool) -> Change:
    current = [plain(it) for it in items]
    # A plan sorts a set, so its elements are first matched with those that are written.
    planned = change.was if isinstance(change.was, list) and len(change.was) == len(items) else current
    rank = _equal_pairs(current, planned)
    rank |= _alike_pairs(current, planned, rank, lambda *_: True)
    rank |= dict(zip(_free(current, rank), _free(planned, rank.values()), strict=True))
    was = [planned[rank[at]] for at in range(len(items))]
    if any(it is UNKNOWN for it in was):
        return change
    by_rank = sorted(rank, key=rank.__getitem__)
    pairs = {by_rank[at]: to for at, to in _equal_pairs(planned, wanted).items()}
    kept = [pairs[at] for at in by_rank if at in pairs]
    if kept != sorted(kept):
        return _reordered(change, items, was, wanted, pairs)
    unchanged = dict(pairs)

    def may_become(at: int, to: int, likeness: int) -> bool:
        in_place = all((rank[other] < rank[at]) == (place < to) for other, place in pairs.items())
        return in_place or (likeness > 0 and not keep_order)

    _alike_pairs(was, wanted, pairs, may_become)
    found: dict[Step, Change] = {at: Change(was[at], ABSENT) for at in _free(was, pairs)}
    found |= {at: Change(was[at], wanted[to]) for at, to in pairs.items() if at not in unchanged}
    sources, added, after = {to: at for at, to in pairs.items()}, [], -1
    for to, value in enumerate(wanted):
        after = sources.get(to, after)
        added += [] if to in sources else [(after, value)]
    return replace(change, members=found, added=added)


def _reordered(
    change: Change, items: list[Term], was: list[Value], wanted: list[Value], pairs: dict[int, int]
) -> Change:
    sources = {to: items[at] for at, to in pairs.items()}
    found: dict[Step, Change] = {
        at: Change(old, wanted[at] if at < len(wanted) else ABSENT, taken_from=sources.get(at))
        for at, old in enumerate(was)
        if at >= len(wanted) or not same(old, wanted[at])
    }
    return replace(change, members=found, added=[(len(was) - 1, it) for it in wanted[len(was) :]])


def _free(values: list[Value], taken: Iterable[int]) -> list[int]:
    return sorted(set(range(len(values))) - set(taken))


def _equal_pairs(left: list[Value], right: list[Value]) -> dict[int, int]:
    places: dict[str, deque[int]] = defaultdict(deque)
    for at, value in enumerate(right):
        places[canonical(value)].append(at)
    return {at: found.popleft() for at, value in enumerate(left) if (found := places[canonical(value)])}


def _alike_pairs(
    left: list[Value], right: list[Value], pairs: dict[int, int], allowed: Callable[[int, int, int], bool]
) -> dict[int, int]:
    """Add to `pairs` the elements that are left over, the most alike first."""
    ones, others = _free(left, pairs), _free(right, pairs.values())
    if len(ones) * len(others) > MAX_COMPARISONS:
        raise CannotEditError(f"More than {MAX_COMPARISONS:,} pairs of elements would have to be compared.")
    taken = set(pairs.values())
    for unlikeness, at, to in sorted((-_likeness(left[at], right[to]), at, to) for at in ones for to in others):
        if at not in pairs and to not in taken and allowed(at, to, -unlikeness):
            pairs[at] = to
            taken.add(to)
    return pairs


def _likeness(one: Value, other: Value) -> int:
    if one is UNKNOWN or other is UNKNOWN or (is_blank(one) and is_blank(other)):
        return 0
    if isinstance(one, dict) and isinstance(other, dict):
        return sum(_likeness(member, other[key]) for key, member in one.items() if key in other)
    if isinstance(one, list) and isinstance(other, list) and one and other:
        return max(_likeness(one[0], it) for it in other)
    return 1 if as_text(one) == as_text(other) else -1
