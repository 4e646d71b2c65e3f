"""A finding over all the plans that showed it."""

from datetime import datetime

from msgspec import Struct

from store.events.fixes import FixTried
from store.events.types import FindingRecord

# A finding has only a few remedies at a time, so the older results are about values that it no longer has.
MAX_TRIED_FIXES = 20


class TriedFix(Struct, frozen=True, kw_only=True):
    """This is the newest result for one remedy, with the ID, position and time of its event."""

    id: str
    position: int
    time: datetime
    proved: bool
    fix: FixTried


class TrackedFinding(Struct, kw_only=True):
    stack: str
    record: FindingRecord
    open: bool = True
    first_seen: datetime
    last_seen: datetime
    resolved_at: datetime | None = None
    resolution: str | None = None
    # Positions of the plans that first and last showed it.
    first_plan: int
    last_plan: int
    # The stack's count of applies when it was last shown.
    applies_seen: int = 0
    # How often it has opened again after it was resolved, and when and by which plan it last did.
    returns: int = 0
    returned_at: datetime | None = None
    returned_plan: int | None = None
    # The position of the record of the apply that wrote over it.
    overwritten_by: int | None = None
    # Silent drift as it was accepted, and where that resolved it. These outlast a return, until an apply overwrites it.
    accepted: FindingRecord | None = None
    accepted_at: int | None = None
    # By the ID of the remedy, oldest first. They end when the finding is resolved.
    fixes: dict[str, TriedFix] = {}

    @property
    def was_abandoned(self) -> bool:
        """Tell whether it ended only because its stack did. If the stack comes back, it is judged afresh."""
        return self.resolution in ("archived", "deleted")


def news(record: FindingRecord) -> str:
    """What is worth another alert. A count that grows, or a timestamp that moves, is not."""
    what = f"{record.cause} {record.planned:d}{record.replaces:d} {record.signature or ''}"
    return record.announced_as or what + " high" * (record.severity == "high")
