"""Terraform's arguments, and which of them each step of a run gets."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from store.errors import BadRequestError

_VARIABLES = {"var", "var-file"}
_TARGETS = {"target", "target-file", "exclude", "exclude-file"}
_EVERY_STEP = {"lock", "lock-timeout", "parallelism", "state", "deprecation"}
_NOT_FOR_PLAN = {"chdir", "out", "auto-approve", "backup"}
_DISPLAY = {
    "input",
    "json",
    "no-color",
    "concise",
    "show-sensitive",
    "compact-warnings",
    "consolidate-warnings",
    "consolidate-errors",
}
_TAKES_VALUE = (
    _VARIABLES
    | _TARGETS
    | {"chdir", "out", "backup", "replace", "generate-config-out", "invoke"}
    | {"lock-timeout", "parallelism", "state", "state-out", "deprecation"}
)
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
    def parse(cls, command: str, words: Sequence[str], env: Mapping[str, str]) -> Self:
        """Read `words` as `terraform COMMAND` would, after those of TF_CLI_ARGS and TF_CLI_ARGS_COMMAND."""
        flags, files = [], []
        remaining = iter([*_split(env, f"TF_CLI_ARGS_{command}"), *_split(env, "TF_CLI_ARGS"), *words])
        for word in remaining:
            if not word.startswith("-"):
                files.append(word)
                continue
            name, equals, attached = word.lstrip("-").partition("=")
            value = attached if equals else next(remaining, None) if name in _TAKES_VALUE else None
            if name in _TAKES_VALUE and value is None:
                raise BadRequestError(f"-{name} needs a value.")
            flags.append(Flag(name, value))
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
        return any(flag.name in _TARGETS | {"invoke"} for flag in self.flags)

    @property
    def is_ordinary(self) -> bool:
        """Tell whether the plan refreshes and covers the whole stack, and asks for no work of its own."""
        is_whole = not self.targeted and self.is_on("refresh", default=True)
        return is_whole and self.mode == "normal" and not self.values("replace")

    def variables(self) -> list[str]:
        return self._only(_VARIABLES)

    def for_plan(self) -> list[str]:
        return [str(flag) for flag in self.flags if flag.name not in _NOT_FOR_PLAN]

    def for_apply(self) -> list[str]:
        return self._only(_EVERY_STEP | {"backup"})

    def for_replan(self) -> list[str]:
        """Drops targets and `-refresh=false`, which would hide work, and `-replace`, which would invent it."""
        return self._only(_EVERY_STEP | _VARIABLES)

    def _only(self, names: set[str]) -> list[str]:
        return [str(flag) for flag in self.flags if flag.name in names]

    def _refuse_conflicts(self) -> None:
        if self.value("state-out"):
            raise BadRequestError("-state-out is not supported: the replan must read the state that the apply wrote.")
        if not self.saved_plan:
            return
        # These never reach the tool, so nothing else would say that they were ignored.
        allowed = _EVERY_STEP | _VARIABLES | (_NOT_FOR_PLAN - {"out"}) | _DISPLAY
        for flag in self.flags:
            if flag.name not in allowed:
                raise BadRequestError(f"-{flag.name} cannot be used with a saved plan.")


def _split(env: Mapping[str, str], name: str) -> list[str]:
    try:
        return shlex.split(env.get(name, ""))
    except ValueError as error:
        raise BadRequestError(f"{name} cannot be split into arguments: {error}.") from error
