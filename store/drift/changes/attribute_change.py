"""One changed attribute, with its values through the last apply."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from propcache.api import cached_property

from store.drift.changes.blanks import alike, is_blank, is_zero, set_members
from store.drift.changes.paths import shape_at
from store.drift.context import PlanContext, Write
from store.drift.equivalence.compare import ValueComparison, compare
from store.drift.equivalence.documents import read_json
from store.drift.equivalence.traits import AttributeTraits
from store.drift.evidence import PriorFinding
from store.drift.findings import TRAIL
from store.drift.ownership.index import IndexedResource
from store.drift.providers.entries import AttributeEntry
from store.drift.providers.knowledge import ResourceFacts
from store.drift.providers.patterns import Names, names_of
from store.terraform.configuration import Origin
from store.terraform.plan import ResourceChange
from store.terraform.schema import Shape
from store.values.model import (
    ABSENT,
    UNKNOWN,
    Sensitive,
    SetValue,
    Unknown,
    Value,
    bare,
    has_sensitive,
    has_unknown,
    mark,
)
from store.values.pairing import could_become, pair_up
from store.values.paths import Path, render_path, step_name, value_at
from store.values.text import Quote


class Leaf(NamedTuple):
    """A leaf is one scalar that really differs, with the names that lead to it from the resource."""

    names: Names
    found: Value
    wanted: Value
    # It lies in a list element that only the found side has, or only the wanted side.
    in_new_element: bool = False
    in_lost_element: bool = False


@dataclass
class AttributeChange:
    """One attribute changed: `before` is what the refresh found and `after` what the plan wants."""

    context: PlanContext
    entry: ResourceChange
    path: Path
    before: Value
    after: Value

    @property
    def address(self) -> str:
        return self.entry.address

    @property
    def name(self) -> str:
        return render_path(self.path) or self.address

    @cached_property
    def shape(self) -> Shape | None:
        return shape_at(self.entry.shape(self.context.schemas), self.path)

    @cached_property
    def origin(self) -> Origin:
        return self.context.configuration.origin(self.address, self.written_path)

    @cached_property
    def written_path(self) -> Path:
        """Return the path that the configuration writes, which for a Kubernetes manifest is not the plan's path."""
        entry = self.facts.first("written_as", names_of(self.path))
        return (str(entry.written_as), *self.path[1:]) if entry else self.path

    @cached_property
    def indexed(self) -> IndexedResource:
        return IndexedResource(self.address, self.entry.type, self.context.stored(self.entry))

    @cached_property
    def earlier(self) -> PriorFinding | None:
        return self.context.earlier.get((self.address, render_path(self.path)))

    @property
    def forces_replacement(self) -> bool:
        if self.entry.change.action != "replace":
            return False
        steps = tuple(map(step_name, self.path))
        forcing = self.entry.change.forcing_paths
        return not self.path or any(path[: len(steps)] == steps[: len(path)] for path in forcing)

    @cached_property
    def write(self) -> Write | None:
        """Return the apply that last set this attribute, unless a plan has found it unchanged since."""
        context = self.context
        write = next(context.writes(self.address), None) if context.evidence.converged is None else None
        if write is None or (context.last_plan_position > write.apply.position and self._was_clean):
            return None
        if (write.apply is not context.last_apply and context.last_apply_was_whole) or self._failed_to_undo(write):
            return None
        sent = write.result if write.planned is UNKNOWN else write.planned
        untouched = alike(self.at(write.before), self.at(sent)) and alike(self.at(sent), self.stored)
        return None if untouched and not write.fresh else write

    def _failed_to_undo(self, write: Write) -> bool:
        """Many providers save the planned value to the state even when the service has refused it."""
        earlier = self.earlier
        if not (write.apply.failed_at(self.address) and earlier and earlier.open):
            return False
        return earlier.cause == "changed-outside" and alike(earlier.before, self.before)

    @cached_property
    def _was_clean(self) -> bool:
        """Tell whether the last whole plan, or one that the open finding cites, found the value as written."""
        context, plan = self.context, self.context.last_plan
        if self.earlier and self.earlier.open:
            return self.earlier.read_back
        entry = context.entry_in(plan.changes, self.address) if plan else None
        if plan is None or entry is None:
            return plan is not None
        if entry.change.action == "create" or not self.path:
            return entry.change.action == "update"
        seen, write = self.at(context.before(entry)), next(context.writes(self.address), None)
        # That plan may have had work here only because its source was edited.
        return alike(seen, self.at(context.after(entry))) or alike(
            seen, self.at(write.planned) if write else self.stored
        )

    @cached_property
    def clean_since_apply(self) -> bool:
        """Tell whether a plan has found no drift here since the last apply, which then cannot be the cause."""
        context, last = self.context, self.context.last_apply
        if context.evidence.converged is not None:
            return True
        if self.earlier and self.earlier.open:
            return self.earlier.clean_since_apply and self.write is None
        return self._was_clean and context.last_plan_position > (last.position if last else 0)

    def written_meanwhile(self, address: str) -> Write | None:
        """Return what the last apply did to a resource, if that could have caused this change."""
        return None if self.clean_since_apply else self.context.last_write(address)

    @cached_property
    def stored(self) -> Value:
        return self.at(self.context.stored(self.entry))

    @cached_property
    def applied(self) -> Value:
        """Return the value that the last apply left in the state. A refresh may have been saved over it since."""
        if self._is_still_outside and self.earlier:
            return self.earlier.after if self.earlier.planned else self.earlier.before
        write = self.write or next(self.context.writes(self.address), None)
        recorded = self.at(write.result) if write and write.apply is self.context.last_apply else UNKNOWN
        return self.stored if has_unknown(recorded) else recorded

    @cached_property
    def drifted(self) -> bool:
        """Tell whether a refresh found another value than the apply left."""
        if self.context.drift_is_presumed and self.path:
            return True
        if not alike(self.stored, self.before) or not alike(self.applied, self.before):
            return True
        last = self.context.last_apply
        saved = self.context.entry_in(last.plan.drift, self.address) if last and last.plan and not self.write else None
        return saved is not None and alike(self.at(self.context.before(saved)), self.after)

    @cached_property
    def was_saved(self) -> bool:
        """Tell whether this is an open change from outside that a refresh or an apply has since saved to the state."""
        earlier = self.earlier
        if not (earlier and earlier.open and earlier.cause == "changed-outside") or self._written_since(earlier):
            return False
        return alike(earlier.before if earlier.planned else earlier.after, self.stored)

    @cached_property
    def _is_still_outside(self) -> bool:
        """Tell whether an open change from outside still explains the value.

        A refresh may also have saved a further edit, which no whole plan has seen.
        """
        earlier = self.earlier
        if not (earlier and earlier.open and earlier.planned and earlier.cause == "changed-outside"):
            return self.was_saved
        return self.was_saved or (not self._written_since(earlier) and alike(earlier.after, self.after))

    def _written_since(self, finding: PriorFinding) -> bool:
        counted = [it for it in self.context.evidence.applies if it.reverted in (None, self.address)]
        later = counted[: finding.applies_since]
        return self.write is not None and any(self.write.apply is it for it in later)

    @cached_property
    def settled(self) -> bool:
        """Tell whether a plan has found this attribute as configured since it was last set."""
        last = self.context.last_apply
        if self.write is not None:
            return False
        if self.clean_since_apply or self.context.last_apply_was_whole:
            return True
        return self.drifted if last and last.plan is None else self._was_clean

    @cached_property
    def undoes_drift(self) -> bool:
        if not self.path:
            return self.entry.change.action == "create" and self.context.is_missing(self.address)
        earlier = self.earlier
        is_still_open = earlier is not None and earlier.open and earlier.planned and alike(earlier.after, self.after)
        return self.drifted and (is_still_open or self.asks_for(self.applied) or self.asks_for(self.stored))

    def asks_for(self, value: Value) -> bool:
        if has_unknown(self.after) and not isinstance(bare(self.after), list):
            return False
        return alike(value, self.wanted) or compare(value, self.wanted, self.traits(read_back=True)).equivalent

    @property
    def has_read_back(self) -> bool:
        """Tell whether the service once returned the value as it is written, and now returns another."""
        return self.settled and self.drifted

    @cached_property
    def wanted(self) -> Value:
        """Return the planned value, assuming that the unknowns inside it stay as they are now."""
        wanted, depth = _filled(self.after, self.before), len(self.path)
        forcing = [
            it[depth:] for it in self.entry.change.forcing_paths if it[:depth] == tuple(map(step_name, self.path))
        ]
        # A replacement is planned from nothing, so only the members that force it say what is wanted.
        return _only_at(wanted, self.before, forcing) if self.path and forcing and all(forcing) else wanted

    @cached_property
    def facts(self) -> ResourceFacts:
        return self.context.facts(self.entry)

    def traits(self, *, read_back: bool = False) -> AttributeTraits:
        entry = self.entry
        return AttributeTraits(
            names_of(self.path), entry.type, entry.provider_name, self.shape, self.facts, read_back=read_back
        )

    @cached_property
    def comparison(self) -> ValueComparison:
        return compare(self.before, self.wanted, self.traits(read_back=self.has_read_back))

    @cached_property
    def leaves(self) -> list[Leaf]:
        names = names_of(self.path)
        return [leaf for it in self.comparison.rest for leaf in _leaves(names + names_of(it.path), it.before, it.after)]

    def stated(self, fact: str) -> AttributeEntry | None:
        """Return the provider file's entry that covers the attribute, or else every part of it that differs."""
        if not self.facts:
            return None
        if entry := self.facts.first(fact, names_of(self.path)):
            return entry
        entries = [self.facts.first(fact, leaf.names) for leaf in self.leaves]
        return entries[0] if entries and all(entries) else None

    @cached_property
    def secret(self) -> bool:
        return has_sensitive(self.before) or has_sensitive(self.after)

    def at(self, resource: Value) -> Value:
        return value_at(resource, self.path)

    def quote(self, value: Value) -> Quote:
        """Wrap a value of this attribute for use in a sentence, marked as sensitive if the attribute is."""
        return Quote(mark(value) if self.secret else value)

    def brief(self, value: Value) -> Quote:
        """Quote a value without the members that its blocks leave unset, to keep the sentence short."""
        return self.quote([set_members(element) for element in value] if isinstance(value, list) else value)

    def trail(self) -> dict[str, Value]:
        write = next(self.context.writes(self.address), None)
        values = dict(zip(TRAIL[2:], (self.applied, self.before, self.after), strict=True))
        if write and write.planned is not UNKNOWN:
            values = {TRAIL[1]: self.at(write.planned), **values}
        if write and write.before is not UNKNOWN:
            values = {TRAIL[0]: self.at(write.before), **values}
        hidden = self.secret or any(map(has_sensitive, values.values()))
        return {name: mark(value) if hidden else value for name, value in values.items()}


def _leaves(names: Names, found: Value, wanted: Value) -> Iterator[Leaf]:
    one_sided = is_blank(found) or is_blank(wanted)
    if not one_sided or not any(isinstance(side, dict | list | str) for side in (found, wanted)):
        yield Leaf(names, found, wanted)
        return
    for where, scalar, listed in _scalars(names, found, listed=False):
        yield Leaf(where, scalar, ABSENT, in_new_element=listed)
    for where, scalar, listed in _scalars(names, wanted, listed=False):
        yield Leaf(where, ABSENT, scalar, in_lost_element=listed)


def _scalars(names: Names, value: Value, *, listed: bool) -> Iterator[tuple[Names, Value, bool]]:
    value = bare(value)
    value = (read_json(value) if isinstance(value, str) else None) or value
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _scalars((*names, name), member, listed=listed)
    elif isinstance(value, list):
        for element in value:
            yield from _scalars(names, element, listed=True)
    elif not (is_blank(value) or (listed and is_zero(value))):
        yield names, value, listed


def _only_at(planned: Value, known: Value, paths: list[tuple[str | int, ...]]) -> Value:
    """Return `planned`, with the nulls that lie outside the paths filled in from `known`."""

    def inner(step: str | int, member: Value, other: Value) -> Value:
        return _only_at(member, other, [path[1:] for path in paths if path[0] == step])

    if not all(paths) or isinstance(planned, SetValue):
        return planned
    if isinstance(planned, dict) and isinstance(known, dict):
        return {name: inner(name, member, known.get(name)) for name, member in planned.items()}
    if isinstance(planned, list) and isinstance(known, list) and len(planned) == len(known):
        return [inner(at, *pair) for at, pair in enumerate(zip(planned, known, strict=True))]
    return known if planned is None and not paths else planned


def _filled(planned: Value, known: Value) -> Value:
    if not has_unknown(planned):
        return planned
    if isinstance(planned, Sensitive):
        return mark(_filled(planned.value, known.value if isinstance(known, Sensitive) else known))
    if isinstance(planned, Unknown) or could_become(planned, known):
        return known
    if isinstance(planned, dict):
        members = known if isinstance(known, dict) else {}
        return {name: _filled(member, members.get(name)) for name, member in planned.items()}
    if not isinstance(planned, list):
        return ABSENT
    pairing = pair_up(known if isinstance(known, list) else [], planned)
    partners = {id(new): old for old, new in (*pairing.resolved, *pairing.edited)}
    elements = [_filled(element, partners.get(id(element))) for element in planned]
    return SetValue(elements) if isinstance(planned, SetValue) else elements
