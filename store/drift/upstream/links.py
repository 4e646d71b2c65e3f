"""What an attribute is set from, and what has happened to that since the last apply."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike
from store.drift.context import PlanContext
from store.drift.ownership.index import terms
from store.terraform.addresses import without_keys
from store.terraform.configuration import Origin, Reference
from store.terraform.plan import ResourceChange
from store.values.diff import diff
from store.values.model import UNKNOWN, Value, has_unknown
from store.values.paths import Path, parse_path, render_path, step_name, value_at

# How many instances of one resource are searched for a value inside a longer string.
_SCANNED = 50
_SHORTEST_PART = 3

Kind = Literal["pending", "applied", "refreshed", "data"]


@dataclass(frozen=True)
class Move:
    """A move is an upstream attribute that this plan changes, or that changed since its consumers were planned."""

    kind: Kind
    address: str
    path: Path
    old: Value
    new: Value

    @property
    def source(self) -> str:
        text = render_path(self.path)
        return self.address + (text if not text or text.startswith("[") else f".{text}")

    @cached_property
    def gained(self) -> frozenset[str]:
        return frozenset(terms(self.new)) - frozenset(terms(self.old))

    @cached_property
    def lost(self) -> frozenset[str]:
        return frozenset(terms(self.old)) - frozenset(terms(self.new))

    @cached_property
    def unknown(self) -> bool:
        return has_unknown(self.new)


@dataclass(frozen=True)
class Link:
    move: Move
    route: tuple[str, ...]
    # The configuration names the attribute; otherwise a local hides the way.
    named: bool
    # The consumer's values hold the upstream's.
    matched: bool


@dataclass
class _Moves:
    """These are the moves of all the instances of one resource."""

    by_attribute: dict[str, list[Move]] = field(default_factory=lambda: defaultdict(list))
    by_keys: dict[Path, list[Move]] = field(default_factory=lambda: defaultdict(list))
    by_term: dict[str, list[Move]] = field(default_factory=lambda: defaultdict(list))

    def add(self, move: Move) -> None:
        self.by_attribute[str(step_name(move.path[0])) if move.path else ""].append(move)
        self.by_keys[_keys(move.address)].append(move)
        for term in move.lost if move.unknown else move.gained:
            self.by_term[term].append(move)

    def near(self, address: str, reference: Reference, held: frozenset[str]) -> Iterator[Move]:
        """Yield a few likely moves, best first, so that many consumers of many instances take linear time."""
        yield from self.by_keys.get(reference.key or _keys(address), ())
        for term in sorted(held):
            yield from self.by_term.get(term, [])[:_SCANNED]
        names = [str(step_name(reference.attribute[0])), ""] if reference.attribute else self.by_attribute
        for name in names:
            yield from self.by_attribute.get(name, [])[:_SCANNED]


class Upstream:
    def __init__(self, context: PlanContext) -> None:
        self._context = context
        self._moves: dict[str, _Moves] = {}
        self._data = context.data_sources
        baseline = context.baseline
        self._former_data = {it.address: it for it in baseline.data_sources} if baseline else {}
        self._unchanged = {entry.address: entry for entry in context.plan.unchanged}
        self._instances: dict[str, list[str]] = defaultdict(list)
        for address in {**context.changes, **self._unchanged, **self._data}:
            self._instances[without_keys(address)].append(address)
        self._relevant: dict[str, set[Path]] = defaultdict(set)
        for attribute in context.plan.relevant_attributes:
            self._relevant[without_keys(attribute.resource)].add(attribute.path[:1])
        self._pending: dict[str, ResourceChange] = {}
        for address, entry in context.changes.items():
            if entry.change.action != "no-op":
                self._pending.setdefault(without_keys(address), entry)

    def pending(self, resource: str) -> ResourceChange | None:
        """Return an instance of the resource that this plan has work for."""
        return self._pending.get(resource)

    def links(self, change: AttributeChange, origin: Origin) -> Iterator[Link]:
        """Yield the moves that may be behind a change. The search ends at one that the values confirm."""
        unknown = has_unknown(change.after)
        old, new = frozenset(terms(change.before)), frozenset(terms(change.after))
        own = without_keys(change.address)
        for reference, named in self._references(change, origin):
            if reference.resource == own:
                continue
            for move in self._moves_of(reference.resource).near(change.address, reference, old if unknown else new):
                if move.unknown == unknown and _concerns(reference, move):
                    matched = _holds(old, move.lost) if unknown else _follows(old, new, move)
                    exports = () if named else self._context.configuration.exports(reference.resource, move.path[:1])
                    yield Link(move, (*exports, *reference.route), named, matched)
                    if matched:
                        return

    def _references(self, change: AttributeChange, origin: Origin) -> Iterator[tuple[Reference, bool]]:
        yield from ((reference, True) for reference in origin.references)
        if origin.written and not origin.locals:
            return
        route = origin.locals[0] if origin.locals else ()
        recorded = self._context.dependencies.get(change.address)
        # Newer dependencies reach the state only with an apply, and outputs have none there.
        for resource in recorded if recorded is not None else self.moving:
            attributes = self._relevant.get(resource, set() if self._relevant else {()})
            yield from ((Reference(resource, (), path, route), False) for path in sorted(attributes, key=repr))

    @cached_property
    def moving(self) -> list[str]:
        """List the referenced resources that have changed.

        These are searched when a local value hides the reference.
        """
        return [it for it in self._relevant or self._instances if self._moves_of(it).by_attribute][:_SCANNED]

    def _moves_of(self, resource: str) -> _Moves:
        if resource not in self._moves:
            moves = self._moves[resource] = _Moves()
            for address in self._instances.get(resource, ()):
                for move in (*self._planned(address), *self._past(address)):
                    moves.add(move)
        return self._moves[resource]

    def _planned(self, address: str) -> Iterator[Move]:
        if entry := self._context.changes.get(address):
            before = self._context.before(entry) or self._context.stored(entry) or self._read_before(address) or {}
            yield from _moves("pending", address, before, self._context.after(entry))

    def _past(self, address: str) -> Iterator[Move]:
        context = self._context
        if address in self._data and address not in context.changes:
            if (before := self._read_before(address)) is not None:
                yield from _moves("data", address, before, self._data[address].value(context.schemas))
            return
        entry = context.changes.get(address) or self._unchanged.get(address)
        write = context.last_write(address)
        if entry is None or (write is None and address not in context.drift):
            return
        stored = context.stored(entry)
        now = context.before(entry)
        if write is not None:
            # An observed apply shows only that the value moved, not what its plan had promised.
            promised = write.before if write.planned is UNKNOWN else write.planned
            yield from (it for it in _moves("applied", address, promised, stored) if not has_unknown(it.old))
        yield from _moves("refreshed", address, stored, now)

    def _read_before(self, address: str) -> Value:
        """Return what a data source gave when the baseline was planned, or when the last apply read it."""
        context, last = self._context, self._context.last_apply
        deferred = context.baseline is not None and context.entry_in(context.baseline.changes, address) is not None
        if address in self._former_data and not deferred:
            return self._former_data[address].value(context.schemas)
        instance = last.state_after.get(address) if last and last.state_after else None
        return instance.value if instance else None


def _moves(kind: Kind, address: str, before: Value, after: Value) -> Iterator[Move]:
    if before is not None and after is not None:
        for it in diff(before, after):
            if not alike(it.before, it.after):
                yield Move(kind, address, it.path, it.before, it.after)


def _keys(address: str) -> Path:
    return tuple(step for step in parse_path(address) if not isinstance(step, str))


def _concerns(reference: Reference, move: Move) -> bool:
    if reference.key and _keys(move.address)[-1:] != reference.key:
        return False
    if any(step_name(a) != step_name(b) for a, b in zip(reference.attribute, move.path, strict=False)):
        return False
    rest = reference.attribute[len(move.path) :]
    return not rest or not alike(value_at(move.old, rest), value_at(move.new, rest))


def _holds(held: frozenset[str], parts: frozenset[str]) -> bool:
    if not held.isdisjoint(parts):
        return True
    if len(held) * len(parts) > _SCANNED**2:
        return False
    return any(part in text for part in parts if len(part) >= _SHORTEST_PART for text in held)


def _follows(old: frozenset[str], new: frozenset[str], move: Move) -> bool:
    """Tell whether the consumer gains what the upstream gained, or loses what it lost, perhaps inside a string."""
    gained, lost = new - old, old - new
    if len(move.lost) == len(move.gained) == 1:
        (was,), (now,) = move.lost, move.gained
        return any(was in text and _replaced(text, was, now, gained) for text in lost)
    return _holds(gained, move.gained) if move.gained else _holds(lost, move.lost)


def _replaced(text: str, was: str, now: str, results: frozenset[str]) -> bool:
    if text.replace(was, now) in results:
        return True
    start, tries = text.find(was), 0
    while start >= 0 and tries < _SCANNED:
        if text[:start] + now + text[start + len(was) :] in results:
            return True
        start, tries = text.find(was, start + 1), tries + 1
    # Several values may have moved in one string.
    return len(now) >= _SHORTEST_PART and now not in text and _holds(results, frozenset([now]))
