"""One resource instance, from a state file or from `show -json`."""

from dataclasses import dataclass

import msgspec

from store.errors import UnreadableError
from store.terraform.marks import marked_at, marks_anything, masked_value, typed_resource
from store.terraform.schema import Schemas, Shape
from store.values.codec import parse_value
from store.values.model import Value, mark

# Marking a path copies what is around it.
MAX_SENSITIVE_PATHS = 20_000
_CTY_SCALARS = {"string": str, "number": object, "bool": bool}
_CTY_COLLECTIONS = ("list", "set", "map", "object", "tuple")


@dataclass(frozen=True, slots=True)
class Instance:
    address: str
    mode: str
    type: str
    provider: str
    value: Value
    dependencies: tuple[str, ...] = ()
    tainted: bool = False
    deposed: str = ""


class _Body(msgspec.Struct):
    attributes: msgspec.Raw = msgspec.Raw()
    attributes_flat: msgspec.Raw = msgspec.Raw()
    sensitive_attributes: msgspec.Raw = msgspec.Raw()
    dependencies: tuple[str, ...] | None = None
    status: str = ""
    # As `show -json` names them.
    values: msgspec.Raw = msgspec.Raw()
    sensitive_values: msgspec.Raw = msgspec.Raw()
    depends_on: tuple[str, ...] | None = None
    tainted: bool = False


class Identity(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What a state says of an instance outside the instance's own bytes."""

    address: str
    deposed: str
    mode: str
    type: str
    provider: str


_body = msgspec.json.Decoder(_Body)


def read_instance(who: Identity, raw: bytes, schemas: Schemas) -> Instance:
    try:
        body = _body.decode(raw)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UnreadableError(f"{who.address} cannot be read: {error}") from None
    shape = schemas.shape(who.provider, who.mode, who.type)
    value = masked_value(body.values, body.sensitive_values) if len(body.values) else _stored_value(body, shape)
    has_marks = bytes(body.sensitive_attributes) != b"[]" or marks_anything(body.sensitive_values)
    return Instance(
        who.address,
        who.mode,
        who.type,
        who.provider,
        typed_resource(value, schemas, (who.provider, who.mode, who.type), has_marks=has_marks),
        body.dependencies or body.depends_on or (),
        body.tainted or body.status == "tainted",
        who.deposed,
    )


def stored_value(raw: bytes) -> Value:
    """Return an instance's attributes with no marks but the state's own."""
    return _stored_value(_body.decode(raw), None)


def _stored_value(body: _Body, shape: Shape | None) -> Value:
    raw = bytes(body.attributes if len(body.attributes) else body.attributes_flat)
    value = _attributes(parse_value(raw), shape) if b'"value"' in raw else parse_value(raw)
    for path in _sensitive_paths(parse_value(body.sensitive_attributes)):
        value = marked_at(value, path)
    return value


def read_outputs(raw: bytes) -> dict[str, Value]:
    outputs = parse_value(raw)
    return {
        name: mark(output.get("value")) if output.get("sensitive") else output.get("value")
        for name, output in (outputs.items() if isinstance(outputs, dict) else ())
        if isinstance(output, dict)
    }


def _sensitive_paths(listed: Value) -> list[list[Value]]:
    """A path in a form that we do not know covers the whole instance, as do too many paths."""
    if not isinstance(listed, list) or len(listed) > MAX_SENSITIVE_PATHS:
        return [] if listed is None else [[]]
    return [[_step(step) for step in path] if isinstance(path, list) else [] for path in listed]


def _step(step: Value) -> Value:
    key = step.get("value") if isinstance(step, dict) else None
    return key.get("value") if isinstance(key, dict) else key


def _attributes(value: Value, shape: Shape | None) -> Value:
    if not isinstance(value, dict):
        return value
    return {name: _unwrapped(member, shape.child(name) if shape else None) for name, member in value.items()}


def _unwrapped(value: Value, shape: Shape | None) -> Value:
    """A state wraps a dynamic attribute with its type; a plan does not."""
    if isinstance(value, dict):
        if (shape is None or shape.kind == "dynamic") and _is_wrapper(value):
            return value["value"]
        return _attributes(value, shape)
    if isinstance(value, list):
        return [_unwrapped(member, shape.element if shape else None) for member in value]
    return value


def _is_wrapper(value: dict[str, Value]) -> bool:
    if len(value) != 2 or "value" not in value:
        return False
    cty_type, inner = value.get("type"), value["value"]
    if isinstance(cty_type, str):
        return cty_type in _CTY_SCALARS and (inner is None or isinstance(inner, _CTY_SCALARS[cty_type]))
    return isinstance(cty_type, list) and len(cty_type) >= 2 and cty_type[0] in _CTY_COLLECTIONS
