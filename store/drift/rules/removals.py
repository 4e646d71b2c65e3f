"""`ownership-conflict` in round two, when the other owner's apply looks like a deletion from outside."""

from collections import defaultdict
from functools import cached_property
from itertools import chain, islice

from store.drift.changes.attribute_change import AttributeChange, Conclusion, shape_at
from store.drift.changes.differences import differences
from store.drift.context import PlanContext
from store.drift.equivalence.traits import words
from store.drift.evidence import PriorFinding
from store.drift.ownership.index import IndexedResource, owns, terms
from store.drift.ownership.names import pointers
from store.drift.rules.ownership import CYCLE, conflict, surplus
from store.values.model import UNKNOWN, Value
from store.values.paths import Path, render_path, value_at

_CANDIDATES = 200


class Removals:
    """What the last apply took out of the resources that it updated."""

    def __init__(self, context: PlanContext) -> None:
        self._context = context

    @cached_property
    def _by_term(self) -> dict[str, list[tuple[IndexedResource, Path, Value]]]:
        context, last = self._context, self._context.last_apply
        found: dict[str, list[tuple[IndexedResource, Path, Value]]] = defaultdict(list)
        for resource in context.plan.prior if last else ():
            write = context.last_write(resource.address)
            if write is None or write.fresh:
                continue
            holder, shape = (
                IndexedResource(resource.address, resource.type, write.before),
                resource.shape(context.schemas),
            )
            for it in differences(write.before, write.result if write.planned is UNKNOWN else write.planned, shape):
                for part in surplus(it.before, it.after, shape_at(shape, it.path)) if it.path else ():
                    for term in holder.names | set(terms(part)):
                        found[term].append((holder, it.path, part))
        return found

    def remover(self, change: AttributeChange) -> Conclusion | None:
        victim = change.holder
        lists = sorted((self._by_term[term] for term in sorted(victim.terms) if term in self._by_term), key=len)
        for holder, path, part in islice(chain.from_iterable(lists), _CANDIDATES):
            if owns(victim, holder, path, part):
                return _undone(change, holder, render_path(path))
        return self._earlier_rival(change) or self._other_stack(change) or self._overwriter(change)

    def _overwriter(self, change: AttributeChange) -> Conclusion | None:
        """A file is reported as gone when another resource has written over it."""
        context = self._context
        filename = value_at(change.holder.value, ("filename",))
        if change.path or not isinstance(filename, str):
            return None
        for twin in context.ownership.holding(filename):
            # Another stack runs in another folder, or on another machine.
            rival = (
                not (twin.stack or twin.former) and twin.type == change.entry.type and twin.address != change.address
            )
            local = twin.type.endswith("_file") and value_at(twin.value, ("filename",)) == filename
            if rival and local and context.last_write(twin.address):
                text = (f"{twin.name} writes the same file, so {change.address} no longer finds its own.{CYCLE}",)
                return conflict(twin, text, f"Give {change.address} and {twin.name} a file each, or drop one.")
        return None

    @cached_property
    def _rivals(self) -> dict[str | None, PriorFinding]:
        return {it.source: it for it in self._context.evidence.earlier if it.cause == "ownership-conflict" and it.open}

    def _earlier_rival(self, change: AttributeChange) -> Conclusion | None:
        """An observed apply does not show the drift that it removed, but the finding from before it does."""
        rival, last = self._rivals.get(change.address), self._context.last_apply
        if rival is None or last is None or last.plan is not None or self._context.evidence.converged:
            return None
        return _undone(change, IndexedResource(rival.address, "", None), rival.path)

    def _other_stack(self, change: AttributeChange) -> Conclusion | None:
        """Another stack has since applied the parent, with an inline list of this kind that leaves this one out."""
        victim, write = change.holder, next(self._context.writes(change.address), None)
        targets = {name.lower() for name in pointers(victim.value)}
        for neighbour in self._context.evidence.neighbours if write else ():
            parent = IndexedResource(
                neighbour.instance.address, neighbour.instance.type, neighbour.applied, neighbour.stack
            )
            later = write and (neighbour.applied_position or 0) > write.apply.position
            if not later or targets.isdisjoint(parent.names) or not isinstance(neighbour.applied, dict):
                continue
            for name, member in neighbour.applied.items():
                if parent.type != victim.type and _leaves_out(parent, name, member, victim):
                    return _undone(change, parent, name)
        return None


def _leaves_out(parent: IndexedResource, name: str, member: Value, victim: IndexedResource) -> bool:
    if not (isinstance(member, list | dict) and member) or set(words(name)[-1:]).isdisjoint(words(victim.type)):
        return False
    if isinstance(member, dict):
        return victim.terms.isdisjoint(key.lower() for key in member)
    return not any(owns(victim, parent, (name,), part) for part in surplus(member, [], None))


def _undone(change: AttributeChange, rival: IndexedResource, attribute: str) -> Conclusion:
    text = (
        f"This looks like a change from outside, but an apply of {rival.name} made it: its {attribute} leaves out "
        f"what {change.address} owns.{CYCLE}"
    )
    return conflict(rival, (text,), f"Manage it in one place: in {attribute} of {rival.name}, or here, not both.")
