"""Which resources, in this stack or another, hold a given value: how one finds who else owns it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice

from store.drift.changes.blanks import is_zero
from store.drift.equivalence.documents import read_json
from store.drift.equivalence.traits import words
from store.drift.evidence import Neighbour
from store.drift.ownership.names import identifiers
from store.terraform.plan import Plan
from store.terraform.schema import Schemas
from store.values.equality import canonical
from store.values.model import Value, bare
from store.values.pairing import could_become
from store.values.paths import Key, Path

# How many holders of a value's rarest part are examined.
_CANDIDATES = 200
_OWN_BOOKKEEPING = ("id", "etag", "arn", "timeouts")


@dataclass(eq=False)
class IndexedResource:
    address: str
    type: str
    value: Value
    stack: str = ""
    # For another stack's resource: the position of the apply that wrote it.
    position: int | None = None
    # It is the resource as it was before it drifted or vanished.
    former: bool = False

    @property
    def name(self) -> str:
        return f"{self.stack}:{self.address}" if self.stack else self.address

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.value))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(name.lower() for name in identifiers(self.value))

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """The words of its type and of the attributes that it sets."""
        named = [name for name, member in self._members.items() if not is_zero(member)]
        return frozenset(word for name in (self.type, *named) for word in words(name))

    @property
    def _members(self) -> dict[str, Value]:
        return self.value if isinstance(self.value, dict) else {}

    def is_same_object(self, other: "IndexedResource") -> bool:
        """An ARN or link decides where there is one: IDs repeat across accounts and regions."""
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
        """Two kinds of one family, such as a binding and a member, whose common arguments all agree."""
        if self.type.rsplit("_", 1)[0] != other.type.rsplit("_", 1)[0] or self.type.count("_") < 2:
            return False
        mine, theirs = self._members, other._members
        common = [it for it in mine if it not in _OWN_BOOKKEEPING and isinstance(mine[it], str) and theirs.get(it)]
        return bool(common) and all(mine[name] == theirs[name] for name in common)


def terms(value: Value) -> Iterator[str]:
    """The strings and numbers that tell a value from another, those inside JSON too."""
    value = bare(value)
    if isinstance(value, str) and value[:1].isalnum():
        yield value.lower()
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from terms(member)
    elif isinstance(value, str) and (document := read_json(value)) is not None:
        yield from terms(document)
    elif isinstance(value, str | int | Decimal) and not isinstance(value, bool) and not is_zero(value):
        yield value.lower() if isinstance(value, str) else canonical(value)


class OwnershipIndex:
    def __init__(self, holders: Iterable[IndexedResource]) -> None:
        self._by_term: dict[str, list[IndexedResource]] = defaultdict(list)
        for holder in holders:
            for term in holder.terms:
                self._by_term[term].append(holder)

    @classmethod
    def of_plan(cls, plan: Plan, neighbours: Sequence[Neighbour], schemas: Schemas) -> "OwnershipIndex":
        current = [IndexedResource(it.address, it.type, it.value(schemas)) for it in plan.prior if it.mode == "managed"]
        former = [IndexedResource(it.address, it.type, it.before(schemas), former=True) for it in plan.drift]
        return cls([*current, *former, *(_holder(it) for it in neighbours if it.instance.mode == "managed")])

    def holding(self, term: str) -> Iterator[IndexedResource]:
        return islice(self._by_term.get(term.lower(), ()), _CANDIDATES)

    def related(self, resource: IndexedResource) -> Iterator[IndexedResource]:
        """The other resources that hold one of its names."""
        found = {id(it): it for name in sorted(resource.names) for it in self.holding(name)}
        return (holder for holder in found.values() if holder.name != resource.name)

    def owners(self, resource: IndexedResource, path: Path, part: Value) -> Iterator[IndexedResource]:
        """The resources attached to this one whose own arguments spell out a part of its attribute."""
        wanted = part_terms(path, part)
        if not wanted:
            return
        rarest = min((self._by_term.get(term, []) for term in sorted(wanted)), key=len)
        for holder in rarest if len(rarest) <= _CANDIDATES else self.related(resource):
            if holder.name != resource.name and owns(holder, resource, path, part):
                yield holder


def part_terms(path: Path, part: Value) -> set[str]:
    return set(terms(part)) | ({path[-1].name.lower()} if path and isinstance(path[-1], Key) else set())


def owns(holder: IndexedResource, resource: IndexedResource, path: Path, part: Value) -> bool:
    wanted = part_terms(path, part) - resource.names
    if not (wanted and wanted <= holder.terms and holder.is_attached_to(resource)):
        return False
    # One shared word can be chance, as when an instance and its alarm have the same tag.
    subject = {word for step in path if isinstance(step, str) for word in words(step)}
    if isinstance(path[-1], Key):
        return not subject.isdisjoint(words(holder.type))
    return len(wanted) > 2 or not (subject - {"id", "name", "arn"}).isdisjoint(holder.vocabulary)


def _holder(neighbour: Neighbour) -> IndexedResource:
    """What it last applied, with the unknowns of that plan taken from its state."""
    instance, applied = neighbour.instance, neighbour.applied
    value = instance.value
    if isinstance(value, dict) and isinstance(applied, dict):
        value = value | {name: it for name, it in applied.items() if not could_become(it, value.get(name))}
    return IndexedResource(instance.address, instance.type, value, neighbour.stack, neighbour.applied_position)
