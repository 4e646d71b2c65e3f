"""The OpenAPI document, against the specification and against what the server routes."""

import re

import pytest
from openapi_spec_validator import validate

pytestmark = pytest.mark.sqlite_only


def operations(daemon):
    paths = daemon.get("/openapi.json")["paths"]
    return {(name.removeprefix("x-").upper(), path): it for path, item in paths.items() for name, it in item.items()}


def test_it_is_valid(daemon):
    validate(daemon.get("/openapi.json"))


def test_each_operation_is_served_and_asks_for_a_token_as_it_says(daemon):
    stranger = daemon.client(None)
    for (method, path), operation in operations(daemon).items():
        status = stranger.request(method, re.sub(r"\{\w+\}", "x", path)).status_code
        assert status in ((401, 429) if operation["security"] else (200,)), (method, path)
