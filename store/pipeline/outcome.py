"""How a run ended, and the exit code that says so."""

from msgspec import Struct

from store.contract.findings import Judgement, PlanWarning
from store.drift.severity_levels import Severity, reaches

CLEAN, FAILED, UNSETTLED = 0, 1, 2
APPLY_SUCCEEDED = "The apply succeeded, but then"
NO_VERDICT = "There is no verdict, because the daemon is away."


class RunError(Struct, frozen=True, kw_only=True):
    """The tool reported this error. `text` is all of it as the tool lays it out, less what may quote a secret."""

    summary: str
    address: str | None = None
    location: str | None = None
    detail: str = ""
    text: str = ""
    redacted: bool = False


class AppliedChange(Struct, frozen=True, kw_only=True):
    """An apply had this work. Its `status` is `done`, `failed`, `skipped`, or `half done` for a replacement."""

    address: str
    action: str
    status: str


class Outcome(Struct, frozen=True, kw_only=True):
    stack: str
    exit_code: int
    judgement: Judgement | None = None  # Of the run's last plan.
    apply: str | None = None  # The id of the apply's record.
    problem: str | None = None
    spooled: bool = False
    warned: list[PlanWarning] = []  # The warnings of the plans that `apply` applied, or stopped at.
    errors: list[RunError] = []
    applied: list[AppliedChange] = []  # Of every round, in order.


def gate(judgement: Judgement | None, *, targeted: bool = False, fail_on: Severity = "low") -> int:
    """Returns the exit code of `apply` and `check`. Work that a targeted apply left out does not count."""
    if judgement is None or judgement.verdict == "inconclusive":
        return FAILED
    return UNSETTLED if has_open_findings(judgement, fail_on) or (has_work(judgement) and not targeted) else CLEAN


def has_work(judgement: Judgement) -> bool:
    return judgement.verdict != "partial" and (judgement.pending or judgement.verdict in ("pending", "apply-failed"))


def open_severities(judgement: Judgement) -> list[str | None]:
    """Returns the severity of each open finding."""
    return [finding.severity for finding in judgement.findings if finding.status == "open"]


def has_open_findings(judgement: Judgement, least: Severity = "low") -> bool:
    return any(reaches(severity, least) for severity in open_severities(judgement))
