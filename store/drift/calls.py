"""Shows where the values of one provider call differ, with their secrets hidden."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec import Struct

from store.terraform.dump_calls import ProviderCall
from store.terraform.dumps import Refined
from store.terraform.schema import Shape
from store.values.diff import diff, is_map
from store.values.equality import same
from store.values.model import ABSENT, Sensitive, SetValue, Unknown, Value, bare, mark, unmarked, walk
from store.values.pairing import could_become, unmatched
from store.values.paths import Key, Path, render_path, value_at
from store.values.redaction import Redactor
from store.values.secrets import secrets_in

_ORDER = ("prior", "current", "config", "proposed", "planned", "new")


class Row(Struct):
    path: str
    values: dict[str, Any]
    remark: str | None


class UnknownAt(Struct):
    stage: str
    path: str
    refinements: dict[str, Any]


def dump_secrets(value: Value) -> Iterator[str]:
    """Yield the secrets in a value from a provider dump.

    The known start of a secret that is still unknown is a secret too.
    """
    yield from secrets_in(value)
    for _, unknown, secret in _unknowns(value, None, ()):
        if secret and isinstance(unknown, Refined):
            yield from secrets_in(mark(dict(unknown.facts)))


class CallView:
    """The differences within one provider call are redacted for display, unless `reveal` is set."""

    def __init__(self, call: ProviderCall, shape: Shape | None, redactor: Redactor, *, reveal: bool) -> None:
        stages = sorted(call.dumps, key=lambda stage: _ORDER.index(stage) if stage in _ORDER else 0)
        self._values = {it: unmarked(call.dumps[it].value) if reveal else call.dumps[it].value for it in stages}
        self._rpc, self._shape, self._redactor = call.rpc, shape, redactor

    def rows(self) -> list[Row]:
        paths = set(self._differing())
        outermost = [path for path in paths if not any(path[:depth] in paths for depth in range(len(path)))]
        return [self._row(path) for path in sorted(outermost, key=render_path)]

    def unknowns(self) -> list[UnknownAt]:
        return [
            UnknownAt(stage, self._path(path), self._refinements(unknown, secret))
            for stage, value in self._values.items()
            for path, unknown, secret in _unknowns(value, self._shape, ())
        ]

    def _differing(self) -> Iterator[Path]:
        # The configuration is null wherever the provider computes, so it counts only where it says something.
        config = self._values.get("config")
        states = [value for stage, value in self._values.items() if stage != "config"]
        if len(self._values) == 1:
            states = [None, *self._values.values()]
        elif len(states) == 1:
            states = [config, *states]
        for before, after in pairwise(states):
            yield from (
                it.path
                for it in diff(_with_null_attributes(before, after), _with_null_attributes(after, before), self._shape)
            )
        if isinstance(config, dict) and isinstance(states[-1], dict):
            found = diff(config, states[-1], self._shape)
            yield from (it.path for it in found if not _has_configured_values(it.before, it.after))

    def _row(self, path: Path) -> Row:
        values = {stage: None if it is None else value_at(it, path) for stage, it in self._values.items()}
        # Where one form of a value is secret, its other forms give it away.
        secret = any(map(self._redactor.hides, values.values()))
        shown = {stage: self._redactor.value(mark(it) if secret else it) for stage, it in values.items()}
        return Row(self._path(path), dict(shown), self._remark(values))

    def _remark(self, values: dict[str, Value]) -> str | None:
        answer = "planned" if self._rpc == "PlanResourceChange" else "new"
        asked = {"planned": "proposed", "new": "planned" if "planned" in values else "current"}[answer]
        if asked not in values or answer not in values or self._values[answer] is None:
            return None
        question, reply = bare(values[asked]), bare(values[answer])
        if isinstance(question, Refined) and type(reply) is Unknown:
            return "The provider dropped the refinements."
        if same(question, reply) or (answer == "new" and could_become(question, reply)):
            return None
        if isinstance(question, list) and isinstance(reply, list) and unmatched(question, reply) == ([], []):
            return "Only the order differs" + ("." if self._shape else ", which is no change if this is a set.")
        if answer == "new":
            return "The apply did not return what was planned." if asked == "planned" else "The read changed it."
        if isinstance(reply, Unknown):
            return None if question is None else "The provider made a known value unknown."
        configured = "config" in values and not _has_configured_values(values["config"], reply)
        return "The provider planned another value than the configured one." if configured else None

    def _refinements(self, unknown: Unknown, secret: bool) -> dict[str, Any]:
        facts = unknown.facts if isinstance(unknown, Refined) else ()
        return {name: self._redactor.value(mark(it) if secret and name != "null" else it) for name, it in facts}

    def _path(self, path: Path) -> str:
        """Render a path with its secrets hidden.

        Without a schema, what looks like an attribute may be a map's key, and so a secret.
        """
        found_in = self._redactor.secrets.found_in
        steps = (Key(step) if isinstance(step, str) and found_in(step) else step for step in path)
        return self._redactor.address(render_path(tuple(steps)))


def _with_null_attributes(value: Value, other: Value) -> Value:
    """Give a null object the other side's attributes, so that the two can be compared attribute by attribute."""
    return dict.fromkeys(other) if value is None and isinstance(other, dict) else value


def _has_configured_values(configured: Value, actual: Value) -> bool:
    """Tell whether `actual` has everything that the configuration sets."""
    configured, actual = bare(configured), bare(actual)
    if configured is None or configured is ABSENT or isinstance(configured, Unknown) or same(configured, actual):
        return True
    if isinstance(configured, dict) and isinstance(actual, dict):
        return all(_has_configured_values(member, actual.get(name)) for name, member in configured.items())
    if not (isinstance(configured, list) and isinstance(actual, list)) or len(configured) != len(actual):
        return False
    if isinstance(configured, SetValue):
        return could_become(_nulls_unknown(configured), actual)
    return all(map(_has_configured_values, configured, actual))


def _nulls_unknown(value: Value) -> Value:
    value = bare(value)
    if isinstance(value, dict):
        return {name: _nulls_unknown(member) for name, member in value.items()}
    if isinstance(value, list):
        return type(value)(map(_nulls_unknown, value))
    return Unknown() if value is None else value


def _unknowns(value: Value, shape: Shape | None, path: Path) -> Iterator[tuple[Path, Unknown, bool]]:
    """Yield each unknown with its path, and whether it is sensitive.

    A path ends at a mark, because the keys below it are secret.
    """
    if isinstance(value, Sensitive):
        yield from ((path, part, True) for part in walk(value) if isinstance(part, Unknown))
    elif isinstance(value, Unknown):
        yield path, value, False
    elif isinstance(value, dict):
        for name, member in value.items():
            step = Key(name) if is_map(shape, path) else name
            yield from _unknowns(member, shape.child(name) if shape else None, (*path, step))
    elif isinstance(value, list):
        for at, member in enumerate(value):
            yield from _unknowns(member, shape.element if shape else None, (*path, at))
