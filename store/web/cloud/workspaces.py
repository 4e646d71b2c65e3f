"""Making, listing, tagging, locking and deleting workspaces."""

import math
import re
from collections.abc import Iterable

import msgspec
from aiohttp import web

from store.errors import BadRequestError
from store.events.stack import StackSummary
from store.service.states import workspaces
from store.service.states.workspaces import Selection
from store.web.cloud.jsonapi import Node, Resource, Sent, Text, id_of, page, parts_of, reply, resource
from store.web.context import STACK, ApiRequest
from store.web.parameters import from_json
from store.web.routes.backend import refusal_kept

PAGE_SIZE = 1000


class _Tag(msgspec.Struct):
    # A plain tag has a name, and a binding has a key and a value.
    name: Text = ""
    key: Text = ""
    value: Text = ""


class _Related(msgspec.Struct):
    id: str = ""


class _Relationships(msgspec.Struct, rename="kebab"):
    tags: Sent[list[Resource[_Tag]] | None] | None = None
    tag_bindings: Sent[list[Resource[_Tag]] | None] | None = None
    project: Sent[_Related | None] | None = None


class _Named(msgspec.Struct):
    name: Text


class _NewWorkspace(msgspec.Struct):
    attributes: _Named
    relationships: _Relationships = msgspec.field(default_factory=_Relationships)


def stack_named(call: ApiRequest) -> str:
    """The tool names a workspace by its ID, or by its organization and name."""
    given = call.request.match_info
    if "id" in given:
        name = call.by.stack(parts_of("ws", given["id"])[0])
    else:
        name = workspaces.stack_of(call.by, given["organization"], given["name"])
    call.request[STACK] = name
    return name


async def _read(call: ApiRequest) -> StackSummary:
    return workspaces.existing(await call.context.promptly(call.store.stack, stack_named(call)))


def _described(call: ApiRequest, stack: StackSummary) -> Node:
    may = call.by.has("state:write")
    rights = ("lock", "unlock", "force-unlock", "update", "destroy", "force-delete", "queue-run", "queue-apply")
    attributes = {
        "name": stack.name.partition("/")[2],
        "execution-mode": "local",
        "operations": False,
        # With any other, the tool refuses to run in a version of its own.
        "terraform-version": "latest",
        "locked": stack.lock is not None,
        "resource-count": stack.state.resources if stack.state and stack.backend else 0,
        "tag-names": sorted(stack.workspace.tags) if stack.workspace else [],
        "permissions": {f"can-{right}": may for right in rights},
    }
    return resource("workspaces", id_of("ws", stack.name), attributes)


async def read_workspace(call: ApiRequest) -> web.Response:
    """It also answers the tool's attempt to set the workspace's version, which stays `latest`."""
    return reply({"data": _described(call, await _read(call))})


async def list_workspaces(call: ApiRequest) -> web.Response:
    query = call.request.query
    tags = dict.fromkeys(filter(None, query.get("search[tags]", "").split(",")), "")
    for name, key in query.items():
        if found := re.fullmatch(r"(filter\[tagged\]\[\d+\])\[key\]", name):
            tags[key] = query.get(f"{found[1]}[value]", "")
    project = parts_of("prj", given)[0] if (given := query.get("filter[project][id]")) else None
    if not re.fullmatch(r"[1-9][0-9]{0,5}", number := query.get("page[number]", "1")):
        raise BadRequestError("page[number] counts from 1")
    organization = call.request.match_info["organization"]
    workspaces.check_organization(organization)
    wanted = Selection(query.get("search[name]", ""), tags, project)
    stacks = await call.context.promptly(workspaces.list_workspaces, call.store, call.by, organization, wanted)
    shown = [_described(call, it) for it in stacks[(int(number) - 1) * PAGE_SIZE :][:PAGE_SIZE]]
    return reply(page(shown, int(number), max(1, math.ceil(len(stacks) / PAGE_SIZE))))


async def create_workspace(call: ApiRequest) -> web.Response:
    new = from_json(await call.context.body_reader.small(call.request), Sent[_NewWorkspace]).data
    name = workspaces.stack_of(call.by, call.request.match_info["organization"], new.attributes.name)
    related = new.relationships
    tags = _tags(it for sent in (related.tags, related.tag_bindings) if sent for it in sent.data or ())
    project = parts_of("prj", related.project.data.id)[0] if related.project and related.project.data else None
    stack = await call.context.promptly(workspaces.configure, call.store, call.by, name, tags, project)
    return reply({"data": _described(call, stack)}, 201)


def _tags(sent: Iterable[Resource[_Tag]]) -> dict[str, str]:
    return {tag.key or tag.name: tag.value for tag in (it.attributes for it in sent) if tag.key or tag.name}


async def add_tags(call: ApiRequest) -> web.Response:
    name = (await _read(call)).name
    sent = from_json(await call.context.body_reader.small(call.request), Sent[list[Resource[_Tag]]]).data
    stack = await call.context.promptly(workspaces.configure, call.store, call.by, name, _tags(sent))
    return reply(_bindings(stack) if call.request.method == "PATCH" else None)


async def read_tags(call: ApiRequest) -> web.Response:
    return reply(_bindings(await _read(call)))


def _bindings(stack: StackSummary) -> Node:
    tags = stack.workspace.tags if stack.workspace else {}
    return page([resource("tag-bindings", id_of("tb", key), {"key": key, "value": it}) for key, it in tags.items()])


async def list_projects(call: ApiRequest) -> web.Response:
    """A project is only a name that workspaces share, so whichever is asked for exists."""
    names = filter(None, call.request.query.get("filter[names]", "").split(","))
    return reply(page([resource("projects", id_of("prj", name), {"name": name}) for name in names]))


async def delete_workspace(call: ApiRequest) -> web.Response:
    forced = call.request.method == "DELETE"
    await call.context.promptly(workspaces.delete, call.store, call.by, stack_named(call), forced=forced)
    return reply(None)


async def lock_workspace(call: ApiRequest) -> web.Response:
    body = from_json(await call.context.body_reader.small(call.request) or b"{}", dict[str, object])
    reason = body.get("reason")
    reason = "".join(filter(str.isprintable, reason))[:256] if isinstance(reason, str) else ""
    await call.context.promptly(workspaces.lock, call.store, call.by, stack_named(call), reason)
    return await read_workspace(call)


async def unlock_workspace(call: ApiRequest) -> web.Response:
    async with refusal_kept(call, name := stack_named(call)):
        await call.context.promptly(workspaces.unlock, call.store, call.by, name)
    return await read_workspace(call)


async def force_unlock_workspace(call: ApiRequest) -> web.Response:
    await call.context.promptly(workspaces.force_unlock, call.store, call.by, stack_named(call))
    return await read_workspace(call)
