"""Whether to go on with an apply: the plan's warnings, and the rules of `--keep-accepted` and `--converge`."""

from store.contract.findings import Judgement, PlanWarning
from store.errors import DriftlogError
from store.pipeline.session import RunSession
from store.pipeline.uploads.recorder import RecordedPlan
from store.values.paths import place_of

_NAMED = 5


class Safeguard:
    def __init__(self, session: RunSession, *, keep_accepted: bool) -> None:
        self._session, self._keep_accepted = session, keep_accepted
        self.warned: list[PlanWarning] = []

    def warn(self, plan: RecordedPlan, judgement: Judgement | None) -> None:
        """A saved plan that the daemon knew already has no reply in this run, so it is asked for."""
        if judgement is None and self._session.uploads.outage is None:
            try:
                judgement = self._session.recorder.judgement_now(plan)
            except DriftlogError as error:
                self._session.reporter.warn(f"There are no warnings for this plan: {error}")
        if judgement:
            self._session.reporter.planned(judgement)
            self._note(judgement.warnings)

    def objection(self, plan: RecordedPlan) -> str | None:
        """Says why the plan must not be applied. Whatever keeps the daemon from answering is a reason too."""
        if not self._keep_accepted:
            return None
        try:
            accepted = [it for it in self._session.recorder.judgement_now(plan).warnings if it.accepted]
        except DriftlogError as error:
            return (
                f"--keep-accepted cannot tell whether this plan would undo accepted drift: {str(error).rstrip('.')}."
                " The plan was not applied. Try again, or apply without --keep-accepted."
            )
        if not accepted:
            return None
        self._note(accepted)
        listed = "; ".join(map(_described, accepted[:_NAMED]))
        more = f"; and {len(accepted) - _NAMED} more" if len(accepted) > _NAMED else ""
        acceptances = sorted({str(it.accepted["id"]) for it in accepted if it.accepted})
        lifting = " and ".join(f"`driftlog unmute {it}`" for it in acceptances[:_NAMED])
        return (
            f"This plan would undo accepted drift, so it was not applied: {listed}{more}."
            " To keep the change, write it into the source or add it to `ignore_changes`."
            f" To undo it, lift the acceptance with {lifting}, or apply without --keep-accepted."
        )

    def _note(self, warnings: list[PlanWarning]) -> None:
        seen = {(it.address, it.path, it.message) for it in self.warned}
        self.warned += [it for it in warnings if (it.address, it.path, it.message) not in seen]


def _described(warning: PlanWarning) -> str:
    place, accepted = place_of(warning.address, warning.path), warning.accepted
    return f"{place} (accepted by {accepted['actor']}: {accepted['reason']})" if accepted else place


MAX_ROUNDS = 10
_NAMED = 5


class Convergence:
    def __init__(self, first: RecordedPlan, rounds: int) -> None:
        self.is_wanted = rounds > 0
        self._first, self._rounds = first, rounds
        self._tried: list[set[str]] = []

    def objection(self, replan: Judgement) -> str | None:
        """Says why applying this replan would be wrong or useless. With no objection, it counts as a round."""
        helped = {it.id for it in replan.findings if it.planned and it.status == "open" and it.apply_again_helps}
        if self._first.intent.targeted:
            return "the replan holds the work that the targets left out."
        if replan.pending or replan.verdict not in ("not-converged", "apply-failed"):
            return f"the replan is {'not only leftovers' if replan.pending else replan.verdict}."
        if not helped:
            return "it would not help."
        if helped in self._tried:
            return "the same changes came back."
        if len(self._tried) == self._rounds:
            return f"--converge {self._rounds} is used up."
        self._tried.append(helped)
        return None

    def new_destruction(self, replan: RecordedPlan) -> str | None:
        addresses = sorted({address for address, _ in replan.file.destructive - self._first.file.destructive})
        listed = ", ".join(addresses[:_NAMED]) + (" and more" if len(addresses) > _NAMED else "")
        return f"It deletes or replaces {listed}, which the first plan did not." if addresses else None
