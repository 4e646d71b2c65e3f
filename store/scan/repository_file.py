"""`.driftlog.toml`, in which a repository says what its files do not: which settings each stack takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict, replace

from store.settings import FileName, Section, Word, read_toml
from store.text import path_matches

FILE_NAME = ".driftlog.toml"
MAX_RULES = 5000


class StackRule(Section, frozen=True, kw_only=True):
    """This applies to the folders that match `path`, and of those to the workspaces that match `workspace`."""

    path: FileName
    workspace: Word = "*"
    # A rule with a name makes a stack of its own, so that one folder can be several.
    name: Word | None = None
    var_files: tuple[FileName, ...] | None = None
    backend_config: tuple[FileName, ...] | None = None
    tool: Literal["terraform", "tofu"] | None = None
    skip: bool | None = None


class RepositorySettings(Section, frozen=True, kw_only=True):
    prefix: Word | None = None
    stack: Annotated[tuple[StackRule, ...], Meta(max_length=MAX_RULES)] = ()


@dataclass(frozen=True)
class RepositoryFile:
    # What the rules' paths are relative to.
    folder: Path
    settings: RepositorySettings

    @classmethod
    def above(cls, top: Path) -> "RepositoryFile":
        """Take the nearest, from the folder up to the top of its git repository."""
        around = [top, *top.parents]
        ends = [at for at, folder in enumerate(around) if (folder / ".git").exists()]
        for folder in around[: ends[0] + 1 if ends else 1]:
            if (folder / FILE_NAME).is_file():
                return cls(folder, read_toml(folder / FILE_NAME, RepositorySettings))
        return cls(top, RepositorySettings())

    def path_of(self, folder: Path) -> str:
        return folder.relative_to(self.folder).as_posix()

    def rules_for(self, folder: Path) -> list[StackRule]:
        return [it for it in self.settings.stack if path_matches(self.path_of(folder), it.path)]

    def instances(self, folder: Path) -> Iterator[tuple[str | None, list[StackRule]]]:
        """Yield the name and the rules of each stack that the folder is. Most are one, with no name of its own."""
        rules = self.rules_for(folder)
        names: list[str | None] = [*dict.fromkeys(it.name for it in rules if it.name)]
        for name in names or [None]:
            yield name, [it for it in rules if it.name in (None, name)]


def merged(rules: list[StackRule], workspace: str | None = None) -> StackRule:
    """A later rule overrides an earlier, key by key. With no workspace, only the rules for all of them count."""
    result = StackRule(path="*")
    for rule in rules:
        if rule.workspace == "*" or (workspace is not None and path_matches(workspace, rule.workspace)):
            result = replace(result, **{key: value for key, value in asdict(rule).items() if value is not None})
    return result
