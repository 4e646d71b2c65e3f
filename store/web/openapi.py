"""The OpenAPI document, made from the same table and types that serve the requests."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from store.service.fields import Json
from store.web.routing import Route

_STANDARD_METHODS = ("GET", "POST", "PUT", "DELETE")
_PROBLEM = {
    "type": "object",
    "required": ["title", "status", "detail"],
    "properties": {"title": {"type": "string"}, "status": {"type": "integer"}, "detail": {"type": "string"}},
}


def template(route: Route) -> str:
    return re.sub(r"\{(\w+):[^}]*\}", r"{\1}", route.path)


def document(routes: Sequence[Route]) -> Json:
    shapes = [shape for route in routes for shape in (route.query, route.body) if isinstance(shape, type)]
    _, components = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
    paths: dict[str, Json] = {}
    for route in routes:
        # OpenAPI has no place for LOCK and UNLOCK but an extension.
        method = route.method.lower() if route.method in _STANDARD_METHODS else f"x-{route.method.lower()}"
        paths.setdefault(template(route), {})[method] = _operation(route, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "driftlog", "version": version("driftlog")},
        "paths": _portable(paths),
        "components": {
            "schemas": _portable(components) | {"Problem": _PROBLEM},
            "securitySchemes": {scheme: {"type": "http", "scheme": scheme} for scheme in ("bearer", "basic")},
        },
    }


def _operation(route: Route, components: Json) -> Json:
    in_path = re.findall(r"\{(\w+)\}", template(route))
    parameters = [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in in_path]
    if route.query:
        query = components[route.query.__name__]
        parameters += [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
    refusal = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    operation: Json = {
        "summary": route.summary,
        "parameters": parameters,
        "security": [{scheme: list(route.scopes)} for scheme in ("bearer", "basic")] if route.scopes else [],
        "responses": {
            str(route.status): {"description": "Done."},
            "default": {"description": "Refused, with the cause.", "content": refusal},
        },
    }
    if isinstance(route.body, type):
        schema = {"$ref": f"#/components/schemas/{route.body.__name__}"}
        operation["requestBody"] = {"required": True, "content": {"application/json": {"schema": schema}}}
    elif route.body:
        operation["requestBody"] = {"description": route.body, "content": {"application/json": {"schema": {}}}}
    return operation


def _portable(schema: Any) -> Any:
    """JSON Schema's patterns are ECMAScript's, which spell the end of the text `$`."""
    if isinstance(schema, dict):
        return {key: _portable(member) for key, member in schema.items()}
    if isinstance(schema, list):
        return [_portable(member) for member in schema]
    return schema.replace("\\Z", "$") if isinstance(schema, str) else schema
