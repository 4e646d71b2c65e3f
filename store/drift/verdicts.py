"""The verdict on a plan. The first row that fits decides."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["inconclusive", "converged", "pending", "apply-failed", "partial", "not-converged", "external-drift"]
Follows = Literal["empty plan", "apply", "observed apply", "failed apply", "targeted apply", "revert"]

DRIFT_VERDICTS = ("not-converged", "external-drift", "apply-failed", "partial")

_DRIFT: dict[Follows, tuple[Verdict, str]] = {
    "failed apply": ("apply-failed", "The last apply failed or was interrupted, so work is left."),
    "targeted apply": ("partial", "The last apply was targeted, so work is left."),
    "apply": ("not-converged", "The plan is not empty after an apply of the same configuration."),
    "observed apply": (
        "not-converged",
        "The plan is not empty after an apply that was only observed, so its outcome and commit are unknown.",
    ),
    "empty plan": ("external-drift", "The same configuration had an empty plan, and no apply has run since."),
    "revert": ("external-drift", "The same configuration had an empty plan, and only reverts have been applied since."),
}


@dataclass(frozen=True)
class Situation:
    empty: bool
    follows: Follows
    errored: bool = False
    speculative: bool = False
    refresh_only: bool = False
    destroy: bool = False
    targeted: bool = False
    refreshed: bool = True
    # This says why the plan no longer describes the stack. It is None for a current plan.
    outdated: str | None = None
    # This says why the plan cannot be compared with the baseline, if there is a reason.
    incomparable: str | None = None
    # All of its work is on what `state rm`, `state mv`, `taint`, `-replace` or a rollback touched.
    only_touched: bool = False
    only_actions: bool = False
    # It is a check, or the stack has no baseline, so its work is nobody's proposal and is worth a word.
    lists_unapplied: bool = False

    @property
    def is_current(self) -> bool:
        return not (self.errored or self.outdated)

    @property
    def trusted(self) -> bool:
        return self.is_current and not self.speculative


def verdict_of(plan: Situation) -> tuple[Verdict, str]:
    if doubt := _doubt(plan):
        return "inconclusive", doubt
    if plan.empty:
        return "converged", "The plan is empty."
    if plan.destroy:
        return "pending", "This is a destroy plan."
    if plan.only_actions:
        return "pending", "The plan only invokes actions."
    if plan.incomparable:
        return "pending", plan.incomparable
    if plan.only_touched:
        return "pending", "The work follows from `-replace`, or from a change to the state itself such as `state rm`."
    return _DRIFT[plan.follows]


def _doubt(plan: Situation) -> str | None:
    doubts = (
        (plan.errored, "The plan errored."),
        (plan.speculative, "The plan is speculative."),
        (plan.outdated, plan.outdated),
        (plan.refresh_only, "A refresh-only plan proves no convergence."),
        (plan.empty and plan.targeted, "The plan is empty, but it was targeted."),
        (plan.empty and not plan.refreshed, "The plan is empty, but it did not refresh."),
    )
    return next((reason for fits, reason in doubts if fits), None)
