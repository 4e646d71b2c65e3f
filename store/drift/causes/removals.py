"""`ownership-conflict` in round two, when the other owner's apply looks like a deletion from outside."""

from collections import defaultdict
from functools import cached_property
from itertools import chain, islice

from store.drift.attributes import differences
from store.drift.causes.ownership import CYCLE, conflict, surplus
from store.drift.equivalence.traits import words
from store.drift.holdings import Holder, owns, terms
from store.drift.inquiry import Inquiry
from store.drift.model import Earlier
from store.drift.neighbours import pointers
from store.drift.symptom import Finding, Symptom, shape_at
from store.values.model import UNKNOWN, Value
from store.values.paths import Path, render_path, value_at

_CANDIDATES = 200


class Removals:
    """What the last apply took out of the resources that it updated."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry

    @cached_property
    def _by_term(self) -> dict[str, list[tuple[Holder, Path, Value]]]:
        inquiry, last = self._inquiry, self._inquiry.last_round
        found: dict[str, list[tuple[Holder, Path, Value]]] = defaultdict(list)
        for resource in inquiry.plan.prior if last else ():
            write = inquiry.last_write(resource.address)
            if write is None or write.fresh:
                continue
            holder, shape = Holder(resource.address, resource.type, write.before), resource.shape(inquiry.schemas)
            for it in differences(write.before, write.result if write.planned is UNKNOWN else write.planned, shape):
                for part in surplus(it.before, it.after, shape_at(shape, it.path)) if it.path else ():
                    for term in holder.names | set(terms(part)):
                        found[term].append((holder, it.path, part))
        return found

    def remover(self, symptom: Symptom) -> Finding | None:
        victim = symptom.holder
        lists = sorted((self._by_term[term] for term in sorted(victim.terms) if term in self._by_term), key=len)
        for holder, path, part in islice(chain.from_iterable(lists), _CANDIDATES):
            if owns(victim, holder, path, part):
                return _undone(symptom, holder, render_path(path))
        return self._earlier_rival(symptom) or self._other_stack(symptom) or self._overwriter(symptom)

    def _overwriter(self, symptom: Symptom) -> Finding | None:
        """A file is reported as gone when another resource has written over it."""
        inquiry = self._inquiry
        filename = value_at(symptom.holder.value, ("filename",))
        if symptom.path or not isinstance(filename, str):
            return None
        for twin in inquiry.holdings.holding(filename):
            # Another stack runs in another folder, or on another machine.
            rival = (
                not (twin.stack or twin.former) and twin.type == symptom.entry.type and twin.address != symptom.address
            )
            local = twin.type.endswith("_file") and value_at(twin.value, ("filename",)) == filename
            if rival and local and inquiry.last_write(twin.address):
                text = (f"{twin.name} writes the same file, so {symptom.address} no longer finds its own.{CYCLE}",)
                return conflict(twin, text, f"Give {symptom.address} and {twin.name} a file each, or drop one.")
        return None

    @cached_property
    def _rivals(self) -> dict[str | None, Earlier]:
        return {it.source: it for it in self._inquiry.history.earlier if it.cause == "ownership-conflict" and it.open}

    def _earlier_rival(self, symptom: Symptom) -> Finding | None:
        """An observed apply does not show the drift that it removed, but the finding from before it does."""
        rival, last = self._rivals.get(symptom.address), self._inquiry.last_round
        if rival is None or last is None or last.plan is not None or self._inquiry.history.converged:
            return None
        return _undone(symptom, Holder(rival.address, "", None), rival.path)

    def _other_stack(self, symptom: Symptom) -> Finding | None:
        """Another stack has since applied the parent, with an inline list of this kind that leaves this one out."""
        victim, write = symptom.holder, next(self._inquiry.writes(symptom.address), None)
        targets = {name.lower() for name in pointers(victim.value)}
        for neighbour in self._inquiry.history.neighbours if write else ():
            parent = Holder(neighbour.instance.address, neighbour.instance.type, neighbour.applied, neighbour.stack)
            later = write and (neighbour.applied_position or 0) > write.round.position
            if not later or targets.isdisjoint(parent.names) or not isinstance(neighbour.applied, dict):
                continue
            for name, member in neighbour.applied.items():
                if parent.type != victim.type and _leaves_out(parent, name, member, victim):
                    return _undone(symptom, parent, name)
        return None


def _leaves_out(parent: Holder, name: str, member: Value, victim: Holder) -> bool:
    if not (isinstance(member, list | dict) and member) or set(words(name)[-1:]).isdisjoint(words(victim.type)):
        return False
    if isinstance(member, dict):
        return victim.terms.isdisjoint(key.lower() for key in member)
    return not any(owns(victim, parent, (name,), part) for part in surplus(member, [], None))


def _undone(symptom: Symptom, rival: Holder, attribute: str) -> Finding:
    text = (
        f"This looks like a change from outside, but an apply of {rival.name} made it: its {attribute} leaves out "
        f"what {symptom.address} owns.{CYCLE}"
    )
    return conflict(rival, (text,), f"Manage it in one place: in {attribute} of {rival.name}, or here, not both.")
