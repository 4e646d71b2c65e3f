"""A stack's source from git, at the commit that was applied or at a later one."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from store.errors import SetupError
from store.pipeline.reporter import Reporter
from store.pipeline.tools import process
from store.pipeline.tools.process import Finished, Stop
from store.private_files import file_name, make_folder
from store.watch.entries import Repository

_COMMIT_ID = re.compile(r"[0-9a-fA-F]{7,64}")
_TIP = "refs/driftlog/watched"
MAX_LATER_COMMITS = 1000
_LATEST_TIME = 2**32


class Commit(NamedTuple):
    id: str
    time: datetime


@dataclass
class Checkout:
    """The objects are in `clones`, where all the stacks of one repository share them."""

    folder: Path
    clones: Path
    env: Mapping[str, str]
    stop: Stop
    reporter: Reporter

    def prepare(self, repository: Repository, commits: Sequence[str]) -> str | None:
        """Check out the first of the commits that is on the branch and return it, or else check out the newest."""
        try:
            return self._update(repository, commits)
        except SetupError:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise

    def remove(self) -> None:
        """A working copy for each of many stacks would fill a disk. One with submodules stays, for their clones."""
        if not (self.folder / ".gitmodules").is_file():
            shutil.rmtree(self.folder, ignore_errors=True)

    def stack_folder(self, repository: Repository) -> Path:
        stack = (self.folder / repository.path).resolve()
        if not stack.is_dir() or not stack.is_relative_to(self.folder.resolve()):
            raise SetupError(f"The repository has no folder {repository.path}.")
        return stack

    def _update(self, repository: Repository, commits: Sequence[str]) -> str | None:
        clone = replace(self, folder=self.clones / file_name(repository.url))
        tip = clone._fetch(repository)
        self.folder.mkdir(exist_ok=True)
        self._must("init", "--quiet")
        (self.folder / ".git/objects/info/alternates").write_bytes(os.fsencode(clone.folder / ".git/objects") + b"\n")
        self._must("update-ref", _TIP, tip)
        commit = next(filter(None, map(self._on_branch, commits)), None)
        if commits and commit is None:
            self.reporter.warn(f"The commit last applied is not on {repository.ref}, so its newest one is checked.")
        self.switch(repository, commit or _TIP)
        return commit

    def _fetch(self, repository: Repository) -> str:
        make_folder(self.folder)
        ref = f"refs/driftlog/{file_name(repository.ref)}"
        with self.folder.with_suffix(".turn").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            for left in (*self.folder.glob(".git/*.lock"), *self.folder.glob(".git/refs/**/*.lock")):
                left.unlink()  # Its git was killed, for no other runs here now.
            try:
                self._must("init", "--quiet")
                self._must("fetch", "--quiet", "--no-tags", "--", repository.url, f"+{repository.ref}:{ref}")
            except SetupError:
                # Other checks are reading the clone, so it goes only if the fault is its own.
                if not self.stop.requests and self._git("fsck", "--connectivity-only", "--no-dangling").code > 0:
                    shutil.rmtree(self.folder, ignore_errors=True)
                raise
            return self._must("rev-parse", "--verify", f"{ref}^{{commit}}").strip()

    def switch(self, repository: Repository, commit: str) -> None:
        self._must("checkout", "--quiet", "--force", "--detach", commit, "--")
        self._must("clean", "--quiet", "-ffdx")
        if (self.folder / ".gitmodules").is_file():
            self._must("config", "remote.origin.url", repository.url)
            self._must("submodule", "update", "--quiet", "--init", "--recursive", "--force")

    def tip(self) -> str:
        return self._must("rev-parse", "--verify", f"{_TIP}^{{commit}}").strip()

    def paths_of(self, sources: Iterable[Path]) -> set[str]:
        """As git names them, with the targets of links and the submodules that hold them. Others are left out."""
        root, named = self.folder.resolve(), list(sources)
        links = [it for source in named if source.is_dir() for it in source.iterdir() if it.is_symlink()]
        spellings = {Path(spell(it)) for it in (*named, *links) for spell in (os.path.abspath, os.path.realpath)}
        inside = {it for it in spellings if it.is_relative_to(root)}
        holders = {up for it in inside for up in it.parents if root in up.parents and (up / ".git").exists()}
        return {it.relative_to(root).as_posix() for it in inside | holders}

    def later(self, commit: str, paths: Iterable[str]) -> list[Commit]:
        """Those of the branch itself that change the paths, newest first. A merge counts once, at its own time."""
        pathspecs = [f":(literal){path}" if path != "." else path for path in sorted(paths)]
        if self._git("diff", "--quiet", "--no-ext-diff", commit, _TIP, "--", *pathspecs).code == 0:
            return []  # Whatever changed them was reverted, or merged what had been applied already.
        options = ("--first-parent", "--timestamp", f"--max-count={MAX_LATER_COMMITS}")
        lines = self._must("rev-list", *options, f"{commit}..{_TIP}", "--", *pathspecs).splitlines()
        pairs = map(str.split, lines)
        return [Commit(name, datetime.fromtimestamp(min(int(time), _LATEST_TIME), UTC)) for time, name in pairs]

    def _on_branch(self, commit: str) -> str | None:
        """Whoever can record a run can name a commit, and a plan runs code. Only the branch's own history will do."""
        if not _COMMIT_ID.fullmatch(commit):
            return None
        whole = self._git("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}").output.decode().strip()
        return whole if whole and self._git("merge-base", "--is-ancestor", whole, _TIP).code == 0 else None

    def _must(self, *words: str) -> str:
        finished = self._git(*words)
        if finished.code != 0:
            raise SetupError(f"git {words[0]} failed. {finished.errors.decode(errors='replace')}")
        return finished.output.decode(errors="replace")

    def _git(self, *words: str) -> Finished:
        # Named outright, so that git never takes a repository above the work folder for this one.
        here = ["--git-dir=.git", "--work-tree=.", "-c", "gc.autoDetach=false"]
        return process.run(["git", *here, *words], self.folder, {"GIT_TERMINAL_PROMPT": "0", **self.env}, self.stop)
