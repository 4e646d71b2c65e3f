"""One check from start to end: the source, `init`, the plan and its upload, and any proofs of fixes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from store.contract.findings import Judgement
from store.errors import DriftlogError, SetupError
from store.fix.run import prove_fixes
from store.pipeline import commands
from store.pipeline.outcome import NO_VERDICT, has_work, open_severities
from store.pipeline.session import Job, workspace_segment
from store.pipeline.setup import terragrunt
from store.pipeline.setup.init import InitError, ReadyFolder, Setup
from store.pipeline.setup.ready import ready_folder
from store.pipeline.source import origin
from store.pipeline.tools import backend
from store.pipeline.tools.process import Stop
from store.pipeline.tools.tool import ToolError
from store.pipeline.uploads.client import Client
from store.pipeline.uploads.trust import Trust
from store.scan.stacks import tool_in
from store.watch.branch import Branch, HeldPlan
from store.watch.checkout import Checkout
from store.watch.entries import Repository
from store.watch.fixes import FixAttempts
from store.watch.orders import CheckOrder, CheckResult, Transcript
from store.watch.requests import Failure


class Check:
    def __init__(self, order: CheckOrder, stop: Stop) -> None:
        self._order, self._recipe, self._stop = order, order.recipe, stop
        self._work = Path(order.work_folder)
        self._transcript = Transcript()
        setup = order.setup(stop, self._transcript, order.lease.token)
        self._setup = replace(setup, env={name: it for name, it in setup.env.items() if name != "TF_WORKSPACE"})
        self._is_unit, self._ready = False, ExitStack()
        self._tip: str | None = None
        self._step: Failure = "source"
        self._open = ExitStack()
        self._deadline = time.monotonic() + order.recipe.timeout
        self._judged: tuple[HeldPlan, Judgement] | None = None
        # This is set where a later commit was planned after the one whose plan was recorded.
        self._left_behind: tuple[Checkout, Repository, str] | None = None

    def run(self) -> Iterator[CheckResult]:
        """Yield the result before any proof, which therefore cannot cost it, and again with what the proofs said."""
        with self._open, self._ready:
            ending = self._check()
            yield self._with_transcript(ending)
            if self._recipe.prove_fixes and ending.result == "checked" and self._judged and not self._is_unit:
                try:
                    self._prove(*self._judged)
                except (DriftlogError, OSError) as error:
                    self._transcript.warn(f"No fix could be proved. {error}")
                yield self._with_transcript(ending)

    def _check(self) -> CheckResult:
        source = self._recipe.source
        try:
            if self._recipe.problem:
                self._step = "setup"
                raise SetupError(self._recipe.problem)
            return self._check_git(source) if isinstance(source, Repository) else self._check_folder(source)
        except (DriftlogError, OSError) as error:
            self._transcript.failed(error)
            return CheckResult("plan" if isinstance(error, ToolError) and self._step == "upload" else self._step)

    def _with_transcript(self, ending: CheckResult) -> CheckResult:
        return msgspec.structs.replace(ending, said=self._transcript.text, tip=self._tip)

    def _check_folder(self, folder: str) -> CheckResult:
        if not Path(folder).is_dir():
            raise FileNotFoundError(f"There is no folder {folder}.")
        return self._record(self._plan(Path(folder)))

    def _check_git(self, repository: Repository) -> CheckResult:
        lease, checkout = self._order.lease, self._order.checkout(self._stop, self._transcript)
        self._open.callback(checkout.remove)
        fallback = [lease.state.pipeline_commit] if lease.state and lease.state.pipeline_commit else []
        applied = checkout.prepare(repository, lease.commits or fallback)
        self._tip = checkout.tip()
        branch = Branch(checkout, repository, lease, self._work, self._deadline, self._plan)
        held, commit = branch.choose(applied)
        if commit and held is not branch.last_planned:
            self._left_behind = checkout, repository, commit
        self._step = "upload"
        if commit and commit != applied and held.work:
            branch.adopt(held, commit)
        ending = self._record(held)
        commit = commit or (checkout.tip() if ending.verdict == "converged" else None)
        if ending.result != "checked" or commit is None:
            return ending
        if waiting := branch.report(held, commit):
            return msgspec.structs.replace(ending, unsettled=True, only_findings=False, unapplied_commits=waiting)
        return ending

    def _plan(self, folder: Path, timeout: float | None = None) -> HeldPlan:
        deadline = None if timeout is None else time.monotonic() + timeout
        ready = self._in_workspace(self._init(folder, deadline), deadline)
        self._step = "upload"
        # Terragrunt plans in a copy, which is in no repository.
        commit = origin.commit(folder, ready.env) or ""
        job = self._job(ready, commit, None if deadline is None else deadline - time.monotonic())
        client = self._open.enter_context(self._client(ready))
        session = self._open.enter_context(commands.opened_for_check(client, job))
        # A proof compares whole plans.
        return HeldPlan(client, session, *session.plan(check=True, may_abridge=not self._recipe.prove_fixes))

    def _init(self, folder: Path, deadline: float | None) -> ReadyFolder:
        self._ready.close()
        self._step, self._is_unit = "init", terragrunt.is_unit(folder)
        try:
            return self._ready.enter_context(ready_folder(folder, replace(self._setup, deadline=deadline), self._work))
        except InitError as error:
            if error.stack not in (None, self._recipe.stack) and not self._order.read_token:
                self._step = "init" if self._is_unit else "setup"
                advice = f' If that is a dependency, add reads = ["{error.stack}"] to the entry.' * self._is_unit
                raise ToolError(f"{self._other_backend(error.stack)}{advice}") from None
            raise
        except SetupError:
            self._step = "setup"
            raise

    def _in_workspace(self, ready: ReadyFolder, deadline: float | None) -> ReadyFolder:
        """Selecting a workspace that does not exist would make it, in some backends."""
        self._step, setup = "setup", replace(self._setup, deadline=deadline, variables=())
        wanted = self._recipe.workspace or self._workspace_in_name(ready, setup)
        if wanted not in (None, "default"):
            if wanted not in tool_in(ready, setup).workspaces():
                raise ToolError(f"Its backend has no workspace {wanted!r}.")
            ready = replace(ready, env={**ready.env, "TF_WORKSPACE": str(wanted)})
        if (name := setup.hosted_stack(ready.folder, ready.env)) not in (None, self._recipe.stack):
            raise ToolError(self._other_backend(name))
        return replace(ready, env={**ready.env, **setup.credentials(ready.folder, ready.env)})

    def _workspace_in_name(self, ready: ReadyFolder, setup: Setup) -> str | None:
        """The pipeline commands name a workspace's stack STACK/WORKSPACE, so an entry may well say no more."""
        block = backend.cloud_block(ready.folder, ready.env)
        if block and (named := block.workspace_of(self._recipe.stack)):
            return named
        _, has_segments, last = self._recipe.stack.rpartition("/")
        if not has_segments or setup.host_of(ready.folder, ready.env) or backend.workspace(ready.folder, ready.env):
            return None
        tool, known = tool_in(ready, setup), self._order.lease.state
        with suppress(ToolError):  # The plan says better what is wrong with the backend.
            named = next((it for it in tool.workspaces() if workspace_segment(it) == last), None)
            default = tool.state() if named and known and known.lineage else None
            return None if known and default and default.version.lineage == known.lineage else named
        return None

    def _other_backend(self, name: str | None) -> str:
        return f"This folder's backend is the stack {name!r}."

    def _job(self, ready: ReadyFolder, commit: str, timeout: float | None) -> Job:
        return Job(
            folder=ready.folder,
            stack=self._recipe.stack,
            arguments=["-no-color", *ready.arguments],
            tool=ready.binary,
            # The user's own spool is not this token's to send.
            env={**ready.env, "XDG_STATE_HOME": str(self._work / "state")},
            timeout=timeout,
            reporter=self._transcript,
            stop=self._stop,
            commit=commit,
        )

    def _client(self, ready: ReadyFolder) -> Client:
        url, trust = self._setup.host_of(ready.folder, ready.env) or self._order.urls[0], self._order.trust
        # At any other address a proxy may answer, with a certificate of its own.
        return Client(url, self._order.lease.token, trust if url == self._order.urls[0] else Trust(trust.ca))

    def _record(self, held: HeldPlan) -> CheckResult:
        self._step = "upload"
        outcome = commands.record_check(held.session, held.finished, held.planned)
        judgement = outcome.judgement
        if outcome.problem or judgement is None:
            self._transcript.warn(outcome.problem or "")
            return CheckResult("upload" if outcome.problem == NO_VERDICT else "plan")
        if judgement.verdict == "inconclusive":
            has_state = held.planned and held.planned.state and held.planned.state.lineage
            hint = "The folder has no state. Check the entry's `workspace` and `init_args`."
            self._transcript.warn(judgement.reason if has_state else f"{judgement.reason} {hint}")
            # The daemon knows whether a real run came between, and does not count it as a failure then.
            return CheckResult("inconclusive")
        self._judged = held, judgement
        return CheckResult(
            "checked",
            judgement.verdict,
            unsettled=outcome.exit_code != 0,
            severities=tuple(open_severities(judgement)),
            only_findings=not has_work(judgement),
        )

    def _prove(self, held: HeldPlan, judgement: Judgement) -> None:
        assert held.planned
        tool, adopt = held.session.tool, self._recipe.adopt
        due = FixAttempts(self._work / "fixes", f"{held.planned.intent.config} {adopt}").claim(judgement.findings)
        if not due:
            return
        if self._left_behind:
            checkout, repository, commit = self._left_behind
            checkout.switch(repository, commit)
            self._init(tool.folder, None)
        skipped = {it.id for it in judgement.findings} - due
        outcome = prove_fixes(held.client, held.session, held.planned, judgement, skipped=skipped, adopt=adopt)
        fixed = sum(it.status == "fixed" for it in outcome.findings)
        self._transcript.warn(f"Fixes proved: {fixed} of {len(outcome.findings)}.")
