"""What the source adds to a finding: where it is written, which call makes it volatile, and whether it is ignored."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from store.drift.findings import Diagnosis
from store.drift.remedies import ProposedRemedy, say, unworded
from store.drift.upstream.downloads import EDITS, CallSite, through_call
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
class FunctionCall:
    function: str
    location: str
    # The locals, inputs and outputs between the call and the attribute.
    route: tuple[str, ...]
    # The user's call of the downloaded module that makes this call, if one does.
    download: CallSite | None = None


@dataclass(frozen=True)
class _SourcePosition:
    module: ModulePath
    declaration: Node | None
    path: Path


def with_source(found: list[Diagnosis], source: SourceFacts | None) -> list[Diagnosis]:
    if source is None:
        return found
    return [_with_source(it, source) for it in found]


def _with_source(found: Diagnosis, source: SourceFacts) -> Diagnosis:
    path = parse_path(found.path)
    site = call_site(source, found.address, path)
    found = replace(found, location=site.location if site else source.location(found.address, path))
    named = _naming_the_call(found, source) if found.cause == "volatile-value" else None
    return named or replace(found, remedies=list(_outside_downloads(found, source)))


def _outside_downloads(found: Diagnosis, source: SourceFacts) -> Iterator[ProposedRemedy]:
    """Yield the remedies, with each edit of a downloaded module turned into what its caller can do."""
    introduced: set[str] = set()
    for remedy in found.remedies:
        if not isinstance(remedy.address, str):
            yield remedy  # Another stack's source is not in sight.
            continue
        address, path = remedy.address or found.address, remedy.path or ("" if remedy.address else found.path)
        site = call_site(source, address, parse_path(path)) if remedy.action in EDITS else None
        if site is None:
            yield remedy
            continue
        if remedy.note or not remedy.note_only:
            yield through_call(replace(remedy, address=address, path=path), site, is_first=address not in introduced)
            introduced.add(address)
        if remedy.action in ("set", "unset"):
            # `driftlog fix` follows the value back to the call's input, and a plan shows whether that was right.
            yield unworded(remedy)


def is_ignored(found: Diagnosis, source: SourceFacts | None) -> bool:
    """Tell whether `ignore_changes` covers all that changed. It never covers the loss of the object."""
    ignored = [_names(path) for path in source.ignored(found.address)] if source and found.path else []
    if not ignored:
        return False
    inside = [it.path for it in diff(_or_empty(found.before), _or_empty(found.after))] or [()]
    changed = (_names(parse_path(found.path) + path) for path in inside)
    return all(any(path[: len(prefix)] == prefix for prefix in ignored) for path in changed)


def volatile_calls(source: SourceFacts | None, address: str, path: Path) -> Iterator[FunctionCall]:
    """Yield the calls such as `timestamp()` that an attribute is made from, nearest first."""
    if source is None:
        return
    for module, file, node, route in _feeding(source, address, path):
        for name, line in node.calls.items():
            if name in _STABLE:
                download = source.download_around(module)
                yield FunctionCall(
                    name, f"{file}:{line}", route, _call_site(source, download, []) if download else None
                )


def call_site(source: SourceFacts, address: str, path: Path) -> CallSite | None:
    """Return the user's call of the downloaded module that holds a resource, with the inputs that feed the path."""
    if not (download := source.download_around(source.at(address)[0])):
        return None
    feeding = _feeding(source, address, path, within=download) if path else ()
    names = (name.split(".") for module, _, node, _ in feeding if module == download for name in node.references)
    return _call_site(source, download, [name[1] for name in names if name[0] == "var" and name[1:]])


def _call_site(source: SourceFacts, download: ModulePath, inputs: list[str]) -> CallSite:
    call = source.call_of(download)
    given = call.members if call else {}
    inputs = sorted(dict.fromkeys(inputs), key=lambda name: name not in given)
    return CallSite(_prefix(download)[:-1], call.location(tuple(inputs[:1])) if call else None, tuple(inputs))


def _feeding(
    source: SourceFacts, address: str, path: Path, within: ModulePath = ()
) -> Iterator[tuple[ModulePath, str, Node, tuple[str, ...]]]:
    """Yield the expressions that an attribute is made from, nearest first, each with its module, file and route.

    The search ends at resources, which keep their values, and does not leave the module `within`.
    """
    waiting: deque[tuple[_SourcePosition, tuple[str, ...]]] = deque([(_SourcePosition(*source.at(address), path), ())])
    seen: set[tuple[int, ModulePath, Path]] = set()
    while waiting:
        place, route = waiting.popleft()
        key = (id(place.declaration), place.module, place.path)
        if place.declaration is None or key in seen or len(place.module) < len(within):
            continue
        seen.add(key)
        for file, node in place.declaration.bearing_on(place.path):
            yield place.module, file, node, route
            for name in node.references:
                step = _prefix(place.module) + name
                waiting += [(it, (step, *route)) for it in _behind(source, place, name.split("."))]


def _prefix(module: ModulePath) -> str:
    return "".join(f"module.{name}." for name in module)


def _behind(source: SourceFacts, place: _SourcePosition, names: list[str]) -> Iterator[_SourcePosition]:
    module, (kind, *path) = place.module, names
    if kind == "local" and path:
        yield _SourcePosition(module, source.declaration(module, f"local.{path[0]}"), tuple(path[1:]))
    elif kind == "var" and module:
        yield _SourcePosition(module[:-1], source.call_of(module), tuple(path))
    elif kind == "each" and path[:1] == ["value"]:
        yield _SourcePosition(module, place.declaration, ("for_each",))
    elif kind == "module" and len(path) > 1:
        child = (*module, path[0])
        yield _SourcePosition(child, source.declaration(child, f"output.{path[1]}"), tuple(path[2:]))


def _naming_the_call(found: Diagnosis, source: SourceFacts) -> Diagnosis | None:
    unknown = has_unknown(found.after) or not (found.path or found.address.startswith("output."))
    calls = volatile_calls(source, found.address, parse_path(found.path))
    call = next((it for it in calls if (it.function != "plantimestamp") == unknown), None)
    if call is None:
        return None
    way = f" through {' -> '.join(call.route)}" if call.route else ""
    where = f"in the downloaded module that {call.download} calls" if call.download else f"at {call.location}"
    text = (
        f"{found.path or found.address} is set from {call.function}(){way}. "
        f"That call, {where}, gives a new value on every plan."
    )
    stable = f"take the value from {_STABLE[call.function]}."
    note = (f"Replace {call.function}() at {call.location}: {stable}",)
    remedy = next((it for it in found.remedies if it.action == "stabilise"), ProposedRemedy("stabilise"))
    remedies = [replace(remedy, note=note), *(it for it in found.remedies if it.action == "ignore" and not it.note)]
    if call.download:
        site = call_site(source, found.address, parse_path(found.path))
        inputs = f"See whether {site.named_inputs} can give it a fixed value. If not, " if site and site.inputs else ""
        ask = f"{'ask' if inputs else 'Ask'} the module's author, or use a copy of your own, to {stable}"
        remedies = [say("manual", f"{call.function}() is in a downloaded module, which you cannot edit. {inputs}{ask}")]
    return replace(found, explanation=(text,), remedies=remedies, route=(f"{call.function}()", *call.route))


def _names(path: Path) -> tuple[str | int, ...]:
    return tuple(map(step_name, path))


def _or_empty(value: Value) -> Value:
    """Treat null as an empty map, because a map that gains its first key may have been null."""
    plain = bare(value)
    return {} if plain is None else plain
