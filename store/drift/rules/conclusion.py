"""What a rule concludes, and the finding that is made of it."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from store.drift.causes import Cause, Certainty
from store.drift.changes.attribute_change import AttributeChange
from store.drift.equivalence.documents import read_json
from store.drift.findings import Diagnosis
from store.drift.providers.entries import Entry
from store.drift.providers.patterns import names_of
from store.drift.remedies import ProposedRemedy
from store.drift.rules.prescriptions import advised
from store.drift.severity import is_replaced_for, rate
from store.values.diff import diff
from store.values.model import Sensitive, Value, mark, unmarked
from store.values.paths import render_path
from store.values.text import Quote, ResourceName, Text

_KEYS_NAMED = 20

# This begins the sentence that a proved fix takes out of an explanation.
GUESS = " This is a guess: "


class Conclusion(msgspec.Struct, frozen=True):
    cause: Cause
    explanation: Text
    remedies: Sequence[ProposedRemedy] = ()
    helps: bool | None = None
    # A guess says here what it rests on and what would settle it. Without that or an entry, the cause is shown.
    doubt: str = ""
    entry: Entry | None = None
    source: str | None = None
    route: tuple[str, ...] = ()
    # The address and top-level attribute of the change that this one follows from.
    follows: tuple[str, str] | None = None
    owner: ResourceName | None = None
    # The values came from somewhere sensitive.
    secret: bool = False
    rule: str = ""

    @property
    def certainty(self) -> Certainty:
        return "likely" if self.doubt or self.cause == "unexplained" else "known" if self.entry else "shown"


def diagnosis(change: AttributeChange, conclusion: Conclusion, *, planned: bool = True) -> Diagnosis:
    trail = change.trail() if change.path and planned else {}
    hide = conclusion.secret or any(isinstance(value, Sensitive) for value in trail.values())
    explanation, remedies = _worded(change, conclusion)
    rating = rate(change, conclusion.cause, replaces=planned and is_replaced_for(change))
    return Diagnosis(
        change.address,
        render_path(change.path),
        conclusion.cause,
        mark(change.before) if hide else change.before,
        mark(change.after) if hide else change.after,
        _hidden(explanation) if hide else explanation,
        [replace(it, value=mark(it.value), note=_hidden(it.note)) for it in remedies] if hide else remedies,
        rule=conclusion.rule,
        certainty=conclusion.certainty,
        severity=rating.severity,
        severity_reason=rating.reason,
        planned=planned,
        undoes_drift=change.undoes_drift or conclusion.cause == "applied-elsewhere",
        read_back=change.settled,
        clean_since_apply=change.clean_since_apply,
        replaces=planned and change.forces_replacement,
        apply_again_helps=conclusion.helps,
        source=conclusion.source,
        owner=conclusion.owner,
        trail={name: mark(value) for name, value in trail.items()} if hide else trail,
        route=conclusion.route,
        resource_type=change.entry.type,
        provider=change.entry.provider_name,
        secret_keys=_differing_keys(change) if change.path and change.secret else (),
    )


def _worded(change: AttributeChange, conclusion: Conclusion) -> tuple[Text, Sequence[ProposedRemedy]]:
    """Return the explanation and the remedies.

    A provider file's entries add their reasons, and their advice takes the place of the rule's.
    """
    behind = (it for it in change.facts.stating("cause", names_of(change.path)) if it.cause == conclusion.cause)
    entries = [it for it in (conclusion.entry, next(behind, None)) if it]
    doubt = [GUESS + conclusion.doubt] if conclusion.doubt else []
    remedies = advised(change, conclusion.cause, conclusion.remedies, entries)
    return (*conclusion.explanation, *(f" {it.why}" for it in entries), *doubt), remedies


def _hidden(text: Text) -> Text:
    return tuple(Quote(mark(part.value)) if isinstance(part, Quote) else part for part in text)


def _differing_keys(change: AttributeChange) -> list[str]:
    sides: list[Value] = [
        read_json(it) if isinstance(it, str) else it for it in map(unmarked, (change.before, change.after))
    ]
    if not all(isinstance(side, dict) for side in sides):
        return []
    return [render_path(names_of(it.path)) for it in diff(sides[0], sides[1])[:_KEYS_NAMED]]
