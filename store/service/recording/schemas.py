"""Provider schemas, each stored once however many stacks use it."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec
import sqlalchemy as sa
from msgspec import Meta

from store.contract.uploads import KnownSchema, SchemaPage, SchemaReceipt
from store.errors import BadRequestError
from store.events import types
from store.events.envelope import LogEvent
from store.events.stack import StackSummary
from store.log.blobs import SHARED, SealedBlobs
from store.log.columns import matches, matching
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import Name, OneStack
from store.service.recording.receipts import Upload
from store.service.recording.schema_mending import mended_secrets, wrong_schemas
from store.service.store import Append, Store, returning
from store.service.stored.secrets import learn_secrets
from store.service.stored.states import current_manifest, state_secrets, stored_pieces
from store.terraform.schema import read_schemas


class WithProviders(OneStack, frozen=True, kw_only=True):
    provider: Annotated[tuple[Name, ...], Meta(max_length=200, description="ADDRESS=VERSION, once for each.")] = ()

    def provider_versions(self) -> dict[str, str]:
        pairs = [item.partition("=") for item in self.provider]
        if not all(address and version for address, _, version in pairs):
            raise BadRequestError("`provider` must be ADDRESS=VERSION, as in example.com/acme/cloud=1.2.0")
        return {address: version for address, _, version in pairs}


def record_schemas(store: Store, upload: Upload, details: WithProviders) -> SchemaReceipt:
    """Sending the same schemas again records nothing, so no Idempotency-Key is needed."""
    name, versions = upload.by.stack(details.stack), details.provider_versions()
    batch = store.blobs.batch(SHARED)
    uploader = batch.add(msgspec.msgpack.encode(sorted(upload.by.stacks))).hex()
    adds_only = not upload.by.has("state:read")
    schemas = {
        provider: types.SchemaRef(batch.add(compact).hex(), versions.get(provider), uploader, adds_only)
        for provider, compact in read_schemas(upload.body).items()
    }
    batch.prepare()
    with store.database.write() as connection:
        batch.write(connection)
    event = _attach(store, upload.by, name, schemas)
    return SchemaReceipt(
        id=event.id if event else None, position=event.position if event else None, providers=sorted(schemas)
    )


def borrow_schemas(store: Store, by: Principal, name: str, versions: dict[str, str]) -> None:
    """Take the schemas that a stack lacks, or has borrowed in a form that has since been corrected."""
    have, offered = (store.stack(name).schemas, _offered(store, by, name)) if versions else ({}, {})
    wanted = {it: offered[it, version] for it, version in versions.items() & offered.keys()}
    if borrowed := {it: schema for it, schema in wanted.items() if _is_news(schema, have.get(it))}:
        _attach(store, by, name, borrowed)


def list_schemas(store: Store, by: Principal, wanted: OneStack) -> SchemaPage:
    offered = _offered(store, by, by.stack(wanted.stack))
    return SchemaPage(schemas=[KnownSchema(provider=it, version=version) for it, version in sorted(offered)])


def _offered(store: Store, by: Principal, name: str) -> dict[tuple[str, str], types.SchemaRef]:
    """A schema decides what is hidden, so it counts only from one who could have uploaded it to this very stack.

    The stack's own upload wins, and otherwise the newest.
    """
    columns = LIVE.schemas.c
    query = sa.select(LIVE.schemas).where(matching(columns.stack, by.stacks))
    with store.database.read() as connection:
        rows = connection.execute(query.order_by(columns.stack == name, columns.position)).all()
    patterns = store.blobs.get_all({bytes.fromhex(row.uploader) for row in rows})
    trusted = {blob.hex() for blob, it in patterns.items() if matches(name, msgspec.msgpack.decode(it, type=list[str]))}
    return {
        (row.provider, row.version): types.SchemaRef(row.blob, row.version, adds_only=row.adds_only)
        for row in rows
        if row.uploader in trusted
    }


def _is_news(schema: types.SchemaRef, had: types.SchemaRef | None) -> bool:
    """An upload is news also where it only vouches for a schema whose uploader is not known."""
    if had is None or (had.blob, had.version) != (schema.blob, schema.version):
        return True
    return bool(schema.uploader and not had.uploader) or (had.adds_only and not schema.adds_only)


def _attach(store: Store, by: Principal, name: str, schemas: dict[str, types.SchemaRef]) -> LogEvent | None:
    def prepare(stack: StackSummary) -> Callable[[Append], LogEvent | None]:
        fresh = {provider: it for provider, it in schemas.items() if _is_news(it, stack.schemas.get(provider))}
        # A schema that marks nothing must be no way to read secrets, so its own uploader must be able to read them.
        may_forget = by.has("state:read") and all(it.uploader for it in schemas.values())
        wrong = wrong_schemas(store, stack, schemas if may_forget else fresh)
        if not (fresh or wrong):
            return returning(None)
        missed, made_up = mended_secrets(store, stack, schemas, wrong) if wrong else (set(), set())
        mended = tuple(sorted({it.provider for it in wrong})) if may_forget else ()
        fresh |= {provider: schemas[provider] for provider in mended}
        # The schema may name secrets in a state that is already here.
        known = store.schemas(StackSummary(name=name, schemas=fresh))
        entries = current_manifest(store, stack).entries
        suspects = [it for it in entries if known.holds_sensitive(it.who.provider, it.who.mode, it.who.type)]
        batch = store.blobs.batch(stack.first_name)
        secrets = learn_secrets(store, batch, name, missed.union(state_secrets(stored_pieces(store, suspects), known)))
        forgotten = batch.add(msgspec.msgpack.encode(sorted(made_up))).hex() if mended and made_up else None
        if forgotten and not secrets:
            secrets = batch.add(msgspec.msgpack.encode([])).hex()  # What is forgotten is filed with what is learnt.
        recorded = types.SchemaRecorded(providers=fresh, secrets=secrets, mended=mended, forgotten=forgotten)
        batch.prepare()
        return partial(_append_schemas, batch.sealed(), name, recorded, by.name)

    # Mending reads the history, and the stack's state must not wait for that. So this does not take the stack's turn.
    with store.turn(f"schemas {name}"):
        return store.commit(name, prepare)


def _append_schemas(
    blobs: SealedBlobs, name: str, recorded: types.SchemaRecorded, actor: str, append: Append
) -> LogEvent:
    blobs.write(append.connection)
    return append.append(name, recorded, actor)
