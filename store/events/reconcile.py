"""From what a plan shows and what was open, to what opened, changed and closed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from store.events.stack import Stack
from store.events.types import FindingRecord


class Finding(Struct, kw_only=True):
    """A finding over all the plans that showed it."""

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


@dataclass
class Outcome:
    shown: list[FindingRecord] = field(default_factory=list)
    opened: list[FindingRecord] = field(default_factory=list)
    changed: list[FindingRecord] = field(default_factory=list)


def reconcile(
    shown: Iterable[FindingRecord], known: Mapping[str, Finding], stack: Stack, follows_apply: bool
) -> Outcome:
    outcome = Outcome()
    for fresh in shown:
        earlier = known.get(fresh.id)
        was = earlier.record if earlier and earlier.open else None
        survived = _survived(fresh, earlier, stack.apply_count, follows_apply)
        record = replace(fresh, applies_survived=survived, confirmed=was is not None or not stack.confirm)
        outcome.shown.append(record)
        if was is None or not was.confirmed:
            outcome.opened += [record] * record.confirmed
        elif news(record) != news(was):
            outcome.changed.append(record)
    return outcome


def _survived(fresh: FindingRecord, earlier: Finding | None, apply_count: int, follows_apply: bool) -> int:
    if earlier is None:
        return int(follows_apply and fresh.planned)
    applies = max(apply_count - earlier.applies_seen, 0)
    return earlier.record.applies_survived + (applies if earlier.open else int(follows_apply and applies > 0))


def news(record: FindingRecord) -> str:
    """What is worth another alert. A count that grows, or a timestamp that moves, is not."""
    return f"{record.cause} {record.planned:d}{record.replaces:d} {record.signature or ''}"
