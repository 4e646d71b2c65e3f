"""What the source adds to a finding: where it is written, which call makes it volatile, and whether it is ignored."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from store.drift.findings import Diagnosis
from store.drift.remedies import say
from store.terraform.source import ModulePath, Node, SourceFacts
from store.values.diff import diff
from store.values.model import Value, bare, has_unknown
from store.values.paths import Path, parse_path, step_name

# What to use in place of each. Only plantimestamp() is known in a plan.
_STABLE = {
    "timestamp": "a time_static or time_rotating resource",
    "plantimestamp": "a time_static or time_rotating resource",
    "uuid": "a random_uuid resource, or from uuidv5()",
    "bcrypt": "random_password's bcrypt_hash",
}


@dataclass(frozen=True)
class Call:
    function: str
    location: str
    # The locals, inputs and outputs between the call and the attribute.
    route: tuple[str, ...]


@dataclass(frozen=True)
class _Place:
    module: ModulePath
    declaration: Node | None
    path: Path


def with_source(found: list[Diagnosis], source: SourceFacts | None) -> list[Diagnosis]:
    if source is None:
        return found
    located = (replace(it, location=source.location(it.address, parse_path(it.path))) for it in found)
    return [_naming_the_call(it, source) if it.cause == "volatile-value" else it for it in located]


def is_ignored(found: Diagnosis, source: SourceFacts | None) -> bool:
    """`ignore_changes` covers all that changed. It never covers the loss of the object."""
    ignored = [_names(path) for path in source.ignored(found.address)] if source and found.path else []
    if not ignored:
        return False
    inside = [it.path for it in diff(_or_empty(found.before), _or_empty(found.after))] or [()]
    changed = (_names(parse_path(found.path) + path) for path in inside)
    return all(any(path[: len(prefix)] == prefix for prefix in ignored) for path in changed)


def volatile_calls(source: SourceFacts | None, address: str, path: Path) -> Iterator[Call]:
    """Nearest first. The search ends at resources, which keep their values."""
    if source is None:
        return
    waiting: deque[tuple[_Place, tuple[str, ...]]] = deque([(_Place(*source.at(address), path), ())])
    seen: set[tuple[int, ModulePath, Path]] = set()
    while waiting:
        place, route = waiting.popleft()
        if place.declaration is None or (key := (id(place.declaration), place.module, place.path)) in seen:
            continue
        seen.add(key)
        prefix = "".join(f"module.{name}." for name in place.module)
        for file, node in place.declaration.bearing_on(place.path):
            yield from (Call(name, f"{file}:{line}", route) for name, line in node.calls.items() if name in _STABLE)
            for name in node.references:
                waiting += [(it, (prefix + name, *route)) for it in _behind(source, place, name.split("."))]


def _behind(source: SourceFacts, place: _Place, names: list[str]) -> Iterator[_Place]:
    module, (kind, *path) = place.module, names
    if kind == "local" and path:
        yield _Place(module, source.declaration(module, f"local.{path[0]}"), tuple(path[1:]))
    elif kind == "var" and module:
        yield _Place(module[:-1], source.declaration(module[:-1], f"module.{module[-1]}"), tuple(path))
    elif kind == "each" and path[:1] == ["value"]:
        yield _Place(module, place.declaration, ("for_each",))
    elif kind == "module" and len(path) > 1:
        child = (*module, path[0])
        yield _Place(child, source.declaration(child, f"output.{path[1]}"), tuple(path[2:]))


def _naming_the_call(found: Diagnosis, source: SourceFacts) -> Diagnosis:
    unknown = has_unknown(found.after) or not (found.path or found.address.startswith("output."))
    calls = volatile_calls(source, found.address, parse_path(found.path))
    call = next((it for it in calls if (it.function != "plantimestamp") == unknown), None)
    if call is None:
        return found
    way = f" through {' -> '.join(call.route)}" if call.route else ""
    text = (
        f"{found.path or found.address} is set from {call.function}(){way}. "
        f"That call, at {call.location}, gives a new value on every plan."
    )
    fix = f"Replace {call.function}() at {call.location}: take the value from {_STABLE[call.function]}."
    return replace(
        found, explanation=(text,), remedies=[say("stabilise", fix)], route=(f"{call.function}()", *call.route)
    )


def _names(path: Path) -> tuple[str | int, ...]:
    return tuple(map(step_name, path))


def _or_empty(value: Value) -> Value:
    """A map that gains its first key may have been null."""
    plain = bare(value)
    return {} if plain is None else plain
