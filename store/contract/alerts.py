"""Webhooks, their deliveries, and the message that a standard webhook receives."""

from msgspec import Struct


class WebhookSecret(Struct, frozen=True, kw_only=True):
    """The messages of the webhook `id` are signed with `secret`, which is never shown again."""

    id: str
    secret: str


class WebhookSummary(Struct, frozen=True, kw_only=True):
    """A webhook is a destination for alerts. Its URL can hold a secret, so only the `host` is shown.

    It hears of the events that match a glob in `types` or `added_types`, on the stacks that match one in `stacks`.
    `added_types` became defaults after the webhook was made. An empty `causes` means findings of every cause.
    `in_file` is true if the daemon's TOML file defines it. `disabled` says why nothing is sent, or is null.
    """

    id: str
    name: str | None
    host: str | None
    format: str
    types: tuple[str, ...]
    added_types: tuple[str, ...] = ()
    stacks: tuple[str, ...]
    causes: tuple[str, ...]
    min_severity: str | None = None
    remind_seconds: float | None
    in_file: bool
    created: str
    disabled: str | None


class WebhookList(Struct, frozen=True, kw_only=True):
    """The webhooks are listed oldest first and on one page, so `next` is null."""

    webhooks: list[WebhookSummary]
    next: None = None


class WebhookDelivery(Struct, frozen=True, kw_only=True):
    """A delivery is one message to one webhook, and its `id` is sent in the header `webhook-id`.

    `status` is `pending`, `delivered`, `failed`, or `skipped` if nothing was left to say. `outcome` is how the last
    attempt ended. `stack` is null for a test message, and `next_attempt` is null unless the delivery is pending.
    """

    id: str
    type: str
    status: str
    attempts: int
    outcome: str | None
    webhook: str
    stack: str | None
    created: str
    next_attempt: str | None


class DeliveryList(Struct, frozen=True, kw_only=True):
    """Deliveries are listed newest first. Unless `next` is null, pass it as `after` to get older ones."""

    deliveries: list[WebhookDelivery]
    next: int | None = None
