"""Stacks and their runs."""

from msgspec import UNSET, Struct, UnsetType

from store.contract.findings import PlanWarning


class UnplannedChange(Struct, frozen=True, kw_only=True):
    """An apply changed this attribute, although its plan kept it."""

    address: str
    path: str


class Run(Struct, frozen=True, kw_only=True):
    """A refresh, a plan or an apply. The backend `observed` its lock, a pipeline `recorded` its output, or both.

    `actor` is the token's name, `who` is what Terraform put in the lock, and `run` is the ID of the CI run.
    An observed run has `changed`, and in `version_before` and `version_after` the positions of state versions.
    Its kind is `inferred` if its lock named no operation and no record tells: then any change counts as an apply.
    A recorded plan has the count of its `changes` by action, the hash of its source in `config`, the SHA-256 of its
    saved file in `digest`, and its failing `check` blocks in `warnings`. `after` is the ID of the apply before it.
    A recorded apply has the IDs of its `plan` and `replan`. It is `late` if a newer run was known when it arrived.
    A field that does not apply to the run is null or left out.
    """

    id: str
    kind: str
    stack: str
    position: int
    time: str
    actor: str | None = None
    who: str | None = None
    observed: bool = False
    recorded: bool = False
    pruned: bool = False
    seconds: float | None = None
    verdict: str | None = None
    status: str | None = None
    run: str | None = None
    commit: str | None = None
    url: str | None = None
    lineage: str | None = None
    mode: str | None = None
    targeted: bool | None = None

    serial_before: int | UnsetType = UNSET
    serial_after: int | UnsetType = UNSET
    version_before: int | UnsetType = UNSET
    version_after: int | UnsetType = UNSET
    changed: bool | UnsetType = UNSET
    inferred: bool | UnsetType = UNSET

    # Only a recorded plan or refresh has these.
    config: str | None = None
    warnings: list[PlanWarning] = []
    empty: bool | UnsetType = UNSET
    errored: bool | UnsetType = UNSET
    refresh: bool | UnsetType = UNSET
    speculative: bool | UnsetType = UNSET
    check: bool | UnsetType = UNSET
    after: str | UnsetType = UNSET
    serial: int | UnsetType = UNSET
    digest: str | UnsetType = UNSET
    providers: dict[str, str] | UnsetType = UNSET
    changes: dict[str, int] | UnsetType = UNSET
    terraform_version: str | UnsetType = UNSET
    reason: str | UnsetType = UNSET
    findings: int | UnsetType = UNSET

    # Only a recorded apply has these.
    plan: str | UnsetType = UNSET
    replan: str | UnsetType = UNSET
    late: bool | UnsetType = UNSET
    completed: int | UnsetType = UNSET
    errors: int | UnsetType = UNSET
    tool: str | UnsetType = UNSET
    unplanned: list[UnplannedChange] | UnsetType = UNSET


class RunPage(Struct, frozen=True, kw_only=True):
    """One page of runs, newest first. Send `next` as `after` for the next page; it is null on the last."""

    runs: list[Run]
    next: int | None = None


class Lock(Struct, frozen=True, kw_only=True):
    """The stack's state is locked. `who` is what Terraform sent, and `actor` is the token's name."""

    id: str
    who: str
    operation: str
    since: str
    actor: str | None = None


class Refusal(Struct, frozen=True, kw_only=True):
    """The backend last refused a request for this reason. Terraform itself does not show it."""

    time: str
    reason: str


class Condition(Struct, frozen=True, kw_only=True):
    """Something has needed attention since this time, such as a check that is overdue."""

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
    """A stack is one Terraform state, with its runs and findings. `position` is that of its newest event.

    `severity` is the worst among its open findings. `backend` is true if the state lives here, and false if driftlog
    has only copies. `commit` is the commit that was applied. `unapplied_commits` counts the later ones that change the
    stack's source, and `unapplied_since` is when the oldest of them was committed. Only a git watcher counts them, so
    null means that nobody knows. `ignore_variables` and `confirm` are its settings. `archived` and `deleted` say when
    it left the fleet.
    """

    name: str
    position: int = 0
    verdict: str | None = None
    open_findings: int = 0
    muted_findings: int = 0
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
    commit: str | None = None
    unapplied_commits: int | None = None
    unapplied_since: str | None = None
    guessed_secrets: GuessedSecrets | None = None
    ignore_variables: tuple[str, ...] = ()
    confirm: bool = False
    former_names: tuple[str, ...] = ()
    archived: str | None = None
    deleted: str | None = None


class RenameReceipt(Struct, frozen=True, kw_only=True):
    """The stack is now named `stack`. Each of `left_behind` is a sentence about something that did not follow it."""

    stack: str
    backend: bool
    left_behind: list[str] = []


class ArchiveReceipt(Struct, frozen=True, kw_only=True):
    """The stack has left the fleet. `resolved` counts the findings that were open."""

    stack: str
    resolved: int


class StackPage(Struct, frozen=True, kw_only=True):
    """One page of stacks, by name. Send `next` as `after` for the next page; it is null on the last."""

    stacks: list[Stack]
    next: str | None = None


class StackSettings(Struct, frozen=True, kw_only=True):
    """These are a stack's settings now.

    A change to a variable that matches `ignore_variables` does not count as a change of configuration.
    With `confirm`, a finding raises no alert until a second plan shows it.
    """

    stack: str
    ignore_variables: tuple[str, ...] = ()
    confirm: bool = False
