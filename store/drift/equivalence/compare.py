"""Works out what remains of a difference once every harmless spelling is set aside.

The two values are walked together. At each step the schema and the SDK's quirks are asked first, and are `shown`.
Then come the provider files, which are `known`. Only where no entry names comparers, and the value has never read back
as written, may a guess call two spellings the same, and that is `likely`.
"""

from decimal import Decimal

from msgspec.structs import replace

from store.drift.changes.blanks import is_blank, is_zero, loosely
from store.drift.equivalence import guesses
from store.drift.equivalence.comparers import COMPARERS, formed, named
from store.drift.equivalence.comparison import Ground, ValueComparison
from store.drift.equivalence.documents import is_policy, pattern_form, policy_form, read_documents
from store.drift.equivalence.stated import Stated
from store.drift.equivalence.traits import AttributeTraits
from store.drift.providers.patterns import Names
from store.values.diff import Difference
from store.values.equality import canonical, same
from store.values.model import ABSENT, SetValue, Value, has_sensitive, has_unknown, unmarked
from store.values.pairing import pair_up, unmatched
from store.values.paths import Path

__all__ = ["ValueComparison", "compare"]

# Trial comparisons of list elements for one attribute, and documents inside documents. Past these, it cannot tell.
_TRIALS = 3000
_MAX_NESTING = 110

_NULL_OR_EMPTY = "null against empty"
_AS_TEXT = "a number or flag written as text"


def compare(remote: Value, wanted: Value, traits: AttributeTraits) -> ValueComparison:
    traits = replace(traits, marked=traits.marked or has_sensitive(remote) or has_sensitive(wanted))
    comparison = _Walk().values(unmarked(remote), unmarked(wanted), traits, ())
    # The older provider SDK fills in 0 and false beside whatever really differs.
    real = [it for it in comparison.rest if not (is_zero(it.before) and is_zero(it.after))]
    comparison.rest = real or comparison.rest
    if traits.read_back and not all(has_unknown(it.after) for it in comparison.rest):
        comparison.differs_by = "shown"
    return comparison


def _same(rule: str, ground: Ground) -> ValueComparison:
    return ValueComparison([rule], same_by=ground)


def _remaining(difference: Difference, ground: Ground | None = None) -> ValueComparison:
    """Report a difference that remains. With no `ground`, nothing proves that the two values differ in meaning."""
    return ValueComparison(rest=[difference], differs_by=ground)


def _text(value: Value) -> str:
    return value if isinstance(value, str) else canonical(value)


class _Walk:
    def __init__(self) -> None:
        self._trials = _TRIALS
        self._by_path: dict[Names, Stated] = {}

    def _stated(self, traits: AttributeTraits) -> Stated:
        if traits.names not in self._by_path:
            self._by_path[traits.names] = Stated.of(traits.facts, traits.names)
        return self._by_path[traits.names]

    def _is_verbatim(self, traits: AttributeTraits) -> bool:
        stated = self._stated(traits)
        return stated.verbatim if stated.spelling else traits.verbatim

    def values(self, remote: Value, wanted: Value, traits: AttributeTraits, path: Path) -> ValueComparison:
        difference = Difference(path, remote, wanted)
        if len(path) > _MAX_NESTING:
            return _remaining(difference)
        if is_blank(remote) != is_blank(wanted):
            return self._one_is_blank(difference, traits)
        if isinstance(remote, dict) and isinstance(wanted, dict):
            return self._members(remote, wanted, traits, path)
        if isinstance(remote, list) and isinstance(wanted, list):
            return self._elements(remote, wanted, traits, path)
        if same(remote, wanted):
            return ValueComparison()
        if is_blank(remote):
            return self._both_are_blank(difference, traits)
        if isinstance(remote, str | int | Decimal) and isinstance(wanted, str | int | Decimal):
            return self._scalars(difference, traits)
        return _remaining(difference)

    def _both_are_blank(self, difference: Difference, traits: AttributeTraits) -> ValueComparison:
        sides = (difference.before, difference.after)
        if traits.in_document:
            entry = self._stated(traits).empty_is_absent
            return _same(COMPARERS["empty-is-absent"].rule, entry) if entry else _remaining(difference, "shown")
        # A tag with no value is still a tag.
        if ABSENT in sides and "" in sides and self._is_verbatim(traits):
            return _remaining(difference, "shown")
        return _same(_NULL_OR_EMPTY, "shown")

    def _one_is_blank(self, difference: Difference, traits: AttributeTraits) -> ValueComparison:
        remote, wanted, stated = difference.before, difference.after, self._stated(traits)
        if stated.default and is_blank(remote) and _text(wanted) == _text(stated.default.default):
            return _same("a default spelt out", stated.default)
        if isinstance(remote, dict) and isinstance(wanted, dict):
            return self._members(remote, wanted, traits, difference.path)
        if isinstance(remote, list) and isinstance(wanted, list):
            return self._elements(remote, wanted, traits, difference.path)
        if isinstance(remote, str) and isinstance(wanted, str):
            result = self._scalars(difference, traits)
            return result if result.equivalent else _remaining(difference, "shown")
        if traits.in_document and stated.empty_is_absent and loosely(remote) == loosely(wanted):
            return _same(COMPARERS["empty-is-absent"].rule, stated.empty_is_absent)
        # The older provider SDK cannot tell 0 and false from unset.
        doubtful = has_unknown(wanted) or (is_zero(remote) and is_zero(wanted) and not traits.in_document)
        return _remaining(difference, None if doubtful else "shown")

    def _members(
        self, remote: dict[str, Value], wanted: dict[str, Value], traits: AttributeTraits, path: Path
    ) -> ValueComparison:
        result = ValueComparison()
        for name in sorted(remote.keys() | wanted.keys()):
            old, new = remote.get(name, ABSENT), wanted.get(name, ABSENT)
            result.absorb(self.values(old, new, traits.inside(name), (*path, name)))
        return result

    def _scalars(self, difference: Difference, traits: AttributeTraits) -> ValueComparison:
        remote, wanted, stated = _text(difference.before), _text(difference.after), self._stated(traits)
        if remote == wanted:
            # Terraform converts a value to the schema's type. A document has no schema.
            if not traits.in_document:
                return _same(_AS_TEXT, "shown")
            if stated.spelling and {"number", "flag", "duration", "quantity"} & {*stated.comparers}:
                return _same(_AS_TEXT, stated.spelling)
            return _remaining(difference, stated.spelling if stated.verbatim else None)
        found = _by_aliases(difference, stated) or self._as_documents(difference, traits)
        if found is None and stated.spelling:
            found = _by_entry(difference, stated, traits)
        if found is not None and found.answer != "cannot tell":
            return found
        if not isinstance(difference.before, str) and not isinstance(difference.after, str):
            return _remaining(difference, "shown")
        return found or _by_guess(difference, traits)

    def _as_documents(self, difference: Difference, traits: AttributeTraits) -> ValueComparison | None:
        stated, verbatim = self._stated(traits), self._is_verbatim(traits)
        languages = stated.comparers if stated.spelling and not verbatim else None
        documents = read_documents(_text(difference.before), _text(difference.after), languages)
        if documents is None or traits.in_policy:
            return None
        language, remote, wanted = documents
        may_be_policy = not verbatim and (languages is None or "policy" in languages)
        is_pattern = may_be_policy and guesses.is_event_pattern(traits)
        if may_be_policy and is_policy(remote) and is_policy(wanted):
            language, remote, wanted = "policy", policy_form(remote), policy_form(wanted)
        elif is_pattern:
            remote, wanted = pattern_form(remote), pattern_form(wanted)
        inner = replace(traits, in_document=True, in_policy=language == "policy", marked=verbatim)
        members = self.values(remote, wanted, inner, difference.path)
        # An entry that explains a member says that the service reads the document, but not that it is a policy.
        implied = None if inner.in_policy or is_pattern or members.rest else members.entry
        result = _same(COMPARERS[language].rule, stated.spelling or implied or "likely")
        result.absorb(members)
        # Where the layout counts too, the documents are read only to say which members differ.
        if result.equivalent and (stated.verbatim or ((verbatim or traits.read_back) and result.certainty == "likely")):
            return _remaining(difference, stated.spelling)
        if stated.verbatim:
            result.differs_by = result.differs_by or stated.spelling
        return result

    def _elements(
        self, remote: list[Value], wanted: list[Value], traits: AttributeTraits, path: Path
    ) -> ValueComparison:
        is_set = isinstance(remote, SetValue) or isinstance(wanted, SetValue)
        if len(remote) == len(wanted) == 1 and not (is_set and not isinstance(remote[0], dict)):
            return self.values(remote[0], wanted[0], traits, (*path, 0))
        if len(remote) == len(wanted) and not is_set and self._trials > 0:
            self._trials -= 1
            in_place = ValueComparison()
            for at, (old, new) in enumerate(zip(remote, wanted, strict=True)):
                in_place.absorb(self.values(old, new, traits, (*path, at)))
                if in_place.rest:
                    break
            else:
                return in_place
        result = self._unordered(remote, wanted, traits, path)
        if result.rest or is_set or same(remote, wanted):
            return result
        stated = self._stated(traits)
        if stated.order and stated.is_set:
            result.absorb(_same(COMPARERS["set"].rule, stated.order))
        elif stated.order or stated.spelling or traits.read_back or guesses.order_counts(wanted, traits):
            return ValueComparison(rest=[Difference(path, remote, wanted)], reordered=True, differs_by=stated.order)
        else:
            result.absorb(_same(COMPARERS["set"].rule, "likely"))
            result.order_unproven |= not guesses.are_ranked(wanted)
        return result

    def _unordered(
        self, remote: list[Value], wanted: list[Value], traits: AttributeTraits, path: Path
    ) -> ValueComparison:
        result, inside = ValueComparison(), (*path, 0)
        extra, missing = unmatched(remote, wanted)
        if not traits.in_document:
            count = len(extra)
            extra, missing = unmatched(extra, missing, loosely)
            result.rules += [_NULL_OR_EMPTY] if len(extra) < count else []
        missing = [element for element in missing if not self._take_equivalent(element, extra, traits, inside, result)]
        pairing = pair_up(extra, missing)
        for old, new in (*pairing.edited, *pairing.resolved):
            result.absorb(self.values(old, new, traits, inside))
        rest = [Difference(path, [element], ABSENT) for element in pairing.removed]
        rest += [Difference(path, ABSENT, [element]) for element in pairing.added]
        result.absorb(
            ValueComparison(rest=rest, differs_by=self._exchanged(pairing.removed, pairing.added, traits, inside))
        )
        return result

    def _exchanged(
        self, extra: list[Value], missing: list[Value], traits: AttributeTraits, path: Path
    ) -> Ground | None:
        """Say what proves that exchanged elements differ.

        If as many went as came, each may be an unknown spelling of another.
        """
        if len(extra) != len(missing):
            return "shown"
        if len(extra) == 1 and not isinstance(extra[0], dict | list):
            return self.values(extra[0], missing[0], traits, path).differs_by
        stated = self._stated(traits)
        return stated.spelling if extra and stated.verbatim else None

    def _take_equivalent(
        self, wanted: Value, extra: list[Value], traits: AttributeTraits, path: Path, into: ValueComparison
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


def _by_aliases(difference: Difference, stated: Stated) -> ValueComparison | None:
    comparers = named(stated.comparers)
    for entry in stated.aliases:
        sides = {formed(_text(it), comparers) for it in (difference.before, difference.after)}
        if len(sides) == 2 and any(sides <= {formed(it, comparers) for it in group} for group in entry.aliases or ()):
            return _same("which name of one thing they use", entry)
    return None


def _by_entry(difference: Difference, stated: Stated, traits: AttributeTraits) -> ValueComparison:
    assert stated.spelling is not None
    given, comparers = (_text(difference.before), _text(difference.after)), named(stated.comparers)
    remote, wanted = (formed(it, comparers) for it in given)
    if remote == wanted:
        forms = [it for it in comparers if it.form]
        alone = [it for it in forms if it.same(*given, traits)][:1]
        rules = [it.rule for it in alone or forms if any(formed(text, [it]) != text for text in given)]
        return ValueComparison(rules, same_by=stated.spelling)
    answers = []
    for comparer in comparers:
        if comparer.test:
            answers += [comparer.test(*given, traits), comparer.test(remote, wanted, traits)]
            if any(answers):
                return _same(comparer.rule, stated.spelling)
        if comparer.probably and not traits.read_back and comparer.probably(*given, traits):
            return _same(comparer.rule, "likely")
    # A form reads any text. That a document is JSON says nothing of how the service spells the texts in it.
    exact = stated.verbatim or traits.in_policy or any(it.form for it in comparers)
    return _remaining(difference, stated.spelling if False in answers or (exact and not answers) else None)


def _by_guess(difference: Difference, traits: AttributeTraits) -> ValueComparison:
    remote, wanted = _text(difference.before), _text(difference.after)
    if traits.read_back or traits.in_policy:
        return _remaining(difference, "likely")
    differs = False
    for comparer in guesses.comparers_to_try(remote, wanted, traits):
        answer = comparer.same(remote, wanted, traits)
        if answer:
            return ValueComparison(
                [comparer.rule], same_by="likely", order_unproven=comparer is COMPARERS["comma-list"]
            )
        differs |= answer is False
    return _remaining(difference, "likely" if differs else None)
