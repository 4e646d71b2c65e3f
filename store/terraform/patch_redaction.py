"""Hides the secrets in a unified diff of a source, a line at a time.

A diff shows only a few lines of each file, so it cannot be parsed as HCL. Whatever may be a secret is hidden.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby

from store.terraform.unmarked import is_secret_name
from store.values.redaction import HIDDEN, Redactor

_HEADER = re.compile(r"(---|\+\+\+) ([ab]/\S+|/dev/null)\s*|@@ [-+\d, ]+ @@\s*|diff --git \S+ \S+\s*")
_ASSIGNED = re.compile(r"""(?<![\w-])([\w-]++)\\?["']?\s*+[=:](?![=>])\s*+""")
_ARGUMENT = re.compile(r"\s*+([A-Za-z_][\w-]*+ ++= )?")
_REFERENCE = re.compile(r"(true|false|null|(var|local|data|module|each|[a-z\d]++_\w++)\.[\w.\[\]*-]++),?\s*")
_LABEL = re.compile(r"""\b(?:(?:variable|output)\s++|(?:name|key)"?\s*+[=:]\s*+)"?([\w./-]++)""", re.IGNORECASE)
_MARKED = re.compile(r"\bsensitive\s*+=\s*+true\b")
_HEREDOC = re.compile(r"<<-?([\w-]++)\s*+$")
_CREDENTIAL = re.compile(r"://[^\s/:@]++:[^\s/@]++@|\bsensitive\(\s*+[\"<\d]")
_KEY_LINE = re.compile(r"\s*+[A-Za-z\d+/]{60,}+={0,2}\s*|.*PRIVATE KEY-----.*")
# Lines that hold no value.
_STRUCTURE = re.compile(
    r'\s*+([\w-]++( "[\w-]++"){0,2} \{|[\]})]++,?|ignore_changes\s++= \[[\w., ]*+\]|destroy\s++= false)?\s*'
)


class PatchRedactor:
    def __init__(self, redactor: Redactor, is_sensitive: Callable[[str], bool], *, of_a_secret: bool) -> None:
        """`is_sensitive` tells an argument by its name. With `of_a_secret`, the patch is about a secret's value."""
        self._redactor, self._of_a_secret = redactor, of_a_secret
        self._is_secret_name = cache(lambda name: is_secret_name(name) or is_sensitive(name))

    def words(self, text: str) -> str:
        """Redact a sentence about the patch, which may quote it."""
        is_secret = self._of_a_secret or self._holds_secret(text) or self._assigns_secret(text)
        return HIDDEN if text and is_secret else text

    def diff(self, patch: str) -> str:
        shown: list[str] = []
        for is_header, group in groupby(patch.split("\n"), self._is_header):
            lines = list(group)
            shown += lines if is_header else self._hunk(lines)
        return "\n".join(shown)

    def _is_header(self, line: str) -> bool:
        return bool(_HEADER.fullmatch(line)) and not self._holds_secret(line)

    def _hunk(self, lines: Sequence[str]) -> list[str]:
        codes = [line[1:] if line[:1] in "+- " else line for line in lines]
        hidden: set[int] = set()
        # The old text and the new are each read as a whole, since a secret may run over several lines.
        for other_side in "+-":
            side = [at for at, line in enumerate(lines) if not line.startswith(other_side)]
            hidden |= {side[at] for at in self._secret_lines([codes[at] for at in side])}
            if self._redactor.hides("\n".join(codes[at] for at in side if at not in hidden)):
                hidden.update(side)
        return [
            line.removesuffix(codes[at]) + self._blanked(codes[at]) if at in hidden and codes[at].strip() else line
            for at, line in enumerate(lines)
        ]

    def _secret_lines(self, codes: Sequence[str]) -> Iterator[int]:
        # A variable's default, or the value beside a name, is a secret if a line near it says so.
        labelled = any(_MARKED.search(it) or any(map(is_secret_name, _LABEL.findall(it))) for it in codes)
        heredoc, depth = "", 0
        for at, code in enumerate(codes):
            if heredoc:
                heredoc = "" if code.strip() == heredoc else heredoc
            elif depth > 0 or self._assigns_secret(code, labelled=labelled):
                heredoc = found[1] if (found := _HEREDOC.search(code)) else ""
                depth = max(0, depth + sum(map(code.count, "([{")) - sum(map(code.count, ")]}")))
            elif not (self._holds_secret(code) or (self._of_a_secret and not _STRUCTURE.fullmatch(code))):
                continue
            yield at

    def _holds_secret(self, text: str) -> bool:
        known = self._redactor.secrets
        unescaped = text.replace("$${", "${").replace("%%{", "%{")
        is_known = known.found_in(unescaped) or known.found_in(text) or known.lines.found_in(unescaped)
        return is_known or bool(_CREDENTIAL.search(text) or _KEY_LINE.fullmatch(text))

    def _assigns_secret(self, code: str, *, labelled: bool = False) -> bool:
        return any(
            (self._is_secret_name(it[1]) or (labelled and it[1].lower() in ("default", "value")))
            and not _REFERENCE.fullmatch(code, it.end())
            for it in _ASSIGNED.finditer(code)
        )

    def _blanked(self, code: str) -> str:
        start = found[0] if (found := _ARGUMENT.match(code)) else ""
        return ("" if self._holds_secret(start) else start) + HIDDEN
