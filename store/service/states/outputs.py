"""A stack's outputs alone, as a state that `terraform_remote_state` reads. Nothing here is redacted."""

import msgspec

from store.contract.states import OutputsState, RemoteOutput
from store.errors import ConflictError, NotFoundError
from store.events import types
from store.service.access import Principal
from store.service.store import Store, again_if_pruned
from store.service.stored.states import current_manifest
from store.values.codec import parse_value
from store.values.model import Value, is_number

_UNREADABLE = {"encrypted": "is encrypted by OpenTofu", "opaque": "is in a form that driftlog cannot read"}


class _Output(msgspec.Struct):
    value: msgspec.Raw = msgspec.Raw(b"null")
    type: msgspec.Raw = msgspec.Raw()
    sensitive: bool = False


@again_if_pruned
def outputs_state(store: Store, by: Principal, name: str) -> OutputsState:
    stack = store.stack(by.stack(name))
    if stack.state is None:
        raise NotFoundError(f"{name} has no state here yet")
    # Terraform takes a 404 for "no state", so these must be something else.
    if reason := _UNREADABLE.get(stack.state.form):
        raise ConflictError(
            f"the state of {name} {reason}, so its outputs cannot be served alone. Read the whole state"
        )
    piece = current_manifest(store, stack).outputs
    try:
        outputs = msgspec.json.decode(store.blobs.get(piece), type=dict[str, _Output]) if piece else {}
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise ConflictError(f"the outputs of {name} are in a form that driftlog cannot read") from None
    written = store.event(stack.state.position).data
    assert isinstance(written, types.StateVersion)
    return OutputsState(
        terraform_version=written.terraform_version,
        serial=stack.state.serial or 0,
        # A lineage of its own, so that `state push` refuses to put this over the real state.
        lineage=f"outputs-of-{stack.state.lineage or name}",
        outputs={key: _remote_output(output) for key, output in outputs.items()},
    )


def _remote_output(output: _Output) -> RemoteOutput:
    kind = output.type if len(output.type) else _implied_type(parse_value(output.value))
    return RemoteOutput(value=output.value, type=kind, sensitive=output.sensitive or msgspec.UNSET)


def _implied_type(value: Value) -> object:
    """Return the type that `jsondecode` would give the value. Older versions of `show -json` give no type."""
    if isinstance(value, dict):
        return ["object", {key: _implied_type(member) for key, member in value.items()}]
    if isinstance(value, list):
        return ["tuple", [_implied_type(member) for member in value]]
    if value is None:
        return "dynamic"
    return "number" if is_number(value) else "bool" if isinstance(value, bool) else "string"
