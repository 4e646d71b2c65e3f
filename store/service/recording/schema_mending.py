"""What a wrong schema did to a stack's known secrets: those that it missed, and those that it made up."""

from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa
from msgspec.structs import replace

from store.events.envelope import NAMES
from store.events.stack import StackSummary
from store.events.types import SchemaRecorded, SchemaRef
from store.log.reading import decoded, of_types, scan_back
from store.log.tables import events
from store.projections.tables import LIVE
from store.service.store import Store
from store.service.stored.plans import load_plan, record_of
from store.service.stored.secrets import secrets_before
from store.service.stored.states import state_secrets, stored_pieces
from store.terraform.plan_secrets import distinct_secrets, plan_secrets


@dataclass(frozen=True)
class WrongSchema:
    position: int
    provider: str
    schema: SchemaRef


def wrong_schemas(store: Store, stack: StackSummary, right: dict[str, SchemaRef]) -> list[WrongSchema]:
    """A provider's version has one schema, so any other that the stack has had for it, and not mended, was wrong."""
    sought, found = {provider for provider, it in right.items() if it.version and provider in stack.schemas}, []
    with store.database.read() as connection:
        rows = scan_back(
            connection, stack.position + 1, events.c.stack.in_(stack.names), of_types([NAMES[SchemaRecorded]])
        )
        while sought and (row := next(rows, None)):
            recorded = decoded(row).data_as(SchemaRecorded)
            for provider in sought & recorded.providers.keys():
                had = recorded.providers[provider]
                if had.version == right[provider].version and had.blob != right[provider].blob:
                    found.append(WrongSchema(row.position, provider, had))
            sought -= set(recorded.mended)
    return found


def mended_secrets(
    store: Store, stack: StackSummary, right: dict[str, SchemaRef], wrong: list[WrongSchema]
) -> tuple[set[str], set[str]]:
    """Returns the secrets in all that was recorded under the wrong schemas, and what only those took for secrets."""
    history, schemas = _History(store, stack.name, min(it.position for it in wrong)), stack.schemas | right
    real = distinct_secrets(history.secrets(replace(stack, schemas=schemas)))
    if history.has_gaps:
        return real, set()  # What was pruned may have marked any of them.
    made_up = {
        secret
        for provider, schema in {(it.provider, it.schema) for it in wrong}
        for secret in history.secrets(replace(stack, schemas=schemas | {provider: schema}))
    }
    return real, made_up - real - secrets_before(store, stack.name, history.since)


class _History:
    """This reads the states and plans from a position on, with the state that was current there."""

    def __init__(self, store: Store, stack: str, since: int) -> None:
        self._store, self.since = store, since
        versions, runs = LIVE.versions.c, LIVE.runs.c
        current = sa.select(sa.func.max(versions.position)).where(
            versions.stack == stack, versions.position < since, ~versions.late
        )
        with store.database.read() as connection:
            first = connection.scalar(current) or since
            states = sa.select(versions.manifest, versions.pruned).where(
                versions.stack == stack, versions.position >= first
            )
            plans = sa.select(runs.recorded, runs.pruned).where(
                runs.stack == stack, runs.recorded > since, runs.kind != "apply"
            )
            self._states, self._plans = connection.execute(states).all(), connection.execute(plans).all()
        self.has_gaps = any(row.pruned for row in (*self._states, *self._plans))

    def secrets(self, stack: StackSummary) -> Iterator[str]:
        """Finds the secrets in the history, as the schemas of `stack` would mark them."""
        store, schemas, seen = self._store, self._store.schemas(stack).guessing(False), set[bytes]()
        for name in {row.manifest for row in self._states if row.manifest and not row.pruned}:
            manifest = store.manifests.load(name)
            entries = [it for it in manifest.entries if it.blob not in seen]
            seen.update(it.blob for it in entries)
            yield from state_secrets(stored_pieces(store, entries), schemas)
        for row in self._plans:
            if plan := load_plan(store, record_of(store, row.recorded)):
                yield from plan_secrets(plan, schemas)
