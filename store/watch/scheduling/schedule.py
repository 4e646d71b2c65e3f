"""When a watched stack is checked."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from store.errors import BadRequestError
from store.service.fields import Name, Request
from store.settings import Seconds


class Schedule(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    cron: Name | None = None
    timezone: Name = "UTC"
    interval: Seconds | None = None

    def first(self, now: datetime) -> datetime:
        """An interval starts at once. A cron may be there to keep checks out of certain hours, so it waits."""
        following = self.after(now)
        return following if self.cron else now

    def after(self, moment: datetime) -> datetime:
        if self.interval and not self.cron:
            return moment + timedelta(seconds=self.interval)
        if self.interval or not self.cron:
            raise BadRequestError("give either `cron` or `interval`")
        try:
            return next(CronSim(self.cron, moment.astimezone(self._zone()))).astimezone(UTC)
        except (CronSimError, ValueError) as error:
            raise BadRequestError(f"{self.cron!r} is not a cron expression such as '0 * * * *': {error}") from None
        except StopIteration:
            raise BadRequestError(f"the cron expression {self.cron!r} never comes round") from None

    def _zone(self) -> ZoneInfo:
        try:
            return ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise BadRequestError(f"{self.timezone!r} is not a time zone such as 'Europe/Paris'") from None
