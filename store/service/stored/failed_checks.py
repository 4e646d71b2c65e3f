"""A plan's failing `check` blocks as warnings. They are a part of the stored plan, and are redacted when read."""

from store.contract.findings import (
    PlanWarning,
)
from store.drift.showing import shown_checks
from store.events.types import PlanRecorded
from store.service.store import Store
from store.service.stored.plans import load_plan
from store.service.stored.secrets import Redactors


def check_warnings(store: Store, redactors: Redactors, stack: str, record: PlanRecorded) -> list[PlanWarning]:
    """Returns a warning for each failing `check` block. A plan that was pruned has none."""
    plan = load_plan(store, record, "checks") if "checks" in record.body else None
    return shown_checks(plan.failed_checks, redactors.of(stack)) if plan else []
