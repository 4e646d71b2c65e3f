"""A destination and a queued message, as every part of this package sees them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from store.drift.causes import Cause
from store.drift.severity_levels import Severity
from store.events import conditions
from store.service.clock import now_micros
from store.service.fields import Globs, Line, Name, Request
from store.settings import Seconds, WebhookFormat

DRIFT_TYPES = ("drift.detected", "drift.changed", "drift.resolved")
DETECTED, CHANGED, RESOLVED = DRIFT_TYPES
# A destination gets these only if it asks for them.
FIX_TYPES = ("fix.proved", "fix.refuted")
PROVED, REFUTED = FIX_TYPES
ALERT_TYPES = ("drift.*", *conditions.TYPES)
# These types of delivery tell of no event.
REMINDER, TEST, DIGEST = "drift.reminder", "webhook.test", "digest"
MAX_OLD_SECRETS = 4


class NewDestination(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    url: Annotated[Line, Meta(description="It may be left out if the format has a default.")] = ""
    format: WebhookFormat = "standard"
    name: Name | None = None
    routing_key: Annotated[Name, Meta(description="The integration key, for a format that pages.")] | None = None
    types: Annotated[Globs, Meta(min_length=1)] = ALERT_TYPES
    stacks: Annotated[Globs, Meta(min_length=1)] = ("*",)
    causes: Annotated[tuple[Cause, ...], Meta(max_length=100, description="Empty for every cause.")] = ()
    min_severity: Annotated[Severity, Meta(description="Only findings that are at least this severe.")] | None = None
    remind_seconds: Seconds | None = None
    digest: Annotated[Name, Meta(description="When to send a digest, as a cron expression.")] | None = None
    timezone: Annotated[Name, Meta(description="The zone of `digest`.")] = "UTC"


class Target(msgspec.Struct, frozen=True):
    """A destination's settings and signing secrets are stored together, encrypted."""

    wanted: NewDestination
    secret: str
    # Earlier secrets, each with the time until which it still signs.
    old_secrets: tuple[tuple[str, int], ...] = ()
    in_file: bool = False
    secret_in_file: bool = False
    # Its types are as it was given them, even where they are the default of an earlier release.
    chose_types: bool = False

    def signing_secrets(self) -> list[str]:
        return [self.secret, *(secret for secret, until in self.old_secrets if until > now_micros())]

    def rotated(self, secret: str, overlap_seconds: float) -> "Target":
        end = now_micros(overlap_seconds)
        old = [(it, min(until, end)) for it, until in ((self.secret, end), *self.old_secrets) if until > now_micros()]
        return replace(self, secret=secret, old_secrets=tuple(old[:MAX_OLD_SECRETS]))


class Destination(msgspec.Struct, frozen=True):
    id: str
    target: Target
    cursor: int
    created: int
    disabled: str | None
    paused_until: int
    # Those of its types that became defaults after it was stored.
    added_types: tuple[str, ...] = ()

    @property
    def wanted(self) -> NewDestination:
        return self.target.wanted


class Subject(msgspec.Struct, frozen=True):
    """A message tells of the events at these positions."""

    positions: tuple[int, ...] = ()
    # It was sent again by hand, so later messages may have gone before it.
    resent: bool = False
    # A digest covers the time from here until it is sent.
    since: datetime | None = None


@dataclass(frozen=True)
class DeliveryClaim:
    number: int
    id: str
    destination: str
    stack: str
    type: str
    subject: Subject
    created: int
    attempts: int
