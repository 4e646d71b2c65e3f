"""How a run ended, and the exit code that says so."""

from msgspec import Struct

from store.pipeline.replies import Judgement, PlanWarning

CLEAN, FAILED, UNSETTLED = 0, 1, 2
NO_VERDICT = "There is no verdict, because the daemon is away."


class Outcome(Struct, frozen=True, kw_only=True):
    stack: str
    exit_code: int
    judgement: Judgement | None = None  # Of the run's last plan.
    apply: str | None = None  # The id of the apply's record.
    problem: str | None = None
    spooled: bool = False
    warned: list[PlanWarning] = []  # The warnings of the plans that `apply` applied, or stopped at.


def gate(judgement: Judgement | None, *, targeted: bool = False) -> int:
    """The exit code of `apply` and `check`. Work that a targeted apply left out does not count."""
    if judgement is None or judgement.verdict == "inconclusive":
        return FAILED
    left_out = targeted or judgement.verdict == "partial"
    unapplied = judgement.pending or judgement.verdict in ("pending", "apply-failed")
    return UNSETTLED if has_open_findings(judgement) or (unapplied and not left_out) else CLEAN


def has_open_findings(judgement: Judgement) -> bool:
    return any(finding.status == "open" for finding in judgement.findings)
