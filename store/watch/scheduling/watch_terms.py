"""What a watcher and the daemon say to each other: when to check and how it went, never what to run."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from store.service.fields import Name, Number, Request, StackName
from store.settings import MAX_WATCHES, LeaseSeconds, Pause
from store.watch.scheduling.schedule import Schedule

Failure = Literal["source", "setup", "init", "plan", "timeout", "upload", "crash"]
Result = Literal["checked", "yielded"] | Failure

FAILURES: dict[Result, str] = {
    "source": "The check could not get the stack's source.",
    "setup": "The check could not start: its program, folder or backend is not as its entry says.",
    "init": "The check failed at `init`.",
    "plan": "The check's plan failed.",
    "timeout": "The check ran out of time.",
    "upload": "The check's plan could not be recorded.",
    "crash": "The check ended without a result.",
}


class Pace(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    replan_delay_seconds: Pause
    confirm_seconds: Pause
    retry_seconds: Pause
    lease_seconds: LeaseSeconds


class Roster(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """All that a watcher watches."""

    watcher: Name
    pace: Pace
    stacks: Annotated[dict[StackName, Schedule], Meta(max_length=MAX_WATCHES)]


class Claim(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    watcher: Name
    stacks: Annotated[tuple[StackName, ...], Meta(max_length=MAX_WATCHES)]
    # Whatever the schedule says.
    now: bool = False


class KnownState(Struct, frozen=True, kw_only=True):
    """The stack's state as the daemon knew it when the check began."""

    serial: int | None = None
    # It has moved since the last whole recorded apply or empty plan.
    has_moved: bool = False
    # What a pipeline last applied, where an unrecorded apply has left `Lease.commits` empty.
    pipeline_commit: str | None = None


class Lease(Struct, frozen=True, kw_only=True):
    id: str
    stack: str
    # For this stack alone, and for as long as the lease lasts.
    token: str
    # Those that the stack is known to stand at, best first. Any pipeline can name one, so they are not trusted.
    commits: tuple[str, ...] = ()
    # A daemon of release 0.1 sends none, and takes no `Comparison`.
    state: KnownState | None = None


class Comparison(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The commit that the stack stands at, and the later ones on its branch that change its source."""

    commit: Name
    commits: Number
    newest: Name | None = None
    since: Annotated[datetime, Meta(tz=True, description="When the oldest of them was committed.")] | None = None
    plan: (
        Annotated[Name, Meta(description="A plan of `commit` with no work beyond that of the commit applied.")] | None
    ) = None


class Offer(Struct, frozen=True, kw_only=True):
    lease: Lease | None = None
    # Stacks that the daemon does not know to be watched. The watcher sends its roster again.
    unknown: tuple[str, ...] = ()


class Renewal(Struct, frozen=True, kw_only=True):
    # An apply has begun, so the check can prove nothing.
    give_way: bool


class Report(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    result: Result


class Receipt(Struct, frozen=True, kw_only=True):
    # Another check follows soon, to confirm a finding or to try again.
    again: bool
