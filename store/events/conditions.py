"""The events that tell of silence. Each is raised once, and stands until its all-clear."""

from store.events.types import Payload

CLEARED = ".cleared"


class Condition(Payload, frozen=True, kw_only=True):
    # A sentence of our own, never the tool's output or a URL.
    reason: str


class Raised(Condition, frozen=True, kw_only=True):
    pass


class Cleared(Condition, frozen=True, kw_only=True):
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


TYPES: dict[str, type[Condition]] = {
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
}
