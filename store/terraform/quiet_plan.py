"""The JSON of a saved plan that found nothing, written from the file alone.

`show -json` starts every provider again, and so takes nearly as long as the plan. Most checks find no change, and no
drift but the `null` that a provider reads back as `{}`, and then the plan is the states that the file holds. The file's
format is the tool's own business, so any field that is not known here leaves the work to `show`. The result is
*abridged*: of the configuration it has only what marks secrets and names modules, and a variable that was left to its
default is not listed.
"""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec

from store.errors import DriftlogError
from store.terraform import hcl
from store.terraform.instance import Identity, read_outputs, stored_value
from store.terraform.lock_file import LOCK_FILE, locked_providers
from store.terraform.protobuf import Message
from store.terraform.state import OUTPUTS, split_state
from store.terraform.unmarked import writes_schema_marks
from store.text import decode_text
from store.values.equality import same
from store.values.model import Sensitive, Value, bare, unmarked

_FORMAT, _VARIABLES, _CHANGES, _OUTPUTS, _VERSION, _CHECKS, _TIME = 1, 2, 3, 4, 14, 19, 21
_BACKEND, _RELEVANT_ATTRIBUTES, _DRIFT, _FUNCTION_RESULTS, _COMPLETE = 13, 15, 18, 22, 26
_HARMLESS = {_FORMAT, _VARIABLES, _CHANGES, _OUTPUTS, _VERSION, _CHECKS, _TIME, _BACKEND, _RELEVANT_ATTRIBUTES}
_HARMLESS |= {_DRIFT, _FUNCTION_RESULTS, _COMPLETE}
# Of a resource's change: its provider, the change itself, private data, its address and the one that it had.
_CHANGE, _ADDRESS, _FORMER_ADDRESS = 9, 13, 14
_OF_A_RESOURCE = {8, _CHANGE, 10, _ADDRESS, _FORMER_ADDRESS}
# Of a change: values, their marks and identities. Its action is left out of the file when it is "no-op".
_OF_NO_WORK = {2, 3, 4, 7, 8}
_ACTION, _UPDATE = 1, 3
_BLANKS: tuple[Value, ...] = (None, "", [], {})
_PASSED = 1
_KNOWN_FORMAT = 3
_ENCODER = msgspec.json.Encoder(decimal_format="number")


class _DoubtError(Exception):
    pass


_DOUBTS = (_DoubtError, DriftlogError, LookupError, TypeError, ValueError, ArithmeticError, msgspec.MsgspecError)


class _Module(msgspec.Struct, rename="pascal"):
    key: str
    source: str = ""


def quiet_plan_json(members: Mapping[str, bytes]) -> bytes | None:
    """`members` are the files in the plan's zip. Return None unless it is certain that the plan found nothing."""
    try:
        return _ENCODER.encode(_document(members))
    except _DOUBTS:
        return None


def saved_variables(members: Mapping[str, bytes]) -> bytes | None:
    """Return the variables that a plan was given as a `.tfvars.json` file, or None if they cannot be read."""
    try:
        return _ENCODER.encode(_variables(Message(members["tfplan"])))
    except _DOUBTS:
        return None


def _document(members: Mapping[str, bytes]) -> dict[str, Any]:
    plan = Message(members["tfplan"])
    _require(plan.numbers <= _HARMLESS and plan.integers[_FORMAT] == _KNOWN_FORMAT)
    _require(writes_schema_marks(plan.text(_VERSION), raw_state=True))
    _require(all(check.integers.get(3) == _PASSED for check in plan.messages(_CHECKS)))
    _require(all(output.message(2).numbers <= _OF_NO_WORK for output in plan.messages(_OUTPUTS)))
    changes = plan.messages(_CHANGES)
    _require(all(_does_only(it, None) for it in changes))
    state = split_state(members["tfstate"])
    _require(state.form == "state" and not any(piece.who.deposed for piece in state.pieces))
    resources = [_resource(it.who, bytes(it.body)) for it in state.pieces if it.who != OUTPUTS]
    managed = [it for it in resources if it["mode"] == "managed"]
    _require({it["address"] for it in managed} == {it.text(_ADDRESS) for it in changes})
    outputs = next((read_outputs(bytes(it.body)) for it in state.pieces if it.who == OUTPUTS), {})
    return {
        "format_version": "1.2",
        "abridged": True,
        "terraform_version": plan.text(_VERSION),
        "timestamp": plan.text(_TIME) or None,
        "variables": {name: {"value": value} for name, value in _variables(plan).items()},
        "planned_values": {"root_module": {"resources": [{} for _ in managed[:1]]}},
        "resource_drift": _drift(plan.messages(_DRIFT), members, managed),
        "resource_changes": [_unchanged(it) for it in managed],
        "output_changes": {name: _no_op(unmarked(it), isinstance(it, Sensitive)) for name, it in outputs.items()},
        "prior_state": {"values": {"root_module": {"resources": resources}}},
        "configuration": _configuration(members, {it["provider_name"] for it in resources}),
    }


def _require(condition: bool) -> None:
    if not condition:
        raise _DoubtError


def _does_only(change: Message, action: int | None) -> bool:
    inner, has_moved = change.message(_CHANGE), change.text(_FORMER_ADDRESS) not in ("", change.text(_ADDRESS))
    is_known = change.numbers <= _OF_A_RESOURCE and inner.numbers - {_ACTION} <= _OF_NO_WORK
    return is_known and inner.integers.get(_ACTION) == action and not has_moved


def _drift(changes: list[Message], members: Mapping[str, bytes], managed: list[dict[str, Any]]) -> list[object]:
    """Any other drift may be a finding, whose explanation needs the whole configuration."""
    _require(all(_does_only(it, _UPDATE) for it in changes))
    pieces = split_state(members["tfstate-prev"]).pieces if changes else []
    _require(not any(piece.who.deposed for piece in pieces))
    stored, found = {it.who.address: it.body for it in pieces}, {it["address"]: it for it in managed}
    entries: list[object] = []
    for address in sorted(it.text(_ADDRESS) for it in changes):
        entry, before = _unchanged(found[address]), unmarked(stored_value(bytes(stored[address])))
        _require(_same_but_for_blanks(before, found[address]["values"]))
        entries.append(entry | {"change": entry["change"] | {"actions": ["update"], "before": before}})
    return entries


def _same_but_for_blanks(one: Value, other: Value) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same_but_for_blanks(it, other[name]) for name, it in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same_but_for_blanks, one, other))
    return same(one, other) or (one in _BLANKS and other in _BLANKS)


def _resource(who: Identity, body: bytes) -> dict[str, Any]:
    value = stored_value(body)
    names = {"address": who.address, "mode": who.mode, "type": who.type, "provider_name": who.provider}
    return names | {"values": unmarked(value), "sensitive_values": _mask(value)}


def _unchanged(resource: dict[str, Any]) -> dict[str, Any]:
    names = {name: resource[name] for name in ("address", "mode", "type", "provider_name")}
    return names | {"change": _no_op(resource["values"], resource["sensitive_values"])}


def _no_op(value: Value, mask: object) -> dict[str, Any]:
    return {"actions": ["no-op"], "before": value, "after": value, "before_sensitive": mask, "after_sensitive": mask}


def _mask(value: Value) -> object:
    if isinstance(value, dict):
        return {name: mask for name, member in value.items() if (mask := _mask(member))}
    if isinstance(value, list):
        masks = [_mask(member) for member in value]
        return masks if any(masks) else []
    return value is not bare(value)


def _variables(plan: Message) -> dict[str, object]:
    packed = {it.text(1): it.message(2).content(1) for it in plan.messages(_VARIABLES)}
    return {name: _typed("dynamic", msgspec.msgpack.decode(value)) for name, value in packed.items()}


def _typed(kind: Any, value: Any) -> object:
    """A value comes with its type, and a number that no float can hold comes as text."""
    if value is None:
        return None
    if kind == "dynamic":
        return _typed(msgspec.json.decode(value[0]), value[1])
    if isinstance(kind, str):
        _require(isinstance(value, str | int | float))
        return Decimal(str(value)) if kind == "number" else value
    if kind[0] in ("map", "object"):
        return {name: _typed(kind[1][name] if kind[0] == "object" else kind[1], it) for name, it in value.items()}
    return [_typed(kind[1][at] if kind[0] == "tuple" else kind[1], it) for at, it in enumerate(value)]


def _configuration(members: Mapping[str, bytes], providers: set[str]) -> dict[str, Any]:
    modules: dict[str, dict[str, Any]] = {"": {"variables": _root_variables(members), "module_calls": {}}}
    for module in sorted(
        msgspec.json.decode(members["tfconfig/modules.json"], type=list[_Module]), key=lambda it: it.key
    ):
        if module.key:
            parent, _, name = module.key.rpartition(".")
            modules[module.key] = {"module_calls": {}}
            modules[parent]["module_calls"][name] = {"source": module.source, "module": modules[module.key]}
    locked = [it.address for it in locked_providers(members.get(LOCK_FILE, b""))]
    named = {name: {"full_name": name} for name in sorted({*providers, *locked})}
    return {"provider_config": named, "root_module": modules[""]}


def _root_variables(members: Mapping[str, bytes]) -> dict[str, dict[str, bool]]:
    variables: dict[str, dict[str, bool]] = {}
    for name, content in members.items():
        if name.startswith("tfconfig/m-/") and b"sensitive" in content:
            _require(not name.endswith(".json"))
            for block in hcl.blocks(hcl.parse(decode_text(content).encode()), "variable"):
                if any(hcl.text(it.value) != "false" for it in hcl.attributes(block.body, "sensitive")):
                    variables[block.labels[0]] = {"sensitive": True}
    return variables
