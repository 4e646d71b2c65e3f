"""The secrets in a stack's stored states and plans that no upload recorded, because nothing marked them then.

They are read from the blobs and kept only in memory. So they cover what any release stored, a provider file applies to
the past, and a schema takes a wrong guess back.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from store.contract.stacks import GuessedSecrets
from store.drift.findings import FindingValues
from store.errors import UnreadableError
from store.events.envelope import plan_record
from store.events.stack import StackSummary
from store.events.types import FindingRecord
from store.log.database import batches
from store.log.manifests import NO_STATE, ManifestEntry, changes
from store.log.reading import events_at
from store.projections.tables import LIVE
from store.service.store import Store, Unrecorded
from store.service.stored.plans import load_plan
from store.terraform.addresses import without_keys
from store.terraform.instance import read_instance
from store.terraform.marks import REMOTE_STATE
from store.terraform.plan import Plan, Resource
from store.terraform.schema import Schemas
from store.terraform.unmarked import writes_schema_marks
from store.values.model import Value, has_sensitive, mark
from store.values.paths import parse_path, step_name
from store.values.secrets import secrets_in

_PLAN_PARTS = ("work", "drift", "data")
_PROVIDERS_NAMED = 5


def unrecorded_secrets(store: Store, name: str) -> Unrecorded:
    """The first call reads the stack's history, and later ones only what is new."""
    with store.turn(f"unrecorded {name}"):
        epoch, stack = store.timeline.epoch, store.stack_once_named(name)
        basis, known = _basis(epoch, stack), store.unrecorded.get(name)
        if known is None or known.basis != basis:
            known = Unrecorded(basis)
        elif _is_current(known, stack):
            return known
        schemas = store.schemas(stack)
        fresh: dict[bytes, frozenset[str]] = {}
        for read in (_in_states, _in_plans):
            for blob, secrets in read(store, stack, known.position, schemas):
                if secrets:
                    fresh[blob] = frozenset(secrets).union(fresh.get(blob, ()), known.by_blob.get(blob, ()))
        store.refuse_former_name(stack.name)  # A rename meanwhile would have hidden its history from those reads.
        known.position = stack.position
        if fresh:
            matcher = known.matcher.extended(secret for secrets in fresh.values() for secret in secrets)
            known = Unrecorded(basis, stack.position, known.by_blob | fresh, matcher)
        return store.unrecorded.put(name, known)


def unrecorded_in(store: Store, stack: StackSummary) -> Unrecorded:
    """Do the same for a summary that was just read, which mostly needs no query."""
    known = store.unrecorded.get(stack.name)
    if known and known.basis == _basis(store.timeline.epoch, stack) and _is_current(known, stack):
        return known
    return unrecorded_secrets(store, stack.name)


def _basis(epoch: int, stack: StackSummary) -> object:
    return epoch, bool(stack.unmarked_by), stack.backend, stack.schemas


def _is_current(known: Unrecorded, stack: StackSummary) -> bool:
    return known.position == stack.position or not stack.unmarked_by


def _in_states(store: Store, stack: StackSummary, after: int, schemas: Schemas) -> Iterator[tuple[bytes, list[str]]]:
    suspects: dict[tuple[bytes, str], ManifestEntry] = {}
    previous = NO_STATE
    for name in _manifests(store, stack, after):
        manifest = store.manifests.load(name)
        for _, now in changes(previous, manifest):
            if now and schemas.holds_sensitive(now.who.provider, now.who.mode, now.who.type):
                suspects[now.blob, now.who.type] = now
        previous = manifest
    for batch in batches(list(suspects.values()), 500):
        bodies = store.blobs.get_present(entry.blob for entry in batch)
        for entry in (it for it in batch if it.blob in bodies):
            with suppress(UnreadableError):
                yield entry.blob, list(secrets_in(read_instance(entry.who, bodies[entry.blob], schemas).value))


def _manifests(store: Store, stack: StackSummary, after: int) -> list[str]:
    columns = LIVE.versions.c
    query = sa.select(columns.manifest).where(columns.stack == stack.name, ~columns.pruned, columns.manifest != "")
    query = query.where(columns.position > after, columns.position <= stack.position).order_by(columns.position)
    with store.database.read() as connection:
        if stack.unmarked_by:
            return list(connection.scalars(query))
        # A new release that moves a state here leaves the instances as an old one wrote them.
        first = list(connection.scalars(query.limit(1)))
    return [*first, stack.state.manifest] if stack.state else first


def _in_plans(store: Store, stack: StackSummary, after: int, schemas: Schemas) -> Iterator[tuple[bytes, list[str]]]:
    if not stack.unmarked_by:
        return
    runs, seen = LIVE.runs.c, set()
    query = sa.select(runs.recorded).where(runs.stack == stack.name, runs.recorded > after, ~runs.pruned)
    with store.database.read() as connection:
        positions = list(connection.scalars(query))
    for batch in batches(positions, 500):
        with store.database.read() as connection:
            records = [plan_record(event) for event in events_at(connection, batch).values()]
        for record in records:
            if record is None or writes_schema_marks(record.terraform_version, raw_state=False):
                continue
            for part in _PLAN_PARTS:
                if (blob := record.body.get(part)) and blob not in seen and (plan := load_plan(store, record, part)):
                    seen.add(blob)
                    yield bytes.fromhex(blob), [it for value in _values(plan, schemas) for it in secrets_in(value)]


def _values(plan: Plan, schemas: Schemas) -> Iterable[Value]:
    sides = [side for it in (*plan.changes, *plan.drift) for side in (it.before(schemas), it.after(schemas))]
    return [*sides, *(it.value(schemas) for it in plan.data_sources)]


def with_missing_marks(detail: FindingValues, record: FindingRecord, schemas: Schemas) -> FindingValues:
    """Marks a finding made before its attribute was known as a secret.

    A short secret could not be found by its value.
    """
    if has_sensitive([detail.before, detail.after]):
        return detail
    mode = "data" if without_keys(record.address).split(".")[-3:-2] == ["data"] else "managed"
    resource = Resource(address="", type=record.resource_type or "", mode=mode, provider_name=record.provider or "")
    if resource.type != REMOTE_STATE and not schemas.holds_sensitive(resource.provider_name, mode, resource.type):
        return detail

    def is_secret(value: Value) -> bool:
        for step in reversed(parse_path(record.path)):
            value = [value] if isinstance(step, int) else {str(step_name(step)): value}
        return has_sensitive(resource.typed(value, schemas))

    if is_secret(detail.before) or is_secret(detail.after):
        return replace(detail, before=mark(detail.before), after=mark(detail.after))
    return detail


def guessed_secrets(store: Store, stack: StackSummary) -> GuessedSecrets | None:
    """Says why the stack's secrets are guessed and what would make it exact, or returns None if they are not."""
    if not stack.unmarked_by:
        return None
    schemas, manifest = store.schemas(stack), store.manifests.load(stack.state.manifest if stack.state else None)
    kinds = {(it.who.provider, it.who.mode, it.who.type) for it in manifest.objects.values()}
    providers = sorted({kind[0] for kind in kinds if not schemas.is_exact(*kind)})
    if not providers and (stack.schemas or (stack.state and stack.state.form == "state")):
        return None
    named = ", ".join(providers[:_PROVIDERS_NAMED]) + (" and others" if len(providers) > _PROVIDERS_NAMED else "")
    lack, fix = "no schema", f"run `driftlog plan --stack {stack.name}` once, which uploads the schemas"
    if any(it.adds_only for it in stack.schemas.values()) and stack.backend:
        lack = "no schema from a token with `state:read`"
        fix = f"send `terraform providers schema -json` to `POST /v1/schemas?stack={stack.name}` with such a token"
    return GuessedSecrets(
        terraform_version=stack.unmarked_by,
        providers=providers,
        reason=f"Terraform or OpenTofu {stack.unmarked_by} may leave secrets unmarked, and there is {lack}"
        f"{named and f' for {named}'}. What is listed as sensitive or named like a secret is hidden, "
        "and any other secret shows.",
        fix=f"To make it exact, {fix}.",
    )
