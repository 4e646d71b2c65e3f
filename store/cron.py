"""Times that are given as a cron expression in a time zone."""

from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from store.errors import BadRequestError


def cron_times(cron: str, timezone: str, moment: datetime, *, backward: bool = False) -> Iterator[datetime]:
    """Yield the times after the moment, or before it, in UTC. It refuses rather than run out."""
    try:
        zone = ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        raise BadRequestError(f"{timezone!r} is not a time zone such as 'Europe/Paris'") from None
    try:
        for time in CronSim(cron, moment.astimezone(zone), reverse=backward):
            yield time.astimezone(UTC)
    except (CronSimError, ValueError) as error:
        raise BadRequestError(f"{cron!r} is not a cron expression such as '0 * * * *': {error}") from None
    raise BadRequestError(f"the cron expression {cron!r} never comes round")
