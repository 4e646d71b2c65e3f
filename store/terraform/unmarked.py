"""Secrets that a file leaves without a mark, found by the lists of sensitive attributes and by their names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib.resources import files

from store.values.model import Value, mark

# A path without list positions. A name may be a glob, and `**` is any number of steps.
Names = tuple[str, ...]

SENSITIVE_ATTRIBUTES = "sensitive_attributes.txt"
# Terraform 1.8 writes the schema's marks into a state too, but a state does not say which of the two tools wrote it.
STATES_MARKED_FROM = (1, 9)
# Before this, `show -json` leaves them out of a state, and so out of a plan's data sources.
JSON_MARKED_FROM = (1, 5)

_RELEASE = re.compile(r"v?(\d{1,4})\.(\d{1,4})\b")
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
# The last word decides, so that `secret_arn`, `password_length` and `private_ip` stay readable.
_SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase)s?|secrets?|token|credentials?|authorization|kube_?config|connection_?strings?"
    r"|(private|secret|api|access|account|auth|client|master|primary|secondary|shared|signing|encryption|license)_?keys?"
    r"|(^|_)(pwd|pass|psk|dsn|bcrypt|plaintext))"
    r"(_(value|string|text|data|binary|hash|raw|pem|pkcs8|openssh|json|base64|b64|wo|\d+))*$|^sensitive_|_sensitive$"
)
_MAX_NAME_LENGTH = 100


def writes_schema_marks(terraform_version: str, *, raw_state: bool) -> bool:
    """Whether that release marks what only the provider's schema calls sensitive. An unknown one may not."""
    release = _RELEASE.match(terraform_version)
    needed = STATES_MARKED_FROM if raw_state else JSON_MARKED_FROM
    return release is not None and (int(release[1]), int(release[2])) >= needed


@cache
def shipped_paths() -> dict[str, tuple[Names, ...]]:
    """By type. The file is a constant of the package, so reading it costs the pure layers nothing."""
    lines = files(__package__).joinpath(SENSITIVE_ATTRIBUTES).read_text("utf-8").splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {kind: tuple(tuple(path.split(".")) for path in paths) for kind, *paths in rows}


@dataclass(frozen=True)
class UnmarkedSecrets:
    """What is hidden beyond a file's marks and a schema's."""

    # The paths that provider files call sensitive in a type. A data source's type begins with `data.`.
    stated: Callable[[str], Sequence[Names]]
    # The files' marks cannot be trusted, so a type with no schema is guessed at.
    guess: bool = False
    # The short names of the providers whose schemas may add marks, but do not replace the lists and the guesses.
    doubted: frozenset[str] = frozenset()

    def paths(self, kind: str, *, has_schema: bool) -> Sequence[Names]:
        """The lists hold under any release, because a new one copies an old state's instances as they are."""
        return self.stated(kind) if has_schema else (*self.stated(kind), *shipped_paths().get(kind, ()))

    def marked(self, value: Value, kind: str, *, has_schema: bool) -> Value:
        value = _with_paths_marked(value, self.paths(kind, has_schema=has_schema))
        return _with_guesses_marked(value) if self.guess and not has_schema else value


def _with_paths_marked(value: Value, paths: Sequence[Names]) -> Value:
    if not paths:
        return value
    ahead = set(paths)
    for path in paths:
        while path[:1] == ("**",):
            ahead.add(path := path[1:])
    if () in ahead:
        return mark(value)
    if isinstance(value, list):
        return type(value)(_with_paths_marked(element, paths) for element in value)
    if isinstance(value, dict):
        return {
            name: _with_paths_marked(it, [p if p[0] == "**" else p[1:] for p in ahead if fnmatchcase(name, p[0])])
            for name, it in value.items()
        }
    return value


def _with_guesses_marked(value: Value) -> Value:
    if isinstance(value, list):
        return type(value)(map(_with_guesses_marked, value))
    if isinstance(value, dict):
        # Environment variables and settings often come as a name beside a value.
        is_secret_pair = any(is_secret_name(value.get(label)) for label in ("name", "key"))
        return {
            name: mark(member)
            if (is_secret_name(name) or (is_secret_pair and name == "value")) and _is_plain_text(member)
            else _with_guesses_marked(member)
            for name, member in value.items()
        }
    return mark(value) if isinstance(value, str) and "PRIVATE KEY-----" in value else value


def _is_plain_text(value: Value) -> bool:
    """Text, or a list or map of it. A flag is no secret, and a block's attributes have names of their own."""
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return any(isinstance(it, str) and it for it in members)


def is_secret_name(name: Value) -> bool:
    return isinstance(name, str) and _ends_like_a_secret(name[-_MAX_NAME_LENGTH:])


@lru_cache(maxsize=8192)
def _ends_like_a_secret(name: str) -> bool:
    return _SECRET_NAME.search(_WORD_BREAK.sub("_", name).lower()) is not None
