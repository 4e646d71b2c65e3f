"""From a folder to its stacks: one for each workspace, with its name and the settings that it takes."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from store.errors import SetupError
from store.pipeline.session import workspace_segment
from store.pipeline.setup.init import ReadyFolder, Setup
from store.pipeline.setup.ready import ready_folder
from store.pipeline.tools import backend
from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.tool import Tool
from store.scan import doubts
from store.scan.repository_file import RepositoryFile, StackRule, merged
from store.scan.units import Repository, Unit
from store.text import path_matches

PATH, WORKSPACE = "{path}", "{workspace}"


class FoundStack(msgspec.Struct, frozen=True, kw_only=True):
    """This is all that it takes to check a stack again. Files are relative to its folder."""

    name: str
    path: str
    workspace: str | None = None
    var_files: tuple[str, ...] = ()
    backend_config: tuple[str, ...] = ()
    tool: str | None = None
    # The daemon is its backend, and gives it its name.
    hosted: bool = False
    # Why it cannot be checked.
    problem: str | None = None


@dataclass(frozen=True)
class Root:
    """This is one `init`: a folder with one choice of backend settings."""

    repository: Repository
    unit: Unit
    name: str
    # The folder as the repository's file names it.
    ruled_path: str
    rules: list[StackRule]

    @property
    def rule(self) -> StackRule:
        return merged(self.rules)

    def stack(self, problem: str | None = None) -> FoundStack:
        rule = self.rule
        given = rule.backend_config or ()
        return FoundStack(name=self.name, path=self.unit.path, backend_config=given, tool=rule.tool, problem=problem)


def roots_of(repository: Repository, file: RepositoryFile, template: str = PATH) -> Iterator[Root]:
    """`template` makes a stack's name from its folder's."""
    for unit in repository.units:
        own = file.folder.name if (ruled := file.path_of(unit.folder)) == "." else ruled
        path = own if file.settings.prefix else repository.top.name if unit.path == "." else unit.path
        for name, rules in file.instances(unit.folder):
            whole = "/".join(filter(None, [file.settings.prefix, (name or PATH).replace(PATH, path)]))
            root = Root(repository, unit, _as_stack_name(template.replace(PATH, whole)), ruled, rules)
            is_skipped = root.rule.skip and not any(it.skip is False for it in rules)
            if not is_skipped and not _is_module(root):
                yield root


def _is_module(root: Root) -> bool:
    """A folder that others call is a stack too only if it says in full where a state of its own is."""
    unit = root.unit
    has_own_state = unit.backend and unit.backend.settings and not doubts.missing_backend_settings(unit)
    return unit.called_by is not None and not (unit.terragrunt or has_own_state or root.rule.backend_config)


def _as_stack_name(text: str) -> str:
    return "/".join(re.sub(r"[^A-Za-z0-9._-]", "-", it) for it in text.split("/") if it not in ("", ".", ".."))


@contextmanager
def opened_root(
    root: Root, folder: Path, setup: Setup, work: Path, workspaces: str = "*"
) -> Iterator[tuple[ReadyFolder, list[FoundStack]]]:
    """Run `init` in `folder`, which is the root's own or its copy. Whether a stack has a state is yet to be seen."""
    rule, unit = root.rule, root.unit
    is_settled = rule.backend_config is not None or any("backend-config" in it for it in setup.init_arguments)
    doubt = None if is_settled or unit.terragrunt else doubts.backend_doubt(root.repository, unit, root.ruled_path)
    # A folder that is initialised says which settings its user gave, unless there are files to choose among.
    takes_recorded = doubt is not None and not doubts.backend_files(root.repository, unit)
    if not _carry_over(unit, work, with_backend=takes_recorded) and doubt:
        raise SetupError(doubt)
    setup = replace(
        setup,
        tool=rule.tool or setup.tool,
        init_arguments=[*(f"-backend-config={it}" for it in rule.backend_config or ()), *setup.init_arguments],
        variables=[*setup.variables, *(f"-var-file={it}" for it in rule.var_files or () if WORKSPACE not in it)],
        keeps_backend=takes_recorded,
    )
    with ready_folder(folder, setup, work) as ready:
        ready = replace(ready, arguments=ready.arguments[: len(ready.arguments) - len(setup.variables)])
        found = (_stack(root, ready, setup, it) for it in _workspaces(ready, setup) if path_matches(it, workspaces))
        yield ready, [it for it in found if it]


def _carry_over(unit: Unit, work: Path, *, with_backend: bool) -> bool:
    """Take from the user's own `init` where providers come from. Return whether its backend was taken too."""
    own, data = unit.folder / ".terraform", work / "data"
    recorded = backend.recorded_backend(unit.folder, {}) if with_backend else None
    has_backend = bool(recorded and unit.backend and recorded.type == unit.backend.type)
    for name in ("plugin_path", *([backend.BACKEND_RECORD] if has_backend else [])):
        if (own / name).is_file():
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
            shutil.copy(own / name, data / name)
    return has_backend


def tool_in(ready: ReadyFolder, setup: Setup, stack: FoundStack | None = None) -> Tool:
    ready = for_stack(ready, stack) if stack else ready
    env = {name: value for name, value in ready.env.items() if not name.startswith("TF_CLI_ARGS")}
    arguments = Arguments.parse("plan", [*ready.arguments, *setup.variables], {})
    env |= setup.credentials(ready.folder, env)
    return Tool(ready.binary, ready.folder, arguments, env, setup.reporter, setup.stop, setup.deadline)


def for_stack(ready: ReadyFolder, stack: FoundStack) -> ReadyFolder:
    env = {**ready.env, "TF_WORKSPACE": stack.workspace} if stack.workspace else ready.env
    return replace(ready, env=env, arguments=[*ready.arguments, *(f"-var-file={it}" for it in stack.var_files)])


def _workspaces(ready: ReadyFolder, setup: Setup) -> list[str]:
    """Where Terragrunt has chosen one, the others are other units'."""
    chosen = backend.workspace(ready.folder, ready.env)
    return [chosen] if chosen else tool_in(ready, setup).workspaces()


def _stack(root: Root, ready: ReadyFolder, setup: Setup, workspace: str) -> FoundStack | None:
    if merged(root.rules, workspace).skip:
        return None
    stack = described(root, workspace, ready.env)
    missing = (f"There is no variable file {it}." for it in stack.var_files if not (ready.folder / it).is_file())
    env = {**ready.env, "TF_WORKSPACE": workspace}
    hosted = setup.hosted_stack(ready.folder, env)
    name = hosted or backend.stack_in_block(ready.folder, env) or stack.name
    problem = stack.problem or next(missing, None)
    return msgspec.structs.replace(stack, name=name, hosted=bool(hosted), problem=problem)


def described(root: Root, workspace: str, env: Mapping[str, str]) -> FoundStack:
    """Say what the files and the rules do of one workspace."""
    rule, named = merged(root.rules, workspace), None if workspace == "default" else workspace
    is_settled = (
        rule.var_files is not None or root.unit.terragrunt or Arguments.parse("plan", (), env).values("var-file")
    )
    doubt = None if is_settled else doubts.variables_doubt(root.repository, root.unit, root.ruled_path, workspace)
    return msgspec.structs.replace(
        root.stack(doubt),
        name=f"{root.name}/{workspace_segment(named)}" if named else root.name,
        workspace=named,
        var_files=tuple(it.replace(WORKSPACE, workspace) for it in rule.var_files or ()),
    )
