"""What the rules answer. A finding takes these forms on its way from a rule to a reader:

- `Diagnosis` is what a rule's `Conclusion` becomes once the change's place, values and severity are added.
- `FindingRecord` and `FindingValues` are its two stored halves: the first goes in an event and the second in a blob.
- `TrackedFinding` is the record with its history. The rules of a later plan read it back as a `PriorFinding`.
- `Finding` is redacted, and is what the API, the client, the commands, the pages and the alerts all use. The feed
  shows its base class, `EventFinding`, since an event has no history.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from store.drift.causes import Cause, Certainty
from store.drift.remedies import ProposedRemedy, advice
from store.drift.severity_levels import Severity
from store.values.model import ABSENT, Value
from store.values.text import ResourceName, Text

# An address and a rendered path: what a finding is about, and what its ID is made from.
Subject = tuple[str, str]


@dataclass(frozen=True)
class FindingValues:
    """This part of a diagnosis holds or quotes values. It is stored in a blob, and never in an event."""

    explanation: Text
    before: Value = ABSENT
    after: Value = ABSENT
    fix: Text = ()
    trail: Mapping[str, Value] = field(default_factory=dict)
    route: Sequence[str] = ()
    remedies: Sequence[ProposedRemedy] = ()
    secret_keys: Sequence[str] = ()


class Diagnosis(msgspec.Struct, frozen=True):
    """Only `before`, `after`, `trail`, the remedies and the quotes may hold values. The rest goes into events."""

    address: str
    path: str
    cause: Cause
    before: Value
    after: Value
    explanation: Text
    remedies: Sequence[ProposedRemedy] = ()
    # The name of the rule that made it.
    rule: str = ""
    certainty: Certainty = "likely"
    severity: Severity = "medium"
    severity_reason: str = "What differs cannot be told."
    planned: bool = True
    replaces: bool = False
    apply_again_helps: bool | None = None
    source: str | None = None
    # The finding that this one follows from.
    root: Subject | None = None
    # For an ownership conflict: the other owner.
    owner: ResourceName | None = None
    # The attribute's values from before the last apply to the replan, under the names in TRAIL.
    trail: Mapping[str, Value] = msgspec.field(default_factory=dict)
    # The references that lead from the source to this attribute.
    route: Sequence[str] = ()
    location: str | None = None
    resource_type: str = ""
    provider: str = ""
    # Where two secret documents differ. Only those who may read the state are shown these.
    secret_keys: Sequence[str] = ()
    # The plan would put back what the state held, which is a finding whatever else the source has changed.
    undoes_drift: bool = False
    # Before it differed, a plan had found it clean: since it was last written, and since the stack's last apply.
    read_back: bool = False
    clean_since_apply: bool = False
    applies_survived: int = 0
    # This is false while a stack that holds its alerts waits for a second plan to show it.
    confirmed: bool = True

    @property
    def fix(self) -> Text:
        return advice(self.remedies)

    @property
    def values(self) -> FindingValues:
        return FindingValues(
            self.explanation, self.before, self.after, self.fix, self.trail, self.route, self.remedies, self.secret_keys
        )

    @property
    def subject(self) -> Subject:
        return (self.address, self.path)


@dataclass(frozen=True)
class SuppressedChange:
    """The refresh found this change, and a rule left it out as noise. It holds no value."""

    address: str
    path: str
    rule: str
    reason: str


@dataclass(frozen=True)
class RuleFailure:
    """A rule raised while it looked at this resource."""

    address: str
    error: Exception


TRAIL = ("before_apply", "planned", "applied", "refreshed", "replanned")
