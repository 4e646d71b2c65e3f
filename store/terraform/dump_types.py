"""A dump names no type and marks no secret. Both are recovered from its attribute names."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec

from store.terraform.dumps import Dump, typed
from store.terraform.schema import ProviderSchema, Shape, read_schemas
from store.values.model import Value, mark

# `result` is where the random provider puts a password.
_SECRET_NAME = re.compile(
    r"pass(word|wd|phrase)|secret|token|credential|private|sensitive|authorization|bcrypt|connection_?string"
    r"|kube_?config|user_?data|api_?key|(^|[_-])(key|pwd|pass|dsn|wo)$|^result$",
    re.IGNORECASE,
)
_PROVIDER_CONFIGURATION = ("Configure", "ConfigureProvider", "PrepareProviderConfig", "ValidateProviderConfig")


@dataclass(frozen=True)
class ResourceType:
    name: str
    cty_type: Any
    schema: ProviderSchema

    @property
    def shape(self) -> Shape | None:
        return self.schema.shape("managed", self.name)


class TypeIndex:
    """Every object on the wire has all of its type's attributes, null or not."""

    def __init__(self, schema_file: bytes | None = None) -> None:
        self._types: dict[tuple[bool, frozenset[str]], list[ResourceType]] = defaultdict(list)
        for compact in read_schemas(schema_file).values() if schema_file is not None else ():
            schema = ProviderSchema(compact)
            for name, block in msgspec.json.decode(compact).items():
                cty_type = _object_type(block)
                self._types[name.startswith("data."), frozenset(cty_type[1])].append(
                    ResourceType(name, cty_type, schema)
                )

    def types_of(self, dump: Dump) -> list[ResourceType]:
        if not isinstance(dump.value, dict) or is_withheld(dump):
            return []
        return self._types.get(("Data" in dump.name.rpc, frozenset(dump.value)), [])

    def restored(self, dump: Dump) -> Dump:
        """With sets, numbers and marks. Where several types fit, what is secret in any of them is marked."""
        types, value = self.types_of(dump), dump.value
        if "Ephemeral" in dump.name.rpc and dump.name.response:
            return Dump(dump.name, mark(value))
        if types and all(it.cty_type == types[0].cty_type for it in types):
            value = typed(value, types[0].cty_type)
        for shape in [it.shape for it in types] or [None]:
            value = _marked(value, shape)
        return Dump(dump.name, value)


def is_withheld(dump: Dump) -> bool:
    """Provider configuration, ephemeral resources and function calls, any part of which may be secret."""
    rpc = dump.name.rpc
    return rpc in _PROVIDER_CONFIGURATION or "Ephemeral" in rpc or rpc == "CallFunction"


def _marked(value: Value, shape: Shape | None) -> Value:
    if shape and (shape.sensitive or shape.write_only):
        return mark(value)
    if isinstance(value, list):
        return type(value)(_marked(member, shape.element if shape else None) for member in value)
    if not isinstance(value, dict):
        return value
    declared = shape is not None and shape.kind == "object"
    return {
        name: mark(member)
        if not declared and _SECRET_NAME.search(name) and not isinstance(member, bool)
        else _marked(member, shape.child(name) if shape else None)
        for name, member in value.items()
    }


def _object_type(block: dict[str, Any]) -> list[Any]:
    body = block.get("block") or block
    members = {
        name: _nested_type(attribute["nested_type"]) if "nested_type" in attribute else attribute.get("type")
        for name, attribute in body.get("attributes", {}).items()
    }
    return ["object", members | {name: _nested_type(it) for name, it in body.get("block_types", {}).items()}]


def _nested_type(block: dict[str, Any]) -> list[Any]:
    mode = block.get("nesting_mode")
    return [mode, _object_type(block)] if mode in ("list", "set", "map") else _object_type(block)
