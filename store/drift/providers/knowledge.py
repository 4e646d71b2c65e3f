"""The provider files that are in force, and what they say of one resource."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from store.drift.changes.blanks import is_blank, is_zero
from store.drift.providers.entries import Attachment, AttributeEntry, Conflict, ProviderFile, read_provider_file
from store.drift.providers.patterns import Names, Pattern
from store.values.equality import same
from store.values.model import Value, bare

GENERIC = "generic.toml"


# The parent's pattern, the child's, and their entry.
Link = tuple[Pattern, Pattern, Attachment]


class ConflictSide(NamedTuple):
    """This is a conflict as one of its two resources sees it."""

    mine: Pattern
    theirs: Pattern
    entry: Conflict
    is_second: bool

    def pairs(self, names: Sequence[str]) -> list[tuple[str, str]]:
        return [(second, first) if self.is_second else (first, second) for first, second in paired(names)]


def paired(names: Sequence[str]) -> list[tuple[str, str]]:
    """Parse pairs of attribute names. `a=b` names an attribute of each resource, and `a` one that both have."""
    return [(first, second or first) for first, _, second in (name.partition("=") for name in names)]


def _sides(entry: Conflict) -> tuple[ConflictSide, ConflictSide]:
    first, second = map(Pattern.parse, entry.between)
    return ConflictSide(first, second, entry, is_second=False), ConflictSide(second, first, entry, is_second=True)


class ResourceFacts:
    """These are the provider files' attribute entries whose type and conditions fit one resource."""

    def __init__(self, entries: Sequence[tuple[Pattern, AttributeEntry]] = ()) -> None:
        self._entries = entries
        self._by_fact: dict[str, list[tuple[Pattern, AttributeEntry]]] = {}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def stating(self, fact: str, names: Names) -> Iterator[AttributeEntry]:
        """Yield the entries that state this fact about the path, with those from a user's files first."""
        if fact not in self._by_fact:
            self._by_fact[fact] = [it for it in self._entries if getattr(it[1], fact) is not None]
        return (it for pattern, it in self._by_fact[fact] if pattern.covers(names))

    def first(self, fact: str, names: Names) -> AttributeEntry | None:
        return next(self.stating(fact, names), None) if self._by_fact.get(fact, True) else None


class Knowledge:
    def __init__(self, provider_files: Mapping[str, ProviderFile]) -> None:
        """Where two files say different things, the earlier one is taken."""
        self.files = provider_files
        every = provider_files.values()
        self._attributes = [(Pattern.parse(it), entry) for f in every for entry in f.attribute for it in entry.patterns]
        self._sensitive = [pattern for pattern, entry in self._attributes if entry.sensitive]
        self._attachments = [
            (Pattern.parse(it.parent), Pattern.parse(it.child), it) for f in every for it in f.attachment
        ]
        self._conflicts = [side for file in every for it in file.conflict for side in _sides(it)]
        self._links: dict[str, tuple[list[Link], list[Link], list[ConflictSide]]] = {}
        self._by_type: dict[str, list[tuple[Pattern, AttributeEntry]]] = defaultdict(list)
        self._conditional: dict[str, list[tuple[int, AttributeEntry]]] = {}
        self._facts: dict[tuple[str, frozenset[int]], ResourceFacts] = {}

    def with_files(self, provider_files: Mapping[str, ProviderFile]) -> "Knowledge":
        return Knowledge({**provider_files, **self.files}) if provider_files else self

    def about(self, resource_type: str, resource: Value) -> ResourceFacts:
        if resource_type not in self._conditional:
            self._by_type[resource_type] = [it for it in self._attributes if it[0].fits_type(resource_type)]
            self._conditional[resource_type] = [
                (at, it) for at, (_, it) in enumerate(self._by_type[resource_type]) if _has_conditions(it)
            ]
        entries = self._by_type[resource_type]
        unmet = (at for at, it in self._conditional[resource_type] if not conditions_hold(it, resource))
        if (key := (resource_type, frozenset(unmet))) not in self._facts:
            self._facts[key] = ResourceFacts([it for at, it in enumerate(entries) if at not in key[1]])
        return self._facts[key]

    def sensitive_paths(self, resource_type: str) -> list[Names]:
        return [it.names for it in self._sensitive if it.fits_type(resource_type)]

    def children_of(self, parent_type: str) -> Sequence[Link]:
        return self._links_of(parent_type)[0]

    def parents_of(self, child_type: str) -> Sequence[Link]:
        return self._links_of(child_type)[1]

    def rivals_of(self, resource_type: str) -> Sequence[ConflictSide]:
        return self._links_of(resource_type)[2]

    def _links_of(self, resource_type: str) -> tuple[list[Link], list[Link], list[ConflictSide]]:
        if resource_type not in self._links:
            self._links[resource_type] = (
                [it for it in self._attachments if it[0].fits_type(resource_type)],
                [it for it in self._attachments if it[1].fits_type(resource_type)],
                [it for it in self._conflicts if it.mine.fits_type(resource_type)],
            )
        return self._links[resource_type]


def _has_conditions(entry: AttributeEntry) -> bool:
    return bool(entry.when or entry.when_set or entry.when_unset)


def conditions_hold(entry: AttributeEntry | Attachment, resource: Value) -> bool:
    return (
        all(_has_value(resource, path, wanted) for path, wanted in entry.when.items())
        and all(_is_set(resource, path) for path in entry.when_set)
        and not any(_is_set(resource, path) for path in entry.when_unset)
    )


def _is_set(resource: Value, path: str) -> bool:
    return not all(map(is_zero, values_under(resource, path.split("."))))


def _has_value(resource: Value, path: str, wanted: Value) -> bool:
    """Tell whether the path has the wanted value, or one of a list of them.

    The older SDK stores null as `false` or `0`.
    """
    found = list(values_under(resource, path.split("."))) or [None]
    choices = wanted if isinstance(wanted, list) else [wanted]
    return any(same(it, choice) or (is_blank(it) and is_zero(choice)) for it in found for choice in choices)


def values_under(value: Value, names: Sequence[str], *, unmark: bool = True) -> Iterator[Value]:
    """Yield the values at a path, going into every element of the lists on the way and at its end."""
    value = bare(value) if unmark else value
    if isinstance(value, list):
        for element in value:
            yield from values_under(element, names, unmark=unmark)
    elif not names:
        yield value
    elif isinstance(value, dict) and names[0] in value:
        yield from values_under(value[names[0]], names[1:], unmark=unmark)


@cache
def shipped_file(name: str) -> ProviderFile:
    """Read a provider file that ships with driftlog.

    These are constants of the package, so a pure layer may read them.
    """
    return read_provider_file(name, files(__package__).joinpath(name).read_text("utf-8"))


@cache
def shipped() -> Knowledge:
    names = sorted(it.name for it in files(__package__).iterdir() if it.name.endswith(".toml"))
    return Knowledge({name: shipped_file(name) for name in names})


def guessed_words(name: str) -> tuple[str, ...]:
    return next(it.words for it in shipped_file(GENERIC).guess if it.name == name)
