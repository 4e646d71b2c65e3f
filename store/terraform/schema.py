"""`providers schema -json`: which attributes are sets, computed, sensitive or dynamic."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

from store.errors import UnreadableError
from store.terraform.files import Kind, decode, unwrapped
from store.terraform.unmarked import UnmarkedSecrets
from store.values.codec import MAX_DEPTH
from store.values.model import Sensitive, SetValue, Value, mark


@dataclass(frozen=True, slots=True)
class Shape:
    """An attribute's or a block's type, with its flags."""

    kind: Literal["scalar", "dynamic", "object", "list", "set", "map"]
    members: Mapping[str, "Shape"] = field(default_factory=dict)
    element: "Shape | None" = None
    computed: bool = False
    configurable: bool = True
    sensitive: bool = False
    write_only: bool = False
    # It is written with `=` only. The older provider SDK takes blocks for any list of objects.
    nested_attribute: bool = False

    @property
    def takes_blocks(self) -> bool:
        return not self.nested_attribute and self.kind != "dynamic"

    @property
    def computed_only(self) -> bool:
        return self.computed and not self.configurable

    def child(self, step: str | int) -> "Shape | None":
        return self.members.get(str(step)) if self.kind == "object" else self.element

    def holds_sensitive(self) -> bool:
        inner = [self.element] if self.element else self.members.values()
        return self.sensitive or any(shape.holds_sensitive() for shape in inner)


class _Attribute(msgspec.Struct, omit_defaults=True):
    type: Any = None
    nested_type: "_Block | None" = None
    required: bool = False
    optional: bool = False
    computed: bool = False
    sensitive: bool = False
    write_only: bool = False


class _Block(msgspec.Struct, omit_defaults=True):
    """A resource's schema, a nested block, a block's body and a nested type differ only in the fields they use."""

    nesting_mode: str = "single"
    attributes: dict[str, _Attribute] = {}
    block_types: dict[str, "_Block"] = {}
    block: "_Block | None" = None


class _Provider(msgspec.Struct):
    resource_schemas: dict[str, _Block] = {}
    data_source_schemas: dict[str, _Block] = {}


class _File(msgspec.Struct):
    format_version: str = ""
    provider_schemas: dict[str, _Provider] = {}


def read_schemas(body: bytes) -> dict[str, bytes]:
    """Each provider's schema without its prose, in the form that `ProviderSchema` opens."""
    file = decode(unwrapped(body), _File, Kind.SCHEMA, lambda file: bool(file.format_version and file.provider_schemas))
    compact = {}
    for name, provider in file.provider_schemas.items():
        blocks = provider.resource_schemas | {f"data.{key}": it for key, it in provider.data_source_schemas.items()}
        try:
            too_deep = any(_is_too_deep(_block_shape(block)) for block in blocks.values())
            compact[name] = msgspec.json.encode(blocks, order="deterministic")
        except RecursionError:
            too_deep = True
        if too_deep:
            raise UnreadableError(f"the schema of {name} is nested too deeply: the limit is {MAX_DEPTH} levels")
    return compact


def _is_too_deep(shape: Shape) -> bool:
    level = [shape]
    for _ in range(MAX_DEPTH + 1):
        level = [inner for it in level for inner in ([it.element] if it.element else it.members.values())]
        if not level:
            return False
    return True


class ProviderSchema:
    """A stack uses a few of a provider's thousand types, so each is parsed on first use."""

    def __init__(self, compact: bytes) -> None:
        self._blocks = msgspec.json.decode(compact, type=dict[str, msgspec.Raw])
        self._shapes: dict[str, Shape] = {}

    def shape(self, mode: str, resource_type: str) -> Shape | None:
        key = _type_key(mode, resource_type)
        if key not in self._shapes and key in self._blocks:
            self._shapes[key] = _block_shape(msgspec.json.decode(self._blocks[key], type=_Block))
        return self._shapes.get(key)

    def type_names(self) -> list[str]:
        return list(self._blocks)


class Schemas:
    """The schemas that a stack has, which may be none."""

    def __init__(
        self, providers: Mapping[str, ProviderSchema] | None = None, unmarked: UnmarkedSecrets | None = None
    ) -> None:
        self.providers, self.unmarked = dict(providers or {}), unmarked
        self._sensitive: dict[tuple[str, str, str], bool] = {}
        self._shapes: dict[tuple[str, str, str], Shape | None] = {}
        # A plan repeats each value several times. These were read under these schemas, by all that they were read from.
        self.values: dict[tuple[object, ...], Value] = {}
        self.bytes_kept = 0

    @classmethod
    def read(cls, body: bytes) -> "Schemas":
        return cls({name: ProviderSchema(compact) for name, compact in read_schemas(body).items()})

    def shape(self, provider: str, mode: str, resource_type: str) -> Shape | None:
        key = (provider, mode, resource_type)
        if key not in self._shapes:
            self._shapes[key] = self._find_shape(*key)
        return self._shapes[key]

    def _find_shape(self, provider: str, mode: str, resource_type: str) -> Shape | None:
        if provider in self.providers:
            return self.providers[provider].shape(mode, resource_type)
        # The two tools have a registry each, and old plans name a provider by its type and alias.
        short = short_name(provider)
        namesakes = (schema for name, schema in self.providers.items() if name.rsplit("/", 1)[-1] == short)
        return next((schema.shape(mode, resource_type) for schema in namesakes), None)

    def guessing(self, guess: bool) -> "Schemas":
        if self.unmarked is None or self.unmarked.guess == guess:
            return self
        return Schemas(self.providers, replace(self.unmarked, guess=guess))

    def start_guessing(self) -> None:
        """For a reader that learns only from a file that its marks cannot be trusted."""
        self.unmarked, self._sensitive, self.values = self.guessing(True).unmarked, {}, {}

    def is_exact(self, provider: str, mode: str, resource_type: str) -> bool:
        """Whether a schema alone says what is sensitive in the type."""
        doubted = self.unmarked and self.unmarked.doubted and short_name(provider) in self.unmarked.doubted
        return not doubted and self.shape(provider, mode, resource_type) is not None

    def with_unmarked_secrets(self, value: Value, provider: str, mode: str, resource_type: str) -> Value:
        """Mark what is listed as sensitive, or guessed to be."""
        if self.unmarked is None or not self.holds_sensitive(provider, mode, resource_type):
            return value
        has_schema = self.is_exact(provider, mode, resource_type)
        return self.unmarked.marked(value, _type_key(mode, resource_type), has_schema=has_schema)

    def holds_sensitive(self, provider: str, mode: str, resource_type: str) -> bool:
        key = (provider, mode, resource_type)
        if key not in self._sensitive:
            shape = self.shape(*key)
            exact, unmarked = self.is_exact(*key), self.unmarked
            listed = unmarked and unmarked.paths(_type_key(mode, resource_type), has_schema=exact)
            guessed = unmarked and unmarked.guess and not exact
            self._sensitive[key] = bool(listed or guessed or (shape and shape.holds_sensitive()))
        return self._sensitive[key]


def short_name(provider: str) -> str:
    return provider.rsplit("/", 1)[-1].partition(".")[0]


def _type_key(mode: str, resource_type: str) -> str:
    return f"data.{resource_type}" if mode == "data" else resource_type


def conform(value: Value, shape: Shape | None) -> Value:
    """The value with its sets known as sets, and marks where the schema has them."""
    if shape is None or value is None or (isinstance(value, str) and not shape.sensitive):
        return value
    if isinstance(value, Sensitive):
        return mark(conform(value.value, shape))
    if isinstance(value, dict):
        value = {key: conform(member, shape.child(key)) for key, member in value.items()}
    elif isinstance(value, list):
        members = [conform(member, shape.element) for member in value]
        value = SetValue(members) if shape.kind == "set" else members
    return mark(value) if shape.sensitive else value


def _block_shape(block: _Block) -> Shape:
    body = block.block or block
    members = {name: _attribute_shape(attribute) for name, attribute in body.attributes.items()}
    members |= {name: _block_shape(nested) for name, nested in body.block_types.items()}
    return _collection(block.nesting_mode, Shape("object", members))


def _attribute_shape(attribute: _Attribute) -> Shape:
    return replace(
        _block_shape(attribute.nested_type) if attribute.nested_type else _type_shape(attribute.type),
        computed=attribute.computed,
        configurable=attribute.required or attribute.optional,
        sensitive=attribute.sensitive,
        write_only=attribute.write_only,
        nested_attribute=attribute.nested_type is not None,
    )


def _type_shape(cty_type: Any) -> Shape:
    match cty_type:
        case "dynamic":
            return Shape("dynamic")
        case ["object", dict(members), *_]:
            return Shape("object", {name: _type_shape(member) for name, member in members.items()})
        case ["list" | "set" | "map" as kind, element]:
            return _collection(kind, _type_shape(element))
        case ["tuple", _]:
            return Shape("list")
    return Shape("scalar")


def _collection(kind: str, element: Shape) -> Shape:
    if kind == "list":
        return Shape("list", element=element)
    if kind == "set":
        return Shape("set", element=element)
    return Shape("map", element=element) if kind == "map" else element
