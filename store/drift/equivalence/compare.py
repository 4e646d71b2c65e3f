"""What remains of a difference once every harmless spelling is set aside."""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Literal

from store.drift.causes import Certainty
from store.drift.changes.blanks import is_blank, is_zero, loosely
from store.drift.equivalence.documents import is_policy, policy_form, read_documents
from store.drift.equivalence.spelling import spelling_rule
from store.drift.equivalence.traits import AttributeTraits, guessed
from store.drift.providers.entries import AttributeEntry
from store.values.diff import Difference
from store.values.equality import canonical, same
from store.values.model import ABSENT, SetValue, Value, has_sensitive, unmarked
from store.values.pairing import pair_up, unmatched
from store.values.paths import Path

# Trial comparisons of list elements for one attribute, and documents inside documents. Past these, values differ.
_TRIALS = 3000
_MAX_NESTING = 110

Answer = Literal["same", "different", "cannot tell"]

_PRECEDENCE = guessed("ordered")
_RANKS = guessed("rank")
# In these documents, as in a policy, every array lists alternatives.
_MATCHERS = (("event_pattern",), ("filter_policy",))
_SETS = guessed("set")


@dataclass
class Comparison:
    """In `rest`, `before` is the remote side and `after` the wanted one. Its values are unmarked."""

    rules: list[str] = field(default_factory=list)
    rest: list[Difference] = field(default_factory=list)
    # A list was reordered, and nothing proves that it is a set.
    order_unproven: bool = False
    # A list was reordered where order probably counts.
    reordered: bool = False
    # What the answer rests on, at its weakest.
    certainty: Certainty = "likely"
    # The provider file's entry behind a `known` answer.
    entry: AttributeEntry | None = None

    @property
    def answer(self) -> Answer:
        return "cannot tell" if self.rest else "same"

    @property
    def equivalent(self) -> bool:
        return not self.rest

    def absorb(self, other: "Comparison") -> None:
        self.rules += [rule for rule in other.rules if rule not in self.rules]
        self.rest += other.rest
        self.order_unproven |= other.order_unproven
        self.reordered |= other.reordered


def compare(remote: Value, wanted: Value, traits: AttributeTraits) -> Comparison:
    traits = replace(traits, marked=has_sensitive(remote) or has_sensitive(wanted))
    comparison = _Comparer().values(unmarked(remote), unmarked(wanted), traits, ())
    # The older provider SDK fills in 0 and false beside whatever really differs.
    real = [it for it in comparison.rest if not (is_zero(it.before) and is_zero(it.after))]
    comparison.rest = real or comparison.rest
    return comparison


class _Comparer:
    def __init__(self) -> None:
        self._trials = _TRIALS

    def values(self, remote: Value, wanted: Value, traits: AttributeTraits, path: Path) -> Comparison:
        different = Comparison(rest=[Difference(path, remote, wanted)])
        if len(path) > _MAX_NESTING:
            return different
        if isinstance(remote, dict) and isinstance(wanted, dict):
            return self._members(remote, wanted, traits, path)
        if isinstance(remote, list) and isinstance(wanted, list):
            return self._elements(remote, wanted, traits, path)
        if same(remote, wanted):
            return Comparison()
        if is_blank(remote) and is_blank(wanted):
            # A tag with no value is still a tag.
            tag = traits.label and ABSENT in (remote, wanted) and "" in (remote, wanted) and not traits.in_document
            return different if tag else Comparison(["null against empty"])
        if isinstance(remote, str | int | Decimal) and isinstance(wanted, str | int | Decimal):
            return self._scalars(remote, wanted, traits, path) or different
        return different

    def _members(
        self, remote: dict[str, Value], wanted: dict[str, Value], traits: AttributeTraits, path: Path
    ) -> Comparison:
        result = Comparison()
        for name in sorted(remote.keys() | wanted.keys()):
            old, new = remote.get(name, ABSENT), wanted.get(name, ABSENT)
            result.absorb(self.values(old, new, traits.inside(name), (*path, name)))
        return result

    def _scalars(self, remote: Value, wanted: Value, traits: AttributeTraits, path: Path) -> Comparison | None:
        left, right = (it if isinstance(it, str) else canonical(it) for it in (remote, wanted))
        if left == right:
            return None if traits.read_back and traits.in_document else Comparison(["a number or flag written as text"])
        if traits.in_policy or not (isinstance(remote, str) or isinstance(wanted, str)):
            return None
        if documents := read_documents(left, right):
            return self._documents(*documents, traits, path)
        if rule := spelling_rule(left, right, traits):
            return Comparison([rule])
        listed = "," in left and not (
            traits.read_back or traits.secret or traits.label or traits.script or traits.object_key
        )
        if listed and not traits.under(_PRECEDENCE) and _items(left) == _items(right):
            return Comparison(["order"], order_unproven=True)
        return None

    def _documents(self, form: str, remote: Value, wanted: Value, traits: AttributeTraits, path: Path) -> Comparison:
        policy = (is_policy(remote) and is_policy(wanted)) or (form == "JSON" and traits.names[-1:] in _MATCHERS)
        if policy:
            form, remote, wanted = "policy", policy_form(remote), policy_form(wanted)
        result = Comparison([f"{form} form"])
        inner = replace(traits, names=(), in_document=True, in_policy=policy, marked=traits.secret or traits.label)
        result.absorb(self.values(remote, wanted, inner, path))
        return result

    def _elements(self, remote: list[Value], wanted: list[Value], traits: AttributeTraits, path: Path) -> Comparison:
        is_set = isinstance(remote, SetValue) or isinstance(wanted, SetValue)
        if len(remote) == len(wanted) == 1 and not (is_set and not isinstance(remote[0], dict)):
            return self.values(remote[0], wanted[0], traits, (*path, 0))
        if len(remote) == len(wanted) and not is_set and self._trials > 0:
            self._trials -= 1
            in_place = Comparison()
            for at, (old, new) in enumerate(zip(remote, wanted, strict=True)):
                in_place.absorb(self.values(old, new, traits, (*path, at)))
                if in_place.rest:
                    break
            else:
                return in_place
        result = self._unordered(remote, wanted, traits, path)
        if result.rest or is_set:
            return result
        if _order_counts(wanted, traits):
            return Comparison(rest=[Difference(path, remote, wanted)], reordered=True)
        result.absorb(Comparison(["order"], order_unproven=not _ranked(wanted)))
        return result

    def _unordered(self, remote: list[Value], wanted: list[Value], traits: AttributeTraits, path: Path) -> Comparison:
        result, inside = Comparison(), (*path, 0)
        extra, missing = unmatched(remote, wanted)
        count = len(extra)
        extra, missing = unmatched(extra, missing, loosely)
        if len(extra) < count:
            result.rules.append("null against empty")
        missing = [element for element in missing if not self._take_equivalent(element, extra, traits, inside, result)]
        pairing = pair_up(extra, missing)
        for old, new in (*pairing.edited, *pairing.resolved):
            result.absorb(self.values(old, new, traits, inside))
        result.rest += [Difference(path, [element], ABSENT) for element in pairing.removed]
        result.rest += [Difference(path, ABSENT, [element]) for element in pairing.added]
        return result

    def _take_equivalent(
        self, wanted: Value, extra: list[Value], traits: AttributeTraits, path: Path, into: Comparison
    ) -> bool:
        for at, element in enumerate(extra):
            if self._trials <= 0:
                break
            self._trials -= 1
            if (trial := self.values(element, wanted, traits, path)).equivalent:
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


def _order_counts(elements: list[Value], traits: AttributeTraits) -> bool:
    if _ranked(elements):
        return False
    if traits.named(_PRECEDENCE) or traits.script:
        return True
    if traits.ends_in(_SETS):
        return False
    return traits.in_document or (traits.read_back and any(isinstance(element, dict) for element in elements))
