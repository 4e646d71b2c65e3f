"""Writes patches into the copy of a stack, and plans it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from store.contract.findings import Finding, Remedy
from store.fix.copies import StackCopy
from store.fix.edits import CannotEditError, Edit, Patch, edited_files
from store.fix.policy import VALUE_ACTIONS
from store.fix.proof import PlannedWork
from store.fix.source import Source
from store.fix.structure import structural_patches
from store.fix.values import value_patches
from store.pipeline.session import succeeded
from store.pipeline.tools.plan_file import PlanFile
from store.pipeline.tools.tool import Tool, ToolError
from store.terraform.diagnostics import errors_in
from store.terraform.plan import read_plan


class PlanFailedError(ToolError):
    """The copy could not be planned. The message holds only the titles of the errors, as their details quote values."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """This is the patch number `rank` for one of a finding's remedies, made against the unedited copy."""

    finding: Finding
    remedy: Remedy
    rank: int
    patch: Patch

    @property
    def is_provable(self) -> bool:
        return self.finding.planned and not (self.patch.needs_apply or self.remedy.needs_apply)


class Trials:
    def __init__(self, tool: Tool, judged: PlanFile, scratch: Path) -> None:
        self.copy = StackCopy(tool, scratch)
        self.plans = 0
        self._plan_file = scratch / "plan"
        self._words = self.copy.tool.words_for("plan")
        self._given = {word.partition("=")[0] for word in tool.arguments.values("var")}
        self._given |= {name.removeprefix("TF_VAR_") for name in tool.env if name.startswith("TF_VAR_")}
        if len(tool.arguments.values("var-file")) > len(self.copy.tool.arguments.values("var-file")):
            # A pipe cannot be read again, and does not say which variables it set.
            variables = scratch / "judged.tfvars.json"
            variables.write_bytes(judged.variable_file)
            self._words.append(f"-var-file={variables}")
            self.copy.tool.arguments = self.copy.tool.arguments.adding("var-file", str(variables))
            self._given |= judged.outline.variables.keys() - judged.ephemeral

    def source(self) -> Source:
        folder = self.copy.folder
        automatic = sorted([*folder.glob("*.auto.tfvars"), *folder.glob("*.auto.tfvars.json")])
        files = [folder / "terraform.tfvars", folder / "terraform.tfvars.json", *automatic]
        files += [Path(name) for name in self.copy.tool.arguments.values("var-file")]
        return Source(folder, [it for it in files if self.copy.holds(it)], self._given, self.copy.data_dir)

    def edit(self, candidates: Sequence[Candidate]) -> dict[Path, bytes]:
        """Make the copy hold these patches and no others, and return the changed files by their originals."""
        self.copy.reset()
        edits: set[Edit] = set()
        later = []
        for candidate in candidates:
            fresh = set(candidate.patch.edits) - edits
            if any(_touch(new, old) for new in fresh for old in edits):
                later.append(candidate)
            else:
                edits |= fresh
        self._write(edits)
        # Two patches may each add the same map or block. So the second is made again, from the result of the first.
        for candidate in later:
            again = list(patches(self.source(), candidate.finding, candidate.remedy))
            if candidate.rank >= len(again):
                raise CannotEditError("Another fix edits the same place.")
            self._write(set(again[candidate.rank].edits))
        return self.copy.edited()

    def plan(self) -> PlannedWork:
        tool = self.copy.tool
        self.plans += 1
        words = ["plan", *self._words, "-json", "-input=false", f"-out={self._plan_file}"]
        finished = tool.show(words, as_messages=True)
        if finished.interrupted:
            raise ToolError(tool.failure("plan", finished))
        if not succeeded(finished):
            summaries = dict.fromkeys(it.summary for it in errors_in(finished.output, b""))
            raise PlanFailedError("; ".join(summaries) or tool.failure("plan", finished))
        return PlannedWork(read_plan(tool.plan_json(self._plan_file)))

    def _write(self, edits: set[Edit]) -> None:
        self.copy.write({self.copy.original_of(file): content for file, content in edited_files(edits).items()})


def patches(source: Source, finding: Finding, remedy: Remedy) -> Iterator[Patch]:
    return (value_patches if remedy.action in VALUE_ACTIONS else structural_patches)(source, finding, remedy)


def _touch(one: Edit, other: Edit) -> bool:
    return one.file == other.file and one.start <= other.end and other.start <= one.end
