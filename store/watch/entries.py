"""The `[[watch]]` entries, checked and made ready to run."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from store.errors import BadRequestError, SetupError
from store.events.envelope import check_stack_name
from store.pipeline.session import in_workspace
from store.pipeline.setup.init import check_init_argument
from store.scan.stacks import PATH, WORKSPACE, FoundStack
from store.settings import Settings, WatchEntry
from store.text import parse_duration
from store.watch import environment
from store.watch.requests import Schedule

_LONGEST = 366 * 86400
_REF = re.compile(r"(?!.*(\.\.|@\{))[^-+\s~^:?*\[\\\x00][^\s~^:?*\[\\\x00]*")


class Repository(msgspec.Struct, frozen=True):
    url: str
    path: str
    ref: str


class CheckSettings(msgspec.Struct, frozen=True, kw_only=True):
    """What one stack's check runs. It comes from the file alone."""

    stack: str
    source: Repository | str
    # None where the entry does not say.
    workspace: str | None = None
    # The other stacks whose states it may read.
    reads: tuple[str, ...] = ()
    # A pattern found the stack, and it cannot be checked for this reason.
    problem: str | None = None
    tool: str | None
    init_arguments: list[str]
    variables: list[str]
    env: dict[str, str]
    timeout: float
    prove_fixes: bool
    adopt: bool
    # Kept out of the log.
    secrets: list[str]


class Watched(msgspec.Struct, frozen=True):
    recipe: CheckSettings
    schedule: Schedule
    # The stack's settings that the entry gives.
    settings: dict[str, Any]


class Pattern(msgspec.Struct, frozen=True):
    """This entry stands for whichever stacks its source has. Its recipe's `stack` is the template of their names."""

    label: str
    template: Watched
    path: str
    workspaces: str

    def stack(self, found: FoundStack) -> Watched:
        recipe, source = self.template.recipe, self.template.recipe.source
        files = [
            it.replace(WORKSPACE, found.workspace or "default")
            for it in recipe.variables
            if it.startswith("-var-file=")
        ]
        own = replace(
            recipe,
            stack=found.name,
            source=replace(source, path=found.path)
            if isinstance(source, Repository)
            else str(Path(source, found.path)),
            workspace=found.workspace or "default",
            tool=recipe.tool or found.tool,
            init_arguments=[*(f"-backend-config={it}" for it in found.backend_config), *recipe.init_arguments],
            variables=[*(f"-var-file={it}" for it in found.var_files), *files, *recipe.variables[len(files) :]],
            problem=found.problem,
        )
        return replace(self.template, recipe=own)


class Entries(NamedTuple):
    named: dict[str, Watched]
    patterns: list[Pattern]


def read_entries(settings: Settings, own_secrets: Sequence[str | None], env: Mapping[str, str] = os.environ) -> Entries:
    found = Entries({}, [])
    for number, entry in enumerate(settings.watch, 1):
        label = f"[[watch]] {number} ({entry.stack or entry.path!r})"
        try:
            given = environment.given_to(entry, env, [settings.database, *own_secrets])
            named = {"ignore_variables": entry.ignore_variables, "confirm": entry.confirm}
            recipe = _recipe(entry, settings.folder, given, env)
            watched = Watched(recipe, _schedule(entry), {k: v for k, v in named.items() if v is not None})
            if _is_pattern(entry):
                found.patterns.append(Pattern(label, watched, entry.path or ".", entry.workspace or "*"))
            elif found.named.setdefault(recipe.stack, watched) is not watched:
                raise BadRequestError("an earlier entry watches the same stack")
        except (BadRequestError, OSError) as error:
            raise SetupError(f"{settings.file}: {label}: {error}") from None
    return found


def _is_pattern(entry: WatchEntry) -> bool:
    return _has_wildcard(entry.path) or _has_wildcard(entry.workspace)


def _has_wildcard(text: str | None) -> bool:
    return "*" in (text or "") or "?" in (text or "")


def _name(entry: WatchEntry) -> str:
    name = entry.stack or (PATH if entry.path else None)
    if name is None:
        raise BadRequestError("give `stack`, or a `path` to name it by")
    if _has_wildcard(entry.path) and PATH not in name:
        raise BadRequestError(f'`path` is a pattern, so `stack` needs {PATH} in it, as in "{name}/{PATH}"')
    if _is_pattern(entry):
        check_stack_name(name.replace(PATH, "path"))
        return name
    name = name.replace(PATH, PurePosixPath(entry.path or ".").as_posix())
    return check_stack_name(in_workspace(name, None if entry.workspace == "default" else entry.workspace))


def _schedule(entry: WatchEntry) -> Schedule:
    if entry.timezone and not entry.cron:
        raise BadRequestError("`timezone` goes with `cron`")
    interval = None if entry.interval is None else _seconds("interval", entry.interval)
    schedule = Schedule(cron=entry.cron, timezone=entry.timezone or "UTC", interval=interval)
    schedule.first(datetime.now(UTC))
    return schedule


def _seconds(name: str, value: float | str) -> float:
    if isinstance(value, str):
        length = parse_duration(value)
        value = length.total_seconds() if length else 0
    if not 0 < value <= _LONGEST:
        raise BadRequestError(f'`{name}` must be seconds, or a time such as "90s", "15m", "6h" or "1d", up to a year')
    return value


def _recipe(entry: WatchEntry, base: Path, given: dict[str, str], env: Mapping[str, str]) -> CheckSettings:
    if entry.adopt and not entry.prove_fixes:
        raise BadRequestError("`adopt` goes with `prove_fixes`")
    whole_env = environment.allowed(env) | given
    values = {name: _as_hcl(value) for name, value in entry.variables.items()}
    workspace = WORKSPACE if _is_pattern(entry) else entry.workspace or "default"
    files = [_file(name.replace(WORKSPACE, workspace), base, entry) for name in entry.var_files]
    for glob in entry.reads:
        check_stack_name(re.sub(r"[*?]", "x", glob))
    init_arguments = list(_init_arguments(entry, base))
    backend_values = [word.split("=", 2)[2] for word in init_arguments if word.count("=") > 1]
    return CheckSettings(
        stack=_name(entry),
        source=_source(entry, base, whole_env),
        workspace=entry.workspace or given.get("TF_WORKSPACE"),
        reads=entry.reads,
        tool=_tool(entry.tool or env.get("DRIFTLOG_TERRAFORM"), base, whole_env),
        init_arguments=init_arguments,
        variables=[*(f"-var-file={it}" for it in files), *(f"-var={name}={it}" for name, it in values.items())],
        env=whole_env,
        timeout=_seconds("timeout", entry.timeout),
        prove_fixes=entry.prove_fixes,
        adopt=entry.adopt,
        secrets=[*given.values(), *values.values(), *backend_values],
    )


def _source(entry: WatchEntry, base: Path, env: Mapping[str, str]) -> Repository | str:
    if bool(entry.folder) == bool(entry.git):
        raise BadRequestError("give either `folder` or `git`")
    path = PurePosixPath(entry.path or ".")
    if path.is_absolute() or ".." in path.parts:
        raise BadRequestError("`path` must be a folder inside the repository")
    if entry.git:
        return _repository(entry, entry.git, base, env)
    if entry.ref:
        raise BadRequestError("`ref` goes with `git`")
    folder = str(Path(_beside(base, entry.folder or ""), "." if _is_pattern(entry) else path))
    if not Path(folder).is_dir():
        raise BadRequestError(f"there is no folder {folder}")
    return folder


def _repository(entry: WatchEntry, url: str, base: Path, env: Mapping[str, str]) -> Repository:
    path, ref = PurePosixPath(entry.path or "."), entry.ref or "HEAD"
    if not _REF.fullmatch(ref):
        raise BadRequestError(f"{ref!r} is not the name of a branch or a tag")
    if not shutil.which("git", path=env.get("PATH")):
        raise BadRequestError("git is not on PATH")
    is_local = ":" not in url.partition("/")[0]
    if is_local and not Path(url := _beside(base, url)).exists():
        raise BadRequestError(f"there is no repository at {url}")
    return Repository(url, str(path), ref)


def _tool(named: str | None, base: Path, env: Mapping[str, str]) -> str | None:
    named = _beside(base, named) if named and "/" in named else named
    names = [named] if named else ["terraform", "tofu"]
    if not any(shutil.which(name, path=env.get("PATH")) for name in names):
        raise BadRequestError(f"cannot find the program {' or '.join(names)}")
    return named


def _init_arguments(entry: WatchEntry, base: Path) -> Iterator[str]:
    for word in entry.init_args:
        name, value = check_init_argument(word)
        if name == "plugin-dir" or (name == "backend-config" and "=" not in value):
            yield f"-{name}={_file(value, base, entry)}"
        else:
            yield word


def _file(name: str, base: Path, entry: WatchEntry) -> str:
    """Look beside the settings. Failing that, an entry with a repository or a path leaves it for its stack's folder."""
    path = _beside(base, name)
    if Path(path).exists():
        return path
    if (entry.git or entry.path or _is_pattern(entry)) and not Path(name).is_absolute():
        return name
    raise BadRequestError(f"there is no {path}")


def _beside(base: Path, name: str) -> str:
    return str(base / (Path(name).expanduser() if name.startswith("~/") else name))


def _as_hcl(value: Any) -> str:
    """`-var` takes a string as it is, and anything else as an expression, in which `${` would start a template."""
    if isinstance(value, str):
        return value
    plain = msgspec.to_builtins(value)
    text = plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)
    return text.replace("${", "$${").replace("%{", "%%{")
