"""The steps that the pipeline commands are made of, for one folder and one stack."""

import contextlib
import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from store.errors import BadRequestError, DriftlogError, PrunedError
from store.events.envelope import check_stack_name
from store.pipeline.applied import applied_changes
from store.pipeline.outcome import AppliedChange, RunError
from store.pipeline.reporter import Reporter
from store.pipeline.run_errors import run_errors
from store.pipeline.source import fingerprint
from store.pipeline.source.fingerprint import Fingerprint
from store.pipeline.tools import backend
from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.plan_file import PlanFile, unzip
from store.pipeline.tools.process import Finished, Stop
from store.pipeline.tools.tool import LOCK_IS_HELD, Tool, find
from store.pipeline.uploads import spool
from store.pipeline.uploads.client import Client
from store.pipeline.uploads.recorder import Intent, RecordedPlan, Recorder
from store.pipeline.uploads.spool import UploadQueue
from store.terraform.quiet_plan import saved_variables

DAEMON_SECRETS = ("DRIFTLOG_TOKEN", "DRIFTLOG_ADMIN_TOKEN", "DRIFTLOG_KEY")
# Keeps the tool from suggesting `apply` on a file that is about to be deleted.
_NO_HINTS = {"TF_IN_AUTOMATION": "1"}
_BACKEND_REFUSED = re.compile(rb"HTTP\s+(response\s+code|error|remote\s+state\s+already)|workspace\s+already")


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job says what to run, and where.

    `env` is the tool's whole environment, and `timeout` is in seconds for the whole run.
    """

    folder: Path
    stack: str | None = None  # By default, the one in the backend's address.
    arguments: Sequence[str] = ()
    tool: str | None = None
    env: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    timeout: float | None = None
    interactive: bool = False  # Whether the tool may ask for variables on standard input.
    reporter: Reporter = field(default_factory=Reporter)
    stop: Stop = field(default_factory=Stop)
    commit: str | None = None  # By default, the one that git has checked out.


class RunSession:
    def __init__(self, client: Client, job: Job, arguments: Arguments, scratch: Path) -> None:
        self.reporter = job.reporter
        self._interactive = job.interactive
        self._scratch = scratch
        folder = job.folder.absolute() / (arguments.value("chdir") or ".")
        if not folder.is_dir():
            raise BadRequestError(f"There is no folder {folder}.")
        hosted = backend.stack_in(client.url, folder, job.env)
        self.stack = _stack_name(job.stack, hosted, folder, job.env)
        self._client, self._is_backend = client, hosted is not None
        self.plan_failed = False
        self.errors: list[RunError] = []
        self.applied: list[AppliedChange] = []
        # TF_CLI_ARGS is already in `arguments`, and would break the steps that it was not meant for.
        env = {k: v for k, v in job.env.items() if not k.startswith("TF_CLI_ARGS") and k not in DAEMON_SECRETS}
        self._env = env
        deadline = None if job.timeout is None else time.monotonic() + job.timeout
        binary = find(job.env, folder, job.tool)
        self.tool = Tool(binary, job.folder.absolute(), arguments, env, job.reporter, job.stop, deadline)
        self._sign_in()
        self.uploads = UploadQueue(client, self.stack, spool.folder_of(client.url, job.env), job.reporter)
        self.recorder = Recorder(client, self.uploads, self.tool, self.stack, job.commit, is_backend=self._is_backend)

    @property
    def arguments(self) -> Arguments:
        return self.tool.arguments

    def plan(
        self, *, speculative: bool = False, check: bool = False, may_abridge: bool = False
    ) -> tuple[Finished, RecordedPlan | None]:
        """Plan with the user's arguments. A plan that failed is recorded too, if the tool wrote its file."""
        arguments = self.arguments
        mode, out, words = arguments.mode, arguments.value("out"), self.tool.words_for("plan")
        path = self.tool.folder / out if out else self._scratch / "plan"
        left_over = _modified(path)
        if not check:
            self.tool.refuse_if_too_old()  # A check changes nothing, so it can wait for the plan to name the version.
        finished = self.tool.show(
            ["plan", *words, *([] if self._interactive else ["-input=false"]), f"-out={out or path}"],
            as_messages=arguments.is_on("json"),
            interactive=self._interactive,
            env={} if out else _NO_HINTS,
        )
        self.plan_failed = not succeeded(finished)
        if finished.interrupted or not path.is_file() or (not succeeded(finished) and _modified(path) == left_over):
            if not finished.interrupted:
                self.tool.refuse_if_too_old()
            self._note_errors(finished, None)
            return finished, None
        may_abridge = may_abridge and arguments.is_ordinary and succeeded(finished) and self.recorder.known is not None
        file = PlanFile.read(path, self.tool, may_abridge=may_abridge)
        self.tool.refuse_if_too_old(file.outline.terraform_version)
        self._note_errors(finished, file)
        if unknown := [f"-{it.name}" for it in arguments.unknown if str(it) in words]:
            # It may hide work, as `-target` does, or invent it, as `-replace` does.
            self.reporter.warn(f"driftlog does not know {', '.join(unknown)}, so it takes this plan as speculative.")
        speculative = speculative or bool(unknown)
        intent = Intent(self._fingerprint(file), mode, arguments.targeted, arguments.refreshes, speculative, check)
        return finished, self.recorder.plan(file, intent)

    def saved_plan(self, name: str) -> RecordedPlan:
        """A saved plan is known by its content, and uploaded only if the daemon has not seen it."""
        path = self.tool.folder / name
        if not path.is_file():
            raise BadRequestError(f"There is no saved plan at {path}. Make one with `driftlog plan -- -out=FILE`.")
        self.tool.refuse_if_too_old()
        if variables := saved_variables(unzip(path.read_bytes())):
            self.tool.saved_variables = self._scratch / "saved.tfvars.json"
            self.tool.saved_variables.write_bytes(variables)
        file = PlanFile.read(path, self.tool)
        mode, targeted = file.how_made(self.tool)
        run = self.recorder.known_run(file)
        if run is None:
            return self.recorder.plan(file, Intent(self._fingerprint(file), mode, targeted, refresh=None))
        config = Fingerprint.parse(run.config) if run.config else self._fingerprint(file)
        return self.recorder.adopt(file, Intent(config, run.mode or mode, run.targeted or targeted), run)

    def apply(self, plan: RecordedPlan) -> tuple[Finished, str]:
        """Apply, and return the key of the record, which is on disk before anything else can go wrong."""
        finished = self.apply_file(plan.file)
        key = self.recorder.apply(plan, finished)
        self.uploads.save()
        self.applied += applied_changes(plan.file, finished)
        self._note_errors(finished, plan.file)
        return finished, key

    def apply_file(self, file: PlanFile) -> Finished:
        # Older versions refuse variables beside a plan file, and newer ones need those that it does not hold.
        variables = self.arguments.variables() if file.ephemeral or self.tool.is_opentofu(since=(1, 11)) else []
        self._sign_in()
        finished = self.tool.show(
            ["apply", "-json", "-input=false", *self.tool.words_for("apply"), *variables, str(file.path)],
            as_messages=True,
            env=backend.PATIENT if self._is_backend else {},
        )
        self._sign_in()
        if written := self.arguments.value("state-out"):
            self.tool.arguments = self.arguments.without("state", "state-out").adding("state", written)
        if name := self.arguments.value("json-into"):
            try:
                with (self.tool.folder / name).open("wb" if self.arguments.saved_plan else "ab") as stream:
                    stream.write(finished.output)
            except OSError as error:
                self.reporter.warn(f"Cannot write the apply's output to {name}: {error.strerror}.")
        return finished

    def replan(self, applied: RecordedPlan, apply_key: str) -> tuple[Finished, RecordedPlan | None]:
        """Plan the whole stack again, with the applied plan's variables and mode."""
        variables, path = self._scratch / "applied.tfvars.json", self._scratch / "replan"
        variables.write_bytes(applied.file.variable_file)
        path.unlink(missing_ok=True)
        mode = applied.intent.mode
        words = [*self.tool.words_for("replan"), f"-var-file={variables}", *(["-destroy"] if mode == "destroy" else [])]
        finished = self.tool.show(["plan", "-json", "-input=false", *words, f"-out={path}"], as_messages=True)
        if finished.interrupted or not path.is_file():
            self._note_errors(finished, applied.file)
            return finished, None
        file = PlanFile.read(path, self.tool)
        self._note_errors(finished, file)
        config = applied.intent.config._replace(source=self._fingerprint(file).source)
        is_same_source = config == applied.intent.config
        if not is_same_source:
            self.reporter.warn("The source has changed since the plan was made, so what is left may be new work.")
        return finished, self.recorder.plan(file, Intent(config, mode), after=apply_key if is_same_source else None)

    def failure(self, command: str, finished: Finished) -> str:
        """Say why a step failed. The tool shows no body of a refusal, so the daemon is asked for its reason."""
        said = finished.errors + finished.output
        if not (self._is_backend and _BACKEND_REFUSED.search(said)):
            return self.tool.failure(command, finished)
        failed, stack = f"{Path(self.tool.binary).name} {command} failed.", None
        try:
            stack = next(self._client.stacks(self.stack), None)
        except PrunedError as gone:
            return f"{failed} {str(gone)[0].upper()}{str(gone)[1:]}."
        except DriftlogError:
            pass
        if not LOCK_IS_HELD.search(said):
            refusal = f" The daemon's last refusal: {stack.refusal.reason}." if stack and stack.refusal else ""
            return self.tool.failure(command, finished) + refusal
        lock = stack.lock if stack else None
        holder = f" by {lock.who or lock.actor}, since {lock.since[:19]}Z" if lock else ""
        return (
            f"{failed} The state is locked{holder}. Wait, or add -lock-timeout=10m."
            f" If that run is dead, free it with `driftlog state unlock --stack {self.stack}`."
        )

    def _sign_in(self) -> None:
        """A job's token is exchanged anew as it ages, and the next step must get the new one."""
        if not self._is_backend:
            return
        # Once a step has a token, a daemon that is away must not keep an apply from its record.
        with contextlib.suppress(*([DriftlogError] if self.tool.env is not self._env else [])):
            token, ca = self._client.token, self._client.trust.ca
            self.tool.env = self._env | backend.credentials(self.tool.folder, token, self._env, ca)

    def _note_errors(self, finished: Finished, file: PlanFile | None) -> None:
        if not succeeded(finished):
            self.errors += [it for it in run_errors(self.tool, finished, file) if it not in self.errors]

    def _fingerprint(self, file: PlanFile) -> Fingerprint:
        return fingerprint.of(file, self.tool.folder, self.arguments.values("var-file"))


@contextlib.contextmanager
def opened(client: Client, job: Job, arguments: Arguments) -> Iterator[RunSession]:
    """Plan files hold secrets, so they live in a private folder that goes with the session."""
    with tempfile.TemporaryDirectory(prefix="driftlog-") as scratch:
        yield RunSession(client, job, arguments, Path(scratch))


def succeeded(plan: Finished) -> bool:
    return plan.code in (0, 2) and not plan.interrupted


def _modified(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.is_file() else None


def in_workspace(stack: str, workspace: str | None) -> str:
    """Each workspace has its own state. Under one name, each would look like drift from the other."""
    if workspace is None:
        return stack
    segment = workspace_segment(workspace)
    return f"{stack.removesuffix(f'/{segment}')}/{segment}"


def workspace_segment(workspace: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "-", workspace)


def _stack_name(given: str | None, hosted: str | None, folder: Path, env: Mapping[str, str]) -> str:
    block, workspace = backend.cloud_block(folder, env), backend.workspace(folder, env)
    own = hosted or backend.stack_in_block(folder, env)
    name = given or own
    if name is None:
        raise BadRequestError(
            "Select a workspace first."
            if block
            else "Name the stack with --stack. It is optional only where `init` made driftlog the backend,"
            " or the folder has a `cloud` block."
        )
    if hosted and name != hosted:
        raise BadRequestError(f"This folder's backend is the stack {hosted!r}, not {name!r}.")
    is_whole = name == own or (block is not None and name == block.name)
    return check_stack_name(name) if is_whole else in_workspace(check_stack_name(name), workspace)
