"""Who changed the daemon's own access and destinations. These events concern no one stack, and hold no secret."""

from typing import Literal

from store.events.types import Payload

WebhookChange = Literal["settings", "secret", "enabled", "disabled"]


class TokenCreated(Payload, frozen=True, kw_only=True):
    token_id: str
    name: str
    scopes: tuple[str, ...]
    stacks: tuple[str, ...]
    expires: str | None = None


class TokenRevoked(Payload, frozen=True, kw_only=True):
    token_id: str
    name: str


class WebhookEvent(Payload, frozen=True, kw_only=True):
    """The URL is left out, host and all, because a copy of the database must not give a destination away."""

    webhook: str


class WebhookCreated(WebhookEvent, frozen=True, kw_only=True):
    format: str
    stacks: tuple[str, ...]


class WebhookChanged(WebhookEvent, frozen=True, kw_only=True):
    change: WebhookChange


class WebhookDeleted(WebhookEvent, frozen=True, kw_only=True):
    pass


class KeyRotated(Payload, frozen=True, kw_only=True):
    pass


TYPES: dict[str, type[Payload]] = {
    "token.created": TokenCreated,
    "token.revoked": TokenRevoked,
    "webhook.created": WebhookCreated,
    "webhook.changed": WebhookChanged,
    "webhook.deleted": WebhookDeleted,
    "key.rotated": KeyRotated,
}
