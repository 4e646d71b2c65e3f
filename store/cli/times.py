"""Lengths of time and moments, as options take them."""

import re
from datetime import UTC, datetime, timedelta

import click

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"([0-9]{1,5})\s*([smhdw])")


def duration(_: click.Context, __: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    if not (found := _DURATION.fullmatch(text.strip())):
        raise click.BadParameter("give a number and a unit (s, m, h, d or w), such as 90d")
    return timedelta(seconds=int(found[1]) * _SECONDS[found[2]])


def future_moment(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    """A length of time from now, or an ISO 8601 date or time, which is UTC unless it says otherwise."""
    if text is None:
        return None
    if _DURATION.fullmatch(text.strip()):
        return (datetime.now(UTC) + (duration(context, parameter, text) or timedelta())).isoformat()
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("give a length of time such as 7d, or a date such as 2030-01-31") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()
