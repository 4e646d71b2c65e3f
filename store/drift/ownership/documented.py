"""The attachments and conflicts that provider files describe, found among real resources."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

from store.drift.changes.blanks import is_blank, is_zero
from store.drift.ownership.index import IndexedResource, OwnershipIndex, part_terms, terms
from store.drift.ownership.names import identifiers, texts_under
from store.drift.providers.entries import Attachment, Conflict
from store.drift.providers.knowledge import ConflictSide, Knowledge, conditions_hold, paired, values_under
from store.drift.providers.patterns import Pattern, names_of
from store.values.equality import canonical
from store.values.model import Unknown, Value
from store.values.paths import Key, Path

Child = tuple[IndexedResource, Attachment]
_Key = tuple[frozenset[str], ...]


class DocumentedOwners:
    def __init__(self, knowledge: Knowledge, index: OwnershipIndex) -> None:
        self._knowledge, self._index = knowledge, index
        self._rivals: dict[int, dict[_Key, _Rivals]] = {}

    def attachments_at(self, parent_type: str, path: Path) -> Iterator[tuple[Pattern, Attachment]]:
        """Yield the attachments that can manage this path of the parent, each with its child's pattern."""
        names = names_of(path)
        for parent, child, entry in self._knowledge.children_of(parent_type):
            if parent.covers(names) or parent.names[: len(names)] == names:
                yield child, entry

    def children(self, parent: IndexedResource, path: Path) -> list[Child]:
        return [
            (other, entry)
            for child, entry in self.attachments_at(parent.type, path)
            for other in self._index.holding_any(_parent_names(parent, entry))
            if other.name != parent.name and _is_child(other, parent, child, entry)
        ]

    def attachment(self, child: IndexedResource, parent: IndexedResource, path: Path) -> Attachment | None:
        found = self.attachments_at(parent.type, path)
        return next((entry for pattern, entry in found if _is_child(child, parent, pattern, entry)), None)

    def rivals(self, resource: IndexedResource, path: Path) -> Iterator[tuple[IndexedResource, Conflict]]:
        for side in self._knowledge.rivals_of(resource.type):
            if path and not side.mine.covers(names_of(path)):
                continue
            same = side.pairs(side.entry.same)
            key = _key(resource.value, (mine for mine, _ in same))
            if same and not any(key):
                continue
            rivals = self._by_key(side).get(key)
            for other in rivals.near(resource.value) if rivals else ():
                if other.name != resource.name and _meet(resource.value, other.wanted, side):
                    yield other, side.entry

    def _by_key(self, side: ConflictSide) -> dict[_Key, "_Rivals"]:
        if id(side) not in self._rivals:
            paths, grouped = [theirs for _, theirs in side.pairs(side.entry.same)], defaultdict(list)
            for other in self._index.of_type(side.theirs):
                grouped[_key(other.value, paths)].append(other)
            self._rivals[id(side)] = {key: _Rivals(side, it) for key, it in grouped.items()}
        return self._rivals[id(side)]


class _Rivals:
    """These agree in a conflict's `same`. One role may have a grant for each of a thousand tables, hence the index."""

    def __init__(self, side: ConflictSide, resources: list[IndexedResource]) -> None:
        self._resources = resources
        self._overlap = next(iter(side.pairs(side.entry.overlap)), None)
        self._prefix = next(iter(side.pairs(side.entry.prefix)), None)
        self._holding: dict[str, list[int]] = defaultdict(list)
        for at, it in enumerate(resources):
            if self._overlap:
                # An empty list stands for everything.
                for member in _members(it.wanted, self._overlap[1]) or [""]:
                    self._holding[member].append(at)
            elif self._prefix:
                for text in _values(it.wanted, self._prefix[1]):
                    self._holding[text].append(at)
        self._sorted = sorted(self._holding)

    def near(self, ours: Value) -> list[IndexedResource]:
        """Return, in order, at least those that meet this resource."""
        if self._overlap and (members := _members(ours, self._overlap[0])):
            texts = {*members, ""}
        elif self._prefix and not self._overlap:
            texts = {it for text in _values(ours, self._prefix[0]) for it in self._nested_with(text)}
        else:
            return self._resources
        return [self._resources[at] for at in sorted({at for it in texts for at in self._holding.get(it, ())})]

    def _nested_with(self, text: str) -> Iterator[str]:
        yield from (text[:length] for length in range(len(text)))
        for at in range(bisect_left(self._sorted, text), len(self._sorted)):
            if not self._sorted[at].startswith(text):
                return
            yield self._sorted[at]


def owns_part(child: IndexedResource, entry: Attachment, parent: IndexedResource, path: Path, part: Value) -> bool:
    wanted = part_terms(path, part)
    own = wanted - parent.names
    if entry.whole or (own and own <= child.terms_and_keys):
        return True
    held = [found for name in entry.holds if (found := _terms_under(child.value, name))]
    return bool(held) and all(not found.isdisjoint(wanted) for found in held)


def path_in_rival(resource: IndexedResource, path: Path, rival: IndexedResource, entry: Conflict) -> Path | None:
    """Translate a map key's path into the other resource's, or return None if it lies outside that one's prefix."""
    if not (entry.prefix and path and isinstance(path[-1], Key)):
        return path
    name, _ = next(iter(paired(entry.prefix)))
    ours, theirs = (min(_values(it.value, name), default="") for it in (resource, rival))
    full = ours + names_of(path)[-1]
    return (*path[:-1], Key(full.removeprefix(theirs))) if full.startswith(theirs) else None


def _terms_under(value: Value, path: str) -> set[str]:
    found = list(values_under(value, path.split(".")))
    return set(terms(found)) | {key.lower() for it in found if isinstance(it, dict) for key in it}


def _parent_names(parent: IndexedResource, entry: Attachment) -> set[str]:
    return texts_under(parent.value, entry.parent_key) if entry.parent_key else identifiers(parent.value)


def _is_child(other: IndexedResource, parent: IndexedResource, pattern: Pattern, entry: Attachment) -> bool:
    if not pattern.fits_type(other.type) or not conditions_hold(entry, other.value):
        return False
    if _parent_names(parent, entry).isdisjoint(texts_under(other.value, ".".join(pattern.names))):
        return False
    return all(_values(other.value, mine) == _values(parent.value, theirs) for mine, theirs in paired(entry.same))


def _values(resource: Value, path: str) -> frozenset[str]:
    found = values_under(resource, path.split("."))
    return frozenset(it if isinstance(it, str) else canonical(it) for it in found if not is_zero(it))


def _key(resource: Value, paths: Iterable[str]) -> _Key:
    return tuple(_values(resource, path) for path in paths)


def _meet(ours: Value, theirs: Value, side: ConflictSide) -> bool:
    for mine, other in side.pairs(side.entry.overlap):
        one, two = _members(ours, mine), _members(theirs, other)
        if one and two and one.isdisjoint(two):
            return False
    first, second = (theirs, ours) if side.is_second else (ours, theirs)
    return all(
        any(text.startswith(start) for start in _values(first, short) for text in _values(second, long))
        for short, long in paired(side.entry.prefix)
    )


def _members(resource: Value, path: str) -> set[str]:
    """Return the elements of the list at a path, or the keys of the map there."""
    found = [it for it in values_under(resource, path.split(".")) if not (is_blank(it) or isinstance(it, Unknown))]
    return {name for it in found for name in (it if isinstance(it, dict) else [canonical(it)])}
