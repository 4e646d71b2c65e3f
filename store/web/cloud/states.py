"""Reading and writing a workspace's state versions, and reading its outputs."""

from decimal import Decimal
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta

from store.errors import BadRequestError, ConflictError, NotFoundError
from store.pipeline.uploads.client import LOOPBACK
from store.service.fields import Name, Number
from store.service.states import announced_writes, backend
from store.service.states.announced_writes import Permit
from store.service.states.outputs import outputs_state
from store.values.codec import parse_value
from store.values.model import Value
from store.web.cloud.jsonapi import BASE, Node, Resource, Sent, id_of, page, parts_of, reply, resource
from store.web.cloud.workspaces import stack_named
from store.web.context import ACTOR, STACK, ApiRequest
from store.web.parameters import from_json
from store.web.replies import large_reply
from store.web.routes.backend import refusal_kept

_ANNOUNCED = 0


class _NewVersion(msgspec.Struct):
    md5: Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{32}\Z")]
    serial: Number
    lineage: Name | None = None
    force: bool | None = None
    # Older releases send the state itself, in base64.
    state: bytes | None = None


def _version(call: ApiRequest, stack: str, position: int, serial: int, status: str = "finalized") -> Node:
    """A version that is only announced has no position yet, and is known by its serial."""
    version_id = id_of("sv", stack, position, serial)
    attributes: Node = {"serial": serial, "status": status, "resources-processed": True}
    if position:
        attributes["hosted-state-download-url"] = f"{_origin(call)}{BASE}/state-versions/{version_id}/download"
    return resource("state-versions", version_id, attributes)


def _version_named(call: ApiRequest) -> tuple[str, int, int]:
    stack, *numbers = parts_of("sv", call.request.match_info["id"], 3)
    if not all(it.isascii() and it.isdigit() and len(it) < 19 for it in numbers):
        raise BadRequestError("this is not the ID of a state version")
    return call.by.stack(stack), int(numbers[0]), int(numbers[1])


def _origin(call: ApiRequest) -> str:
    """Behind a proxy that ends TLS the request looks plain, but the tool has come by HTTPS."""
    is_plain = not call.request.secure and call.request.url.host in LOOPBACK
    own = f"{'http' if is_plain else 'https'}://{call.request.host}{call.context.prefix}"
    public = call.context.settings.public_url
    return public if public and not call.request.secure else own


async def current_version(call: ApiRequest) -> web.Response:
    async with refusal_kept(call, name := stack_named(call)):
        stack = await call.context.promptly(call.store.stack, name)
    if stack.state is None or not stack.backend:
        raise NotFoundError(f"{name} has no state here yet")
    return reply({"data": _version(call, name, stack.state.position, stack.state.serial or 0)})


async def read_version(call: ApiRequest) -> web.Response:
    name, position, serial = _version_named(call)
    position = position or await call.context.promptly(backend.position_of_serial, call.store, name, serial)
    return reply({"data": _version(call, name, position, serial, "finalized" if position else "pending")})


async def download(call: ApiRequest) -> web.StreamResponse:
    name, position, _ = _version_named(call)
    call.request[STACK] = name
    state = await call.context.promptly(backend.read_version, call.store, name, position)
    return await large_reply(call, state, {"Content-Type": "application/json"})


async def create_version(call: ApiRequest) -> web.Response:
    name = stack_named(call)

    def create(body: bytes) -> Node:
        new = from_json(body, Sent[Resource[_NewVersion]]).data.attributes
        permit = announced_writes.announce(
            call.store, call.by, name, new.md5, new.serial, new.lineage, forced=bool(new.force)
        )
        if new.state is not None:
            announced_writes.write(call.store, permit, new.state)
            return _version(call, name, _ANNOUNCED, new.serial)
        # The request log leaves a query out.
        url = f"{_origin(call)}{BASE}/uploads/{{}}?permit={announced_writes.sealed(call.store, permit)}"
        version = _version(call, name, _ANNOUNCED, new.serial, "pending")
        version["attributes"] |= {
            "hosted-state-upload-url": url.replace("{}", "state"),
            "hosted-json-state-upload-url": url.replace("{}", "json"),
        }
        return version

    async with refusal_kept(call, name), call.context.body_reader.upload(call.request) as body:
        return reply({"data": await call.writing(len(body), create, body)}, 201)


def _permit(call: ApiRequest) -> Permit:
    permit = announced_writes.opened(call.store, call.request.query.get("permit", ""))
    call.request[ACTOR] = permit.actor
    return permit


async def upload_state(call: ApiRequest) -> web.Response:
    permit = _permit(call)
    async with refusal_kept(call, permit.stack), call.context.body_reader.upload(call.request) as body:
        await call.writing(len(body), announced_writes.write, call.store, permit, body)
    return web.Response()


async def discard_json_state(call: ApiRequest) -> web.Response:
    """The tool also uploads the output of `show -json`, which holds nothing that the state does not."""
    _permit(call)
    await call.context.body_reader.discard(call.request)
    return web.Response()


async def current_outputs(call: ApiRequest) -> web.Response:
    name = stack_named(call)

    def listed() -> list[Node]:
        stack = call.store.stack(name)
        if stack.state is None or not stack.backend:
            return []
        if stack.state.form != "state" and call.by.has("state:read"):
            # An output with no type makes the tool read the state, which it alone can decrypt.
            return [resource("state-version-outputs", id_of("wsout", name, 0, ""), {"name": ""})]
        return list(_outputs(call, name, with_secrets=False).values())

    return reply(page(await call.context.promptly(listed)))


async def read_output(call: ApiRequest) -> web.Response:
    name, *_ = parts_of("wsout", output_id := call.request.match_info["id"], 3)
    call.request[STACK] = call.by.stack(name)
    outputs = await call.context.promptly(_outputs, call, name, with_secrets=True)
    if output_id not in outputs:
        raise ConflictError(f"the state of {name} has changed since its outputs were listed: ask again")
    return reply({"data": outputs[output_id]})


def _outputs(call: ApiRequest, stack: str, *, with_secrets: bool) -> dict[str, Node]:
    state, found = outputs_state(call.store, call.by, stack), {}
    for name, output in state.outputs.items():
        is_secret, output_id = output.sensitive is True, id_of("wsout", stack, state.serial, name)
        attributes: Node = {"name": name, "sensitive": is_secret}
        attributes["value"] = output.value if with_secrets or not is_secret else None
        # The tool would round such a number. With no type, it reads the state itself.
        if _fits_floats(parse_value(output.value)):
            attributes["detailed-type"] = output.type
        found[output_id] = resource("state-version-outputs", output_id, attributes)
    return found


def _fits_floats(value: Value) -> bool:
    if isinstance(value, dict | list):
        return all(map(_fits_floats, value.values() if isinstance(value, dict) else value))
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        return Decimal(repr(float(Decimal(value)))) == value
    return True
