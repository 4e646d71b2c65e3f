"""`terraform` or `tofu` in one folder: finding it, running it, and asking it questions."""

import re
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from store.errors import DriftlogError, SetupError
from store.pipeline.reporter import Reporter
from store.pipeline.tools import backend, process
from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.flags import Step
from store.pipeline.tools.process import Finished, Stop
from store.pipeline.tools.variables import has_constant_variables

BUILTIN_PROVIDER = "terraform.io/builtin/terraform"
_OLDEST = (0, 15, 3)
_ERROR_TAIL = 1000  # Characters of the tool's own words in an error.
_REFUSED_TOKEN = re.compile(rb"remote state endpoint (requires|invalid)")
LOCK_IS_HELD = re.compile(rb"(HTTP\s+remote\s+state|workspace)\s+already\s+locked")
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|[╷│╵]")


class ToolError(DriftlogError):
    """The tool failed, or was stopped, before it gave what was asked of it."""


class StateSerial(msgspec.Struct, frozen=True):
    lineage: str = ""
    serial: int = 0


@dataclass(frozen=True)
class State:
    version: StateSerial
    body: bytes

    @property
    def is_empty(self) -> bool:
        """Making a workspace, or destroying all in it, leaves such a state."""
        contents = msgspec.json.decode(self.body, type=_Contents)
        return not (contents.resources or contents.outputs or contents.modules)


class _Contents(msgspec.Struct):
    resources: list[msgspec.Raw] | None = None
    outputs: dict[str, msgspec.Raw] | None = None
    # Before 0.12, the resources were in here.
    modules: list[msgspec.Raw] | None = None


def find(env: Mapping[str, str], folder: Path, named: str | None = None) -> str:
    """Finds the named binary, else DRIFTLOG_TERRAFORM, else the one on PATH that the folder was written for."""
    named = named or env.get("DRIFTLOG_TERRAFORM")
    names = [named] if named else ["tofu", "terraform"] if _is_for_opentofu(folder) else ["terraform", "tofu"]
    for name in names:
        if found := shutil.which(name, path=env.get("PATH")):
            return str(_unwrapped(Path(found).absolute(), env))
    if named:
        raise SetupError(f"Cannot find the program {named!r}. Check DRIFTLOG_TERRAFORM.")
    raise SetupError("Neither terraform nor tofu is on PATH. Install one, or name it in DRIFTLOG_TERRAFORM.")


def _is_for_opentofu(folder: Path) -> bool:
    lock_file = folder / ".terraform.lock.hcl"
    return any(folder.glob("*.tofu")) or (lock_file.is_file() and b"registry.opentofu.org" in lock_file.read_bytes())


def _unwrapped(binary: Path, env: Mapping[str, str]) -> Path:
    """The wrappers of the GitHub setup actions turn exit 2 into 0, and publish all output, secrets included."""
    real = binary.with_name(f"{binary.name}-bin")
    return real if env.get(f"{binary.name.upper()}_CLI_PATH") and real.is_file() else binary


@dataclass
class Tool:
    binary: str
    start_folder: Path
    arguments: Arguments
    env: Mapping[str, str]
    reporter: Reporter
    stop: Stop
    deadline: float | None = None
    # A file with the variables of the saved plan that is being applied.
    saved_variables: Path | None = None

    @property
    def is_stopped(self) -> bool:
        return bool(self.stop.requests) or (self.deadline is not None and time.monotonic() > self.deadline)

    @property
    def folder(self) -> Path:
        return self.start_folder / (self.arguments.value("chdir") or ".")

    def show(
        self,
        words: Sequence[str],
        *,
        as_messages: bool,
        interactive: bool = False,
        env: Mapping[str, str] = {},
        answer: bytes = b"",
    ) -> Finished:
        """Run a plan or an apply in view. `env` holds defaults, which the user's environment overrides."""
        if self.stop.requests:
            raise ToolError("Interrupted.")
        return process.run(
            self._command(words),
            self.start_folder,
            {**env, **self.env},
            self.stop,
            deadline=self.deadline,
            interactive=interactive,
            answer=answer,
            on_output=process.by_line(self.reporter.message) if as_messages else self.reporter.output,
            on_errors=self.reporter.error_output,
        )

    def words_for(self, step: Step) -> list[str]:
        """Return a step's flags. One that driftlog does not know goes where the tool's own help lists it."""
        return [
            *self.arguments.for_step(step),
            *(str(it) for it in self.arguments.unknown if self._takes(step, it.name)),
        ]

    def _takes(self, step: Step, flag: str) -> bool:
        if step == "replan":
            return False
        listing = {command for command, flags in self._listed_flags.items() if flag in flags}
        first = "apply" if self.arguments.saved_plan else "plan"
        # The tool says best what is wrong with a flag that it does not list.
        return step in listing if listing - ({"plan"} if first == "apply" else set()) else step == first

    @cached_property
    def _listed_flags(self) -> dict[str, set[str]]:
        return {command: self.listed_flags(command) for command in ("plan", "apply")}

    def listed_flags(self, command: str) -> set[str]:
        return set(re.findall(r"^ {1,4}-([a-z][a-z0-9-]*)", self._ask(command, "-help").decode(errors="replace"), re.M))

    def plan_json(self, plan_file: Path) -> bytes:
        return _json_in(self._ask("show", "-json", *self.early_variables(), str(plan_file)))

    def schemas(self) -> bytes:
        return _json_in(self._ask("providers", "schema", "-json", *self.early_variables()))

    def state(self) -> State | None:
        """Returns the stored state, or None if there is none yet."""
        body: bytes | None
        if (name := self.arguments.value("state")) and backend.is_local(self.folder, self.env):
            body = (self.folder / name).read_bytes() if (self.folder / name).is_file() else b""
        elif (body := backend.local_state(self.folder, self.env)) is None:
            body = _json_in(self._ask("state", "pull", *self.early_variables()))
        try:
            version = msgspec.json.decode(body or b"{}", type=StateSerial)
        except msgspec.DecodeError as error:
            raise ToolError(f"The state cannot be read: {error}.") from error
        return State(version, body) if version.lineage else None

    def workspaces(self) -> list[str]:
        if (listed := backend.known_workspaces(self.folder, self.env)) is not None:
            return listed
        variables = self.early_variables()
        variables = variables if variables and self.is_opentofu(since=(1, 8)) else []
        lines = self._ask("workspace", "list", *variables).decode(errors="replace").splitlines()
        return [line[2:].strip() for line in lines if line.startswith(("* ", "  ")) and line[2:].strip()]

    @cached_property
    def provider_versions(self) -> dict[str, str]:
        versions = dict(re.findall(r"^\+ provider (\S+) v(\S+)", self._about, re.MULTILINE))
        if own := re.search(r"^(?:Terraform|OpenTofu) v(\S+)", self._about, re.MULTILINE):
            versions[BUILTIN_PROVIDER] = own[1]
        return versions

    def is_opentofu(self, since: tuple[int, int]) -> bool:
        found = re.search(r"^OpenTofu v(\d+)\.(\d+)", self._about, re.MULTILINE)
        return found is not None and (int(found[1]), int(found[2])) >= since

    def refuse_if_too_old(self, version: str = "") -> None:
        """Older releases have no `-json` stream, and 0.12 does not name the providers whose schemas mark secrets."""
        version = version or self.provider_versions.get(BUILTIN_PROVIDER, "")
        if version and tuple(map(int, re.findall(r"\d+", version)[:3])) < _OLDEST:
            raise SetupError(
                f"Terraform {version} is too old: this command needs 0.15.3 or later."
                " `driftlog explain` and the upload routes read its plans."
            )

    def failure(self, command: str, finished: Finished) -> str:
        name = f"{Path(self.binary).name} {command}"
        if finished.timed_out:
            return f"{name} ran out of time."
        if finished.interrupted:
            return f"{name} was interrupted."
        if LOCK_IS_HELD.search(finished.errors + finished.output):
            # Before 1.15, Terraform prints the refused run as the holder, which invites a force-unlock of a live run.
            return (
                f"{name} failed. The state is locked. If driftlog keeps it, `driftlog status` names its holder,"
                " and `driftlog state unlock` frees it."
            )
        refused = _REFUSED_TOKEN.search(finished.errors)
        advice = " The backend refused the token. Check TF_HTTP_PASSWORD, or else DRIFTLOG_TOKEN." if refused else ""
        return f"{name} failed.{advice}"

    @cached_property
    def _about(self) -> str:
        return self._ask("version").decode(errors="replace")

    def early_variables(self) -> list[str]:
        """Any command may need variables: for a module's source, and in OpenTofu for a backend or for encryption."""
        variables = [
            *([f"-var-file={self.saved_variables}"] if self.saved_variables else []),
            *self.arguments.variables(),
        ]
        return variables if variables and (self._has_constants or self.is_opentofu(since=(1, 8))) else []

    @cached_property
    def _has_constants(self) -> bool:
        """`const` is also a name that an older release lets a local value have."""
        if not has_constant_variables(self.folder):
            return False
        found = re.search(r"^Terraform v(\d+)\.(\d+)", self._about, re.MULTILINE)
        return found is not None and (int(found[1]), int(found[2])) >= (1, 15)

    def _command(self, words: Sequence[str]) -> list[str]:
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise ToolError("The run ran out of time.")
        chdir = self.arguments.value("chdir")
        return [self.binary, *([f"-chdir={chdir}"] if chdir else []), *words]

    def _ask(self, *words: str) -> bytes:
        env = {**self.env, "CHECKPOINT_DISABLE": "1"}
        finished = process.run(self._command(words), self.start_folder, env, self.stop, deadline=self.deadline)
        if finished.code != 0:
            said = " ".join(_DECORATION.sub("", finished.errors.decode(errors="replace")).split())
            raise ToolError(f"{self.failure(words[0], finished)} {said[-_ERROR_TAIL:]}".strip())
        return finished.output


def _json_in(output: bytes) -> bytes:
    """Some versions print warnings before the document."""
    start = re.search(rb"^\{", output, re.MULTILINE)
    return output[start.start() :] if start else b""
