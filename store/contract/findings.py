"""Findings, their mutes, and the judgement of a plan."""

from typing import Any, Self, TypedDict

from msgspec import UNSET, Struct, UnsetType

from store.contract.fixes import ProvedPatch, RefutedRemedy


class Remedy(Struct, frozen=True, kw_only=True):
    """This is one thing to try against a finding. `value` is redacted as the finding's other values are.

    `adopts` says that it writes what someone else chose, and `widens` that this gives more access or less protection.
    `prescribed` says that a provider file asks for it. With `needs_apply`, the plan is empty only after one apply.
    """

    action: str
    address: str = ""
    path: str = ""
    value: Any = None
    target: str = ""
    blocks: bool = False
    adopts: bool = False
    prescribed: bool = False
    widens: bool = False
    needs_apply: bool = False
    # A `FixReport` names the remedy by this. It changes with the values that the remedy depends on.
    id: str = ""


# Programs read the next three by subscript, so they are dictionaries.
class PlanOrigin(TypedDict, total=False):
    """This plan showed the finding. `run`, `commit` and `url` tell which CI job made it."""

    plan: str
    run: str | None
    commit: str | None
    url: str | None
    provider_version: str | None


class MuteSummary(TypedDict):
    """Someone muted or accepted the finding. `kind` is `mute` or `accept`, and a null `until` means no end."""

    id: str
    kind: str
    reason: str
    until: str | None
    actor: str
    time: str


class OverwritingApply(TypedDict):
    """This apply wrote over a change made outside Terraform. `apply` is its ID."""

    apply: str
    actor: str
    time: str
    run: str | None
    commit: str | None
    url: str | None


class EventFinding(Struct, frozen=True, kw_only=True):
    """An attribute or a resource differs, as one event recorded it. The finding gives the cause and the fix.

    `before` is the value that the plan found and `after` the one that it wants. If `planned` is false, the plan
    changes nothing here: `before` is what the state held and `after` what the refresh found. Both are redacted.
    `root` is the ID of the finding that this one follows from, and `route` lists the references that lead from
    `source` to the attribute. `trail` holds the value at each step from before the last apply to the replan.
    `evidence` lists positions in the log. `confirmed` is false while the stack waits for a second plan to show it.
    `patch` is a fix that a plan has proved, and `refuted` lists the remedies that a plan has ruled out.
    """

    id: str
    stack: str
    address: str
    path: str
    cause: str
    status: str
    certainty: str | None = None
    rule: str | None = None
    severity: str | None = None
    severity_reason: str | None = None
    before: Any = None
    after: Any = None
    planned: bool = True
    replaces: bool = False
    applies_survived: int = 0
    apply_again_helps: bool | None = None
    source: str | None = None
    explanation: str | None = None
    fix: str | None = None
    remedies: list[Remedy] = []
    patch: ProvedPatch | None = None
    refuted: list[RefutedRemedy] = []
    evidence: list[int] = []
    root: str | None = None
    location: str | None = None
    resource_type: str = ""
    provider: str = ""
    trail: dict[str, Any] = {}
    route: list[str] = []
    confirmed: bool = True
    muted: bool = False
    mute: MuteSummary | None = None
    # Among events, only `drift.resolved` has it.
    overwritten_by: OverwritingApply | UnsetType | None = UNSET


class Finding(EventFinding, frozen=True, kw_only=True):
    """This is a finding with its history. Its `status` is open, muted or resolved. See also `EventFinding`.

    `since` is the plan that first showed it. `returns` counts how often it opened again after it was resolved, and
    `open_since` and `opened_by` say when and by which plan it last opened.
    """

    first_seen: str | None = None
    last_seen: str | None = None
    since: PlanOrigin = {}
    returns: int = 0
    open_since: str | None = None
    opened_by: PlanOrigin = {}
    resolution: str | None = None
    resolved_at: str | None = None
    overwritten_by: OverwritingApply | None = None


class FindingPage(Struct, frozen=True, kw_only=True):
    """This is one page of findings, the worst first. Send `next` as `after` for the next; it is null on the last."""

    findings: list[Finding]
    next: str | None = None


class BugReport(Struct, frozen=True, kw_only=True):
    """The finding is written as a bug report for its provider's maintainers."""

    markdown: str


class Suppressed(Struct, frozen=True, kw_only=True):
    """A plan's refresh found this change, and `rule` left it out as noise.

    `before` is what the state held and `after` what the refresh found. `total` counts all that the plan left out,
    which may be more than are listed.
    """

    stack: str = ""
    plan: str = ""
    total: int = 0
    address: str
    path: str
    rule: str
    reason: str
    before: Any = None
    after: Any = None


class SuppressedPage(Struct, frozen=True, kw_only=True):
    """This is one page of what was left out as noise. Send `next` as `after` for the next; it is null on the last."""

    suppressed: list[Suppressed]
    next: str | None = None


class Mute(Struct, frozen=True, kw_only=True):
    """This mute or acceptance is in force. `kind` is `mute` or `accept`, and a null `until` means no end.

    It covers one `finding`, or else all that match the globs `stack`, `address`, `path` and `cause`.
    """

    id: str
    kind: str
    reason: str
    until: str | None = None
    actor: str
    time: str
    stack: str
    address: str = "*"
    path: str = "*"
    cause: str = "*"
    finding: str | None = None


class MutePage(Struct, frozen=True, kw_only=True):
    """This is one page of mutes, the oldest first. Send `next` as `after` for the next; it is null on the last."""

    mutes: list[Mute]
    next: int | None = None


class MuteReceipt(Struct, frozen=True, kw_only=True):
    """A mute or an acceptance was recorded under this `id`. `findings` are the IDs of the open ones that it covers."""

    id: str
    findings: list[str]


class PlanWarning(Struct, frozen=True, kw_only=True):
    """Someone should read this before applying the plan.

    `kind` is `undoes` for drift that the apply would undo, `leftover` for a diff that will come back after it, and
    `check` for a `check` block that fails. Only `undoes` has `finding`, `cause` and `accepted`, which is null unless
    someone accepted that drift.
    """

    address: str
    path: str
    message: str
    kind: str = "leftover"
    # The daemon leaves these out of the other kinds, and a client then reads None.
    finding: str | UnsetType | None = None
    cause: str | UnsetType | None = None
    accepted: MuteSummary | UnsetType | None = None

    @classmethod
    def without_finding(cls, kind: str, address: str, path: str, message: str) -> Self:
        return cls(kind=kind, address=address, path=path, message=message, finding=UNSET, cause=UNSET, accepted=UNSET)


class Unapplied(Struct, frozen=True, kw_only=True):
    """No drift explains this planned change. Its `kind` is `unapplied`, or `perpetual` if it has a cause."""

    kind: str
    address: str
    path: str
    before: Any = None
    after: Any = None
    replaces: bool = False
    location: str | None = None
    cause: str | None = None
    certainty: str | None = None
    rule: str | None = None
    explanation: str | None = None
    fix: str | None = None


class Judgement(Struct, frozen=True, kw_only=True):
    """A plan was recorded and judged. `findings` are all that the stack has unresolved, the worst first.

    `pending` says that the plan holds ordinary work that is not applied yet, and `changes` counts its changes by
    action. `suppressed` counts the changes left out as noise. `failures` lists the resources that driftlog failed
    to analyse, where the empty address means the plan as a whole. `unapplied_total` may be more than are listed.
    """

    id: str
    position: int
    empty: bool
    verdict: str
    reason: str = ""
    pending: bool = False
    changes: dict[str, int] = {}
    findings: list[Finding] = []
    warnings: list[PlanWarning] = []
    suppressed: int = 0
    failures: list[str] = []
    unapplied: list[Unapplied] = []
    unapplied_total: int = 0
    speculative: bool = False


class PlanExplanation(Struct, frozen=True, kw_only=True):
    """`driftlog explain --json` prints this. `notes` say what the given files leave open."""

    findings: list[Finding]
    empty: bool
    changes: dict[str, int]
    notes: list[str]
    suppressed: list[Suppressed]
    failures: list[str]
