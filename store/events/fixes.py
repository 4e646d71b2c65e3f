"""The events that tell what a plan of an edited copy of the source showed."""

from store.events.types import BlobName, Payload, PlanRef


class FixTried(Payload, frozen=True, kw_only=True):
    finding: str
    address: str
    path: str
    # The remedy's ID, which is a keyed hash of it and of the values that it depends on.
    remedy: str
    action: str
    # The check that showed the finding, and the commit that it planned.
    plan: PlanRef
    commit: str | None = None
    # This blob holds the patch and the reason, which quote the source.
    detail: BlobName


class FixProved(FixTried, frozen=True, kw_only=True):
    """With the patch, the plan no longer showed the finding, and had nothing new."""


class FixRefuted(FixTried, frozen=True, kw_only=True):
    """With the remedy, the plan still showed the finding, had new work, or failed."""


TYPES: dict[str, type[Payload]] = {"fix.proved": FixProved, "fix.refuted": FixRefuted}
