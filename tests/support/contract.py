"""Holding real replies to the daemon's own OpenAPI document."""

import re

from jsonschema import Draft202012Validator


class Contract:
    """It is stricter than the document: a field that the document does not name is a fault."""

    def __init__(self, daemon):
        self.document = daemon.get("/openapi.json")
        schemas = self.document["components"]["schemas"]
        closed = {name: {"additionalProperties": False} | it for name, it in schemas.items()}
        closed["WebhookData"] = schemas["WebhookData"]  # It also holds the fields of its event.
        self._validator = Draft202012Validator({"components": {"schemas": closed}})

    def operation(self, method, path):
        for template, item in self.document["paths"].items():
            pattern = template.replace("{stack}", ".+").replace("{id}", "[^/]+")
            if re.fullmatch(pattern, path) and (found := item.get(method.lower()) or item.get(f"x-{method.lower()}")):
                return found
        raise AssertionError(f"the document has no {method} {path}")

    def check_reply(self, reply):
        responses = self.operation(reply.request.method, reply.request.url.path)["responses"]
        described = responses[str(reply.status_code) if reply.is_success else "default"]
        if "content" not in described:
            assert not reply.content, reply.request
        elif schema := described["content"][reply.headers["Content-Type"].partition(";")[0]].get("schema"):
            self.check(schema, reply.json())

    def check_alert(self, message):
        body = self.document["webhooks"]["alert"]["post"]["requestBody"]
        self.check(body["content"]["application/json"]["schema"], message)

    def check(self, schema, value):
        validator = self._validator.evolve(schema=self._validator.schema | schema)
        assert [f"{it.json_path}: {it.message[:300]}" for it in validator.iter_errors(value)] == []
