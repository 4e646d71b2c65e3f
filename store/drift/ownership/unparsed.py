"""Finds the resources whose JSON may hold a value, so that a large stack's others need never be parsed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

# JSON writes these as they are, even inside a string that is JSON itself.
_PLAIN = re.compile(r"[ !#-%'-;=?-\[\]-~]+")
# A shorter one turns up in most resources, and so is cheaper to look for until enough are found.
_SHORTEST_EXPECTED = 6
# The fastest automaton takes hundreds of bytes for each byte in it, so it holds only how so many terms end.
_END, _MOST_FOR_A_TABLE = 32, 2000
# Past this many passes over all the text, parsing it would have been cheaper.
_MAX_PASSES = 40


class UnparsedResources:
    def __init__(self, documents: Iterable[bytes], expected: Iterable[str]) -> None:
        """The `expected` terms are all looked for in one pass."""
        from ahocorasick_rs import BytesAhoCorasick, Implementation

        self._texts, self._passes = [it.lower() for it in documents], 0
        # An escape can spell anything, and Unicode has capitals whose small letters are ASCII.
        self._unsearchable = {at for at, it in enumerate(self._texts) if not it.isascii() or _has_escapes(it)}
        self._expected = {it: number for number, it in enumerate({it for it in expected if _is_worth_expecting(it)})}
        self._found: dict[int, list[int]] = defaultdict(list)
        if self._expected:
            ends = [it.encode()[-_END:] for it in self._expected]
            kind = Implementation.DFA if len(ends) <= _MOST_FOR_A_TABLE else Implementation.ContiguousNFA
            find = BytesAhoCorasick(ends, implementation=kind).find_matches_as_indexes
            for at, text in enumerate(self._texts):
                for number, _, _ in find(text, True):
                    self._found[number].append(at)

    def candidates(self, term: str) -> Sequence[int] | None:
        """Return the numbers of all that may hold the lower-case term, in order, or None if any may."""
        if term in self._expected:
            found = self._found[self._expected[term]]
        elif _PLAIN.fullmatch(term) and self._passes < _MAX_PASSES:
            self._passes, needle = self._passes + 1, term.encode()
            found = [at for at, text in enumerate(self._texts) if needle in text]
        else:
            return None
        return sorted(self._unsearchable.union(found))


def _has_escapes(text: bytes) -> bool:
    """An exponent, as `jq` may write one, is another spelling too. One byte is much quicker to look for than two."""
    return (b"+" in text and b"e+" in text) or (b"\\" in text and (b"\\u" in text or b"\\/" in text))


def _is_worth_expecting(term: str) -> bool:
    return len(term) >= _SHORTEST_EXPECTED and _PLAIN.fullmatch(term) is not None
