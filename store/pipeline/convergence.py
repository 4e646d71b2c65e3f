"""Whether to apply a replan: the rules of `apply --converge`."""

from store.pipeline.recorder import RecordedPlan
from store.pipeline.replies import Judgement

MAX_ROUNDS = 10
_NAMED = 5


class Convergence:
    def __init__(self, first: RecordedPlan, rounds: int) -> None:
        self.is_wanted = rounds > 0
        self._first, self._rounds = first, rounds
        self._tried: list[set[str]] = []

    def objection(self, replan: Judgement) -> str | None:
        """Why applying this replan would be wrong or useless. With no objection, it counts as a round."""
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
