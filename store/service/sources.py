"""The facts of a stack's source, stored once by content. A plan names them as one more of its parts."""

import re

import msgspec

from store.errors import UnreadableError
from store.log.blobs import NAME_BYTES, BlobBatch
from store.service.fields import Json, OneStack
from store.service.receipts import Upload
from store.service.store import Store
from store.terraform.plan import Plan
from store.terraform.source import SourceFacts

_ID = re.compile(f"[0-9a-f]{{{2 * NAME_BYTES}}}")


class SourcedPlan(Plan):
    """A plan on its way to be judged, with the facts that came with it."""

    source: SourceFacts | None = None


def record_source(store: Store, upload: Upload, details: OneStack) -> Json:
    """Sending the same facts again stores nothing, so no Idempotency-Key is needed."""
    batch = store.blobs.batch(upload.by.stack(details.stack))
    name = batch.add(_encoded(_decoded(upload.body)))
    batch.prepare()
    with store.database.write() as connection:
        batch.write(connection)
    return {"id": name.hex()}


def attach_source(store: Store, stack: str, plan: Plan, source_id: str | None) -> Plan:
    """An ID that is unknown, erased or another stack's costs detail only."""
    if source_id is None or not _ID.fullmatch(source_id):
        return plan
    name = bytes.fromhex(source_id)
    content = store.blobs.get_present([name]).get(name)
    if content is None or store.blobs.batch(stack).name(content) != name:
        return plan
    try:
        return SourcedPlan(**msgspec.structs.asdict(plan), source=_decoded(content))
    except UnreadableError:
        return plan


def source_of(plan: Plan) -> SourceFacts | None:
    return plan.source if isinstance(plan, SourcedPlan) else None


def add_source(batch: BlobBatch, plan: Plan) -> dict[str, str]:
    source = source_of(plan)
    return {"source": batch.add(_encoded(source)).hex()} if source else {}


def _encoded(facts: SourceFacts) -> bytes:
    return msgspec.json.encode(facts, order="deterministic")


def _decoded(body: bytes) -> SourceFacts:
    try:
        return msgspec.json.decode(body, type=SourceFacts)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UnreadableError(f"these are not the facts of a source, as `driftlog plan` sends them: {error}") from None
