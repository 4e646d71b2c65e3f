"""Events as the feed shows them."""

from typing import Any

from msgspec import Struct


class Event(Struct, frozen=True, kw_only=True):
    position: int
    id: str
    stack: str
    type: str
    version: int
    time: str
    actor: str | None = None
    data: dict[str, Any] = {}
