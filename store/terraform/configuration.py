"""A plan's `configuration`: what an attribute is set from, followed through modules."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from store.errors import UnreadableError
from store.terraform.addresses import without_keys
from store.terraform.source import Node, SourceFacts
from store.values.codec import parse_value
from store.values.model import ABSENT, Value
from store.values.paths import Path, parse_path, render_path, step_name, value_at

_Node = dict[str, Any]
_Module = tuple[str, ...]
_MAX_ROUTE = 100  # Module inputs and outputs on the way to one attribute.
_NOT_RESOURCES = ("path", "terraform", "tofu", "self", "ephemeral")


@dataclass(frozen=True, slots=True)
class Reference:
    """A resource, named without instance keys. `route` lists what stands between, from the resource onwards."""

    resource: str
    key: Path = ()
    attribute: Path = ()
    route: tuple[str, ...] = ()
    # It comes from `depends_on`, and carries no value.
    ordering: bool = False


@dataclass
class Origin:
    """What the plan shows of an expression. Only the source's facts lead through locals and dynamic blocks."""

    written: bool = False
    # The expression is that of the path itself, not of an object around it.
    exact: bool = False
    constant: bool = True
    literal: Value = ABSENT
    references: list[Reference] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    # The routes that end at a local which cannot be followed.
    locals: list[tuple[str, ...]] = field(default_factory=list)
    followed: set[str] = field(default_factory=set)


class _Body(msgspec.Struct):
    """A module. Its resources stay unparsed until they are asked for, as few of a large stack's ever are."""

    resources: list[msgspec.Raw] = []
    outputs: msgspec.Raw = msgspec.Raw()
    module_calls: dict[str, "_Call"] = {}


class _Call(msgspec.Struct):
    module: _Body = msgspec.field(default_factory=_Body)
    expressions: msgspec.Raw = msgspec.Raw()
    count_expression: msgspec.Raw = msgspec.Raw()
    for_each_expression: msgspec.Raw = msgspec.Raw()
    depends_on: msgspec.Raw = msgspec.Raw()


class _Root(msgspec.Struct):
    root_module: _Body = msgspec.field(default_factory=_Body)


class _Named(msgspec.Struct, gc=False):
    address: str = ""


_read_name = msgspec.json.Decoder(_Named).decode
_CALL_ARGUMENTS = ("expressions", "count_expression", "for_each_expression", "depends_on")


class Configuration:
    def __init__(self, raw: msgspec.Raw, source: SourceFacts | None = None) -> None:
        self._source = source or SourceFacts({}, {})
        self._outputs: dict[_Module, _Node] = {}
        self._calls: dict[_Module, _Node] = {}
        self._resources: dict[str, tuple[_Module, msgspec.Raw]] = {}
        self._parsed: dict[str, tuple[_Module, _Node]] = {}
        self._origins: dict[tuple[str, Path | None], Origin] = {}
        self._exports: dict[tuple[str, Path], tuple[str, ...]] = {}
        # A shape that is not known here costs detail, not the findings.
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            self._index((), msgspec.json.decode(raw, type=_Root).root_module)

    def _index(self, module: _Module, body: _Body) -> None:
        self._outputs[module], prefix = _node(_parse(body.outputs)), _prefix(module)
        for resource in body.resources:
            self._resources[prefix + _read_name(resource).address] = (module, resource)
        for name, call in body.module_calls.items():
            self._calls[(*module, name)] = {it: _parse(raw) for it in _CALL_ARGUMENTS if (raw := getattr(call, it))}
            self._index((*module, name), call.module)

    def _resource(self, address: str) -> tuple[_Module, _Node]:
        if address not in self._parsed:
            module, raw = self._resources.get(address, ((), msgspec.Raw()))
            self._parsed[address] = module, _node(_parse(raw))
        return self._parsed[address]

    def declares(self, address: str) -> bool:
        return without_keys(address) in self._resources

    def origin(self, address: str, path: Path) -> Origin:
        """Of an attribute, or of `output.NAME`. The empty path stands for all of a resource's arguments."""
        key = (without_keys(address), path)
        if key not in self._origins:
            self._origins[key] = self._origin(*key)
        return self._origins[key]

    def _origin(self, address: str, path: Path) -> Origin:
        module, resource = self._resource(address)
        if address.startswith("output."):
            found = _members(_node(self._outputs.get(()), address[len("output.") :]), ("expression", *path))
        else:
            found = _members(_node(resource, "expressions"), path)
        origin, expressions = Origin(), list(found)
        for expression, rest in expressions:
            origin.written, origin.exact = True, origin.exact or not rest
            self._follow(expression, module, resource, (), origin)
        if hidden := self._source.dynamic_references(address, path):
            self._follow({"references": hidden}, module, resource, (), origin)
        if len(expressions) == 1 and "constant_value" in expressions[0][0]:
            origin.literal = value_at(expressions[0][0]["constant_value"], expressions[0][1])
        return origin

    def prerequisites(self, address: str) -> Origin:
        """`count`, `for_each`, `enabled` and `depends_on`, of the resource and of the modules around it."""
        key = (without_keys(address), None)
        if key not in self._origins:
            origin = self._origins[key] = Origin()
            for scope, block, conditions in self._enclosing(key[0]):
                for expression in conditions:
                    self._follow(expression, scope, {}, (), origin)
                for name in _strings(block.get("depends_on")):
                    origin.references += self._depended_on(_prefix(scope) + without_keys(name))
        return self._origins[key]

    def is_conditional(self, address: str) -> bool:
        """Whether a `count`, `for_each` or `enabled`, its own or a module's around it, decides that it exists."""
        return any(conditions for _, _, conditions in self._enclosing(without_keys(address)))

    def _enclosing(self, address: str) -> Iterator[tuple[_Module, _Node, list[_Node]]]:
        """A resource and the calls around it, each with its module and the expressions that decide its instances."""
        module, resource = self._resource(address)
        yield module, resource, _repetition(resource) + _enabled(self._source.at(address)[1])
        for called in (module[:depth] for depth in range(1, len(module) + 1)):
            call = self._calls[called]
            yield called[:-1], call, _repetition(call) + _enabled(self._source.call_of(called))

    def exports(self, resource: str, attribute: Path) -> tuple[str, ...]:
        """The module outputs that carry an attribute up to where a local can pick it up."""
        if (resource, attribute) not in self._exports:
            module = self._resource(resource)[0]
            routes = (self._export(module[:depth], resource, attribute) for depth in range(1, len(module) + 1))
            self._exports[resource, attribute] = next(filter(None, routes), ())
        return self._exports[resource, attribute]

    def _export(self, module: _Module, resource: str, attribute: Path) -> tuple[str, ...]:
        for name, output in self._outputs[module].items():
            origin = Origin()
            self._follow(_node(output, "expression"), module, {}, (f"{_prefix(module)}{name}",), origin)
            for reference in origin.references:
                if reference.resource == resource and reference.attribute[:1] in ((), attribute):
                    return reference.route
        return ()

    def _depended_on(self, name: str) -> list[Reference]:
        inside = [name] if name in self._resources else (it for it in self._resources if it.startswith(f"{name}."))
        return [Reference(resource, ordering=True) for resource in inside]

    def _follow(self, expression: _Node, module: _Module, block: _Node, route: tuple[str, ...], origin: Origin) -> None:
        origin.constant &= "constant_value" in expression
        for name in _longest(_strings(expression.get("references"))):
            steps, label = parse_path(name), _prefix(module) + name
            if len(steps) < 2 or label in origin.followed or len(route) > _MAX_ROUTE or steps[0] in _NOT_RESOURCES:
                continue
            origin.followed.add(label)
            if steps[0] == "local":
                if (behind := self._source.local_references(module, steps)) is None:
                    origin.locals.append((label, *route))
                else:
                    self._follow({"references": behind}, module, {}, (label, *route), origin)
            elif steps[0] == "var" and not module:
                origin.variables.append(str(step_name(steps[1])))
            elif steps[0] in ("each", "count"):
                for inner in _repetition(block):
                    self._follow(inner, module, {}, (label, *route), origin)
            elif steps[0] in ("var", "module"):
                for scope, around, inner in self._behind(steps, module):
                    self._follow(inner, scope, around, (label, *route), origin)
            else:
                origin.references.append(_reference(steps, module, route))

    def _behind(self, steps: Path, module: _Module) -> Iterator[tuple[_Module, _Node, _Node]]:
        name = str(step_name(steps[1]))
        if steps[0] == "var":
            if name in (arguments := _node(self._calls[module], "expressions")):
                yield module[:-1], self._calls[module], _node(arguments, name)
        elif steps[0] == "module":
            outputs = self._outputs.get((*module, name), {})
            named = next((step for step in steps[2:] if isinstance(step, str)), None)
            for output in [named] if named in outputs else outputs:
                yield (*module, name), {}, _node(outputs, output, "expression")


def _parse(raw: msgspec.Raw) -> Value:
    """An expression past the limits costs detail, not the findings."""
    try:
        return parse_value(raw)
    except UnreadableError:
        return None


def _reference(steps: Path, module: _Module, route: tuple[str, ...]) -> Reference:
    named = 3 if steps[0] == "data" else 2
    keyed = named + (len(steps) > named and not isinstance(steps[named], str))
    return Reference(_prefix(module) + render_path(steps[:named]), steps[named:keyed], steps[keyed:], route)


def _expressions(node: Any, path: Path) -> Iterator[tuple[_Node, Path]]:
    """The expressions that set a path, each with the steps that lie inside it. Blocks of one name count together."""
    if isinstance(node, list):
        for block in _nodes(node):
            inner = path[1:] if path and isinstance(path[0], int) else path
            yield from _members(block, inner) if block or inner else [({"constant_value": {}}, ())]
    elif isinstance(node, dict):
        if "constant_value" in node or _strings(node.get("references")) or not node:
            yield node, path
        else:
            yield from _members(node, path)


def _members(block: _Node, path: Path) -> Iterator[tuple[_Node, Path]]:
    for member in [block.get(str(step_name(path[0])))] if path else block.values():
        yield from _expressions(member, path[1:])


def _repetition(block: _Node) -> list[_Node]:
    return [_node(block, name) for name in ("count_expression", "for_each_expression") if name in block]


def _enabled(declaration: Node | None) -> list[_Node]:
    """OpenTofu 1.11 leaves `enabled` out of a plan's JSON, so only the source has it."""
    if declaration is None or (enabled := declaration.enabled) is None:
        return []
    is_constant = not (enabled.references or enabled.calls or enabled.partial)
    return [{"constant_value": None} if is_constant else {"references": enabled.references}]


def _longest(names: Sequence[str]) -> list[str]:
    """Each reference is followed by its own prefixes."""
    previous = ["", *names]
    return [name for name, last in zip(names, previous, strict=False) if not last.startswith((f"{name}.", f"{name}["))]


def _prefix(module: _Module) -> str:
    return "".join(f"module.{name}." for name in module)


def _node(node: Any, *names: str) -> _Node:
    for name in names:
        node = node.get(name) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def _nodes(listed: Any) -> list[_Node]:
    return [node for node in listed if isinstance(node, dict)] if isinstance(listed, list) else []


def _strings(listed: Any) -> list[str]:
    return [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
