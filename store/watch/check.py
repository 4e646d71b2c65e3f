"""One check from start to end: the source, `init`, the plan and its upload, and any proofs of fixes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import msgspec

from store.contract.findings import Judgement
from store.contract.watches import Lease
from store.errors import DriftlogError
from store.fix.run import prove_fixes
from store.pipeline import commands
from store.pipeline.outcome import NO_VERDICT, has_work, open_severities
from store.pipeline.reporter import Reporter
from store.pipeline.session import Job
from store.pipeline.tools import backend
from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.process import Stop
from store.pipeline.tools.tool import Tool, ToolError, find
from store.pipeline.uploads.client import Client
from store.pipeline.uploads.trust import Trust
from store.watch.branch import Branch, HeldPlan
from store.watch.checkout import Checkout
from store.watch.entries import CheckSettings, Repository
from store.watch.fixes import FixAttempts
from store.watch.requests import Failure, Result


class CheckOrder(msgspec.Struct, frozen=True, kw_only=True):
    recipe: CheckSettings
    lease: Lease
    # The daemon's addresses. The check uses the one in the stack's backend block, or else the first.
    urls: list[str]
    trust: Trust = msgspec.field(default_factory=Trust)
    work_folder: str


class CheckResult(msgspec.Struct, frozen=True):
    result: Result
    verdict: str | None = None
    # Findings are open, or there is work that was never applied.
    unsettled: bool = False
    # Commits on the branch that change the stack's source, and come after the one applied.
    unapplied_commits: int = 0
    # For the log, once secrets are taken out.
    said: str = ""
    # One for each open finding, and whether those are all that leaves it unsettled.
    severities: tuple[str | None, ...] = ()
    only_findings: bool = False


class Transcript(Reporter):
    """Keeps errors and warnings. The plan's own text is full of values, and goes nowhere."""

    def __init__(self) -> None:
        self.said = bytearray()

    def warn(self, text: str) -> None:
        self.said += f" {text} ".encode(errors="replace")

    def error_output(self, chunk: bytes) -> None:
        self.said += chunk


class Check:
    def __init__(self, order: CheckOrder, stop: Stop) -> None:
        self._order, self._recipe, self._stop = order, order.recipe, stop
        self._work = Path(order.work_folder)
        self._env = order.recipe.env | {"TF_DATA_DIR": str(self._work / "data"), "TF_IN_AUTOMATION": "1"}
        self._transcript = Transcript()
        self._step: Failure = "source"
        self._open = ExitStack()
        self._deadline = time.monotonic() + order.recipe.timeout
        self._judged: tuple[HeldPlan, Judgement] | None = None
        # This is set where a later commit was planned after the one whose plan was recorded.
        self._left_behind: tuple[Checkout, Repository, str] | None = None

    def run(self) -> Iterator[CheckResult]:
        """Yield the result before any proof, which therefore cannot cost it, and again with what the proofs said."""
        with self._open:
            ending = self._check()
            yield self._with_transcript(ending)
            if self._recipe.prove_fixes and ending.result == "checked" and self._judged:
                try:
                    self._prove(*self._judged)
                except (DriftlogError, OSError) as error:
                    self._transcript.warn(f"No fix could be proved. {error}")
                yield self._with_transcript(ending)

    def _check(self) -> CheckResult:
        source = self._recipe.source
        try:
            return self._check_git(source) if isinstance(source, Repository) else self._check_folder(source)
        except (DriftlogError, OSError) as error:
            self._transcript.warn(str(error))
            return CheckResult("plan" if isinstance(error, ToolError) and self._step == "upload" else self._step)

    def _with_transcript(self, ending: CheckResult) -> CheckResult:
        return msgspec.structs.replace(ending, said=self._transcript.said.decode(errors="replace"))

    def _check_folder(self, folder: str) -> CheckResult:
        if not Path(folder).is_dir():
            raise FileNotFoundError(f"There is no folder {folder}.")
        return self._record(self._plan(Path(folder)))

    def _check_git(self, repository: Repository) -> CheckResult:
        lease, checkout = (
            self._order.lease,
            Checkout(self._work / "source", self._recipe.env, self._stop, self._transcript),
        )
        fallback = [lease.state.pipeline_commit] if lease.state and lease.state.pipeline_commit else []
        applied = checkout.prepare(repository, lease.commits or fallback)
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
        self._step = "setup"
        binary = find(self._env, folder, self._recipe.tool)
        self._step = "init"
        deadline = None if timeout is None else time.monotonic() + timeout
        self._init(binary, folder, deadline)
        self._step = "upload"
        job = self._job(binary, folder, None if deadline is None else deadline - time.monotonic())
        client = self._open.enter_context(self._client(folder))
        session = self._open.enter_context(commands.opened_for_check(client, job))
        return HeldPlan(client, session, *session.plan(check=True))

    def _init(self, binary: str, folder: Path, deadline: float | None) -> None:
        """The token goes to no backend but the daemon's, and only `init` can say which backend that is."""
        was_hosted = self._host(folder) is not None
        problem = self._try_init(binary, folder, deadline, with_token=was_hosted)
        if problem and not was_hosted and self._host(folder):
            self._transcript.said.clear()
            problem = self._try_init(binary, folder, deadline, with_token=True)
        if problem:
            raise ToolError(problem)
        if (host := self._host(folder)) and (name := backend.stack_in(host, folder, self._env)) != self._recipe.stack:
            self._step = "setup"
            raise ToolError(f"This folder's backend is the stack {name!r}.")

    def _try_init(self, binary: str, folder: Path, deadline: float | None, *, with_token: bool) -> str | None:
        env = {name: value for name, value in self._env.items() if not name.startswith("TF_CLI_ARGS")}
        env |= backend.credentials(self._order.lease.token, env, self._order.trust.ca) if with_token else {}
        tool = Tool(binary, folder, Arguments(), env, self._transcript, self._stop, deadline)
        words = ["init", "-input=false", "-no-color", "-reconfigure", "-lock=false"]
        if isinstance(self._recipe.source, str) and (folder / ".terraform.lock.hcl").exists():
            words.append("-lockfile=readonly")
        words += self._recipe.variables if tool.is_opentofu(since=(1, 8)) else []
        finished = tool.show([*words, *self._recipe.init_arguments], as_messages=False)
        return tool.failure("init", finished) if finished.code else None

    def _host(self, folder: Path) -> str | None:
        return next((url for url in self._order.urls if backend.stack_in(url, folder, self._env)), None)

    def _job(self, binary: str, folder: Path, timeout: float | None) -> Job:
        return Job(
            folder=folder,
            stack=self._recipe.stack,
            arguments=["-no-color", *self._recipe.variables],
            tool=binary,
            # The user's own spool is not this token's to send.
            env=self._env | {"XDG_STATE_HOME": str(self._work / "state")},
            timeout=timeout,
            reporter=self._transcript,
            stop=self._stop,
        )

    def _client(self, folder: Path) -> Client:
        url, trust = self._host(folder) or self._order.urls[0], self._order.trust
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
            self._transcript.warn(judgement.reason)
            return CheckResult("yielded")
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
            self._init(tool.binary, tool.folder, None)
        skipped = {it.id for it in judgement.findings} - due
        outcome = prove_fixes(held.client, held.session, held.planned, judgement, skipped=skipped, adopt=adopt)
        fixed = sum(it.status == "fixed" for it in outcome.findings)
        self._transcript.warn(f"Fixes proved: {fixed} of {len(outcome.findings)}.")
