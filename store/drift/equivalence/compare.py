"""What remains of a difference once every harmless spelling is set aside."""

from dataclasses import dataclass, field, replace
from decimal import Decimal

from store.drift.blanks import is_blank, is_zero, without_blanks
from store.drift.equivalence.documents import is_policy, policy_form, read_documents
from store.drift.equivalence.spelling import spelling_rule
from store.drift.equivalence.traits import AttributeTraits, vocabulary
from store.values.diff import Difference
from store.values.equality import canonical, same
from store.values.model import ABSENT, SetValue, Value, has_sensitive, unmarked
from store.values.pairing import pair_up, unmatched
from store.values.paths import Path, step_name

# Trial comparisons of list elements for one attribute, and documents inside documents. Past these, values differ.
_TRIALS = 3000
_MAX_NESTING = 110

_PRECEDENCE = vocabulary(
    "order ordered priority precedence preference sequence chain pipeline step stage rule command cmd arg argument "
    "entrypoint script dns nameserver resolver forwarder search path layer middleware behavior cipher fallback "
    "failover boot column route processor transform transformation handler acl run sort escalation"
)
_RANKS = vocabulary("priority order sequence precedence position rank index weight no number")
# In these documents, as in a policy, every array lists alternatives.
_MATCHERS = (("event_pattern",), ("filter_policy",))
_SETS = vocabulary("environment env secret tag label member scope permission role group capability")


@dataclass
class Comparison:
    """In `rest`, `before` is the remote side and `after` the wanted one. Its values are unmarked."""

    rules: list[str] = field(default_factory=list)
    rest: list[Difference] = field(default_factory=list)
    # A list was reordered, and nothing proves that it is a set.
    order_unproven: bool = False
    # A list was reordered where order probably counts.
    reordered: bool = False

    @property
    def equivalent(self) -> bool:
        return not self.rest

    def absorb(self, other: "Comparison") -> None:
        self.rules += [rule for rule in other.rules if rule not in self.rules]
        self.rest += other.rest
        self.order_unproven |= other.order_unproven
        self.reordered |= other.reordered


def compare(remote: Value, wanted: Value, path: Path, *, strict: bool = False) -> Comparison:
    names = tuple(str(step_name(step)) for step in path if not isinstance(step, int))
    place = AttributeTraits(names, marked=has_sensitive(remote) or has_sensitive(wanted), strict=strict)
    comparison = _Comparer().values(unmarked(remote), unmarked(wanted), place, ())
    # The older provider SDK fills in 0 and false beside whatever really differs.
    real = [it for it in comparison.rest if not (is_zero(it.before) and is_zero(it.after))]
    comparison.rest = real or comparison.rest
    return comparison


def loosely(value: Value) -> str:
    """A key that ignores the difference between null, absent and empty."""
    return canonical(without_blanks(value))


class _Comparer:
    def __init__(self) -> None:
        self._trials = _TRIALS

    def values(self, remote: Value, wanted: Value, place: AttributeTraits, path: Path) -> Comparison:
        different = Comparison(rest=[Difference(path, remote, wanted)])
        if len(path) > _MAX_NESTING:
            return different
        if isinstance(remote, dict) and isinstance(wanted, dict):
            return self._members(remote, wanted, place, path)
        if isinstance(remote, list) and isinstance(wanted, list):
            return self._elements(remote, wanted, place, path)
        if same(remote, wanted):
            return Comparison()
        if is_blank(remote) and is_blank(wanted):
            # A tag with no value is still a tag.
            tag = place.label and ABSENT in (remote, wanted) and "" in (remote, wanted) and not place.in_document
            return different if tag else Comparison(["null against empty"])
        if isinstance(remote, str | int | Decimal) and isinstance(wanted, str | int | Decimal):
            return self._scalars(remote, wanted, place, path) or different
        return different

    def _members(
        self, remote: dict[str, Value], wanted: dict[str, Value], place: AttributeTraits, path: Path
    ) -> Comparison:
        result = Comparison()
        for name in sorted(remote.keys() | wanted.keys()):
            old, new = remote.get(name, ABSENT), wanted.get(name, ABSENT)
            result.absorb(self.values(old, new, place.inside(name), (*path, name)))
        return result

    def _scalars(self, remote: Value, wanted: Value, place: AttributeTraits, path: Path) -> Comparison | None:
        left, right = (it if isinstance(it, str) else canonical(it) for it in (remote, wanted))
        if left == right:
            return None if place.strict and place.in_document else Comparison(["a number or flag written as text"])
        if place.in_policy or not (isinstance(remote, str) or isinstance(wanted, str)):
            return None
        if documents := read_documents(left, right):
            return self._documents(*documents, place, path)
        if rule := spelling_rule(left, right, place):
            return Comparison([rule])
        listed = "," in left and not (place.strict or place.secret or place.label or place.script or place.object_key)
        if listed and not place.under(_PRECEDENCE) and _items(left) == _items(right):
            return Comparison(["order"], order_unproven=True)
        return None

    def _documents(self, form: str, remote: Value, wanted: Value, place: AttributeTraits, path: Path) -> Comparison:
        policy = (is_policy(remote) and is_policy(wanted)) or (form == "JSON" and place.names[-1:] in _MATCHERS)
        if policy:
            form, remote, wanted = "policy", policy_form(remote), policy_form(wanted)
        result = Comparison([f"{form} form"])
        inner = replace(place, names=(), in_document=True, in_policy=policy, marked=place.secret or place.label)
        result.absorb(self.values(remote, wanted, inner, path))
        return result

    def _elements(self, remote: list[Value], wanted: list[Value], place: AttributeTraits, path: Path) -> Comparison:
        is_set = isinstance(remote, SetValue) or isinstance(wanted, SetValue)
        if len(remote) == len(wanted) == 1 and not (is_set and not isinstance(remote[0], dict)):
            return self.values(remote[0], wanted[0], place, (*path, 0))
        if len(remote) == len(wanted) and not is_set and self._trials > 0:
            self._trials -= 1
            in_place = Comparison()
            for at, (old, new) in enumerate(zip(remote, wanted, strict=True)):
                in_place.absorb(self.values(old, new, place, (*path, at)))
                if in_place.rest:
                    break
            else:
                return in_place
        result = self._unordered(remote, wanted, place, path)
        if result.rest or is_set:
            return result
        if _order_counts(wanted, place):
            return Comparison(rest=[Difference(path, remote, wanted)], reordered=True)
        result.absorb(Comparison(["order"], order_unproven=not _ranked(wanted)))
        return result

    def _unordered(self, remote: list[Value], wanted: list[Value], place: AttributeTraits, path: Path) -> Comparison:
        result, inside = Comparison(), (*path, 0)
        extra, missing = unmatched(remote, wanted)
        count = len(extra)
        extra, missing = unmatched(extra, missing, loosely)
        if len(extra) < count:
            result.rules.append("null against empty")
        missing = [element for element in missing if not self._take_equivalent(element, extra, place, inside, result)]
        pairing = pair_up(extra, missing)
        for old, new in (*pairing.edited, *pairing.resolved):
            result.absorb(self.values(old, new, place, inside))
        result.rest += [Difference(path, [element], ABSENT) for element in pairing.removed]
        result.rest += [Difference(path, ABSENT, [element]) for element in pairing.added]
        return result

    def _take_equivalent(
        self, wanted: Value, extra: list[Value], place: AttributeTraits, path: Path, into: Comparison
    ) -> bool:
        for at, element in enumerate(extra):
            if self._trials <= 0:
                break
            self._trials -= 1
            if (trial := self.values(element, wanted, place, path)).equivalent:
                into.absorb(trial)
                del extra[at]
                return True
        return False


def _items(text: str) -> list[str]:
    return sorted(item.strip() for item in text.split(","))


def _ranked(elements: list[Value]) -> bool:
    """Each element states its own rank, so its position says nothing."""
    return all(
        isinstance(element, dict)
        and any(AttributeTraits((name,)).ends_in(_RANKS) and element[name] for name in element)
        for element in elements
    )


def _order_counts(elements: list[Value], place: AttributeTraits) -> bool:
    if _ranked(elements):
        return False
    if place.named(_PRECEDENCE) or place.script:
        return True
    if place.ends_in(_SETS):
        return False
    return place.in_document or (place.strict and any(isinstance(element, dict) for element in elements))
