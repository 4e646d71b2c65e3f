"""Findings, and the judgement of a plan."""

from typing import Any

from msgspec import Struct


class Remedy(Struct, frozen=True, kw_only=True):
    """One thing to try. `value` is redacted as the finding's other values are."""

    action: str
    address: str = ""
    path: str = ""
    value: Any = None
    target: str = ""
    blocks: bool = False
    adopts: bool = False


class Finding(Struct, frozen=True, kw_only=True):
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
    first_seen: str | None = None
    last_seen: str | None = None
    evidence: list[int] = []
    root: str | None = None
    location: str | None = None
    resource_type: str = ""
    provider: str = ""
    trail: dict[str, Any] = {}
    route: list[str] = []
    since: dict[str, str | None] = {}
    resolution: str | None = None
    confirmed: bool = True
    mute: dict[str, str | None] | None = None
    # How often it has opened again, and when and by which run it last opened.
    returns: int = 0
    open_since: str | None = None
    opened_by: dict[str, str | None] = {}
    # The apply that wrote over it, if that is how it was resolved.
    overwritten_by: dict[str, str | None] | None = None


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
    accepted: dict[str, str | None] | None = None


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
