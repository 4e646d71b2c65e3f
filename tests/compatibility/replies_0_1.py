"""The reply types of release 0.1's client, copied as they were. They are never edited."""

from typing import Any

from msgspec import Struct


class Finding(Struct, frozen=True, kw_only=True):
    id: str
    stack: str
    address: str
    path: str
    cause: str
    status: str
    before: Any = None
    after: Any = None
    planned: bool = True
    replaces: bool = False
    applies_survived: int = 0
    apply_again_helps: bool | None = None
    source: str | None = None
    explanation: str | None = None
    fix: str | None = None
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


class PlanWarning(Struct, frozen=True, kw_only=True):
    address: str
    path: str
    message: str


class Judgement(Struct, frozen=True, kw_only=True):
    """The reply to a plan. `findings` are all that the stack has unresolved, roots first."""

    id: str
    position: int
    empty: bool
    verdict: str
    reason: str = ""
    pending: bool = False
    changes: dict[str, int] = {}
    findings: list[Finding] = []
    warnings: list[PlanWarning] = []


class Run(Struct, frozen=True, kw_only=True):
    id: str
    kind: str
    stack: str
    position: int
    time: str
    actor: str | None = None
    observed: bool = False
    recorded: bool = False
    verdict: str | None = None
    status: str | None = None
    commit: str | None = None
    url: str | None = None
    config: str | None = None
    mode: str | None = None
    targeted: bool | None = None


class Lock(Struct, frozen=True, kw_only=True):
    id: str
    who: str
    operation: str
    since: str
    actor: str | None = None


class Refusal(Struct, frozen=True, kw_only=True):
    time: str
    reason: str


class Condition(Struct, frozen=True, kw_only=True):
    type: str
    since: str
    reason: str


class Stack(Struct, frozen=True, kw_only=True):
    name: str
    verdict: str | None = None
    open_findings: int = 0
    muted_findings: int = 0
    resources: int = 0
    serial: int | None = None
    lineage: str | None = None
    backend: bool = False
    lock: Lock | None = None
    last_plan: str | None = None
    last_check: str | None = None
    conditions: list[Condition] = []
    last_apply: str | None = None
    refusal: Refusal | None = None


class Event(Struct, frozen=True, kw_only=True):
    position: int
    id: str
    stack: str
    type: str
    version: int
    time: str
    actor: str | None = None
    data: dict[str, Any] = {}
