"""Reads the clock for the service layer. The pure layers are given the time as an argument instead."""

from datetime import UTC, datetime

from store.errors import BadRequestError
from store.log.columns import micros

_LAST_YEAR = 9000


def now() -> datetime:
    return datetime.now(UTC)


def now_micros(plus_seconds: float = 0) -> int:
    return micros(now()) + round(plus_seconds * 1e6)


def check_future(moment: datetime, name: str) -> datetime:
    if not (now() < moment and moment.year < _LAST_YEAR):
        raise BadRequestError(f"`{name}` must be in the future, and before the year {_LAST_YEAR}")
    return moment
