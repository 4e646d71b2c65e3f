"""JSON:API as the tools' client speaks it: documents, errors, and IDs that carry what they name."""

import base64
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta

from store.errors import BadRequestError, DriftlogError
from store.events.locking import LockedError
from store.web.replies import json_encoder
from store.web.routing import Route

A = TypeVar("A")
# The shape of these is the other program's, and not ours to type.
Node = dict[str, Any]
Text = Annotated[str, Meta(max_length=256, pattern=r"^[^\x00-\x1f\x7f]*\Z")]

BASE = "/v1/tfe"
MEDIA_TYPE = "application/vnd.api+json"
_HEADERS = {
    "Content-Type": MEDIA_TYPE,
    "TFP-API-Version": "2.6",
    "TFP-AppName": "driftlog",
    # Without it, the tool saves nothing until a long apply has ended.
    "x-terraform-snapshot-interval": "20",
}


class Sent(msgspec.Struct, Generic[A]):
    data: A


class Resource(msgspec.Struct, Generic[A]):
    attributes: A


@dataclass(frozen=True)
class CloudRoute(Route):
    async def serve(self, request: web.Request) -> web.StreamResponse:
        """The tool shows the user an error's detail, but only in this form."""
        try:
            return await super().serve(request)
        except DriftlogError as error:
            if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
            status = HTTPStatus.CONFLICT if isinstance(error, LockedError) else HTTPStatus(error.status)
            detail = str(error).encode(errors="replace").decode()
            return reply({"errors": [{"status": str(status.value), "title": status.phrase, "detail": detail}]}, status)


def reply(document: Node | None, status: int = HTTPStatus.OK) -> web.Response:
    if document is None:
        return web.Response(status=HTTPStatus.NO_CONTENT, headers=_HEADERS)
    return web.Response(body=json_encoder.encode(document), status=status, headers=_HEADERS)


def resource(kind: str, resource_id: str, attributes: Node) -> Node:
    return {"type": kind, "id": resource_id, "attributes": attributes}


def page(resources: list[Node], number: int = 1, pages: int = 1) -> Node:
    following = number + 1 if number < pages else None
    return {
        "data": resources,
        "meta": {"pagination": {"current-page": number, "next-page": following, "total-pages": pages}},
    }


def id_of(prefix: str, *parts: object) -> str:
    return f"{prefix}-" + base64.urlsafe_b64encode(" ".join(map(str, parts)).encode()).decode().rstrip("=")


def parts_of(prefix: str, resource_id: str, count: int = 1) -> list[str]:
    """An ID that cannot be read is a 400, because the tool takes a 404 for "no state"."""
    try:
        parts = base64.urlsafe_b64decode(resource_id.removeprefix(f"{prefix}-") + "==").decode().split(" ", count - 1)
    except ValueError:
        parts = []
    if len(parts) != count or not resource_id.startswith(f"{prefix}-"):
        raise BadRequestError(f"{resource_id[:100]!r} is not an ID that this daemon gave out")
    return parts
