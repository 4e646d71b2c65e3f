"""`init` that changes nothing: it moves no state, takes no lock, and gives a token to no backend but the daemon's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from store.errors import BadRequestError
from store.pipeline.outcome import RunError
from store.pipeline.reporter import Reporter
from store.pipeline.run_errors import run_errors
from store.pipeline.setup.provider_cache import ProviderCache
from store.pipeline.tools import backend, cloud
from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.process import Stop
from store.pipeline.tools.tool import Tool, ToolError
from store.terraform.lock_file import LOCK_FILE

# These would move a state, or make `init` do something else than prepare a plan.
_REFUSED = ("migrate-state", "force-copy", "from-module", "backend", "lock", "input")
_NO_WORKSPACE = re.compile(rb'selected\s+workspace\s+"default"\s+does\s+not\s+exist')


class InitError(ToolError):
    def __init__(self, message: str, errors: list[RunError], said: bytes = b"") -> None:
        super().__init__(message)
        self.errors, self.said = errors, said
        # The stack that the folder's backend names, where that is the daemon.
        self.stack: str | None = None


@dataclass(frozen=True, kw_only=True)
class Setup:
    env: Mapping[str, str]
    cache: ProviderCache
    tool: str | None = None
    init_arguments: Sequence[str] = ()
    # The words `-var` and `-var-file`.
    variables: Sequence[str] = ()
    # The folder is a copy or a checkout, so `init` may write its lock file.
    is_private: bool = True
    # Take the backend's settings that an earlier `init` recorded in the data folder.
    keeps_backend: bool = False
    # The daemon's addresses, and what lets the tool read a state there.
    urls: Sequence[str] = ()
    token: str | None = None
    ca: str | None = None
    reporter: Reporter = field(default_factory=Reporter)
    stop: Stop = field(default_factory=Stop)
    deadline: float | None = None

    def host_of(self, folder: Path, env: Mapping[str, str]) -> str | None:
        """Return the address by which the daemon is the folder's backend, if it is."""
        return next((url for url in self.urls if backend.is_hosted(url, folder, env)), None)

    def hosted_stack(self, folder: Path, env: Mapping[str, str]) -> str | None:
        host = self.host_of(folder, env)
        return backend.stack_in(host, folder, env) if host else None

    def credentials(self, folder: Path, env: Mapping[str, str]) -> dict[str, str]:
        return backend.credentials(folder, self.token, env, self.ca) if self.host_of(folder, env) else {}


@dataclass(frozen=True)
class ReadyFolder:
    """The tool can plan here, with this environment and these arguments."""

    folder: Path
    binary: str
    env: Mapping[str, str]
    arguments: Sequence[str]


def check_init_argument(word: str) -> tuple[str, str]:
    """Return the flag's name and value."""
    name, _, value = word.lstrip("-").partition("=")
    if not word.startswith("-") or (name in ("plugin-dir", "backend-config") and not value):
        raise BadRequestError("write each argument of `init` as one word, such as -plugin-dir=FOLDER")
    if name in _REFUSED:
        raise BadRequestError(f"a check never runs `init -{name}`")
    return name, value


def run_init(setup: Setup, binary: str, folder: Path, env: Mapping[str, str], words: Sequence[str]) -> None:
    """Only `init` can say which backend a folder has. So the first try has no token, and may fail for the lack."""
    selection = backend.data_folder(folder, env) / "environment"
    had_selection, signed_in, chooses = selection.exists(), setup.credentials(folder, env), False
    while True:
        try:
            _try_init(setup, binary, folder, {**env, **signed_in}, words, chooses=chooses)
            break
        except InitError as error:
            if not signed_in and (signed_in := _credentials_after(error, setup, folder, env)):
                continue
            if not chooses and (chooses := bool(_NO_WORKSPACE.search(error.said))):
                continue
            error.stack = setup.hosted_stack(folder, env)
            raise
    block = backend.cloud_block(folder, env)
    if block and not block.name and not had_selection:
        selection.unlink(missing_ok=True)  # The choice was only there to get `init` through.


def _credentials_after(error: InitError, setup: Setup, folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """A `cloud` block is not recorded until its host has taken a token, but the error names the host."""
    host = cloud.host_in_error(error.said)
    if host and any(cloud.is_host(host, url) for url in setup.urls):
        return cloud.credentials(host, setup.token, env, setup.ca)
    return setup.credentials(folder, env)


def _try_init(
    setup: Setup, binary: str, folder: Path, env: Mapping[str, str], given: Sequence[str], *, chooses: bool
) -> None:
    """With `chooses`, it picks the first of the workspaces that the tool offers."""
    env = {name: value for name, value in env.items() if not name.startswith("TF_CLI_ARGS")}
    words = ["init", f"-input={str(chooses).lower()}", "-no-color", "-lock=false"]
    if not setup.keeps_backend:
        # A `cloud` block refuses `-reconfigure`, which only means to forget this record.
        (backend.data_folder(folder, env) / backend.BACKEND_RECORD).unlink(missing_ok=True)
    if not setup.is_private and (folder / LOCK_FILE).exists():
        words.append("-lockfile=readonly")
    with setup.cache.installing(folder, env, may_edit_lock_file=setup.is_private) as sharing:
        env |= sharing
        tool = Tool(
            binary, folder, Arguments.parse("init", setup.variables, {}), env, Reporter(), setup.stop, setup.deadline
        )
        finished = tool.show([*words, *tool.early_variables(), *given], as_messages=False, answer=b"1\n" * chooses)
        if finished.code:
            errors = run_errors(tool, finished)
            said = (
                [] if errors else [RunError(summary=" ".join(finished.errors.decode(errors="replace").split())[-500:])]
            )
            raise InitError(
                tool.failure("init", finished), errors or [it for it in said if it.summary], finished.errors
            )
