"""A Terragrunt unit, made ready by Terragrunt itself.

Only Terragrunt knows a unit's source, backend, inputs and credentials. So it is asked to plan, with a stand-in for the
tool that tells this process of each call. `init` is run from here, and reads of dependencies go on to the real tool.
The plan's call is held while the caller plans in its place, so that the unit's hooks run in their usual order.
"""

import hmac
import queue
import re
import secrets
import shlex
import shutil
import socketserver
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import msgspec

from store.errors import DriftlogError, SetupError
from store.pipeline.outcome import RunError
from store.pipeline.run_errors import public_text
from store.pipeline.setup.init import InitError, ReadyFolder, Setup, run_init
from store.pipeline.tools import process
from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.tool import find

UNIT_FILES = ("terragrunt.hcl", "terragrunt.hcl.json")
# Terragrunt would otherwise take the lack of a terminal for a yes, and create or change a state's bucket.
_UNATTENDED = {
    "TG_NON_INTERACTIVE": "true",
    "TG_NO_COLOR": "true",
    "TG_LOG_LEVEL": "error",
    "TG_BACKEND_BOOTSTRAP": "false",
    "TG_DISABLE_BUCKET_UPDATE": "true",
    "TG_NO_AUTO_PROVIDER_CACHE_DIR": "true",
}
_STAND_IN = """#!/bin/sh
case $1 in init | plan | output | state | workspace) exec {python} -IS {relay} {port} {key} {binary} "$@" ;; esac
exec {binary} "$@"
"""
_BINARY = re.compile(r'^\s*terraform_binary\s*=\s*"(terraform|tofu)"', re.MULTILINE)
_SOURCE = re.compile(r'^\s*source\s*=\s*"(.+)"', re.MULTILINE)
_NOT_FOR_A_CHECK = ("out", "input", "detailed-exitcode", "json")
_LOG_PREFIX = re.compile(r"^[\d:.]+ (ERROR|STDERR) +", re.MULTILINE)


class _Call(msgspec.Struct):
    key: str
    folder: str
    env: dict[str, str]
    words: list[str]


def is_unit(folder: Path) -> bool:
    return any((folder / name).is_file() for name in UNIT_FILES)


def unit_sources(unit: Path, top: Path) -> list[Path]:
    """List the files above a unit that it may include, and the local folder that its `source` seems to name."""
    files = [it for folder in (unit, *unit.parents) if folder.is_relative_to(top) for it in folder.glob("*.hcl")]
    written = (it for file in files if file.is_file() for it in _SOURCE.findall(file.read_text(errors="replace")))
    tails = {source.rpartition("}")[2].strip("/") for source in written} - {""}
    return [*files, *(it for tail in tails for base in (unit, top) if (it := base / tail).is_dir())]


@contextmanager
def ready_unit(unit: Path, setup: Setup, work: Path) -> Iterator[ReadyFolder]:
    """`work` is a private folder for what Terragrunt downloads."""
    terragrunt = shutil.which("terragrunt", path=setup.env.get("PATH"))
    if terragrunt is None:
        raise SetupError("This is a Terragrunt unit, and terragrunt is not on PATH.")
    binary = find(setup.env, unit, setup.tool or setup.env.get("DRIFTLOG_TERRAFORM") or _named_binary(unit, setup.env))
    with _Relay(setup, binary) as relay, ThreadPoolExecutor(2, "terragrunt") as threads:
        env = {name: value for name, value in setup.env.items() if name != "TF_DATA_DIR"} | _UNATTENDED
        # A unit may build its backend's address from the daemon's.
        env = {"DRIFTLOG_URL": setup.urls[0]} | env if setup.urls else env
        env |= {"TG_TF_PATH": str(relay.write_stand_in(work)), "TG_DOWNLOAD_DIR": str(work / "downloads")}
        threads.submit(relay.serve_forever, process.POLL_SECONDS)
        running = threads.submit(process.run, [terragrunt, "plan"], unit, env, setup.stop, deadline=setup.deadline)
        running.add_done_callback(lambda _: relay.plans.put(None))
        try:
            if (call := relay.plans.get()) is None:
                raise relay.failure or _failure(running.result(), env)
            arguments = Arguments.parse("plan", call.words[1:], {}).without(*_NOT_FOR_A_CHECK)
            yield ReadyFolder(Path(call.folder), binary, call.env, [*map(str, arguments.flags), *setup.variables])
        finally:
            relay.done.set()
            running.exception()
            relay.shutdown()


def _named_binary(unit: Path, env: Mapping[str, str]) -> str | None:
    """The stand-in takes the place of whatever the unit names, so that is read here."""
    if Path(env.get("TG_TF_PATH", "")).name in ("terraform", "tofu"):
        return env["TG_TF_PATH"]
    for folder in (unit, *unit.parents):
        for file in sorted(folder.glob("*.hcl")):
            if file.is_file() and (named := _BINARY.search(file.read_text(errors="replace"))):
                return named[1]
        if (folder / ".git").exists():
            break
    return None


def _failure(finished: process.Finished, env: Mapping[str, str]) -> InitError:
    if finished.interrupted or finished.code == 0:
        why = "ran out of time" if finished.timed_out else "was interrupted" if finished.code else "skipped this unit"
        return InitError(f"terragrunt {why}.", [])
    said = public_text(_LOG_PREFIX.sub("", finished.errors.decode(errors="replace")).strip(), env)
    return InitError("terragrunt failed.", [RunError(summary=" ".join(said.split())[:300], text=said[:2000])])


class _Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, setup: Setup, binary: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._setup, self._binary, self._key = setup, binary, secrets.token_hex(16)
        self.plans: queue.SimpleQueue[_Call | None] = queue.SimpleQueue()
        self.done = threading.Event()
        self.failure: DriftlogError | None = None

    def write_stand_in(self, work: Path) -> Path:
        """Terragrunt goes by the program's name. The key is in a file, since other users can read a command line."""
        work.mkdir(mode=0o700, parents=True, exist_ok=True)
        (work / "key").write_text(self._key)
        paths = {"python": sys.executable, "relay": Path(__file__).with_name("relay.py"), "key": work / "key"}
        words = {name: shlex.quote(str(it)) for name, it in (paths | {"binary": self._binary}).items()}
        stand_in = work / Path(self._binary).name
        stand_in.write_text(_STAND_IN.format(port=self.server_address[1], **words))
        stand_in.chmod(0o700)
        return stand_in

    def answer(self, call: _Call) -> dict[str, object]:
        """Return the code for the stand-in to exit with, or the variables with which it is to run the tool."""
        if not hmac.compare_digest(call.key.encode(), self._key.encode()):
            return {"exit": 1}
        if call.words[0] == "plan":
            self.plans.put(call)
            self.done.wait()
            return {"exit": 0}
        if call.words[0] != "init":
            return {"env": self._setup.credentials(Path(call.folder), call.env)}
        given = [it for it in call.words[1:] if it.lstrip("-").partition("=")[0] not in ("migrate-state", "force-copy")]
        try:
            run_init(self._setup, self._binary, Path(call.folder), call.env, [*given, *self._setup.init_arguments])
        except DriftlogError as error:
            self.failure = error
            return {"exit": 1}
        return {"exit": 0}


class _Handler(socketserver.StreamRequestHandler):
    server: _Relay

    def handle(self) -> None:
        try:
            call = msgspec.json.decode(self.rfile.readline(2**24), type=_Call)
        except msgspec.DecodeError:
            return
        self.wfile.write(msgspec.json.encode(self.server.answer(call)))
