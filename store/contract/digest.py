"""The digest: what happened to a set of stacks in a period."""

from msgspec import Struct


class DigestFinding(Struct, frozen=True, kw_only=True):
    """A finding opened or was resolved at `time`. `status` is what it is now: open, muted or resolved.

    One that was resolved has its `resolution` and `seconds_open`. A repeat offender has the number of `times` that it
    has ever opened, and `time` is the last.
    """

    id: str
    stack: str
    address: str
    path: str
    cause: str
    certainty: str | None
    severity: str | None
    status: str
    time: str
    resolution: str | None = None
    seconds_open: float | None = None
    times: int | None = None


class DigestApply(Struct, frozen=True, kw_only=True):
    """An apply `failed`, was `interrupted`, or is `unrecorded`. `who` is null if only a copy of the state showed it."""

    stack: str
    time: str
    status: str
    who: str | None = None
    run: str | None = None
    commit: str | None = None
    url: str | None = None


class UncheckedStack(Struct, frozen=True, kw_only=True):
    """No plan of the period could tell whether the stack had drifted. `last_checked` is null if none ever could."""

    stack: str
    last_checked: str | None
    reason: str


class EndingMute(Struct, frozen=True, kw_only=True):
    """This mute or acceptance ends soon. `covers` is its finding's place, or its pattern."""

    id: str
    kind: str
    stack: str
    covers: str
    until: str
    actor: str
    reason: str


class TimeToResolve(Struct, frozen=True, kw_only=True):
    """This is over the findings that a plan showed to be gone, and not those that were accepted or archived."""

    findings: int
    median_seconds: float
    longest_seconds: float


class Digest(Struct, frozen=True, kw_only=True):
    """This sums up the time from `since` to `until`, which is when it was made.

    `stacks` counts the fleet, and `open` its unmuted findings now, by severity. Each list has the most important first
    and may be cut, so `totals` has the full count under the list's name.
    """

    since: str
    until: str
    stacks: int
    open: dict[str, int]
    totals: dict[str, int]
    time_to_resolve: TimeToResolve | None
    opened: list[DigestFinding]
    resolved: list[DigestFinding]
    repeat_offenders: list[DigestFinding]
    failed_applies: list[DigestApply]
    unrecorded_applies: list[DigestApply]
    not_checked: list[UncheckedStack]
    mutes_ending: list[EndingMute]
