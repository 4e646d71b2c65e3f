"""`Idempotency-Key`: an upload that is sent again is answered again, and not recorded twice."""

import hashlib
from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

from store.errors import UnreadableError
from store.events.envelope import LogEvent
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.store import Store


@dataclass(frozen=True)
class Upload:
    by: Principal
    body: bytes
    idempotency_key: str | None = None
    # A worker died with this plan. Now no rule is tried, and what was recorded before the death is not recorded again.
    is_explained: bool = True
    recorded: LogEvent | None = None


def receipt_for(store: Store, kind: str, upload: Upload, details: object) -> tuple[str, str] | None:
    if upload.idempotency_key is None:
        return None
    request = hashlib.sha256(upload.body).digest() + msgspec.msgpack.encode(details)
    key = f"{kind}:{upload.idempotency_key}".encode(errors="replace")
    return store.keys.hash("receipt", key)[:16].hex(), store.keys.hash("receipt", request)[:8].hex()


def already_recorded(store: Store, stack: str, receipt: tuple[str, str] | None) -> LogEvent | None:
    if receipt is None:
        return None
    columns = LIVE.receipts.c
    query = sa.select(columns.request, columns.position).where(columns.stack == stack, columns.key == receipt[0])
    with store.database.read() as connection:
        row = connection.execute(query).first()
    if row and row.request != receipt[1]:
        raise UnreadableError("this Idempotency-Key was already used for a different upload")
    return store.event(row.position) if row else None
