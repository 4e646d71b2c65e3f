"""The routes, and the few answers by which the tool finds that this host keeps state and runs nothing."""

from aiohttp import web

from store.service.access import SCOPES, Scope
from store.web.cloud import states, workspaces
from store.web.cloud.jsonapi import BASE, CloudRoute, reply, resource
from store.web.context import ApiRequest
from store.web.replies import json_reply
from store.web.routing import Handler, Route


async def discover(call: ApiRequest) -> web.Response:
    return json_reply(dict.fromkeys(("tfe.v2", "tfe.v2.1", "tfe.v2.2", "state.v2"), f"{call.context.prefix}{BASE}/"))


async def ping(call: ApiRequest) -> web.Response:
    return reply(None)


async def entitlements(call: ApiRequest) -> web.Response:
    return reply({"data": resource("entitlement-sets", "org-driftlog", {"operations": False, "state-storage": True})})


async def account(call: ApiRequest) -> web.Response:
    """`terraform login` tries a pasted token here."""
    return reply({"data": resource("users", "user-driftlog", {"username": call.by.name})})


_READ: tuple[Scope, ...] = ("state:read",)
_WRITE: tuple[Scope, ...] = ("state:write",)
_OUTPUTS: tuple[Scope, ...] = ("outputs", "state:read")
_FIND = (*_OUTPUTS, *_WRITE)
_ORGANIZATION, _BY_ID = "organizations/{organization}", "workspaces/{id}"
_BY_NAME = f"{_ORGANIZATION}/workspaces/{{name}}"

_TABLE: list[tuple[str, str, tuple[Scope, ...] | None, Handler]] = [
    ("GET", "ping", None, ping),
    ("GET", "account/details", SCOPES, account),
    ("GET", f"{_ORGANIZATION}/entitlement-set", SCOPES, entitlements),
    ("GET", f"{_ORGANIZATION}/projects", _FIND, workspaces.list_projects),
    ("GET", f"{_ORGANIZATION}/workspaces", _FIND, workspaces.list_workspaces),
    ("POST", f"{_ORGANIZATION}/workspaces", _WRITE, workspaces.create_workspace),
    ("GET", _BY_NAME, _FIND, workspaces.read_workspace),
    ("DELETE", _BY_NAME, _WRITE, workspaces.delete_workspace),
    ("POST", f"{_BY_NAME}/actions/safe-delete", _WRITE, workspaces.delete_workspace),
    ("GET", _BY_ID, _FIND, workspaces.read_workspace),
    ("PATCH", _BY_ID, _WRITE, workspaces.read_workspace),
    ("POST", f"{_BY_ID}/relationships/tags", _WRITE, workspaces.add_tags),
    ("GET", f"{_BY_ID}/tag-bindings", _FIND, workspaces.read_tags),
    ("PATCH", f"{_BY_ID}/tag-bindings", _WRITE, workspaces.add_tags),
    ("POST", f"{_BY_ID}/actions/lock", _WRITE, workspaces.lock_workspace),
    ("POST", f"{_BY_ID}/actions/unlock", _WRITE, workspaces.unlock_workspace),
    ("POST", f"{_BY_ID}/actions/force-unlock", _WRITE, workspaces.force_unlock_workspace),
    ("GET", f"{_BY_ID}/current-state-version", _READ, states.current_version),
    ("GET", f"{_BY_ID}/current-state-version-outputs", _OUTPUTS, states.current_outputs),
    ("POST", f"{_BY_ID}/state-versions", _WRITE, states.create_version),
    ("GET", "state-versions/{id}", ("state:write", "state:read"), states.read_version),
    ("GET", "state-versions/{id}/download", _READ, states.download),
    ("GET", "state-version-outputs/{id}", _OUTPUTS, states.read_output),
    # The permit in the query stands in for a token.
    ("PUT", "uploads/state", None, states.upload_state),
    ("PUT", "uploads/json", None, states.discard_json_state),
]

# Another program defines these, so the OpenAPI document leaves them out.
CLOUD_ROUTES: list[Route] = [
    Route("GET", "/.well-known/terraform.json", None, "", discover),
    *(CloudRoute(method, f"{BASE}/{path}", scopes, "", handler) for method, path, scopes, handler in _TABLE),
]
