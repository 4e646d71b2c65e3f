"""One changed attribute, with its values through the last apply, and the finding that a rule makes of it."""

from dataclasses import dataclass
from functools import cached_property

from store.drift.causes import Cause
from store.drift.changes.blanks import loosely, set_members
from store.drift.context import PlanContext, Write
from store.drift.equivalence.compare import Comparison, compare
from store.drift.equivalence.traits import AttributeTraits
from store.drift.evidence import PriorFinding
from store.drift.findings import TRAIL, Diagnosis
from store.drift.ownership.index import IndexedResource
from store.drift.providers.knowledge import ResourceFacts
from store.drift.providers.patterns import names_of
from store.drift.remedies import say
from store.terraform.configuration import Origin
from store.terraform.plan import ResourceChange
from store.terraform.schema import Shape
from store.values.model import ABSENT, UNKNOWN, Sensitive, SetValue, Unknown, Value, has_sensitive, has_unknown, mark
from store.values.pairing import could_become, pair_up
from store.values.paths import Path, render_path, step_name, value_at
from store.values.text import Quote, Text


@dataclass(frozen=True)
class Conclusion:
    """What a rule concludes."""

    cause: Cause
    explanation: Text
    fix: Text
    helps: bool | None = None
    source: str | None = None
    route: tuple[str, ...] = ()
    # The address and top-level attribute of the change that this one follows from.
    follows: tuple[str, str] | None = None
    owner: tuple[str, str] | None = None
    # The values came from somewhere sensitive.
    secret: bool = False


@dataclass
class AttributeChange:
    """`before` is what the refresh found and `after` what the plan wants."""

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
        return self.context.configuration.origin(self.address, self.path)

    @cached_property
    def holder(self) -> IndexedResource:
        return IndexedResource(self.address, self.entry.type, self.context.stored(self.entry))

    @cached_property
    def earlier(self) -> PriorFinding | None:
        return self.context.earlier.get((self.address, render_path(self.path)))

    @property
    def forces_replacement(self) -> bool:
        if self.entry.change.action != "replace":
            return False
        steps = tuple(map(step_name, self.path))
        forcing = self.entry.change.replace_paths
        return not self.path or any(path[: len(steps)] == steps[: len(path)] for path in forcing)

    @cached_property
    def write(self) -> Write | None:
        """The last apply, if it set this attribute and no empty plan has followed."""
        write = self.context.last_write(self.address)
        if write is None or write.fresh:
            return write
        sent = write.result if write.planned is UNKNOWN else write.planned
        untouched = alike(self.at(write.before), self.at(sent)) and alike(self.at(sent), self.stored)
        return None if untouched else write

    @cached_property
    def stored(self) -> Value:
        return self.at(self.context.stored(self.entry))

    @cached_property
    def applied(self) -> Value:
        """What the last apply left in the state. A refresh may have been saved over it since."""
        write = self.write or next(self.context.writes(self.address), None)
        recorded = self.at(write.result) if write and write.apply is self.context.last_apply else UNKNOWN
        return self.stored if has_unknown(recorded) else recorded

    @cached_property
    def drifted(self) -> bool:
        """A refresh found another value than the apply left."""
        if self.context.drift_is_presumed and self.path:
            return True
        if not alike(self.stored, self.before) or not alike(self.applied, self.before):
            return True
        last = self.context.last_apply
        saved = self.context.entry_in(last.plan.drift, self.address) if last and last.plan and not self.write else None
        return saved is not None and alike(self.at(self.context.before(saved)), self.after)

    @cached_property
    def settled(self) -> bool:
        """A plan has seen this attribute as it should be since it was last set."""
        last = self.context.last_apply
        if self.context.evidence.converged is not None:
            return True
        if last is None or self.write is not None:
            return False
        return self.drifted if last.plan is None else not last.plan.targeted

    @cached_property
    def wanted(self) -> Value:
        """`after`, with the unknowns inside it taken to stay as they are."""
        return _filled(self.after, self.before)

    @cached_property
    def facts(self) -> ResourceFacts:
        return self.context.facts(self.entry)

    def traits(self, *, read_back: bool = False) -> AttributeTraits:
        entry = self.entry
        return AttributeTraits(
            names_of(self.path), entry.type, entry.provider_name, self.shape, self.facts, read_back=read_back
        )

    @cached_property
    def comparison(self) -> Comparison:
        return compare(self.before, self.wanted, self.traits(read_back=self.settled and self.drifted))

    @cached_property
    def secret(self) -> bool:
        return has_sensitive(self.before) or has_sensitive(self.after)

    def at(self, resource: Value) -> Value:
        return value_at(resource, self.path)

    def quote(self, value: Value) -> Quote:
        """A value of this attribute, or a part of one."""
        return Quote(mark(value) if self.secret else value)

    def brief(self, value: Value) -> Quote:
        """The same, with the members that its blocks leave unset left out."""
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

    def diagnosis(self, finding: Conclusion, *, planned: bool = True) -> Diagnosis:
        trail = self.trail() if self.path and planned else {}
        hide = finding.secret or any(isinstance(value, Sensitive) for value in trail.values())
        return Diagnosis(
            self.address,
            render_path(self.path),
            finding.cause,
            mark(self.before) if hide else self.before,
            mark(self.after) if hide else self.after,
            _hidden(finding.explanation) if hide else finding.explanation,
            [say("manual", *(_hidden(finding.fix) if hide else finding.fix))],
            planned=planned,
            replaces=planned and self.forces_replacement,
            apply_again_helps=finding.helps,
            source=finding.source,
            owner=finding.owner,
            trail={name: mark(value) for name, value in trail.items()} if hide else trail,
            route=finding.route,
            resource_type=self.entry.type,
            provider=self.entry.provider_name,
        )


def alike(left: Value, right: Value) -> bool:
    """The same but for null, absent and empty."""
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    return left is right or loosely(left) == loosely(right)


def shape_at(shape: Shape | None, path: Path) -> Shape | None:
    for step in path:
        if shape is None or shape.kind == "dynamic":
            return None
        shape = shape.child(step_name(step))
    return shape


def _hidden(text: Text) -> Text:
    return tuple(Quote(mark(part.value)) if isinstance(part, Quote) else part for part in text)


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
