"""The time, for the layers that may ask."""

from datetime import UTC, datetime

from store.log.columns import micros


def now() -> datetime:
    return datetime.now(UTC)


def now_micros(plus_seconds: float = 0) -> int:
    return micros(now()) + round(plus_seconds * 1e6)
