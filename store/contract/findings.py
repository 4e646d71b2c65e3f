"""Findings, and the judgement of a plan."""

from typing import Any, TypedDict

from msgspec import UNSET, Struct, UnsetType


class Remedy(Struct, frozen=True, kw_only=True):
    """One thing to try against a finding. `value` is redacted as the finding's other values are."""

    action: str
    address: str = ""
    path: str = ""
    value: Any = None
    target: str = ""
    blocks: bool = False
    adopts: bool = False


# Programs read the next three by subscript, so they are dictionaries.
class PlanOrigin(TypedDict, total=False):
    """The plan that showed a finding, the CI run that it came from, and the provider's version in that run."""

    plan: str
    run: str | None
    commit: str | None
    url: str | None
    provider_version: str | None


class MuteSummary(TypedDict):
    """Who muted or accepted a finding, and why. `kind` is `mute` or `accept`, and a null `until` means no end."""

    id: str
    kind: str
    reason: str
    until: str | None
    actor: str
    time: str


class OverwritingApply(TypedDict):
    """The apply that wrote over a change made outside Terraform. `apply` is its ID."""

    apply: str
    actor: str
    time: str
    run: str | None
    commit: str | None
    url: str | None


class EventFinding(Struct, frozen=True, kw_only=True):
    """A finding as one event recorded it: an attribute or a resource that differs, with the cause and the fix.

    `before` is the value that the plan found and `after` the one that it wants. If `planned` is false, the plan
    changes nothing here: `before` is what the state held and `after` what the refresh found. Both are redacted.
    `root` is the ID of the finding that this one follows from, and `route` lists the references that lead from
    `source` to the attribute. `trail` holds the value at each step from before the last apply to the replan.
    `evidence` lists positions in the log. `confirmed` is false while the stack waits for a second plan to show it.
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
    """A finding with its history. It has every field of `EventFinding`, and its `status` is open, muted or resolved.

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
    """One page of findings, the worst first. Send `next` as `after` for the next page; it is null on the last."""

    findings: list[Finding]
    next: str | None = None


class Suppressed(Struct, frozen=True, kw_only=True):
    """A change that a plan's refresh found, and that a rule left out as noise."""

    stack: str = ""
    plan: str = ""
    # How many that plan left out in all, which may be more than are listed.
    total: int = 0
    address: str
    path: str
    rule: str
    reason: str
    before: Any = None
    after: Any = None


class PlanWarning(Struct, frozen=True, kw_only=True):
    address: str
    path: str
    message: str
    # `undoes` for drift that applying the plan would undo, which `finding` and `cause` then name.
    # `check` for a `check` block that fails.
    kind: str = "leftover"
    finding: str | None = None
    cause: str | None = None
    # The `id`, `actor`, `reason`, `time` and `until` of the acceptance, if someone accepted that drift.
    accepted: MuteSummary | None = None


class Unapplied(Struct, frozen=True, kw_only=True):
    """A planned change that no drift explains. Its `kind` is `unapplied`, or `perpetual` if it has a cause."""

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
    """The reply to a plan. `findings` are all that the stack has unresolved, the worst first."""

    id: str
    position: int
    empty: bool
    verdict: str
    reason: str = ""
    pending: bool = False
    changes: dict[str, int] = {}
    findings: list[Finding] = []
    warnings: list[PlanWarning] = []
    # How many changes were left out as noise.
    suppressed: int = 0
    # The resources on which a rule raised. The empty address stands for the plan as a whole.
    failures: list[str] = []
    unapplied: list[Unapplied] = []
    # How many there are in all, which may be more than are listed.
    unapplied_total: int = 0
