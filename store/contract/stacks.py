"""Stacks and their runs."""

from msgspec import Struct

from store.contract.findings import PlanWarning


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
    # A plan's failing `check` blocks.
    warnings: list[PlanWarning] = []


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


class GuessedSecrets(Struct, frozen=True, kw_only=True):
    """A release that leaves secrets unmarked wrote to the stack, and these providers have no schema."""

    terraform_version: str
    providers: list[str] = []
    reason: str
    fix: str


class Stack(Struct, frozen=True, kw_only=True):
    name: str
    verdict: str | None = None
    open_findings: int = 0
    muted_findings: int = 0
    # The worst of its open findings.
    severity: str | None = None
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
    # The commit applied, how many later ones change the stack's source, and when the oldest of those was committed.
    # Only a git watcher counts them, so None means that nobody knows.
    commit: str | None = None
    unapplied_commits: int | None = None
    unapplied_since: str | None = None
    guessed_secrets: GuessedSecrets | None = None
