"""Drift that is nobody's mistake: a refresh of a healthy stack is full of it."""

from functools import cached_property
from itertools import takewhile

from store.drift.changes.attribute_change import AttributeChange, shape_at
from store.drift.changes.blanks import is_zero
from store.drift.context import PlanContext
from store.drift.equivalence.amounts import instant
from store.drift.equivalence.compare import compare
from store.drift.equivalence.traits import AttributeTraits, vocabulary, words
from store.drift.evidence import ApplyRecord
from store.drift.ownership.index import IndexedResource, terms
from store.drift.rules.ownership import surplus, twin_behind
from store.drift.rules.remote import masked
from store.terraform.schema import Shape
from store.values.model import Sensitive, Value, bare, mark
from store.values.paths import Key, step_name

# What autoscalers, deployers and the service itself move all day.
_CHURN = vocabulary("desired replica etag fingerprint generation last latest modified updated current used usage")
_CHURN_ENDINGS = vocabulary("status revision serial version timestamp at")
_CHURN_NAMES = ("task_definition", "node_count", "read_capacity", "write_capacity", "instances", "target_size")


class Noise:
    """Its changes run from the value found (`before`) to the one expected (`after`)."""

    def __init__(self, context: PlanContext) -> None:
        self._context = context

    def explains(self, change: AttributeChange) -> bool:
        found, expected = (without_computed(it, change.shape) for it in (change.before, change.after))
        return (
            _is_computed(change)
            or _is_churn(change)
            or compare(found, expected, change.traits(read_back=True)).equivalent
            or masked(change) is not None
            or self.may_follow_apply(change, own_write=True)
            or (is_zero(expected) and self._context.provider_move(change.entry.provider_name) is not None)
            or self._has_owner(change, found, expected)
        )

    def may_follow_apply(self, change: AttributeChange, *, own_write: bool) -> bool:
        """The first refresh after an apply fills in what that apply did to the resource and through its relatives."""
        if not self._applies:
            return False
        if any(apply.plan is None for apply in self._applies):
            return own_write
        if own_write and any(self._context.write_in(apply, change.address) for apply in self._applies):
            return True
        if not own_write:
            parents = change.holder.terms - change.holder.names
            return not parents.isdisjoint(self._updated_names)
        return not change.holder.names.isdisjoint(self._applied_terms)

    @cached_property
    def _applies(self) -> list[ApplyRecord]:
        """Those since the previous plan."""
        evidence = self._context.evidence
        if evidence.previous is None:
            return list(evidence.applies)
        if not evidence.applied_since_previous:
            return []
        since = evidence.previous.timestamp
        later = takewhile(
            lambda it: it.plan and it.plan.timestamp and since and it.plan.timestamp >= since, evidence.applies[1:]
        )
        return [*evidence.applies[:1], *later] or [ApplyRecord(0)]

    @cached_property
    def _applied(self) -> list[IndexedResource]:
        context = self._context
        entries = (entry for apply in self._applies if apply.plan for entry in apply.plan.changes)
        return [IndexedResource(it.address, it.type, context.before(it)) for it in entries if it.mode == "managed"]

    @cached_property
    def _updated_names(self) -> set[str]:
        return {name for holder in self._applied for name in holder.names}

    @cached_property
    def _applied_terms(self) -> set[str]:
        """As the changed resources were, and as they are now that their unknowns have resolved."""
        context, changed = self._context, {holder.address for holder in self._applied}
        now = [it.value(context.schemas) for it in context.plan.prior if it.address in changed]
        return set(terms([*now, *(holder.value for holder in self._applied)]))

    def _has_owner(self, change: AttributeChange, found: Value, expected: Value) -> bool:
        """Another resource set it, or this attribute only mirrors another resource."""
        ownership, resource, path = self._context.ownership, change.holder, change.path
        twin = twin_behind(change, change.before)
        if twin is not None and twin.stack:
            return True
        if not change.origin.written and any(self._mirrors(change, it) for it in ownership.related(resource)):
            return True
        gained = list(surplus(found, expected, change.shape))
        lost = list(surplus(expected, found, change.shape)) if isinstance(bare(expected), list) or not gained else []
        added = all(any(not it.former for it in ownership.owners(resource, path, part)) for part in gained)
        removed = all(any(it.former for it in ownership.owners(resource, path, part)) for part in lost)
        return bool(gained or lost) and added and removed

    def _mirrors(self, change: AttributeChange, relative: IndexedResource) -> bool:
        """A block such as `versioning`, whose flags say too little to be matched by value."""
        named = set(words(str(change.path[0]))) <= set(words(relative.type)) - set(words(change.entry.type))
        return named and len(change.path) > 1 and not isinstance(change.path[-1], Key)


def _is_computed(change: AttributeChange) -> bool:
    root = change.entry.shape(change.context.schemas)
    if root is None:
        # Without a schema, only what is configured, tags, and lists of blocks such as rules are known to be settable.
        sides = (bare(change.before), bare(change.after))
        blocks = any(isinstance(side, list) and any(isinstance(it, dict) for it in side) for side in sides)
        written = change.context.configuration.origin(change.address, change.path[:1]).written
        return not (written or blocks or change.path[0] in ("tags", "labels"))
    shapes = (shape_at(root, change.path[:depth]) for depth in range(1, len(change.path) + 1))
    return any(shape is not None and shape.computed_only for shape in shapes)


def _is_churn(change: AttributeChange) -> bool:
    name = str(next(step_name(step) for step in reversed(change.path) if not isinstance(step, int)))
    place, found, expected = AttributeTraits((name,)), bare(change.before), bare(change.after)
    if place.named(_CHURN) or name in _CHURN_NAMES or change.path[0] == "status":
        return True
    if change.origin.written and not isinstance(change.path[-1], Key):
        return False
    moments = isinstance(found, str) and isinstance(expected, str) and None not in (instant(found), instant(expected))
    return moments or place.ends_in(_CHURN_ENDINGS)


def without_computed(value: Value, shape: Shape | None) -> Value:
    """The value without the members that only the provider sets."""
    if shape is None:
        return value
    if isinstance(value, Sensitive):
        return mark(without_computed(value.value, shape))
    if isinstance(value, list):
        return type(value)(without_computed(element, shape.element) for element in value)
    if not isinstance(value, dict):
        return value
    members = ((name, member, shape.child(name)) for name, member in value.items())
    return {name: without_computed(member, it) for name, member, it in members if not (it and it.computed_only)}
