"""The body of a Standard Webhooks message."""

from typing import Any

import msgspec

from store.service.access import DAEMON
from store.service.feed import events_shown
from store.service.outbox import Claim
from store.service.store import Store

_json = msgspec.json.Encoder(decimal_format="number")


def standard_body(store: Store, claim: Claim) -> bytes:
    first, *others = events_shown(store, DAEMON, claim.subject.positions)
    data: dict[str, Any] = {**first.data, "stack": first.stack, "position": first.position, "actor": first.actor}
    data |= {other.type.removeprefix("drift."): other.data["findings"] for other in others}
    return _json.encode({"type": first.type, "timestamp": first.time, "data": data})
