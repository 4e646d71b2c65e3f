"""Terraform's arguments, and which of them each step of a run gets."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from store.errors import BadRequestError
from store.pipeline.tools.flags import FLAGS, TARGETS, VARIABLES, Step

_TRUE = {"1", "t", "T", "true", "TRUE", "True"}
_FALSE = {"0", "f", "F", "false", "FALSE", "False"}


@dataclass(frozen=True)
class Flag:
    name: str
    value: str | None

    def __str__(self) -> str:
        return f"-{self.name}" if self.value is None else f"-{self.name}={self.value}"


@dataclass(frozen=True)
class Arguments:
    flags: tuple[Flag, ...] = ()
    saved_plan: str | None = None

    @classmethod
    def parse(cls, command: str, words: Sequence[str], env: Mapping[str, str], folder: Path = Path()) -> Self:
        """Read `words` as `terraform COMMAND` would, after those of TF_CLI_ARGS and TF_CLI_ARGS_COMMAND."""
        flags: list[Flag] = []
        files = []
        remaining = iter([*_split(env, f"TF_CLI_ARGS_{command}"), *_split(env, "TF_CLI_ARGS"), *words])
        for word in remaining:
            if word.startswith("-"):
                name, equals, attached = word.lstrip("-").partition("=")
                takes_value = name in FLAGS and FLAGS[name].takes_value
                value = attached if equals else next(remaining, None) if takes_value else None
                if takes_value and value is None:
                    raise BadRequestError(f"-{name} needs a value.")
                flags.append(Flag(name, value))
            elif cls(tuple(flags))._is_value_of_new_flag(word, command, folder):
                flags[-1] = Flag(flags[-1].name, word)
            else:
                files.append(word)
        if len(files) > (1 if command == "apply" else 0):
            raise BadRequestError(f"Unexpected argument {files[-1]!r}. To run in another folder, use -chdir=FOLDER.")
        arguments = cls(tuple(flags), files[0] if files else None)
        arguments._refuse_conflicts()
        return arguments

    def values(self, name: str) -> list[str]:
        return [flag.value for flag in self.flags if flag.name == name and flag.value is not None]

    def value(self, name: str) -> str | None:
        return next(reversed(self.values(name)), None)

    def is_on(self, name: str, default: bool = False) -> bool:
        flag = next((flag for flag in reversed(self.flags) if flag.name == name), None)
        if flag is None:
            return default
        if flag.value is not None and flag.value not in _TRUE | _FALSE:
            raise BadRequestError(f"-{name} must be true or false, not {flag.value!r}.")
        return flag.value not in _FALSE

    def adding(self, name: str, value: str | None = None) -> Self:
        return type(self)((*self.flags, Flag(name, value)), self.saved_plan)

    def without(self, *names: str) -> Self:
        return type(self)(tuple(flag for flag in self.flags if flag.name not in names), self.saved_plan)

    @property
    def mode(self) -> str:
        return next((mode for mode in ("destroy", "refresh-only") if self.is_on(mode)), "normal")

    @property
    def targeted(self) -> bool:
        return any(flag.name in TARGETS for flag in self.flags)

    @property
    def refreshes(self) -> bool:
        """`-minimal-refresh` skips the resources whose source is unchanged, which are the ones that drift."""
        return self.is_on("refresh", default=True) and not self.is_on("minimal-refresh")

    @property
    def is_ordinary(self) -> bool:
        """Tell whether the plan refreshes and covers the whole stack, and asks for no work of its own."""
        is_whole = not self.targeted and self.refreshes
        return is_whole and self.mode == "normal" and not self.values("replace") and not self.unknown

    @property
    def unknown(self) -> list[Flag]:
        """These may be of a newer release of the tool."""
        return [flag for flag in self.flags if flag.name not in FLAGS]

    def variables(self) -> list[str]:
        return [str(flag) for flag in self.flags if flag.name in VARIABLES]

    def for_step(self, step: Step) -> list[str]:
        return [str(flag) for flag in self.flags if flag.name in FLAGS and step in FLAGS[flag.name].steps]

    def _is_value_of_new_flag(self, word: str, command: str, folder: Path) -> bool:
        if not self.flags or self.flags[-1].name in FLAGS or self.flags[-1].value is not None:
            return False
        return command != "apply" or not (folder / (self.value("chdir") or ".") / word).is_file()

    def _refuse_conflicts(self) -> None:
        # These never reach the tool, so nothing else would say that they were ignored.
        for flag in self.flags if self.saved_plan else ():
            if flag.name in FLAGS and FLAGS[flag.name].shapes_plan:
                raise BadRequestError(f"-{flag.name} cannot be used with a saved plan.")


def _split(env: Mapping[str, str], name: str) -> list[str]:
    try:
        return shlex.split(env.get(name, ""))
    except ValueError as error:
        raise BadRequestError(f"{name} cannot be split into arguments: {error}.") from error
