"""What the daemon tells a watcher: which check is due, and never what to run."""

from msgspec import Struct


class WatchSchedule(Struct, frozen=True, kw_only=True):
    """A stack is checked either at the times of `cron` in `timezone`, or every `interval` seconds."""

    cron: str | None
    timezone: str
    interval: float | None


class WatchedStack(Struct, frozen=True, kw_only=True):
    """A watcher checks this stack on a schedule.

    `due` is the time of the next scheduled check, `running` says whether one is under way, and `failures` counts the
    checks that have failed in a row.
    """

    stack: str
    watcher: str
    schedule: WatchSchedule
    due: str
    running: bool
    failures: int


class WatchList(Struct, frozen=True, kw_only=True):
    """The watched stacks are listed by name. Unless `next` is null, pass it as `after` to get more."""

    watches: list[WatchedStack]
    next: str | None = None


class KnownState(Struct, frozen=True, kw_only=True):
    """This is the stack's state as the daemon knew it when the check began.

    `has_moved` is true if the state has changed since the last complete recorded apply or empty plan.
    `pipeline_commit` is what a pipeline last applied, for when an unrecorded apply has left the lease no `commits`.
    """

    serial: int | None = None
    lineage: str | None = None
    has_moved: bool = False
    pipeline_commit: str | None = None


class Lease(Struct, frozen=True, kw_only=True):
    """A lease gives one watcher the right to run one check.

    `token` works for this stack alone, and for as long as the lease lasts. `commits` are those that are known to be
    applied, the most likely first. Any pipeline can name one, so a watcher does not trust them. A daemon of release
    0.1 sends no `state`, and takes no comparison with the branch.
    """

    id: str
    stack: str
    token: str
    commits: tuple[str, ...] = ()
    state: KnownState | None = None


class Unwatchable(Struct, frozen=True, kw_only=True):
    """No check runs under this name. The stack is archived, unless `renamed_to` gives its new name."""

    renamed_to: str | None = None


class LeaseOffer(Struct, frozen=True, kw_only=True):
    """`lease` is for the check that has waited longest, and is null if none is due.

    The daemon does not know that the stacks in `unknown` are watched, so the watcher should send its roster again.
    """

    lease: Lease | None = None
    unknown: tuple[str, ...] = ()
    unwatchable: dict[str, Unwatchable] = {}


class LeaseRenewal(Struct, frozen=True, kw_only=True):
    """The lease goes on. If `give_way` is true, an apply has begun, so the check can prove nothing and should stop."""

    give_way: bool


class LeaseReceipt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The lease has ended. If `again` is true, another check follows soon, to confirm a finding or to try again.

    `skipped` says that the check counts for nothing, because it was stopped or a real run came between.
    """

    again: bool
    skipped: bool = False
