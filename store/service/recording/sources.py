"""The facts of a stack's source, stored once by content. A plan names them as one more of its parts."""

import re

import msgspec

from store.contract.uploads import SourceReceipt
from store.errors import UnreadableError
from store.events.types import PlanRecorded
from store.log.blobs import NAME_BYTES, BlobBatch
from store.service.fields import OneStack
from store.service.recording.receipts import Upload
from store.service.store import Store
from store.terraform.files import check_elements
from store.terraform.source import SourceFacts

_ID = re.compile(f"[0-9a-f]{{{2 * NAME_BYTES}}}")


def record_source(store: Store, upload: Upload, details: OneStack) -> SourceReceipt:
    """Sending the same facts again stores nothing, so no Idempotency-Key is needed."""
    check_elements(upload.body)
    batch = store.blobs.batch(store.stack(upload.by.stack(details.stack)).first_name)
    name = batch.add(_encoded(_decoded(upload.body)))
    batch.prepare()
    with store.database.write() as connection:
        batch.write(connection)
    return SourceReceipt(id=name.hex())


def add_source(store: Store, batch: BlobBatch, source_id: str | None) -> dict[str, str]:
    """Returns the part of a stored plan that names its source.

    An ID that is unknown, erased or another stack's costs detail only.
    """
    content = store.blobs.find(source_id) if source_id and _ID.fullmatch(source_id) else None
    return {"source": batch.add(content).hex()} if content and batch.name(content).hex() == source_id else {}


def load_source(store: Store, record: PlanRecorded) -> SourceFacts | None:
    stored = store.blobs.find(record.body.get("source"))
    try:
        return _decoded(stored) if stored else None
    except UnreadableError:
        return None


def _encoded(facts: SourceFacts) -> bytes:
    return msgspec.json.encode(facts, order="deterministic")


def _decoded(body: bytes) -> SourceFacts:
    try:
        return msgspec.json.decode(body, type=SourceFacts)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UnreadableError(f"these are not the facts of a source, as `driftlog plan` sends them: {error}") from None
