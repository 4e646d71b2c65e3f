"""The OpenAPI document, made from the same table and types that serve the requests."""

import re
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, TypeAlias

import msgspec

from store.contract.alerts import WebhookMessage
from store.contract.feed import Event
from store.contract.service import Problem
from store.service.overview.feed import event_data_types
from store.web.routing import Document, Route

# A part of the document. Its shape is OpenAPI's, and not ours to type.
Node: TypeAlias = dict[str, Any]

_STANDARD_METHODS = ("GET", "POST", "PUT", "DELETE")
_JSON = "application/json"


def template(route: Route) -> str:
    return re.sub(r"\{(\w+):[^}]*\}", r"{\1}", route.path)


def document(routes: Sequence[Route]) -> Node:
    events = event_data_types()
    named = (it for route in routes for it in (route.query, route.body, route.reply))
    shapes = [Problem, Event, WebhookMessage, *events.values()]
    shapes += [it for it in named if isinstance(it, type)]
    references, components = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
    reference = dict(zip(shapes, references, strict=True)).__getitem__

    def schema_of(shape: type) -> Node:
        schema: Node = components[reference(shape)["$ref"].rpartition("/")[2]]
        return schema

    # Conditions, and not a closed list, because a later release may add types.
    schema_of(Event)["allOf"] = [
        {"if": {"properties": {"type": {"const": name}}}, "then": {"properties": {"data": reference(data)}}}
        for name, data in events.items()
    ]
    paths: dict[str, Node] = {}
    for route in routes:
        # OpenAPI has no place for LOCK and UNLOCK but an extension.
        method = route.method.lower() if route.method in _STANDARD_METHODS else f"x-{route.method.lower()}"
        query = schema_of(route.query) if route.query else None
        paths.setdefault(template(route), {})[method] = _operation(route, query, reference)
    return {
        "openapi": "3.1.0",
        "info": {"title": "driftlog", "version": version("driftlog")},
        "paths": _portable(paths),
        "webhooks": {"alert": {"post": _alert(reference(WebhookMessage))}},
        "components": {
            "schemas": _portable(components),
            "securitySchemes": {scheme: {"type": "http", "scheme": scheme} for scheme in ("bearer", "basic")},
        },
    }


def _operation(route: Route, query: Node | None, reference: Callable[[type], Node]) -> Node:
    in_path = re.findall(r"\{(\w+)\}", template(route))
    parameters = [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in in_path]
    if query:
        parameters += [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
    refusal = {"application/problem+json": {"schema": reference(Problem)}}
    operation: Node = {
        "operationId": route.name or route.handler.__name__,
        "summary": route.summary,
        "parameters": parameters,
        "security": [{scheme: list(route.scopes)} for scheme in ("bearer", "basic")] if route.scopes else [],
        "responses": {
            str(route.status): _success(route.reply, reference),
            "default": {"description": "The request was refused, and `detail` names the cause.", "content": refusal},
        },
    }
    if isinstance(route.body, type):
        operation["requestBody"] = {"required": True, "content": {_JSON: {"schema": reference(route.body)}}}
    elif route.body:
        operation["requestBody"] = {"description": route.body, "content": {_JSON: {"schema": {}}}}
    return operation


def _success(reply: object, reference: Callable[[type], Node]) -> Node:
    if reply is None:
        return {"description": "It is done. The reply has no body."}
    if isinstance(reply, Document):
        return {"description": reply.description, "content": {reply.media_type: {}}}
    if not isinstance(reply, type):
        raise TypeError(f"a route must answer with a type from store.contract, and not with {reply}")
    return {"description": "It is done.", "content": {_JSON: {"schema": reference(reply)}}}


def _alert(message: Node) -> Node:
    return {
        "operationId": "receive_alert",
        "summary": "What a destination of the format `standard` is sent.",
        "requestBody": {"required": True, "content": {_JSON: {"schema": message}}},
        "responses": {"2XX": {"description": "The message is delivered, and is not sent again."}},
    }


def _portable(schema: Any) -> Any:
    """JSON Schema's patterns are ECMAScript's, which spell the end of the text `$`."""
    if isinstance(schema, dict):
        return {key: _portable(member) for key, member in schema.items()}
    if isinstance(schema, list):
        return [_portable(member) for member in schema]
    return schema.replace("\\Z", "$") if isinstance(schema, str) else schema
