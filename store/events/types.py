"""The data of each event. A released field never changes its name or meaning.

An event holds addresses, paths, causes and blob names, never an attribute's value or words that quote one: a value
may turn out to be secret later, and an event cannot be changed. Times are ISO 8601 text in every encoding.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from store.drift.causes import Cause, Certainty
from store.drift.severity_levels import Severity
from store.drift.verdicts import Verdict
from store.terraform.plan import Mode
from store.terraform.state import Form
from store.terraform.stream import ApplyStatus

BlobName: TypeAlias = str


class Payload(Struct, frozen=True, kw_only=True):
    pass


class UploadEvent(Payload, frozen=True, kw_only=True):
    # Keyed hashes of the Idempotency-Key and of the request.
    receipt: tuple[str, str] | None = None
    # The secrets that the stack did not know before.
    secrets: BlobName | None = None


class LockAcquired(Payload, frozen=True, kw_only=True):
    id: str
    operation: str = ""
    who: str = ""
    version: str = ""
    created: str = ""
    info: str = ""
    path: str = ""
    # The ID of the token that took it, where that matters: see `Principal.holder`.
    token_id: str = ""


class LockReleased(Payload, frozen=True, kw_only=True):
    id: str


class LockForced(LockReleased, frozen=True, kw_only=True):
    """The event's actor forced the lock that `who` held."""

    who: str = ""
    reason: str = ""


class StateVersion(UploadEvent, frozen=True, kw_only=True):
    manifest: BlobName
    form: Form
    size: int
    serial: int | None = None
    lineage: str | None = None
    terraform_version: str = ""
    resources: int = 0
    added: int = 0
    updated: int = 0
    removed: int = 0
    # Whether a resource or an output changed, rather than the serial alone.
    changed: bool = False
    # What `state rm`, `taint` and their kin changed. ["*"] stands for too many to list.
    touched: tuple[str, ...] = ()


class StateWritten(StateVersion, frozen=True, kw_only=True):
    lock: str | None = None
    operation: str | None = None
    who: str | None = None
    # It may raise `apply.unrecorded`. What release 0.1 wrote does not, so that an upgrade tells of nothing old.
    alerts: bool = False


class StateCopied(StateVersion, frozen=True, kw_only=True):
    # It belongs to an apply that was recorded late, so it is kept but is not the current state.
    late: bool = False
    # This means the same as the field of this name on `StateWritten`.
    alerts: bool = False


class StateRestored(StateVersion, frozen=True, kw_only=True):
    version: int


class StateImported(StateVersion, frozen=True, kw_only=True):
    """An old state file was imported. `modified` is the file's time."""

    modified: str


class StateDeleted(Payload, frozen=True, kw_only=True):
    pass


class Observed(Payload, frozen=True, kw_only=True):
    """The backend saw this between a lock and its release. Versions are positions of state events."""

    lock: str
    who: str
    started: str
    seconds: float
    lineage: str | None = None
    serial_before: int | None = None
    serial_after: int | None = None
    version_before: int | None = None
    version_after: int | None = None
    changed: bool = False
    forced: bool = False
    # The position of this run's record, where that came first.
    joins: int | None = None
    # Its lock named no operation. So it counts as an apply if the state changed, and otherwise as a plan.
    inferred: bool = False


class RefreshObserved(Observed, frozen=True, kw_only=True):
    pass


class PlanObserved(Observed, frozen=True, kw_only=True):
    pass


class ApplyObserved(Observed, frozen=True, kw_only=True):
    # This means the same as the field of this name on `StateWritten`.
    alerts: bool = False


class Recorded(UploadEvent, frozen=True, kw_only=True):
    run: str | None = None
    commit: str | None = None
    url: str | None = None
    lineage: str | None = None
    # The position at which the backend observed this run.
    joins: int | None = None


class PlanRecorded(Recorded, frozen=True, kw_only=True):
    # The parts of the plan, each stored once by content.
    body: dict[str, BlobName]
    mode: Mode = "normal"
    empty: bool = False
    errored: bool = False
    targeted: bool = False
    refresh: bool = True
    speculative: bool = False
    check: bool = False
    config: str | None = None
    after: str | None = None
    serial: int | None = None
    digest: str | None = None
    providers: dict[str, str] = {}
    changes: dict[str, int] = {}
    terraform_version: str = ""
    planned_at: str | None = None


class RefreshRecorded(Payload, frozen=True, kw_only=True):
    """A plan refreshed the state. For a refresh-only plan, which has no event of its own, this holds the record too."""

    drifted: int
    drift: BlobName | None = None
    record: PlanRecorded | None = None


class PlanRef(Struct, frozen=True, kw_only=True):
    id: str
    position: int
    mode: Mode = "normal"
    targeted: bool = False
    lineage: str | None = None
    serial: int | None = None


class ApplyRecorded(Recorded, frozen=True, kw_only=True):
    plan: PlanRef
    status: ApplyStatus
    log: BlobName | None = None
    targeted: bool = False
    # It undid the finding with this ID and nothing else, so its source does not become the baseline.
    reverts: str | None = None
    # A newer apply or plan was already known, and no observed run gives this one its place.
    late: bool = False
    serial_before: int | None = None
    serial_after: int | None = None
    completed: int = 0
    errors: int = 0
    tool: str = ""
    seconds: float | None = None


class FindingRecord(Struct, frozen=True, kw_only=True):
    id: str
    address: str
    path: str
    cause: Cause
    # This blob holds the finding's values and its explanation, which an event may not hold.
    detail: BlobName
    planned: bool = True
    replaces: bool = False
    apply_again_helps: bool | None = None
    applies_survived: int = 0
    source: str | None = None
    root: str | None = None
    owner: tuple[str, str] | None = None
    location: str | None = None
    resource_type: str = ""
    provider: str = ""
    evidence: tuple[int, ...] = ()
    # This is a keyed hash of the value found, for findings that alert again when that value changes.
    signature: str | None = None
    # False while a stack that holds its alerts waits for a second plan to show it.
    confirmed: bool = True
    # Release 0.1 wrote none of these four.
    rule: str = ""
    certainty: Certainty | None = None
    severity: Severity | None = None
    severity_reason: str = ""
    # What it was when it was last news, if a later diagnosis has read the same values another way.
    announced_as: str | None = None
    # Before it differed, a plan had found it clean: since it was last written, and since the stack's last apply.
    read_back: bool = False
    clean_since_apply: bool = False


# Of the items written in the `plan.judged` at a position, where to start and how many to take. 0 is the event itself.
Span: TypeAlias = tuple[int, int, int]


class PlanJudged(Payload, frozen=True, kw_only=True):
    """A plan got its verdict.

    As stored, `findings`, `unopened` and `undoes` hold only what is new. `repeats.py` makes them whole.
    """

    plan: PlanRef
    verdict: Verdict
    reason: str
    # It holds ordinary work that is not applied yet.
    pending: bool = False
    # Its refresh was searched for silent drift.
    examined: bool = False
    # It speaks for the whole stack: comparable or empty, not targeted, and refreshed.
    complete: bool = False
    check: bool = False
    # Every finding that it shows, new or not.
    findings: tuple[FindingRecord, ...] = ()
    # The apply that it follows, and what that changed although its plan kept it.
    apply: str | None = None
    unplanned: tuple[tuple[str, str], ...] = ()
    # How many changes in its refresh were left out as noise, and the list of them with their rules.
    suppressed: int = 0
    suppressed_list: BlobName | None = None
    # The resources on which a rule raised. The empty address stands for the plan as a whole.
    failures: tuple[str, ...] = ()
    # The IDs of the drift that applying it would undo, and the records of those that it did not open as findings.
    undoes: tuple[str, ...] = ()
    unopened: tuple[FindingRecord, ...] = ()
    # How many of its changes no drift explains, and the list of them.
    unapplied: int = 0
    unapplied_list: BlobName | None = None
    # For each of the three lists that is not empty, its spans, or the position of an event that has the same list.
    layout: dict[str, tuple[Span, ...] | int] = {}
    # The evidence of each finding that is repeated from an earlier event.
    evidence: tuple[int, ...] = ()

    def undone(self) -> list[FindingRecord]:
        records = {it.id: it for it in (*self.unopened, *self.findings)}
        return [records[name] for name in self.undoes]


class DriftEvent(Payload, frozen=True, kw_only=True):
    plan: str
    verdict: Verdict
    findings: tuple[FindingRecord, ...]
    # The plan's position, where it was the plan's apply that opened or changed the findings.
    applied_plan: int | None = None


class DriftDetected(DriftEvent, frozen=True, kw_only=True):
    pass


class DriftChanged(DriftEvent, frozen=True, kw_only=True):
    pass


class DriftResolved(DriftEvent, frozen=True, kw_only=True):
    # `transient`: gone with no apply and no edit between, as with eventual consistency.
    # `archived` and `deleted`: nobody looks any more, so nothing is known of the drift.
    resolution: Literal["fixed", "transient", "accepted", "archived", "deleted"] = "fixed"
    # By the finding's ID, the position of the record of the apply that wrote over it.
    overwritten: dict[str, int] = {}


class SourceCompared(Payload, frozen=True, kw_only=True):
    """A watcher compared the stack's last applied commit with its branch."""

    commit: str | None
    # How many later commits change the stack's source. None when no watcher can tell any more.
    commits: int | None
    # The newest of those commits, and when the oldest was committed.
    newest: str | None = None
    since: str | None = None
    # The stack was watched before driftlog counted commits, so these may be old news and raise no alert.
    backlog: bool = False
    # A plan of `commit` that is not empty, but has no work beyond that of the commit applied before.
    adopted: PlanRef | None = None
    # All of that work had findings before the state moved with no record, so `commit` explains the move.
    explains_state: bool = False


class SchemaRef(Struct, frozen=True):
    blob: BlobName
    version: str | None = None
    # The uploader's stack patterns, which are in a blob because they name other stacks. A schema is lent only to
    # those. One that was borrowed, or that release 0.1 stored, has none and is not lent.
    uploader: BlobName | None = None
    # Its uploader could not read states, so it can only add to what is hidden in a state that lives here.
    adds_only: bool = False


class SchemaRecorded(UploadEvent, frozen=True, kw_only=True):
    providers: dict[str, SchemaRef]
    # The providers whose wrong schemas this one makes good, and the values that only those took for secrets.
    mended: tuple[str, ...] = ()
    forgotten: BlobName | None = None


class FindingMuted(Payload, frozen=True, kw_only=True):
    """Someone muted one finding, or all that match the globs, now or later."""

    reason: str
    until: str | None = None
    finding: str | None = None
    stacks: str = "*"
    address: str = "*"
    path: str = "*"
    cause: str = "*"


class FindingAccepted(FindingMuted, frozen=True, kw_only=True):
    """Someone accepted findings.

    It covers only the findings that were open, by ID, and only while each stays as it was.
    """

    accepted: dict[str, str] = {}


class FindingUnmuted(Payload, frozen=True, kw_only=True):
    # The ID of the event that muted or accepted.
    mute: str


class HistoryPruned(UploadEvent, frozen=True, kw_only=True):
    """Pruning erased the bodies of the state events and run records at these positions.

    `secrets` keeps the secrets that only those bodies revealed.
    """

    versions: tuple[int, ...] = ()
    runs: tuple[int, ...] = ()


class LogRewound(Payload, frozen=True, kw_only=True):
    """The database went back, so the positions after `shared` may have been given out before, to events now lost."""

    # The newest event of the lost timeline that the daemon saw.
    last_seen: int
    last_seen_id: str
    # Both timelines are the same up to here, and perhaps a little further. It is 0 if the daemon cannot tell.
    shared: int


class StackConfigured(Payload, frozen=True, kw_only=True):
    ignore_variables: tuple[str, ...] = ()
    confirm: bool = False


class StackRenamed(Payload, frozen=True, kw_only=True):
    """This is the last event under the old name. Whatever is known of the stack goes on under the name `to`."""

    to: str


class StackArchived(Payload, frozen=True, kw_only=True):
    reason: str = ""


class StackUnarchived(Payload, frozen=True, kw_only=True):
    pass


class WorkspaceConfigured(Payload, frozen=True, kw_only=True):
    """A `cloud` or `remote` backend made the stack a workspace, or tagged it. A plain tag has the empty value."""

    tags: dict[str, str] = {}
    project: str | None = None


class WorkspaceDeleted(Payload, frozen=True, kw_only=True):
    pass
