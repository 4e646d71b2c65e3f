"""Decides which of a plan's changes are findings: all of a resource's, or only those that undo drift."""

from collections.abc import Sequence
from functools import cached_property

from store.drift.context import PlanContext
from store.drift.findings import Diagnosis
from store.drift.upstream.dependents import downstream
from store.drift.verdicts import DRIFT_VERDICTS, Verdict


class Scope:
    def __init__(self, context: PlanContext, verdict: Verdict, touched: set[str]) -> None:
        """`touched` is the work that follows from `-replace`, or from a change to the state itself."""
        self._context, self._verdict, self.touched = context, verdict, touched

    def must_be_drift(self, address: str) -> bool:
        """Tell whether work on this resource must be drift: its source was applied, and no work was left over."""
        return self._verdict in DRIFT_VERDICTS and address not in self.touched and address not in self._left_over

    def examines(self, address: str) -> bool:
        """Tell whether to diagnose a resource. Ordinary work is not diagnosed, for there may be very much of it."""
        context = self._context
        if self._verdict in DRIFT_VERDICTS or address in context.drift or context.evidence.unrecorded:
            return True
        return address in context.addresses_with_open_findings or not context.plan.lists_drift

    def reportable(self, found: Sequence[Diagnosis]) -> list[Diagnosis]:
        """Keep the findings to report.

        What follows from a finding is one too, unless a change to the source may explain it.
        """
        starts = {it.subject for it in found if self._stands_alone(it)}
        if self._verdict not in DRIFT_VERDICTS:
            return [it for it in found if it.subject in starts]
        return [it for it in found if it.subject in starts or (it.root in starts and it.address not in self.touched)]

    def _stands_alone(self, found: Diagnosis) -> bool:
        context, address = self._context, found.address
        if found.rule == "lost-from-state" and context.failed_at(address):
            # A `state rm` is someone's choice, until the create that follows it cannot succeed.
            return True
        if address in context.evidence.edited_by_hand:
            # A rollback can put back what has long been gone, but what an apply created was real.
            made = (it for it in context.evidence.unrecorded if it.state_before.get(address) is None)
            is_lost = found.cause == "deleted-outside" and any(it.state_after.get(address) for it in made)
            return is_lost or found.cause == "applied-elsewhere"
        if found.undoes_drift or self.must_be_drift(address):
            return True
        if self._verdict not in DRIFT_VERDICTS or address in self.touched:
            return False
        earlier = context.earlier.get(found.subject)
        was_targeted = self._verdict == "partial" and context.last_write(address) is not None
        return found.cause == "plan-mismatch" or was_targeted or (earlier is not None and earlier.open)

    @cached_property
    def _left_over(self) -> set[str]:
        """Return the work that a failed or targeted apply touched or skipped, and what depends on that."""
        context, last = self._context, self._context.last_apply
        if self._verdict not in ("apply-failed", "partial") or last is None:
            return set()
        if last.plan and not last.plan.targeted:
            return downstream(context.plan, last.plan.addresses())
        # A targeted plan does not list what it skipped, but a whole plan since then does.
        if context.last_plan and context.last_plan_position > last.position:
            return downstream(context.plan, context.last_plan.addresses())
        return set(context.plan.addresses())
