"""The patch and the reason of a tried fix, which live in a blob, and the IDs that tie them to a finding's values."""

import msgspec

from store.drift.findings import FindingValues
from store.events.tracked_findings import TriedFix
from store.events.types import FindingRecord
from store.service.store import Store
from store.values.equality import canonical
from store.values.model import Value
from store.values.text import ForeignName

# The other edits are the same whatever the values are, and so outlast a value that keeps moving.
_EDITS_A_VALUE = ("set", "unset", "move")


class FixDetail(msgspec.Struct, frozen=True):
    patch: str = ""
    reason: str = ""


def load_fix(store: Store, tried: TriedFix) -> FixDetail:
    """A prune may erase it just after its finding was resolved, and then it is empty."""
    stored = store.blobs.find(tried.fix.detail)
    return msgspec.msgpack.decode(stored, type=FixDetail) if stored else FixDetail()


def remedy_ids(store: Store, record: FindingRecord, values: FindingValues) -> list[str]:
    """Name each remedy so that the name changes when a result about it would no longer hold."""
    ids = []
    for it in values.remedies:
        address = ":".join(it.address.reveal()) if isinstance(it.address, ForeignName) else it.address
        basis: list[Value] = [record.id, record.cause, it.action, address, it.path, it.target, it.value]
        if it.action in _EDITS_A_VALUE:
            basis += [values.before] if record.cause == "volatile-value" else [values.before, values.after]
        ids.append(store.keys.hash("remedy", canonical(basis).encode())[:8].hex())
    return ids
