"""Words what became of each finding, for the user and for the daemon's record."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from store.contract.findings import Finding
from store.drift.causes import FROM_OUTSIDE
from store.fix.candidates import SILENT, Candidates
from store.fix.outcome import FindingFix
from store.fix.search import Search
from store.fix.trials import Candidate

_UNPROVED = "It is not proved, because the plan is empty only after one apply."


@dataclass(frozen=True)
class Results:
    """`worded` makes a sentence fit to show. There is no `search` if there was nothing to try."""

    candidates: Candidates
    worded: Callable[[str], str]
    search: Search | None = None

    def of(self, finding: Finding) -> FindingFix:
        rejections = self.search.rejected[finding.id] if self.search else []
        tried = [f"Tried: {self.worded(it.candidate.patch.summary)} {self.worded(it.reason)}" for it in rejections]
        own = next((it for it in self.search.accepted if it.finding is finding), None) if self.search else None
        is_gone = self.search is not None and self.search.is_gone(finding)
        result = FindingFix(
            id=finding.id,
            address=finding.address,
            path=finding.path,
            cause=finding.cause,
            status="fixed" if is_gone else "unproved" if own else "left",
        )
        if own:
            caveat = [] if is_gone else [_UNPROVED if finding.planned else SILENT]
            if caveat and self.search and self.search.replaces(finding):
                caveat.append(f"That apply destroys and recreates {finding.address}.")
            summary = self.worded(own.patch.summary)
            return replace(result, action=own.remedy.action, summary=summary, reasons=tried + caveat)
        if is_gone:
            return replace(result, summary="It goes with another finding's edit.")
        reasons = [*tried, *map(self.worded, self.candidates.reasons[finding.id])]
        if finding.root:
            reasons.append(f"It follows from finding {finding.root}.")
        if self.search and (rival := self.search.rival_of(finding)):
            reasons.append(f"Finding {rival.id}, of the other owner, has an edit. Apply that, and check again.")
        reasons = list(dict.fromkeys(reasons)) or ["No edit of the source is known to help."]
        if finding.planned and finding.cause in FROM_OUTSIDE:
            reasons.append(f"To undo the change instead, run `driftlog revert {finding.id}`.")
        return replace(result, reasons=reasons, advice=finding.fix)

    def settled(self) -> Iterator[tuple[Candidate, bool, str]]:
        """Yield each remedy that a plan refuted or proved, as a patch, whether it held, and the words for that."""
        if self.search is None:
            return
        for finding, rejections in self.search.rejected.items():
            refuted = {it.candidate: it.reason for it in rejections if it.refuted}
            for candidate, reason in refuted.items():
                # A remedy is refuted only once every way of writing it is.
                ways = [it for it in self.candidates.patches[finding] if it.remedy is candidate.remedy]
                if candidate is ways[0] and all(it in refuted for it in ways):
                    yield candidate, False, self.worded(reason)
        yield from ((it, True, self.worded(it.patch.summary)) for it in self.search.accepted if it.is_provable)
