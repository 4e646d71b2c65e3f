"""What a watcher tells the daemon: when its stacks are checked, and how each check went."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from msgspec import Meta

from store.cron import cron_times
from store.errors import BadRequestError
from store.service.fields import Globs, Name, Number, Request, StackName
from store.settings import MAX_WATCHES, LeaseSeconds, Pause, Seconds

Failure = Literal["source", "setup", "init", "plan", "inconclusive", "timeout", "upload", "crash"]
Result = Literal["checked", "yielded"] | Failure

FAILURES: dict[Result, str] = {
    "source": "The check could not get the stack's source.",
    "setup": "The check could not start: its program, folder or backend is not as its entry says.",
    "init": "The check failed at `init`.",
    "plan": "The check's plan failed.",
    "inconclusive": "The check's plan was not of the stack's current state.",
    "timeout": "The check ran out of time.",
    "upload": "The check's plan could not be recorded.",
    "crash": "The check ended without a result.",
}


class Schedule(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A stack is checked either at the times of `cron` in `timezone`, or every `interval` seconds."""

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
        return next(cron_times(self.cron, self.timezone, moment))


class Pace(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    replan_delay_seconds: Pause
    confirm_seconds: Pause
    retry_seconds: Pause
    lease_seconds: LeaseSeconds


class Roster(Request, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A watcher lists every stack that it checks. One that it leaves out is no longer watched, unless `partial`."""

    watcher: Name
    pace: Pace
    stacks: Annotated[dict[StackName, Schedule], Meta(max_length=MAX_WATCHES)]
    partial: bool = False


class Claim(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    watcher: Name
    stacks: Annotated[tuple[StackName, ...], Meta(max_length=MAX_WATCHES)]
    now: Annotated[bool, Meta(description="Start a check whatever the schedule says.")] = False


class Comparison(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`commit` is applied to the stack, and `commits` counts the later ones on its branch that change its source."""

    commit: Name
    commits: Number
    newest: Name | None = None
    since: Annotated[datetime, Meta(tz=True, description="When the oldest of them was committed.")] | None = None
    plan: (
        Annotated[Name, Meta(description="A plan of `commit` with no work beyond that of the commit applied.")] | None
    ) = None


class Report(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    result: Result


class ReadTokenRequest(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    stacks: Annotated[Globs, Meta(min_length=1)]
    seconds: Annotated[float, Meta(gt=0, le=86400)]
