"""Drift that is nobody's mistake: a refresh of a healthy stack is full of it."""

from functools import cached_property
from itertools import takewhile

from store.drift.blanks import is_zero
from store.drift.causes.ownership import surplus, twin_behind
from store.drift.causes.remote import masked
from store.drift.equivalence.amounts import instant
from store.drift.equivalence.compare import compare
from store.drift.equivalence.traits import AttributeTraits, vocabulary, words
from store.drift.holdings import Holder, terms
from store.drift.inquiry import Inquiry
from store.drift.model import Round
from store.drift.symptom import Symptom, shape_at
from store.terraform.schema import Shape
from store.values.model import Sensitive, Value, bare, mark
from store.values.paths import Key, step_name

# What autoscalers, deployers and the service itself move all day.
_CHURN = vocabulary("desired replica etag fingerprint generation last latest modified updated current used usage")
_CHURN_ENDINGS = vocabulary("status revision serial version timestamp at")
_CHURN_NAMES = ("task_definition", "node_count", "read_capacity", "write_capacity", "instances", "target_size")


class Noise:
    """Its symptoms run from the value found (`before`) to the one expected (`after`)."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry

    def explains(self, symptom: Symptom) -> bool:
        found, expected = (without_computed(it, symptom.shape) for it in (symptom.before, symptom.after))
        return (
            _is_computed(symptom)
            or _is_churn(symptom)
            or compare(found, expected, symptom.path, strict=True).equivalent
            or masked(symptom) is not None
            or self.may_follow_apply(symptom, own_write=True)
            or (is_zero(expected) and self._inquiry.provider_move(symptom.entry.provider_name) is not None)
            or self._has_owner(symptom, found, expected)
        )

    def may_follow_apply(self, symptom: Symptom, *, own_write: bool) -> bool:
        """The first refresh after an apply fills in what that apply did to the resource and through its relatives."""
        if not self._applies:
            return False
        if any(round.plan is None for round in self._applies):
            return own_write
        if own_write and any(self._inquiry.write_in(round, symptom.address) for round in self._applies):
            return True
        if not own_write:
            parents = symptom.holder.terms - symptom.holder.names
            return not parents.isdisjoint(self._updated_names)
        return not symptom.holder.names.isdisjoint(self._applied_terms)

    @cached_property
    def _applies(self) -> list[Round]:
        """Those since the previous plan."""
        history = self._inquiry.history
        if history.previous is None:
            return list(history.rounds)
        if not history.applied_since_previous:
            return []
        since = history.previous.timestamp
        later = takewhile(
            lambda it: it.plan and it.plan.timestamp and since and it.plan.timestamp >= since, history.rounds[1:]
        )
        return [*history.rounds[:1], *later] or [Round(0)]

    @cached_property
    def _applied(self) -> list[Holder]:
        inquiry = self._inquiry
        entries = (entry for round in self._applies if round.plan for entry in round.plan.changes)
        return [Holder(it.address, it.type, inquiry.before(it)) for it in entries if it.mode == "managed"]

    @cached_property
    def _updated_names(self) -> set[str]:
        return {name for holder in self._applied for name in holder.names}

    @cached_property
    def _applied_terms(self) -> set[str]:
        """As the changed resources were, and as they are now that their unknowns have resolved."""
        inquiry, changed = self._inquiry, {holder.address for holder in self._applied}
        now = [it.value(inquiry.schemas) for it in inquiry.plan.prior if it.address in changed]
        return set(terms([*now, *(holder.value for holder in self._applied)]))

    def _has_owner(self, symptom: Symptom, found: Value, expected: Value) -> bool:
        """Another resource set it, or this attribute only mirrors another resource."""
        holdings, resource, path = self._inquiry.holdings, symptom.holder, symptom.path
        twin = twin_behind(symptom, symptom.before)
        if twin is not None and twin.stack:
            return True
        if not symptom.origin.written and any(self._mirrors(symptom, it) for it in holdings.related(resource)):
            return True
        gained = list(surplus(found, expected, symptom.shape))
        lost = list(surplus(expected, found, symptom.shape)) if isinstance(bare(expected), list) or not gained else []
        added = all(any(not it.former for it in holdings.owners(resource, path, part)) for part in gained)
        removed = all(any(it.former for it in holdings.owners(resource, path, part)) for part in lost)
        return bool(gained or lost) and added and removed

    def _mirrors(self, symptom: Symptom, relative: Holder) -> bool:
        """A block such as `versioning`, whose flags say too little to be matched by value."""
        named = set(words(str(symptom.path[0]))) <= set(words(relative.type)) - set(words(symptom.entry.type))
        return named and len(symptom.path) > 1 and not isinstance(symptom.path[-1], Key)


def _is_computed(symptom: Symptom) -> bool:
    root = symptom.entry.shape(symptom.inquiry.schemas)
    if root is None:
        # Without a schema, only what is configured, tags, and lists of blocks such as rules are known to be settable.
        sides = (bare(symptom.before), bare(symptom.after))
        blocks = any(isinstance(side, list) and any(isinstance(it, dict) for it in side) for side in sides)
        written = symptom.inquiry.configuration.origin(symptom.address, symptom.path[:1]).written
        return not (written or blocks or symptom.path[0] in ("tags", "labels"))
    shapes = (shape_at(root, symptom.path[:depth]) for depth in range(1, len(symptom.path) + 1))
    return any(shape is not None and shape.computed_only for shape in shapes)


def _is_churn(symptom: Symptom) -> bool:
    name = str(next(step_name(step) for step in reversed(symptom.path) if not isinstance(step, int)))
    place, found, expected = AttributeTraits((name,)), bare(symptom.before), bare(symptom.after)
    if place.named(_CHURN) or name in _CHURN_NAMES or symptom.path[0] == "status":
        return True
    if symptom.origin.written and not isinstance(symptom.path[-1], Key):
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
