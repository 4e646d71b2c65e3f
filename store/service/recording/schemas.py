"""Provider schemas, each stored once however many stacks use it."""

from collections.abc import Callable
from typing import Annotated

import sqlalchemy as sa
from msgspec import Meta

from store.errors import BadRequestError
from store.events import types
from store.events.envelope import Event
from store.events.stack import Stack
from store.log.blobs import SHARED
from store.log.columns import matching
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import Json, Name, OneStack
from store.service.recording.receipts import Upload
from store.service.store import Append, Store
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


def record_schemas(store: Store, upload: Upload, details: WithProviders) -> Json:
    """Sending the same schemas again records nothing, so no Idempotency-Key is needed."""
    name, versions = upload.by.stack(details.stack), details.provider_versions()
    batch = store.blobs.batch(SHARED)
    schemas = {
        provider: types.SchemaRef(batch.add(compact).hex(), versions.get(provider))
        for provider, compact in read_schemas(upload.body).items()
    }
    batch.prepare()
    with store.database.write() as connection:
        batch.write(connection)
    event = _attach(store, upload.by, name, schemas)
    return {"id": event and event.id, "position": event and event.position, "providers": sorted(schemas)}


def borrow_schemas(store: Store, by: Principal, name: str, versions: dict[str, str]) -> None:
    """Take what a stack lacks from the others that the same token may write to."""
    have = store.stack(name).schemas if versions else {}
    lacking = {(it, version) for it, version in versions.items() if it not in have or have[it].version != version}
    offered = _offered(store, by) if lacking else {}
    if borrowed := {it: types.SchemaRef(offered[it, version], version) for it, version in lacking & offered.keys()}:
        _attach(store, by, name, borrowed)


def list_schemas(store: Store, by: Principal, wanted: OneStack) -> Json:
    by.stack(wanted.stack)
    return {
        "schemas": [{"provider": it, "version": version} for it, version in sorted(_offered(store, by))],
        "next": None,
    }


def _offered(store: Store, by: Principal) -> dict[tuple[str, str], str]:
    columns = LIVE.schemas.c
    query = sa.select(columns.provider, columns.version, columns.blob).where(matching(columns.stack, by.stacks))
    with store.database.read() as connection:
        return {(provider, version): blob for provider, version, blob in connection.execute(query.distinct())}


def _attach(store: Store, by: Principal, name: str, schemas: dict[str, types.SchemaRef]) -> Event | None:
    def prepare(stack: Stack) -> Callable[[Append], Event | None]:
        fresh = {provider: schema for provider, schema in schemas.items() if stack.schemas.get(provider) != schema}
        if not fresh:
            return lambda _: None
        # The schema may name secrets in a state that is already here.
        known = store.schemas(Stack(name=name, schemas=fresh))
        entries = current_manifest(store, stack).entries
        suspects = [it for it in entries if known.holds_sensitive(it.who.provider, it.who.mode, it.who.type)]
        batch = store.blobs.batch(name)
        secrets = learn_secrets(store, batch, name, state_secrets(stored_pieces(store, suspects), known))
        batch.prepare()

        def command(append: Append) -> Event:
            batch.write(append.connection)
            return append.append(name, types.SchemaRecorded(providers=fresh, secrets=secrets), by.name)

        return command

    with store.turn(name):
        return store.commit(name, prepare)
