"""A stack's summary is what its events add up to, and all that a decision about its lock, state or plans needs."""

from datetime import datetime

from msgspec import Struct

from store.drift.verdicts import Follows, Verdict
from store.events.types import LockAcquired, PlanRef, SchemaRef, WorkspaceConfigured
from store.terraform.state import Form
from store.terraform.stream import ApplyStatus

UNKNOWN_VERSION = "(unknown version)"


class Version(Struct, frozen=True, kw_only=True):
    position: int
    manifest: str
    form: Form
    serial: int | None
    lineage: str | None
    resources: int
    # The serial at which a resource or an output last changed. A plan that read this one or a later one is current.
    changed_serial: int | None


class HeldLock(Struct, kw_only=True):
    lock: LockAcquired
    position: int
    since: datetime
    actor: str
    state_before: Version | None
    changed: bool = False


class Apply(Struct, kw_only=True):
    """This apply has a place in the stack's order. Without `plan` it was only observed."""

    id: str
    # Its place in the order: where it was observed, or else where it was recorded.
    order: int
    time: datetime
    started: datetime | None = None
    recorded_at: int | None = None
    plan: PlanRef | None = None
    status: ApplyStatus | None = None
    targeted: bool = False
    unlocked: bool = False
    # Only a revert has these: the ID of its finding, and what the stack's plans followed before it, and still follow.
    reverts: str | None = None
    interrupts: Follows | None = None
    # The stack's `touched` when this was observed, which a record of a revert puts back.
    touched_before: list[str] = []
    lineage: str | None = None
    serial_before: int | None = None
    serial_after: int | None = None
    # These versions are the positions of state events in the log.
    version_before: int | None = None
    version_after: int | None = None


class UnrecordedMove(Struct, frozen=True, kw_only=True):
    """The state changed by an apply that no pipeline has recorded. Only the backend sees who ran it."""

    position: int
    time: datetime
    who: str = ""
    # Its lock named no operation, so it may as well have been `state rm` or `import`.
    inferred: bool = False
    serial_before: int | None = None
    serial_after: int | None = None
    # These versions are the positions of state events in the log.
    version_before: int | None = None
    version_after: int | None = None


class UnappliedCommits(Struct, frozen=True, kw_only=True):
    """These commits on a stack's branch change its source, and come after the one applied."""

    commits: int
    newest: str | None = None
    since: str | None = None
    # When a watcher first saw them, from which the alert's delay counts. None for those that raise no alert.
    noticed: datetime | None = None
    # The position at which another commit was applied, after which the count is unknown until the next check.
    outdated_at: int = 0


class RaisedCondition(Struct, frozen=True, kw_only=True):
    """This condition has been raised, and has not cleared yet."""

    since: datetime
    reason: str


class StackSummary(Struct, kw_only=True, omit_defaults=True):
    name: str
    position: int = 0
    # The same, leaving out locks and the runs under them that wrote nothing.
    last_news: int = 0

    lock: HeldLock | None = None
    # Recently released lock IDs, so that a repeated UNLOCK is known for what it is.
    released: list[str] = []
    state: Version | None = None
    previous_state: Version | None = None
    # Of the newest event that changed which state is current, a deletion included.
    state_position: int = 0
    # Whether the state lives here rather than in another backend.
    backend: bool = False
    workspace: WorkspaceConfigured | None = None

    # Newest first.
    applies: list[Apply] = []
    apply_count: int = 0
    # Newest first, since the last whole recorded apply or empty plan.
    unrecorded: list[UnrecordedMove] = []
    # Whether a pipeline has ever recorded an apply.
    has_pipeline: bool = False
    # Newest first: the moves that `apply.unrecorded` has yet to tell of. An empty plan does not make them untrue.
    untold: list[UnrecordedMove] = []
    # The serial that the last recorded apply or refresh wrote.
    recorded_serial: int | None = None
    # The position and serial of a pipeline's plan whose apply may be running, or have its record in a spool.
    awaited_apply: tuple[int, int | None] | None = None
    # The commit of the last applied or empty plan, and that of the newest plan.
    commit: str | None = None
    planned_commit: str | None = None
    unapplied: UnappliedCommits | None = None
    # A plan of a later commit that asks for nothing more than the baseline's. Plans are compared with its source.
    adopted: PlanRef | None = None
    late_serial: int | None = None
    baseline: PlanRef | None = None
    baseline_order: int = 0
    baseline_is_empty: bool = False
    touched: list[str] = []
    last_examined: PlanRef | None = None
    # The same, leaving out plans that only refreshed.
    last_whole_plan: PlanRef | None = None
    last_complete: PlanRef | None = None
    last_judged_at: int = 0
    last_conclusive_at: int = 0
    # Of the last conclusive check, if that was `pending`.
    incomparable_at: int = 0
    last_check_had_findings: bool = False
    # The last conclusive plan showed a finding that waits for a second one.
    unconfirmed: bool = False
    # By the type of the event that raised each.
    conditions: dict[str, RaisedCondition] = {}

    verdict: Verdict | None = None
    last_plan: datetime | None = None
    last_check: datetime | None = None
    last_drift: tuple[int, str | None] | None = None
    # The position of the record of the plan that made that refresh.
    last_refreshed_by: int = 0

    schemas: dict[str, SchemaRef] = {}
    # The release that last wrote a state or a plan that may lack the schema's marks. An upgrade leaves what it wrote.
    unmarked_by: str = ""
    ignore_variables: tuple[str, ...] = ()
    confirm: bool = False
    prunes: int = 0

    # Every earlier name, the oldest first.
    former_names: tuple[str, ...] = ()
    archived: datetime | None = None
    # Its state was deleted, and no state or plan has come since.
    deleted: datetime | None = None

    @property
    def first_name(self) -> str:
        """Return the name from which its IDs and its blobs' names derive, so that a rename changes none of them."""
        return self.former_names[0] if self.former_names else self.name

    @property
    def names(self) -> set[str]:
        """Return every name under which the log may hold its events."""
        return {*self.former_names, self.name}

    @property
    def is_retired(self) -> bool:
        """Tell whether it has left the fleet. A deleted stack whose checks fail still needs someone's attention."""
        return self.archived is not None or (self.deleted is not None and not self.conditions)

    @property
    def last_apply(self) -> Apply | None:
        return self.applies[0] if self.applies else None

    @property
    def unapplied_now(self) -> UnappliedCommits | None:
        """Return the unapplied commits, or None if no watcher has counted them since the stack's commit last moved."""
        return self.unapplied if self.unapplied and not self.unapplied.outdated_at else None

    @property
    def converged(self) -> PlanRef | None:
        """Return the baseline plan, if it is empty and no apply has followed it."""
        since_apply = self.last_apply is None or self.baseline_order > self.last_apply.order
        return self.baseline if self.baseline_is_empty and since_apply else None
