"""The patches that may be tried for each finding, the best first, and why its other remedies may not."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from store.contract.findings import Finding, Remedy
from store.fix import policy
from store.fix.edits import CannotEditError, Edit
from store.fix.proof import Baseline, PlannedWork
from store.fix.source import Source
from store.fix.trials import Candidate, patches
from store.terraform.source_secrets import Secrets

SILENT = "No plan undoes this change, so there is no diff for an edit to remove."


class Candidates:
    """Each step narrows the choice: by policy, by what the source allows, and by what a copy's plan shows."""

    def __init__(self, findings: Sequence[Finding], named: Collection[str], *, adopt: bool) -> None:
        self.findings, self._named, self._adopt = findings, named, adopt
        self.reasons: dict[str, list[str]] = defaultdict(list)
        self.remedies = {it.id: self._allowed(it) for it in findings}
        self.patches: dict[str, list[Candidate]] = {}

    def make_patches(self, source: Source, secrets: Secrets, judged: PlannedWork) -> None:
        for finding in self.findings:
            found: list[Candidate] = []
            for remedy in self.remedies[finding.id]:
                is_out_of_turn = _is_out_of_turn(finding, remedy, judged)
                try:
                    for rank, patch in enumerate(patches(source, finding, remedy)):
                        needs_apply = patch.needs_apply or is_out_of_turn
                        candidate = Candidate(finding, remedy, rank, replace(patch, needs_apply=needs_apply))
                        if objection := self._objection(candidate, secrets):
                            self.reasons[finding.id].append(objection)
                        else:
                            found.append(candidate)
                except CannotEditError as error:
                    self.reasons[finding.id].append(str(error))
            self.patches[finding.id] = sorted(found, key=lambda it: (it.remedy.action == "ignore", not it.is_provable))

    def keep_shown_by(self, baseline: Baseline) -> None:
        for finding in self.findings:
            own = self.patches[finding.id]
            if not baseline.shows(finding) and any(it.is_provable for it in own):
                self.patches[finding.id] = [it for it in own if not it.is_provable]
                self.reasons[finding.id].append("The plan of a copy does not show it, so no edit can be proved.")

    def _allowed(self, finding: Finding) -> list[Remedy]:
        is_named, allowed = finding.id in self._named, []
        if not finding.planned:
            self.reasons[finding.id].append(f"{SILENT} If it is as it should be, `driftlog accept` it.")
        for remedy in filter(policy.edits_source, finding.remedies):
            if not finding.planned and (remedy.action == "ignore" or not is_named):
                continue
            if objection := policy.objection(finding, remedy, named=is_named, adopt=self._adopt):
                self.reasons[finding.id].append(objection)
            else:
                allowed.append(remedy)
        return allowed

    def _objection(self, candidate: Candidate, secrets: Secrets) -> str | None:
        if any(_brings_secret(edit, secrets) for edit in candidate.patch.edits):
            return "The edit would write a secret into a file. Set it where the secret comes from."
        if not candidate.is_provable and candidate.finding.id not in self._named:
            return f"No plan can prove its edit, so it is written only by name: {policy.by_name(candidate.finding)}."
        return None


def _is_out_of_turn(finding: Finding, remedy: Remedy, judged: PlannedWork) -> bool:
    """Two owners undo each other in turn. A plan can prove only the edit of the one that it would change.

    What the other has lost comes back with an apply, so a plan that still shows that refutes nothing.
    """
    is_own_turn = remedy.address in ("", finding.address) and judged.at(finding.address) is not None
    return finding.cause == "ownership-conflict" and not is_own_turn


def _brings_secret(edit: Edit, secrets: Secrets) -> bool:
    """An edit may keep a secret that it found in its place, and may not bring one."""
    if not secrets.found_in(edit.replacement.decode(errors="replace")):
        return False
    return not secrets.found_in(edit.file.read_bytes()[edit.start : edit.end].decode(errors="replace"))
