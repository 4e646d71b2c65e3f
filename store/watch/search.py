"""Finding the stacks that an entry's pattern stands for, in a worker process."""

import hashlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import msgspec

from store.errors import DriftlogError
from store.pipeline.setup.init import InitError, Setup
from store.pipeline.source.files import configuration_files
from store.pipeline.source.mirror import Mirror
from store.pipeline.tools.process import Stop
from store.scan.repository_file import RepositoryFile, StackRule
from store.scan.run import COPY_LIMITS
from store.scan.stacks import PATH, WORKSPACE, FoundStack, Root, described, opened_root, roots_of, tool_in
from store.scan.units import read_repository
from store.text import path_matches
from store.watch.entries import Repository
from store.watch.orders import CheckResult, SearchOrder, Transcript


def search(order: SearchOrder, stop: Stop) -> CheckResult:
    transcript, source, tip = Transcript(), order.recipe.source, None
    try:
        with ExitStack() as closing:
            if isinstance(source, Repository):
                checkout = order.checkout(stop, transcript)
                closing.callback(checkout.remove)
                checkout.prepare(source, [])
                source, tip = str(checkout.folder), checkout.tip()
            scratch = Path(closing.enter_context(tempfile.TemporaryDirectory())).resolve()
            found = _Search(order, order.setup(stop, transcript, None), Path(source), scratch).run()
    except (DriftlogError, OSError) as error:
        transcript.failed(error)
        return CheckResult("source", said=transcript.text)
    return CheckResult("yielded" if stop.requests else "checked", said=transcript.text, tip=tip, found=found)


class _Search:
    def __init__(self, order: SearchOrder, setup: Setup, top: Path, scratch: Path) -> None:
        self._order, self._scratch = order, scratch
        self._repository, self._file = read_repository(top), RepositoryFile.above(top.resolve())
        self._has_var_files = any(it.startswith("-var-file=") for it in setup.variables)
        self._setup = replace(setup, is_private=True, variables=[it for it in setup.variables if WORKSPACE not in it])
        self._mirror = Mirror(scratch / "copy", COPY_LIMITS)

    def run(self) -> dict[str, list[FoundStack]]:
        order = self._order
        roots = roots_of(self._repository, self._file, order.recipe.stack)
        roots_by_key = {_key(it): it for it in roots if path_matches(it.unit.path, order.pattern.path)}
        found = {} if order.thorough else {key: it for key, it in order.known.items() if key in roots_by_key}
        fresh = {key: root for key, root in roots_by_key.items() if key not in found}
        for folder in self._repository.folders if fresh else ():
            self._mirror.copy_folder(folder)
        with ThreadPoolExecutor(order.at_once) as pool:
            return found | dict(zip(fresh, pool.map(self._stacks_of, fresh, fresh.values()), strict=True))

    def _stacks_of(self, key: str, root: Root) -> list[FoundStack]:
        """A folder that cannot be opened keeps its stacks, or is one, so that its checks fail where people see it."""
        if self._has_var_files:
            root = replace(root, rules=[StackRule(path="*", var_files=()), *root.rules])
        try:
            found = self._opened(root, self._scratch / key)
        except (DriftlogError, OSError) as error:
            earlier = [it for stacks in self._order.known.values() for it in stacks if it.path == root.unit.path]
            if isinstance(error, InitError) and error.stack:
                # A search has no token for the daemon's states, and needs only the name.
                found = [self._hosted(root, error.stack)]
            else:
                found = earlier or [root.stack(None if isinstance(error, InitError) else str(error))]
        return [self._confined(it, root) for it in found]

    def _opened(self, root: Root, work: Path) -> list[FoundStack]:
        folder = self._mirror.path_of(root.unit.folder)
        with opened_root(root, folder, self._setup, work, self._order.pattern.workspaces) as (ready, stacks):
            # One that is watched stays so if its state empties or goes, since that is worth an alert.
            watched = {it.name for stacks in self._order.known.values() for it in stacks if not it.problem}
            return [
                it
                for it in stacks
                if it.hosted
                or it.name in watched
                or ((state := tool_in(ready, self._setup, it).state()) and not state.is_empty)
            ]

    def _hosted(self, root: Root, name: str) -> FoundStack:
        return msgspec.structs.replace(described(root, "default", self._setup.env), name=name, hosted=True)

    def _confined(self, stack: FoundStack, root: Root) -> FoundStack:
        """A check may read its stack's state, so a backend's address must not reach a name outside the entry's."""
        start, has_path, end = self._order.recipe.stack.partition(PATH)
        fits = (
            stack.name.startswith(start) and stack.name.endswith(end)
            if has_path
            else f"{stack.name}/".startswith(f"{start}/")
        )
        if fits or not stack.hosted:
            return stack
        return root.stack(f"Its backend is the stack {stack.name}, which the entry's `stack` does not cover.")


def _key(root: Root) -> str:
    hcl = [(it.name, it.read_bytes()) for it in sorted(root.unit.folder.glob("terragrunt.hcl*"))]
    loose = [it.relative_to(root.repository.top) for it in root.repository.loose_files.get(root.unit.folder, ())]
    facts = (root.name, root.unit.path, root.rules, sorted(configuration_files(root.unit.folder).items()), hcl, loose)
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()[:32]
