"""What a stack's last refresh saw of one resource, beside what is stored."""

import msgspec

from store.events.envelope import iso
from store.events.stack import StackSummary
from store.service.fields import Json
from store.service.states.address_history import Step
from store.service.states.differences import shown_differences
from store.service.store import Store
from store.service.stored.plans import record_of
from store.service.stored.secrets import Redactors
from store.terraform.instance import Instance
from store.terraform.plan import Plan


def last_refresh(store: Store, stack: StackSummary, steps: list[Step], stored: Instance | None) -> Json | None:
    if stack.last_drift is None or stored is None or stored.mode != "managed":
        return None
    position, blob = stack.last_drift
    event = store.event(position)
    record = record_of(store, stack.last_refreshed_by)
    shown: Json = {"position": position, "time": iso(event.time), "actor": event.actor, "changes": []}
    shown |= {
        "commit": record.commit,
        "speculative": record.speculative,
        "written_since": stack.state_position > position,
    }
    body = store.blobs.find(blob) if blob else b"{}"
    if body is None:
        return shown | {"saw": "pruned"}
    then = next((step for step in steps if step.position < position and not step.deposed), None)
    address = then.address if then else stored.address
    drift = msgspec.json.decode(body, type=Plan).drift
    entry = next((it for it in drift if (it.previous_address or it.address) == address and not it.deposed), None)
    if entry is None or entry.change.action == "no-op":
        looked = then is not None and then.action != "removed" and not (record.targeted or record.errored)
        return shown | {"saw": "same" if looked else "unknown"}
    if entry.change.action == "delete":
        return shown | {"saw": "gone"}
    schemas, redactor = store.schemas(stack), Redactors(store).of(stack.name)
    changes = shown_differences(stored.value, entry.after(schemas), entry.shape(schemas), redactor)
    return shown | {"saw": "changed", "changes": changes}
