"""Indexes the resources of this stack and others by the values that they hold, to find a value's other owner."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import chain, islice

from propcache.api import cached_property

from store.drift.changes.blanks import is_zero
from store.drift.equivalence.documents import read_json
from store.drift.equivalence.traits import words
from store.drift.evidence import MAX_NEIGHBOURS_A_LOOKUP, Evidence, Neighbour
from store.drift.ownership.names import aliases, identifiers, lookups_for
from store.drift.ownership.unparsed import UnparsedResources
from store.drift.providers.patterns import Pattern
from store.values.diff import diff
from store.values.equality import number_text
from store.values.model import Sensitive, Value, bare, walk
from store.values.pairing import could_become
from store.values.paths import Key, Path
from store.values.text import ForeignName, ResourceName

# Past this many holders of a value's rarest part, the search goes by the resource's own names instead.
_CANDIDATES = 200
# With this many resources to each that changes, it pays to parse only those that a search of their text finds.
_UNPARSED_FROM = 10
_OWN_BOOKKEEPING = ("id", "etag", "arn", "timeouts")
_IDS = ("id", "ids")
_JOINERS = ("", "/", ".", ":")


@dataclass(eq=False)
class IndexedResource:
    # Another stack's resource has `foreign` in place of an address, so that no rule can put its name into a string.
    address: str
    type: str
    value: Value
    foreign: ForeignName | None = None
    # For another stack's resource: the position of the apply that wrote it.
    position: int | None = None
    # It is the resource as it was before it drifted or vanished.
    former: bool = False
    # What this plan would make of it, if it changes it.
    planned: Value = None
    # For another stack's resource: what its last apply of it found, and asked for.
    last_write: tuple[Value, Value] | None = None

    @property
    def wanted(self) -> Value:
        return self.planned or self.value

    @property
    def name(self) -> ResourceName:
        return self.foreign or self.address

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.value))

    @cached_property
    def wanted_terms(self) -> frozenset[str]:
        return frozenset(terms(self.planned)) if self.planned else self.terms

    @cached_property
    def terms_and_keys(self) -> frozenset[str]:
        maps = (it for member in self._members.values() for it in walk(member) if isinstance(it, dict))
        return self.terms | {key.lower() for it in maps for key in it}

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(name.lower() for name in identifiers(self.value))

    @cached_property
    def aliases(self) -> set[str]:
        return aliases(self.type, self.value)

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """Return the words in the resource's type and in the names of the attributes that it sets."""
        named = [name for name, member in self._members.items() if not is_zero(member)]
        return frozenset(word for name in (self.type, *named) for word in words(name))

    @property
    def _members(self) -> dict[str, Value]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def identity(self) -> str | None:
        names = (self._members.get(name) for name in ("id", "arn", "self_link"))
        return next((it for it in names if isinstance(it, str) and it), None)

    def is_same_object(self, other: "IndexedResource") -> bool:
        """Tell whether both resources manage one remote object.

        An ARN or link decides where there is one: IDs repeat across accounts and regions.
        """
        if self.type != other.type:
            return False
        for name in ("arn", "self_link", "id"):
            mine, theirs = self._members.get(name), other._members.get(name)
            if isinstance(mine, str) and isinstance(theirs, str) and mine and theirs:
                return mine == theirs
        return False

    def is_attached_to(self, other: "IndexedResource") -> bool:
        if self.type == other.type:
            return False
        return not other.names.isdisjoint(self.terms) or self._shares_target(other)

    def _shares_target(self, other: "IndexedResource") -> bool:
        """Tell whether two related types, such as an IAM binding and a member, agree in all their common arguments."""
        if self.type.rsplit("_", 1)[0] != other.type.rsplit("_", 1)[0] or self.type.count("_") < 2:
            return False
        return self.has_same_arguments(other)

    def has_same_arguments(self, other: "IndexedResource", but: str = "") -> bool:
        mine, theirs = self._members, other._members
        if self.type == other.type and mine.get("arn") != theirs.get("arn"):
            return False
        named = (it for it in mine if it not in (*_OWN_BOOKKEEPING, but))
        common = [it for it in named if isinstance(mine[it], str) and theirs.get(it)]
        return bool(common) and all(mine[name] == theirs[name] for name in common)


def terms(value: Value) -> list[str]:
    """List the strings and numbers that tell a value from another, including those inside JSON text."""
    found, pending = [], [value]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            if not part[:1].isalnum() and (document := read_json(part)) is not None:
                pending.append(document)
            elif part:
                found.append(part.lower())
        elif isinstance(part, dict):
            pending += filter(None, part.values())
        elif isinstance(part, list):
            pending += part
        elif isinstance(part, Sensitive):
            pending.append(part.value)
        elif part and part is not True and isinstance(part, (int, Decimal)):
            found.append(number_text(part))
    return found[::-1]


class OwnershipIndex:
    def __init__(self, evidence: Evidence) -> None:
        plan, self._evidence = evidence.plan, evidence
        self._planned = {it.address: it for it in plan.changes if it.change.action in ("update", "replace")}
        self._prior = [it for it in plan.prior if it.mode == "managed"]
        self._parsed: dict[int, IndexedResource] = {}
        self._neighbours = [_index_neighbour(it) for it in evidence.neighbours]
        self._neighbours_by_term = _by_term(self._neighbours)
        is_little_work = len(self._prior) > _UNPARSED_FROM * (len(plan.changes) + len(plan.drift) + 1)
        documents = (bytes(it.values) for it in self._prior)
        self._unparsed = UnparsedResources(documents, _expected_terms(evidence)) if is_little_work else None
        # These go by a term, and by whether former resources count. Most plans never need those indexed.
        self._holding: dict[tuple[str, bool], list[IndexedResource]] = {}
        self._common: set[tuple[str, bool]] = set()
        self._by_term_and_type: dict[tuple[str, bool], dict[str, list[IndexedResource]]] = {}

    def _own(self, number: int) -> IndexedResource:
        if number not in self._parsed:
            it, schemas = self._prior[number], self._evidence.schemas
            planned = entry.after(schemas) if (entry := self._planned.get(it.address)) else None
            self._parsed[number] = IndexedResource(it.address, it.type, it.value(schemas), planned=planned)
        return self._parsed[number]

    @cached_property
    def _own_by_term(self) -> dict[str, list[IndexedResource]]:
        self._unparsed = None
        return _by_term(map(self._own, range(len(self._prior))))

    @cached_property
    def _former_by_term(self) -> dict[str, list[IndexedResource]]:
        applies, schemas = self._evidence.applies, self._evidence.schemas
        last = applies[0].plan if applies else None
        gone = (it for it in (last.changes if last else ()) if it.change.action != "create" and it.mode == "managed")
        entries = (*self._evidence.plan.drift, *gone)
        return _by_term(IndexedResource(it.address, it.type, it.before(schemas), former=True) for it in entries)

    @cached_property
    def _data_sources(self) -> dict[str, list[IndexedResource]]:
        plan, schemas = self._evidence.plan, self._evidence.schemas
        return _by_term(IndexedResource(it.address, it.type, it.value(schemas)) for it in plan.data_sources)

    def _holders(self, term: str, former: bool) -> Iterator[IndexedResource]:
        if self._unparsed and (numbers := self._unparsed.candidates(term)) is not None:
            yield from (it for it in map(self._own, numbers) if term in it.terms)
        else:
            yield from self._own_by_term.get(term, ())
        yield from self._neighbours_by_term.get(term, ())
        if former:
            yield from self._former_by_term.get(term, ())

    def holding(self, term: str, *, former: bool = True) -> Sequence[IndexedResource]:
        if (key := (term.lower(), former)) not in self._holding:
            self._holding[key] = list(self._holders(*key))
        return self._holding[key]

    def _rarest(self, wanted: Iterable[str], *, former: bool = True) -> Sequence[IndexedResource] | None:
        """Return the holders of the term that fewest hold, or None if very many hold each."""
        keys = sorted({(term.lower(), former) for term in wanted})
        for key in keys:
            if key not in self._holding and key not in self._common:
                if len(some := list(islice(self._holders(*key), _CANDIDATES + 1))) > _CANDIDATES:
                    self._common.add(key)
                else:
                    self._holding[key] = some
        rarest = min((self._holding[key] for key in keys if key not in self._common), key=len, default=None)
        return rarest if rarest is not None and len(rarest) <= _CANDIDATES else None

    def holding_any(self, texts: Iterable[str]) -> list[IndexedResource]:
        return list(dict.fromkeys(it for text in sorted(texts) for it in self.holding(text)))

    def holding_all(self, wanted: set[str]) -> Iterator[IndexedResource]:
        """Yield the resources that now hold all these values.

        A value that very many resources hold points to none of them.
        """
        return (it for it in self._rarest(wanted, former=False) or () if wanted <= it.terms)

    def describing(self, name: str) -> Iterator[IndexedResource]:
        """Yield this stack's own resources and data sources that hold a name."""
        found = chain(self._data_sources.get(name.lower(), ()), (it for it in self.holding(name) if not it.foreign))
        return islice(found, _CANDIDATES)

    def of_type(self, pattern: Pattern) -> Iterator[IndexedResource]:
        fits = cache(pattern.fits_type)
        yield from (self._own(number) for number, it in enumerate(self._prior) if fits(it.type))
        yield from (it for it in self._neighbours if fits(it.type))

    def related(self, resource: IndexedResource, *, former: bool = True) -> Iterator[IndexedResource]:
        """Yield the other resources that hold one of this one's names.

        A very common name comes last, and only in part.
        """
        groups = (it for name in sorted(resource.names) for it in self._holding_by_type(name, former).items())
        # A crowd of its own type only shares the name, and searching it for each of them would take quadratic time.
        lists = sorted((held for kind, held in groups if kind != resource.type or len(held) <= _CANDIDATES), key=len)
        found = dict.fromkeys(islice(chain.from_iterable(lists), MAX_NEIGHBOURS_A_LOOKUP))
        return (holder for holder in found if holder.name != resource.name)

    def _holding_by_type(self, term: str, former: bool) -> dict[str, list[IndexedResource]]:
        if (term, former) not in self._by_term_and_type:
            groups = self._by_term_and_type[term, former] = {}
            for holder in self.holding(term, former=former):
                groups.setdefault(holder.type, []).append(holder)
        return self._by_term_and_type[term, former]

    def twins(self, resource: IndexedResource) -> Iterator[IndexedResource]:
        identity = resource.identity
        found = self.holding(identity, former=False) if identity else ()
        return (it for it in found if it.name != resource.name and it.is_same_object(resource))

    def owners(
        self, resource: IndexedResource, path: Path, part: Value, *, former: bool = False
    ) -> Iterator[IndexedResource]:
        """Yield the resources attached to this one whose own arguments spell out a part of its attribute, or did."""
        rarest = self._rarest(terms(part), former=former)
        for holder in self.related(resource, former=former) if rarest is None else rarest:
            if holder.former == former and holder.name != resource.name and owns(holder, resource, path, part):
                yield holder

    def is_complete_for(self, resource: IndexedResource, *, gone: bool = False) -> bool:
        """Tell whether the search of other stacks for this resource's other owners ran to its end."""
        cut = self._evidence.cut_lookups
        return not cut or cut.isdisjoint(
            lookups_for(resource.type, resource.value, self._evidence.knowledge, gone=gone)
        )


def _expected_terms(evidence: Evidence) -> Iterator[str]:
    """Yield what the rules are likely to look for: the names of what changes, and the values that come or go."""
    for entry in (*evidence.plan.changes, *evidence.plan.drift):
        before, after = entry.before(evidence.schemas), entry.after(evidence.schemas)
        lookups = lookups_for(entry.type, before, evidence.knowledge, gone=entry.change.action == "delete")
        yield from (it.value.lower() for it in lookups)
        yield from (term for it in diff(before, after) for term in terms([it.before, it.after]))


def _by_term(resources: Iterable[IndexedResource]) -> dict[str, list[IndexedResource]]:
    found = defaultdict(list)
    for resource in resources:
        for term in resource.terms:
            found[term].append(resource)
    return dict(found)


def part_terms(path: Path, part: Value) -> set[str]:
    return set(terms(part)) | ({path[-1].name.lower()} if path and isinstance(path[-1], Key) else set())


def owns(holder: IndexedResource, resource: IndexedResource, path: Path, part: Value) -> bool:
    if isinstance(path[-1], Key) and _names_the_key(holder, resource, path[-1].name.lower()):
        return set(terms(part)) <= holder.terms
    if holder.type == resource.type:
        return False
    wanted = part_terms(path, part) - resource.names
    held = holder.terms_and_keys if isinstance(path[-1], Key) else holder.terms
    if not (wanted and wanted <= held and holder.is_attached_to(resource)):
        return False
    # One shared word can be chance, as when an instance and its alarm have the same tag.
    subject = {word for step in path if isinstance(step, str) for word in words(step)}
    if isinstance(path[-1], Key):
        return not subject.isdisjoint(words(holder.type))
    if all(term.isdecimal() for term in wanted) and not isinstance(bare(part), dict) and subject.isdisjoint(_IDS):
        return _has_same_setting(holder, path, wanted)
    return len(wanted) > 2 or not (subject - {"id", "name", "arn"}).isdisjoint(holder.vocabulary)


def _has_same_setting(holder: IndexedResource, path: Path, wanted: set[str]) -> bool:
    """Tell whether the other resource has the value under the same name. Round numbers such as TTLs recur by chance."""
    named = set(words(next(step for step in reversed(path) if isinstance(step, str)))) - set(words(holder.type))
    members = (member for it in walk(holder.value) if isinstance(it, dict) for member in it.items())
    return any(named <= set(words(name)) and wanted <= set(terms(value)) for name, value in members)


def _names_the_key(holder: IndexedResource, resource: IndexedResource, key: str) -> bool:
    """Tell whether the other resource holds a path made of this resource's name and the key."""
    return any(f"{name}{joiner}{key}" in holder.terms for name in resource.names for joiner in _JOINERS)


def _index_neighbour(neighbour: Neighbour) -> IndexedResource:
    """Index another stack's resource as it was last applied, with that plan's unknowns taken from its state."""
    applied, value = neighbour.applied, neighbour.value
    if isinstance(value, dict) and isinstance(applied, dict):
        value = value | {name: it for name, it in applied.items() if not could_become(it, value.get(name))}
    write = None if applied is None else (neighbour.before_apply, applied)
    return IndexedResource("", neighbour.type, value, neighbour.name, neighbour.applied_position, last_write=write)
