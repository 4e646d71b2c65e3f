"""Tells which text of a source holds a secret, so that it is neither printed nor written anew."""

import re
from collections.abc import Iterable, Iterator, Sequence

from store.terraform.plan import Plan
from store.terraform.plan_secrets import plan_values
from store.terraform.schema import Schemas
from store.terraform.unmarked import UnmarkedSecrets, is_secret_name
from store.values.paths import quote
from store.values.secrets import MIN_SECRET_LENGTH, SecretMatcher, marked_texts

_SCALAR = re.compile(r'"((?:[^"\\]|\\.)*)"|[=:]\s*(-?[\d.]+)')
_NAMED_TEXT = re.compile(r"""(?<![\w-])([\w-]++)"?\s*+[=:]\s*+(?:<<-?(\w+)|["'](?!["']|\$\{))""")
_CREDENTIAL = re.compile(r"://[^/\s:@]*+:(?!\$\{)[^/\s@]++@|PRIVATE KEY-----")
_VARIABLE = re.compile(r'\s*variable\s+"?([\w-]+)')
_MARKED = re.compile(r"\bsensitive\s*=\s*true\b")
_DEFAULT = re.compile(r"\bdefault\s*=")


class Secrets:
    """These are the secrets that a plan marks, as a source file may spell them."""

    def __init__(self, plan: Plan, others: Iterable[str] = ()) -> None:
        values = plan_values(plan, Schemas(unmarked=UnmarkedSecrets(stated=lambda kind: ())))
        texts = {text for value in values for text in marked_texts(value)}.union(others)
        spellings = {it.strip() for text in texts for it in (text, quote(text)[1:-1], *text.splitlines())}
        self._long = SecretMatcher(it for it in spellings if len(it) >= MIN_SECRET_LENGTH)
        self._short = {it for it in spellings if 0 < len(it) < MIN_SECRET_LENGTH and any(map(str.isalnum, it))}

    def __bool__(self) -> bool:
        return bool(len(self._long) or self._short)

    def found_in(self, text: str) -> bool:
        scalars = (string or number for string, number in _SCALAR.findall(text))
        return self._long.found_in(text) or not self._short.isdisjoint((text.strip(), *scalars))

    def public(self, words: str) -> str:
        return "(These words quote a secret, and are not shown.)" if self.found_in(words) else words


def suspected_lines(lines: Sequence[str]) -> set[int]:
    """A provider's password is in no plan, so a line that looks like a secret counts as one."""
    return {*_named_like_secrets(lines), *_secret_defaults(lines)}


def _named_like_secrets(lines: Sequence[str]) -> Iterator[int]:
    heredoc_end = None
    for at, line in enumerate(lines):
        named = [end for name, end in _NAMED_TEXT.findall(line) if is_secret_name(name)]
        if named or heredoc_end or _CREDENTIAL.search(line):
            yield at
        heredoc_end = None if line.strip() == heredoc_end else heredoc_end or next(filter(None, named), None)


def _secret_defaults(lines: Sequence[str]) -> Iterator[int]:
    """Yield the lines of each secret variable from its default on. A plan lacks a default that is overridden."""
    for start, line in enumerate(lines):
        if variable := _VARIABLE.match(line):
            end, depth = start, 0
            while end < len(lines) and (depth > 0 or end == start):
                end, depth = end + 1, depth + lines[end].count("{") - lines[end].count("}")
            block = range(start, end)
            if is_secret_name(variable[1]) or any(_MARKED.search(lines[at]) for at in block):
                yield from range(next((at for at in block if _DEFAULT.search(lines[at])), end), end)
