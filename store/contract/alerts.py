"""Webhooks, their deliveries, and the message that a standard webhook receives."""

from typing import NotRequired, TypedDict

from msgspec import UNSET, Struct, UnsetType

from store.contract.digest import Digest
from store.contract.findings import EventFinding, PlanOrigin


class WebhookSecret(Struct, frozen=True, kw_only=True):
    """The messages of the webhook `id` are signed with `secret`, which is never shown again."""

    id: str
    secret: str


class WebhookSummary(Struct, frozen=True, kw_only=True):
    """A webhook is a destination for alerts. Its URL can hold a secret, so only the `host` is shown.

    It hears of the events that match a glob in `types` or `added_types`, on the stacks that match one in `stacks`.
    `added_types` became defaults after the webhook was made. An empty `causes` means findings of every cause.
    `in_file` is true if the daemon's TOML file defines it. `disabled` says why nothing is sent, or is null.
    `digest` is the cron expression, in `timezone`, at whose times it is sent a digest.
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
    digest: str | None = None
    timezone: str = "UTC"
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
    attempt ended. `stack` is null for a test or a digest, and `next_attempt` is null unless the delivery is pending.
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


class WebhookFinding(EventFinding, frozen=True, kw_only=True):
    """A finding in a message has the fields of `EventFinding`, and a `link` to its page.

    In a message about drift it also has the history that `Finding` describes. `cut` is there, and true, if it was too
    large: its values are then shortened text, and it has no trail, route, remedies or evidence. A long patch is
    shortened too, and marked as `redacted`.
    """

    first_seen: str | UnsetType | None = UNSET
    last_seen: str | UnsetType | None = UNSET
    since: PlanOrigin | UnsetType = UNSET
    returns: int | UnsetType = UNSET
    open_since: str | UnsetType | None = UNSET
    opened_by: PlanOrigin | UnsetType = UNSET
    resolution: str | UnsetType | None = UNSET
    resolved_at: str | UnsetType | None = UNSET
    cut: bool | UnsetType = UNSET
    link: str


class WebhookApplyError(TypedDict):
    """An apply failed with this error. If `redacted` is true, the rest of it may quote a secret and was left out."""

    address: str | None
    message: str
    redacted: bool


class WebhookData(TypedDict):
    """A message has the fields of its event's data, as the feed shows them, and these as well.

    `stack` is null in a test, and `link` leads to the stack's page. `position` and `actor` are the event's.
    One plan makes one message: `findings` has those of the message's own type, and `changed` and `resolved` have the
    others. `severity` is that of the worst open one. `omitted` counts the items of all lists that did not fit.
    `apply.failed` lists its first `errors` and counts all in `error_count`. A `digest` has its `report`.
    Some other events have a field of their own by these names: there `errors` is a count, and `changed` a boolean.
    """

    stack: str | None
    link: str
    omitted: int
    position: NotRequired[int]
    actor: NotRequired[str | None]
    severity: NotRequired[str | None]
    findings: NotRequired[list[WebhookFinding]]
    changed: NotRequired[list[WebhookFinding] | bool]
    resolved: NotRequired[list[WebhookFinding]]
    errors: NotRequired[list[WebhookApplyError] | int]
    error_count: NotRequired[int]
    report: NotRequired[Digest]


class WebhookMessage(Struct, frozen=True, kw_only=True):
    """A webhook of the format `standard` receives this body, signed as Standard Webhooks describes.

    `type` is an event's type, `drift.reminder`, `digest` or `webhook.test`. `timestamp` is when that happened.
    """

    type: str
    timestamp: str
    data: WebhookData
