"""Which commit of its branch is applied to a stack, and how many later ones change its source.

The commit last applied is planned first. Where the branch has gone on, its head is planned too, and where the state
has moved with no record, so are the commits between. The newest one that asks for no work of its own is deployed,
whoever applied it. Only that one's plan is recorded, so no finding opens from the others.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from store.contract.watches import Lease
from store.errors import DriftlogError
from store.pipeline.session import RunSession, succeeded
from store.pipeline.setup import terragrunt
from store.pipeline.source.files import module_folders
from store.pipeline.tools.process import GRACE_SECONDS, Finished
from store.pipeline.uploads.client import Client
from store.pipeline.uploads.recorder import RecordedPlan
from store.pipeline.uploads.spool import QueuedUpload
from store.watch.checkout import Checkout
from store.watch.entries import Repository
from store.watch.planned_work import Step, planned_work
from store.watch.requests import Comparison

MAX_COMMITS_BETWEEN = 5
_UPLOAD_SECONDS = 15


@dataclass
class HeldPlan:
    """A check's plan that the daemon has not been sent yet."""

    client: Client
    session: RunSession
    finished: Finished
    planned: RecordedPlan | None

    @cached_property
    def work(self) -> frozenset[Step] | None:
        """None if the plan failed."""
        return planned_work(self.planned.file.json) if self.planned and succeeded(self.finished) else None

    @property
    def serial(self) -> int | None:
        return self.planned.state.serial if self.planned and self.planned.state else None


@dataclass
class Branch:
    checkout: Checkout
    repository: Repository
    lease: Lease
    work_folder: Path
    deadline: float
    # It runs `init` and `plan` in a folder, within so many seconds.
    plan: Callable[[Path, float | None], HeldPlan]
    # The stack's source in the repository, over all the commits that were planned.
    _paths: set[str] = field(default_factory=set)
    # The plan of the commit that is checked out now, if it has one.
    last_planned: HeldPlan | None = None

    def choose(self, applied: str | None) -> tuple[HeldPlan, str | None]:
        """The plan to record, and its commit if the stack is known to stand there. `applied` is checked out."""
        tip, began = self.checkout.tip(), time.monotonic()
        if applied in (None, tip):
            return self._plan(None), applied
        try:
            base = self._plan(None)
        except DriftlogError:
            # A later apply may have left a state or a backend that the old commit cannot use.
            if (head := self._try(tip, 0)) and head.work == frozenset():
                return head, tip
            raise
        took, state = time.monotonic() - began, self.lease.state
        later = [it.id for it in self.checkout.later(applied, self._paths)]
        has_moved = state is None or state.has_moved or state.serial != base.serial
        candidates = [tip] if later else []
        # Only another state or another commit can change the answer, so a search that found nothing is not repeated.
        note, search = self.work_folder / "searched", f"{applied} {later[:1]} {base.serial}"
        is_new = has_moved and base.work != frozenset() and not (note.is_file() and note.read_text() == search)
        if is_new:
            candidates = [tip, *later[1 : 1 + MAX_COMMITS_BETWEEN]]
        for commit in candidates:
            held = self._try(commit, took)
            # An older daemon can take only an empty plan for its baseline.
            allowed = (base.work if state else None) or frozenset()
            if held and held.work is not None and held.work <= allowed:
                return held, commit
            is_new &= held is not None and held.work is not None
        if is_new:
            note.write_text(search)
        return base, applied

    def adopt(self, held: HeldPlan, commit: str) -> None:
        """Have the daemon take this commit's source for the applied one, before it judges the check.

        The plan goes first as a speculative one, which opens nothing and leaves the verdict as it is.
        """
        assert held.planned
        uploads = held.session.uploads
        check = uploads.withdraw(held.planned.key)
        key = uploads.add(QueuedUpload(check.path, check.query | {"speculative": True}, check.body, check.links))
        uploads.deliver(keep=False)
        if uploads.outage:
            raise uploads.outage
        self.report(held, commit, uploads.id_of(key))
        uploads.add(check)

    def report(self, held: HeldPlan, commit: str, plan: str | None = None) -> int:
        """Tell the daemon how many later commits change the source, and return that."""
        later = self.checkout.later(commit, self._paths)
        newest, since = (later[0].id, later[-1].time) if later else (None, None)
        if self.lease.state:
            told = Comparison(commit=commit, commits=len(later), newest=newest, since=since, plan=plan)
            path = f"/v1/leases/{self.lease.id}/source"
            held.client.request("PUT", path, {"stack": self.lease.stack}, json=msgspec.to_builtins(told))
        return len(later)

    def _try(self, commit: str, usual_seconds: float) -> HeldPlan | None:
        """A later commit that is broken or slow must not cost the check of the applied one."""
        reporter = self.checkout.reporter
        left = self.deadline - time.monotonic() - GRACE_SECONDS - _UPLOAD_SECONDS
        if left < usual_seconds:
            reporter.warn(f"The `timeout` leaves no time to plan commit {commit[:7]} too.")
            return None
        try:
            self.last_planned = None
            self.checkout.switch(self.repository, commit)
            held = self._plan(left)
            if held.work is not None:
                return held
        except (DriftlogError, OSError) as error:
            reporter.warn(" ".join([str(error), *(it.summary for it in getattr(error, "errors", ()))]))
        reporter.warn(f"The later commit {commit[:7]} could not be planned.")
        return None

    def _plan(self, seconds: float | None) -> HeldPlan:
        folder = self.checkout.stack_folder(self.repository)
        held = self.last_planned = self.plan(folder, seconds)
        files = [folder / name for name in held.session.arguments.values("var-file")]
        files += terragrunt.unit_sources(folder, self.checkout.folder) if terragrunt.is_unit(folder) else []
        self._paths |= self.checkout.paths_of([*module_folders(folder, str(self.work_folder / "data")), *files])
        return held
