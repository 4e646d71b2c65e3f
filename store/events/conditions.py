"""These events report missed checks and pipelines gone wrong. Each is raised once, and lasts until it is cleared."""

from store.events.types import Payload

CLEARED = ".cleared"


class ConditionEvent(Payload, frozen=True, kw_only=True):
    # A sentence of our own, never the tool's output or a URL.
    reason: str


class Raised(ConditionEvent, frozen=True, kw_only=True):
    pass


class Cleared(ConditionEvent, frozen=True, kw_only=True):
    pass


class ReplanOverdue(Raised, frozen=True, kw_only=True):
    pass


class ReplanOverdueCleared(Cleared, frozen=True, kw_only=True):
    pass


class CheckFailed(Raised, frozen=True, kw_only=True):
    pass


class CheckFailedCleared(Cleared, frozen=True, kw_only=True):
    pass


class CheckOverdue(Raised, frozen=True, kw_only=True):
    pass


class CheckOverdueCleared(Cleared, frozen=True, kw_only=True):
    pass


class CheckIncomparable(Raised, frozen=True, kw_only=True):
    pass


class CheckIncomparableCleared(Cleared, frozen=True, kw_only=True):
    pass


class LockStale(Raised, frozen=True, kw_only=True):
    pass


class LockStaleCleared(Cleared, frozen=True, kw_only=True):
    pass


class ApplyFailed(Raised, frozen=True, kw_only=True):
    # The ID and the position of the apply's record. Its errors may quote values, so they stay in its log.
    apply: str
    recorded_at: int
    status: str
    commit: str | None = None


class ApplyFailedCleared(Cleared, frozen=True, kw_only=True):
    pass


class ApplyUnrecorded(Raised, frozen=True, kw_only=True):
    # Only the backend sees who ran it. For a copy, `seen` is when the copy arrived.
    who: str | None = None
    seen: str
    serial_before: int | None = None
    serial_after: int | None = None


class ApplyUnrecordedCleared(Cleared, frozen=True, kw_only=True):
    pass


class SourceUnapplied(Raised, frozen=True, kw_only=True):
    commit: str | None
    commits: int
    newest: str | None
    since: str | None


class SourceUnappliedCleared(Cleared, frozen=True, kw_only=True):
    pass


TYPES: dict[str, type[ConditionEvent]] = {
    "replan.overdue": ReplanOverdue,
    "replan.overdue.cleared": ReplanOverdueCleared,
    "check.failed": CheckFailed,
    "check.failed.cleared": CheckFailedCleared,
    "check.overdue": CheckOverdue,
    "check.overdue.cleared": CheckOverdueCleared,
    "check.incomparable": CheckIncomparable,
    "check.incomparable.cleared": CheckIncomparableCleared,
    "lock.stale": LockStale,
    "lock.stale.cleared": LockStaleCleared,
    "apply.failed": ApplyFailed,
    "apply.failed.cleared": ApplyFailedCleared,
    "apply.unrecorded": ApplyUnrecorded,
    "apply.unrecorded.cleared": ApplyUnrecordedCleared,
    "source.unapplied": SourceUnapplied,
    "source.unapplied.cleared": SourceUnappliedCleared,
}
