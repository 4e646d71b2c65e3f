"""The history that the judge is given."""

from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from store.drift.causes import Cause, Certainty
from store.drift.findings import Subject
from store.drift.ownership.names import Lookup
from store.drift.providers.knowledge import Knowledge, shipped
from store.drift.severity_levels import Severity
from store.terraform.instance import Instance
from store.terraform.plan import Plan
from store.terraform.schema import Schemas
from store.terraform.source import SourceFacts
from store.terraform.stream import ApplyLog
from store.values.model import Value
from store.values.text import ForeignName, ResourceName

# A security group can have 1,000 rules.
MAX_NEIGHBOURS_A_LOOKUP = 2000

# Current objects by address. Instances are read when they are asked for, so ask only for those that matter.
State = Mapping[str, Instance]


@dataclass(frozen=True)
class ApplyRecord:
    """This is one apply in a stack's history. One that was only observed has no plan, no log and no known outcome."""

    position: int
    plan: Plan | None = None
    log: ApplyLog | None = None
    state_before: State | None = None
    state_after: State | None = None
    succeeded: bool | None = None
    providers: Mapping[str, str] = field(default_factory=dict)
    # If it was a revert, the address of the one resource that it wrote.
    reverted: str | None = None

    def failed_at(self, address: str) -> bool:
        """Tell whether its output reported an error for this resource."""
        return self.log is not None and address in self.log.errored


@dataclass(frozen=True)
class UnrecordedApply:
    """The state moved with no record from a pipeline. Only the backend sees who did it."""

    state_before: State
    state_after: State
    time: datetime
    who: str = ""
    serial_before: int | None = None
    serial_after: int | None = None
    inferred: bool = False

    @property
    def is_known_apply(self) -> bool:
        """A copy of the state, or a lock that names no operation, looks the same after `state rm` or `import`."""
        return bool(self.who) and not self.inferred

    @cached_property
    def removed_any(self) -> bool:
        return any(address not in self.state_after for address in self.state_before)


@dataclass(frozen=True)
class Neighbour:
    """A neighbour is another stack's resource that shares an ID, ARN or name with one that changed or drifted here."""

    name: ForeignName
    type: str
    value: Value
    # Its entry in the newest of its stack's applied plans that changed it, and that apply's position.
    applied: Value = None
    applied_position: int | None = None
    # What that apply found, if it was an update.
    before_apply: Value = None


@dataclass(frozen=True)
class PriorFinding:
    """An earlier plan of this stack showed this finding, which may have been resolved since."""

    address: str
    path: str
    cause: Cause
    planned: bool
    open: bool
    applies_survived: int
    before: Value
    after: Value
    source: str | None = None
    # It was closed because its value came back, not because someone accepted it, so the same value opens it again.
    returned: bool = False
    replaces: bool = False
    confirmed: bool = True
    # This is empty for a finding that release 0.1 made.
    rule: str = ""
    certainty: Certainty | None = None
    severity: Severity | None = None
    apply_again_helps: bool | None = None
    owner: ResourceName | None = None
    # How many applies have run since a plan last showed it.
    applies_since: int = 0
    read_back: bool = False
    clean_since_apply: bool = False
    # How often it has opened again after it was resolved.
    returns: int = 0

    @property
    def subject(self) -> Subject:
        return (self.address, self.path)


@dataclass(frozen=True)
class RivalStack:
    """This other stack has a resource that an open ownership conflict names."""

    has_state: bool
    # What its last complete plan had work for, if that came after the last apply of both stacks and is still kept.
    work: Container[str] | None = None
    has_replanned: bool = False


@dataclass(frozen=True)
class Evidence:
    """The judge is given a plan and what came before it. Stored plans have no `unchanged` and no `prior`."""

    plan: Plan
    schemas: Schemas = field(default_factory=Schemas)
    # Newest first.
    applies: Sequence[ApplyRecord] = ()
    # The newest empty plan, if there has been one since the last apply.
    converged: Plan | None = None
    # The last plan that was examined for silent drift, and whether an apply has run since.
    previous: Plan | None = None
    previous_position: int = 0
    applied_since_previous: bool = False
    # Where `previous` was only a refresh: the last whole plan before it, and its position.
    before_refresh: tuple[Plan, int] | None = None
    # Newest first, since the last whole recorded apply or empty plan.
    unrecorded: Sequence[UnrecordedApply] = ()
    # False for an empty plan of another configuration, whose edits may have adopted what drifted.
    comparable: bool = True
    state: State | None = None
    providers: Mapping[str, str] = field(default_factory=dict)
    baseline_providers: Mapping[str, str] = field(default_factory=dict)
    neighbours: Sequence[Neighbour] = ()
    # The searches of other stacks that stopped at a limit, so that an owner may have been missed.
    cut_lookups: frozenset[Lookup] = frozenset()
    earlier: Sequence[PriorFinding] = ()
    source: SourceFacts | None = None
    # Addresses that a rollback, a push or the like wrote: their stored values need not be ones that were ever real.
    edited_by_hand: Collection[str] = ()
    rivals: Mapping[str, RivalStack] = field(default_factory=dict)
    # The stack alerts only once a second plan has shown a finding.
    confirm: bool = False
    knowledge: Knowledge = field(default_factory=shipped)
    # Without this, every resource is treated as if its rule had failed.
    tries_rules: bool = True
