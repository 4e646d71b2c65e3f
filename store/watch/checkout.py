"""A stack's source from git, at the commit that was applied."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from store.errors import SetupError
from store.pipeline import process
from store.pipeline.process import Finished, Stop
from store.pipeline.reporter import Reporter
from store.watch.entries import Repository

_COMMIT_ID = re.compile(r"[0-9a-fA-F]{7,64}")
_TIP = "refs/driftlog/watched"


@dataclass
class Checkout:
    folder: Path
    env: Mapping[str, str]
    stop: Stop
    reporter: Reporter

    def prepare(self, repository: Repository, commits: Sequence[str]) -> Path:
        """The clone is kept between checks, unless something goes wrong in it."""
        try:
            self._update(repository, commits)
        except SetupError:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise
        stack = (self.folder / repository.path).resolve()
        if not stack.is_dir() or not stack.is_relative_to(self.folder.resolve()):
            raise SetupError(f"The repository has no folder {repository.path}.")
        return stack

    def _update(self, repository: Repository, commits: Sequence[str]) -> None:
        self.folder.mkdir(exist_ok=True)
        self._must("init", "--quiet")
        self._must("fetch", "--quiet", "--no-tags", "--", repository.url, f"+{repository.ref}:{_TIP}")
        commit = next(filter(None, map(self._on_branch, commits)), None)
        if commits and commit is None:
            self.reporter.warn(f"The commit last applied is not on {repository.ref}, so its newest one is checked.")
        self._must("checkout", "--quiet", "--force", "--detach", commit or _TIP, "--")
        self._must("clean", "--quiet", "-ffdx")
        if (self.folder / ".gitmodules").is_file():
            self._must("config", "remote.origin.url", repository.url)
            self._must("submodule", "update", "--quiet", "--init", "--recursive", "--force")

    def _on_branch(self, commit: str) -> str | None:
        """Whoever can record a run can name a commit, and a plan runs code. Only the branch's own history will do."""
        if not _COMMIT_ID.fullmatch(commit):
            return None
        whole = self._git("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}").output.decode().strip()
        return whole if whole and self._git("merge-base", "--is-ancestor", whole, _TIP).code == 0 else None

    def _must(self, *words: str) -> None:
        finished = self._git(*words)
        if finished.code != 0:
            raise SetupError(f"git {words[0]} failed. {finished.errors.decode(errors='replace')}")

    def _git(self, *words: str) -> Finished:
        # Named outright, so that git never takes a repository above the work folder for this one.
        here = ["--git-dir=.git", "--work-tree=.", "-c", "gc.autoDetach=false"]
        return process.run(["git", *here, *words], self.folder, {"GIT_TERMINAL_PROMPT": "0", **self.env}, self.stop)
