"""Finding secrets under marks, and finding them again wherever they were copied without one."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cached_property

from store.values.decoding import Budget, Decoder, UndecidedError
from store.values.equality import number_text
from store.values.model import Sensitive, Value, is_number, mark, walk

# Shorter text turns up by chance, and hiding it everywhere would hide everything.
MIN_SECRET_LENGTH = 8
# A shorter secret is looked for only as a whole value of its own resource, and under this length not at all.
MIN_COPY_LENGTH = 3
# An automaton takes tens of bytes for each byte in it. So it holds only how a long secret begins, and only so many.
_START = 64
_GROUP = 20_000
# Matches are listed for so many bytes at a time.
_WINDOW = 8192
# Services add and drop these when they respell a value. UTF-16 adds the last.
_SEPARATORS = b" \t\r\n-_:\0"
_DECODER = Decoder(MIN_SECRET_LENGTH)


def secrets_in(value: Value) -> Iterator[str]:
    """Yield every marked string and number that is long enough to be matched by value."""
    return (text for text in marked_texts(value) if len(text.strip()) >= MIN_SECRET_LENGTH)


def with_short_copies_marked(resource: Value) -> Value:
    """Mark the copies of short secrets within one resource.

    A provider that copies a secret to another attribute drops the mark, as `terraform_data` does in `output`.
    """
    short = {it for it in marked_texts(resource) if MIN_COPY_LENGTH <= len(it.strip()) < MIN_SECRET_LENGTH}
    short -= {"true", "false"}

    def marked(value: Value) -> Value:
        if isinstance(value, dict):
            return {key: marked(member) for key, member in value.items()}
        if isinstance(value, list):
            return type(value)(map(marked, value))
        return mark(value) if _text(value) in short else value

    return marked(resource) if short else resource


def marked_texts(value: Value) -> Iterator[str]:
    pending = [value]
    while pending:
        if (part := pending.pop()) is None or isinstance(part, str):
            continue
        if isinstance(part, dict):
            pending.extend(part.values())
        elif isinstance(part, list):
            pending.extend(part)
        elif isinstance(part, Sensitive):
            yield from filter(None, map(_text, walk(part.value)))


def _text(leaf: Value) -> str:
    if isinstance(leaf, int | Decimal) and is_number(leaf):
        return number_text(leaf)
    return leaf if isinstance(leaf, str) else ""


def _spellings(text: str) -> tuple[bytes, bytes]:
    """Return the text without case, and then without separators too. A URL's query writes a space as a plus."""
    folded = text.casefold().encode(errors="replace").replace(b"+", b" ")
    return folded, folded.translate(None, _SEPARATORS)


class _Group:
    """A group holds some secrets, and an automaton for them that is built at the first search."""

    def __init__(self, secrets: frozenset[str]) -> None:
        self.secrets = secrets

    @cached_property
    def _search(self) -> "_Search":
        return _Search(self.secrets)

    def found_in(self, spelling: bytes, budget: Budget) -> bool:
        return self._search.found_in(spelling, budget)


class _Search:
    def __init__(self, secrets: Iterable[str]) -> None:
        # A command that redacts nothing need not load it.
        from ahocorasick_rs import BytesAhoCorasick, Implementation

        self._whole: set[bytes] = set()
        self._lengths: dict[bytes, set[int]] = {}
        for folded, joined in (_spellings(secret.strip()) for secret in secrets):
            if spelling := joined if len(joined) >= MIN_SECRET_LENGTH else folded:
                self._whole.add(spelling)
                if len(spelling) > _START:
                    self._lengths.setdefault(spelling[:_START], set()).add(len(spelling))
        starts = {spelling[:_START] for spelling in self._whole}
        self._automaton = BytesAhoCorasick(starts, implementation=Implementation.ContiguousNFA)

    def found_in(self, text: bytes, budget: Budget) -> bool:
        for base in range(0, len(text), _WINDOW):
            window = text[base : base + _WINDOW + _START - 1]
            for _, start, end in self._automaton.find_matches_as_indexes(window, overlapping=True):
                if window[start:end] in self._whole:
                    return True
                for length in self._lengths[window[start:end]]:
                    candidate = text[base + start : base + start + length]
                    budget.spend(len(candidate))
                    if candidate in self._whole:
                        return True
        return False


class SecretMatcher:
    """A matcher finds known secrets in text.

    It never changes, so threads share it, and a larger one shares its groups.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        listed = list(set(secrets))
        self._groups = [_Group(frozenset(listed[at : at + _GROUP])) for at in range(0, len(listed), _GROUP)]

    @cached_property
    def secrets(self) -> frozenset[str]:
        return frozenset().union(*(group.secrets for group in self._groups))

    @cached_property
    def lines(self) -> "SecretMatcher":
        """A matcher for each line of the secrets that have several, for text that may show only a part of one."""
        lines = (line.strip() for secret in self.secrets if "\n" in secret for line in secret.splitlines())
        return SecretMatcher(line for line in lines if len(line) >= MIN_SECRET_LENGTH)

    def __len__(self) -> int:
        return sum(len(group.secrets) for group in self._groups)

    def unknown(self, secrets: Iterable[str]) -> set[str]:
        fresh = set(secrets)
        for group in self._groups:
            fresh = fresh - group.secrets
        return fresh

    def extended(self, secrets: Iterable[str]) -> "SecretMatcher":
        """Return a matcher that knows these secrets too.

        Only groups of a like size merge, so they are few, and a secret is indexed again only a few times.
        """
        fresh, kept = self.unknown(secrets), list(self._groups)
        while kept and len(kept[-1].secrets) < min(2 * len(fresh), _GROUP):
            fresh |= kept.pop().secrets
        matcher = SecretMatcher(fresh)
        matcher._groups[:0] = kept
        return matcher

    def joined(self, *others: "SecretMatcher") -> "SecretMatcher":
        matcher = SecretMatcher()
        matcher._groups = [group for it in (self, *others) for group in it._groups]
        return matcher

    def found_in(self, text: str) -> bool:
        """Tell whether the text holds a secret.

        Text that cannot be searched within its budget counts as holding one.
        """
        if len(text) < MIN_SECRET_LENGTH or not self._groups:
            return False
        budget = Budget(text)
        try:
            return any(
                group.found_in(spelling, budget)
                for layer in _DECODER.layers(text, budget)
                for spelling in set(_spellings(layer))
                for group in self._groups
            )
        except UndecidedError:
            return True
