"""A failed apply's errors, as an alert may show them.

A provider can print any value of a resource, cut short or respelt, where no search for known secrets finds it. So an
error is shown whole only where nothing near it is sensitive, and otherwise as far as its first colon or quote.
"""

import re
from decimal import Decimal

import msgspec

from store.contract.alerts import WebhookApplyError
from store.events.types import ApplyRecorded
from store.service.fields import Json
from store.service.store import Store
from store.service.stored.plans import load_plan, record_of
from store.service.stored.secrets import Redactors
from store.terraform.plan import Plan
from store.terraform.schema import Schemas
from store.terraform.stream import ApplyLog, Diagnostic
from store.values.equality import number_text
from store.values.model import Sensitive, Value, has_sensitive, walk
from store.values.redaction import HIDDEN, Redactor

MAX_ERRORS = 5
MAX_ERROR_LENGTH = 1000
# The details of these hold a command's output, or values that are in no plan or state, and so carry no mark.
_PRINTS_VALUES = re.compile(r"provisioner|inconsistent|invalid (result )?object|invalid plan|external program", re.I)
_HEADLINE = re.compile(r"""[^:=("'`\[{<\n]*""")
_PIECE = 6  # So many characters of a secret in a row are taken for a copy of it.


def apply_errors(store: Store, recorded_at: int) -> Json:
    """The first few errors, and the link to the job that has them all. A pruned log leaves none."""
    event = store.event(recorded_at)
    apply = event.data_as(ApplyRecorded)
    stored = store.blobs.find(apply.log)
    errors = msgspec.msgpack.decode(stored, type=ApplyLog).errors[:MAX_ERRORS] if stored else []
    plan = load_plan(store, record_of(store, apply.plan), "work") if errors else None
    schemas, redactor = store.schemas(store.stack_once_named(event.stack)), Redactors(store).of(event.stack)
    shown = [_redacted_error(error, plan, schemas, redactor) for error in errors]
    return {"errors": shown, "error_count": apply.errors, "url": apply.url}


def _redacted_error(error: Diagnostic, plan: Plan | None, schemas: Schemas, redactor: Redactor) -> WebhookApplyError:
    changes = plan.changes if plan else []
    own = [it for it in changes if it.address == error.address]
    values = [side for it in own or changes for side in (it.before(schemas), it.after(schemas))]
    text = f"{error.summary}: {error.detail}" if error.detail else error.summary
    line = " ".join(text.split())
    # An error of no one resource may be about any value of the stack.
    is_near_secret = plan is None or has_sensitive(values) or (not own and len(redactor.secrets) > 0)
    copies = [it for it in walk(values) if isinstance(it, str) and redactor.hides(it)]
    is_cut = is_near_secret or copies or _PRINTS_VALUES.search(error.summary) or any(map(redactor.hides, (text, line)))
    if is_cut:
        line = _headline(error.summary, [*_marked(values), *copies], redactor)
    return {
        "address": redactor.address(error.address) or None,
        "message": line[:MAX_ERROR_LENGTH],
        "redacted": bool(is_cut) and line != text,
    }


def _headline(summary: str, secrets: list[str], redactor: Redactor) -> str:
    start = _HEADLINE.findall(summary)[0].strip()[:MAX_ERROR_LENGTH]
    folded = start.casefold()
    pieces = {folded[at : at + _PIECE] for at in range(len(folded) - _PIECE + 1)}

    def shows(secret: str) -> bool:
        if len(secret) < _PIECE:
            return bool(secret and re.search(rf"(?<!\w){re.escape(secret)}(?!\w)", folded))
        return any(piece in secret for piece in pieces)

    # A known secret with a colon in it would be cut in two.
    is_split = redactor.hides(summary) and not redactor.hides(summary.removeprefix(start))
    return HIDDEN if not start or is_split or any(shows(it.strip().casefold()) for it in secrets) else start


def _marked(value: Value) -> list[str]:
    leaves = (leaf for part in walk(value) if isinstance(part, Sensitive) for leaf in walk(part.value))
    return [it if isinstance(it, str) else number_text(it) for it in leaves if isinstance(it, str | int | Decimal)]
