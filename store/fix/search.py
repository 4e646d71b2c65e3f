"""Finds the patches that hold together, in as few plans as it can."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from store.contract.findings import Finding
from store.fix.edits import CannotEditError
from store.fix.proof import Baseline
from store.fix.trials import Candidate, PlanFailedError, Trials
from store.pipeline.reporter import Reporter

MAX_PLANS = 40
MAX_LISTED = 5


class Rejection(NamedTuple):
    candidate: Candidate
    reason: str
    # A plan showed that it does not hold. A plan that failed shows nothing: the service may have been away.
    refuted: bool = False


class Search:
    """Every trial holds all that was accepted before it, so the last accepted plan proves the whole diff."""

    def __init__(self, trials: Trials, baseline: Baseline, reporter: Reporter) -> None:
        self._trials, self._baseline, self._reporter = trials, baseline, reporter
        self.accepted: list[Candidate] = []
        self.rejected: dict[str, list[Rejection]] = defaultdict(list)
        self.plan = baseline.plan

    def run(self, candidates: Mapping[str, Sequence[Candidate]]) -> None:
        """`candidates` lists each finding's patches, the best first."""
        queues = {finding: list(own) for finding, own in candidates.items()}
        while queues := {finding: own for finding, own in queues.items() if own and not self._is_settled(own[0])}:
            # A knock-on waits for its root, with which it may go.
            ready = [own for own in queues.values() if own[0].finding.root not in queues] or list(queues.values())
            batch: list[Candidate] = []
            for own in sorted(ready, key=lambda own: not own[0].is_provable):
                if not any(_both_give_way(own[0], it) for it in batch):
                    batch.append(own.pop(0))
            self._attempt(batch)

    def is_gone(self, finding: Finding) -> bool:
        # An edit that needs an apply may trade the finding's diff for one of its own.
        unsettled = {it.finding.address for it in self.accepted if not it.is_provable}
        if finding.address in unsettled and self._has_work(finding.address):
            return False
        return self._baseline.is_gone(finding, self.plan) or self._has_lost_its_rival(finding)

    def rival_of(self, finding: Finding) -> Finding | None:
        """Return the finding of the object's other owner, if that one has an edit."""
        return next((it.finding for it in self.accepted if _are_rivals(it.finding, finding)), None)

    def replaces(self, finding: Finding) -> bool:
        work = self.plan.at(finding.address)
        return work is not None and work.action == "replace"

    def _has_lost_its_rival(self, finding: Finding) -> bool:
        """Two owners undo each other in turn, so one plan shows only one of their findings."""
        rivals = (it for it in self.accepted if it.is_provable and _are_rivals(it.finding, finding))
        return any(not (self._has_work(it.finding.address) or self._has_work(finding.address)) for it in rivals)

    def _has_work(self, address: str) -> bool:
        work = self.plan.at(address)
        return work is not None and work.differs_at(())

    def _is_settled(self, candidate: Candidate) -> bool:
        finding = candidate.finding
        is_served = any(it.finding is finding or _both_give_way(it, candidate) for it in self.accepted)
        return is_served or self.is_gone(finding)

    def _attempt(self, batch: list[Candidate]) -> None:
        if not (batch := [it for it in batch if not self._is_settled(it)]):
            return
        if self._trials.plans >= MAX_PLANS:
            for candidate in batch:
                self._reject(
                    Rejection(candidate, f"It was not tried, because one run makes at most {MAX_PLANS} plans.")
                )
            return
        rejection, suspects = self._try(batch)
        if rejection is None:
            self.accepted += batch
        elif len(batch) == 1:
            self._reject(rejection)
        else:
            if not 0 < len(suspects) < len(batch):
                suspects = batch[len(batch) // 2 :]
            self._attempt([it for it in batch if it not in suspects])
            self._attempt(suspects)

    def _try(self, batch: list[Candidate]) -> tuple[Rejection | None, list[Candidate]]:
        """Return why the batch fails, and those of its patches that leave their finding in the plan."""
        together, first = [*self.accepted, *batch], batch[0]
        try:
            self._trials.edit(together)
            self._reporter.step(f"Planning the copy with {len(together)} edit{'s' if together[1:] else ''}.")
            plan = self._trials.plan()
        except CannotEditError as error:
            return Rejection(first, str(error)), []
        except PlanFailedError as error:
            return Rejection(first, f"The plan of that edit failed: {str(error).rstrip('.')}."), []
        settling = [(it.finding.address, it.patch) for it in together if it.finding.planned and not it.is_provable]
        stay = [it for it in together if it.is_provable and not self._baseline.is_gone(it.finding, plan)]
        suspects = [it for it in batch if it in stay]
        if suspects:
            return Rejection(first, f"With that edit the plan still changes {first.finding.address}.", True), suspects
        if harm := self._baseline.harm(plan, [it.remedy for it in together], settling):
            more = f", and {len(harm) - MAX_LISTED} more" if harm[MAX_LISTED:] else ""
            reason = f"With that edit the plan would also {', '.join(harm[:MAX_LISTED])}{more}."
            return Rejection(first, reason, refuted=True), []
        if stay:
            return Rejection(first, f"That edit undoes the fix of finding {stay[0].finding.id}."), []
        self.plan = plan
        return None, []

    def _reject(self, rejection: Rejection) -> None:
        self.rejected[rejection.candidate.finding.id].append(rejection)


def _are_rivals(one: Finding, other: Finding) -> bool:
    is_named = one.source == other.address or other.source == one.address
    return is_named and one.cause == other.cause == "ownership-conflict"


def _both_give_way(one: Candidate, other: Candidate) -> bool:
    """Once one owner is forgotten the other has to stay, or nothing would manage the object."""
    return "forget" in (one.remedy.action, other.remedy.action) and _are_rivals(one.finding, other.finding)
