"""A failed apply's errors, as an alert or a page may show them."""

import msgspec

from store.contract.alerts import WebhookApplyError
from store.events.types import ApplyRecorded
from store.service.fields import Json
from store.service.store import Store
from store.service.stored.plans import load_plan, record_of
from store.service.stored.secrets import Redactors
from store.terraform.error_secrets import MAX_ERROR_LENGTH, ErrorSecrets
from store.terraform.plan import Plan
from store.terraform.stream import ApplyLog, Diagnostic
from store.values.redaction import Redactor

MAX_ERRORS = 5


def apply_errors(store: Store, recorded_at: int, limit: int = MAX_ERRORS) -> Json:
    """The first few errors, and the link to the job that has them all. A pruned log leaves none."""
    event = store.event(recorded_at)
    apply = event.data_as(ApplyRecorded)
    stored = store.blobs.find(apply.log)
    errors = msgspec.msgpack.decode(stored, type=ApplyLog).errors[:limit] if stored else []
    plan = load_plan(store, record_of(store, apply.plan), "work") if errors else None
    schemas, redactor = store.schemas(store.stack_once_named(event.stack)), Redactors(store).of(event.stack)
    secrets = ErrorSecrets(
        plan or Plan(), schemas, redactor.hides, has_secrets=plan is None or len(redactor.secrets) > 0
    )
    shown = [_redacted_error(error, secrets, redactor) for error in errors]
    return {"errors": shown, "error_count": apply.errors, "url": apply.url}


def _redacted_error(error: Diagnostic, secrets: ErrorSecrets, redactor: Redactor) -> WebhookApplyError:
    text = f"{error.summary}: {error.detail}" if error.detail else error.summary
    headline = secrets.headline_in_place_of(error.address, error.summary, error.detail)
    return {
        "address": redactor.address(error.address) or None,
        "message": (headline or " ".join(text.split()))[:MAX_ERROR_LENGTH],
        "redacted": headline not in (None, text),
    }
