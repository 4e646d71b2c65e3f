"""Checking every stack of a repository, a few at a time, in a copy of it."""

import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from store.contract.findings import Judgement
from store.errors import BadRequestError, ConflictError, DriftlogError, SetupError
from store.events.envelope import check_stack_name
from store.pipeline import commands
from store.pipeline.outcome import CLEAN, FAILED, RunError
from store.pipeline.session import DAEMON_SECRETS, Job, RunSession, succeeded
from store.pipeline.setup.init import InitError, ReadyFolder, Setup, check_init_argument
from store.pipeline.setup.provider_cache import ProviderCache
from store.pipeline.source import origin
from store.pipeline.source.mirror import CopyLimits, Mirror
from store.pipeline.tools.process import Finished, Stop
from store.pipeline.tools.tool import ToolError
from store.pipeline.uploads.client import Client
from store.pipeline.uploads.recorder import RecordedPlan
from store.scan.repository_file import FILE_NAME, RepositoryFile
from store.scan.stacks import PATH, FoundStack, Root, for_stack, opened_root, roots_of
from store.scan.units import Repository, read_repository
from store.terraform.lock_file import LOCK_FILE
from store.terraform.plan import read_plan

COPY_LIMITS = CopyLimits(200_000, 4096 * 2**20, "A scan works on a copy of the folders that hold a configuration")
Status = Literal["clean", "findings", "pending", "failed", "no-state", "archived"]


@dataclass(frozen=True, kw_only=True)
class ScanOrder:
    folder: Path
    env: Mapping[str, str]
    parallelism: int = 4
    prefix: str | None = None
    init_arguments: Sequence[str] = ()
    # In seconds, for each `init` and each plan.
    timeout: float = 1800
    stop: Stop = field(default_factory=Stop)
    # It is told how many stacks are done, and how many are known so far.
    progress: Callable[[int, int], None] = lambda done, total: None


@dataclass(frozen=True)
class Scanned:
    stack: FoundStack
    status: Status
    judgement: Judgement | None = None
    problem: str | None = None
    errors: Sequence[RunError] = ()


class _AtHomeError(Exception):
    """The plan holds the copy's path, as `abspath` and `path.cwd` make it, so only the real folder will do."""


def find_roots(order: ScanOrder) -> tuple[Repository, list[Root]]:
    repository = read_repository(order.folder)
    template = f"{check_stack_name(order.prefix)}/{PATH}" if order.prefix else PATH
    return repository, list(roots_of(repository, RepositoryFile.above(repository.top), template))


def scan(client: Client, order: ScanOrder, repository: Repository, roots: list[Root]) -> list[Scanned]:
    with tempfile.TemporaryDirectory(prefix="driftlog-scan-") as scratch:
        found = _Scan(client, order, repository, Path(scratch).resolve()).run(roots)
    why = "Its units are not generated yet. Run `terragrunt stack generate` there."
    found += [Scanned(FoundStack(name=it, path=it), "failed", problem=why) for it in repository.not_generated]
    return sorted(found, key=lambda it: it.stack.name)


class _Scan:
    def __init__(self, client: Client, order: ScanOrder, repository: Repository, scratch: Path) -> None:
        self._client, self._order, self._scratch = client, order, scratch
        self._mirror = Mirror(scratch / "copy", COPY_LIMITS)
        for folder in repository.folders:
            self._mirror.copy_folder(folder)
        env = {k: v for k, v in order.env.items() if k not in ("TF_WORKSPACE", "TF_DATA_DIR", *DAEMON_SECRETS)}
        # A backend that can plan elsewhere would queue a run there, and hold up real ones.
        env |= {"TF_IN_AUTOMATION": "1", "TF_FORCE_LOCAL_BACKEND": "1", "CHECKPOINT_DISABLE": "1"}
        self._setup = Setup(
            env=env,
            cache=ProviderCache.of_user(order.env),
            init_arguments=init_arguments(order),
            urls=[client.url],
            token=client.token,
            ca=client.trust.ca,
            stop=order.stop,
        )
        self._commit = origin.commit(repository.top, env) or ""
        self._turns, self._guard = threading.Semaphore(order.parallelism), threading.Lock()
        self._taken: dict[str, FoundStack] = {}
        self._done = self._total = 0
        self._results: list[Scanned] = []
        self._held: list[tuple[FoundStack, Callable[[], Scanned]]] = []

    def run(self, roots: list[Root]) -> list[Scanned]:
        self._count(total=len(roots))
        size = self._order.parallelism
        with ThreadPoolExecutor(size, "workspace") as self._pool, ThreadPoolExecutor(size, "root") as outer:
            list(outer.map(self._scan_root, range(len(roots)), roots))
        # A change may be another stack's doing, which the daemon can tell only once it has every state.
        for stack, record in sorted(self._held, key=lambda it: it[0].name):
            self._attempt(stack, record)
        return self._results

    def _scan_root(self, number: int, root: Root) -> None:
        work = self._scratch / str(number)
        self._attempt(root.stack(), partial(self._check_root, root, work))
        shutil.rmtree(work, ignore_errors=True)

    def _check_root(self, root: Root, work: Path) -> None:
        with ExitStack() as closing:
            with self._turns:
                copy = self._mirror.path_of(root.unit.folder)
                # A unit's Terragrunt stays up for its plans, and has the time of all of them.
                setup = self._timed(self._setup, 10 if root.unit.terragrunt else 1)
                ready, stacks = closing.enter_context(opened_root(root, copy, setup, work))
            self._count(total=len(stacks) - 1)
            checks = [partial(self._attempt, it, partial(self._check_stack, root, ready, it)) for it in stacks]
            others = [self._pool.submit(check) for check in checks[1:]]
            if checks:
                checks[0]()
            for other in others:
                other.result()

    def _attempt(self, stack: FoundStack, work: Callable[[], Scanned | None]) -> None:
        """A stack that fails costs only its own row."""
        try:
            result = work()
        except (DriftlogError, OSError) as error:
            errors = error.errors if isinstance(error, InitError) else []
            result = Scanned(stack, "failed", problem=str(error), errors=errors)
        if result:
            plain = self._mirror.in_users_terms
            errors = [
                msgspec.structs.replace(it, summary=plain(it.summary), detail=plain(it.detail), text=plain(it.text))
                for it in result.errors
            ]
            self._results.append(replace(result, problem=result.problem and plain(result.problem), errors=errors))
            self._count(done=all(stack is not held for held, _ in self._held))

    def _count(self, *, done: int = 0, total: int = 0) -> None:
        with self._guard:
            self._done, self._total = self._done + done, self._total + total
            self._order.progress(self._done, self._total)

    def _timed(self, setup: Setup, times: int = 1) -> Setup:
        return replace(setup, deadline=time.monotonic() + self._order.timeout * times)

    def _check_stack(self, root: Root, ready: ReadyFolder, stack: FoundStack) -> Scanned | None:
        with self._turns:
            try:
                return self._check(for_stack(ready, stack), stack, in_copy=True)
            except _AtHomeError:
                if root.unit.terragrunt or (
                    (ready.folder / LOCK_FILE).exists() and not (root.unit.folder / LOCK_FILE).exists()
                ):
                    raise SetupError(
                        "Its plan depends on the folder's absolute path, so it cannot be checked in a copy."
                        " Run `driftlog check` in the folder itself."
                    ) from None
                return self._check(replace(for_stack(ready, stack), folder=root.unit.folder), stack, in_copy=False)

    def _check(self, ready: ReadyFolder, stack: FoundStack, *, in_copy: bool) -> Scanned | None:
        """Return None if the plan is held back."""
        job = Job(
            folder=ready.folder,
            stack=stack.name,
            arguments=["-no-color", *ready.arguments],
            tool=ready.binary,
            env=ready.env,
            timeout=self._order.timeout,
            stop=self._order.stop,
            commit=self._commit,
        )
        with commands.opened_for_check(self._client, job) as session:
            if status := self._reason_to_pass(session, stack):
                return Scanned(stack, status)
            finished, planned = session.plan(check=True, may_abridge=True)
        record = partial(_record, stack, session, finished, planned)
        if planned is None or not succeeded(finished) or planned.file.outline.abridged:
            return record()
        if in_copy and self._depends_on_path(planned):
            raise _AtHomeError
        upload = session.uploads.withdraw(planned.key)
        session.uploads.deliver(keep=False)
        session.uploads.add(upload)
        self._held.append((stack, record))
        self._count(done=1)
        return None

    def _reason_to_pass(self, session: RunSession, stack: FoundStack) -> Status | None:
        """Raise if the stack cannot be checked under its name."""
        if self._order.stop.requests:
            raise ToolError("Interrupted.")
        known = session.recorder.known
        state = None if stack.hosted else session.recorder.look_at_state()
        if known and known.archived:
            return "archived"
        if (known and known.serial is None) if stack.hosted else (state is None or state.is_empty):
            if known and known.resources and state is None:
                raise SetupError(
                    f"It has no state, but the daemon knows {stack.name} to have one. {_other_state(stack)}"
                )
            if not (known and known.resources):
                return "no-state"
        if stack.problem:
            raise SetupError(stack.problem)
        with self._guard:
            first = self._taken.setdefault(stack.name, stack)
        if first is not stack:
            raise ConflictError(f"The folder {first.path} has the same name. Give one another `name` in {FILE_NAME}.")
        if state and known and known.lineage not in (None, state.version.lineage):
            raise ConflictError(f"The daemon knows {stack.name} as another state. {_other_state(stack)}")
        return None

    def _depends_on_path(self, planned: RecordedPlan) -> bool:
        root = str(self._mirror.root).encode()
        if root not in planned.file.json:
            return False
        plan = read_plan(planned.file.json)
        return any(root in bytes(it.after) for it in (*(it.change for it in plan.changes), *plan.outputs.values()))


def _record(stack: FoundStack, session: RunSession, finished: Finished, planned: RecordedPlan | None) -> Scanned:
    outcome = commands.record_check(session, finished, planned)
    judgement = outcome.judgement
    if outcome.exit_code == FAILED or judgement is None:
        problem = outcome.problem or (judgement and f"Its plan was inconclusive. {judgement.reason}")
        return Scanned(stack, "failed", problem=problem or None, errors=outcome.errors)
    has_findings = any(it.status == "open" for it in judgement.findings)
    return Scanned(
        stack, "clean" if outcome.exit_code == CLEAN else "findings" if has_findings else "pending", judgement
    )


def _other_state(stack: FoundStack) -> str:
    return (
        "If that is another repository's or folder's, scan with --prefix."
        f" If this one has replaced it, run `driftlog state delete --stack {stack.name}`."
    )


def init_arguments(order: ScanOrder) -> list[str]:
    try:
        words = [*shlex.split(order.env.get("TF_CLI_ARGS_init", "")), *order.init_arguments]
    except ValueError as error:
        raise BadRequestError(f"TF_CLI_ARGS_init cannot be split into arguments: {error}.") from None
    found = []
    for word in words:
        # `init` gets these in any case.
        if word not in ("-input=false", "-lock=false"):
            name, value = check_init_argument(word)
            is_path = name == "plugin-dir" or (name == "backend-config" and Path(value).is_file())
            found.append(f"-{name}={Path(value).expanduser().absolute()}" if is_path else word)
    return found
