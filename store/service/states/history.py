"""Each change to one resource: what it was, who and what brought it, and what the last refresh saw."""

from typing import Annotated, Any

import msgspec
import sqlalchemy as sa
from msgspec import Meta
from msgspec.structs import replace

from store.contract.states import HistoryEntry, LastRefresh, ResourceHistory, ValueChange
from store.errors import ConflictError, NotFoundError
from store.events import types
from store.events.envelope import iso
from store.events.stack import StackSummary
from store.log.database import batches
from store.log.manifests import ManifestEntry
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import MAX_INTEGER, MAX_PAGE, Line, Listing, filled_page
from store.service.states.address_history import Step, address_history
from store.service.states.object_changes import values_beside
from store.service.states.search import SearchQuery, search
from store.service.states.version_diff import value_changes
from store.service.states.versions import show_versions
from store.service.store import Store, again_if_pruned
from store.service.stored.indexing import catch_up
from store.service.stored.plans import load_plan, record_of
from store.service.stored.secrets import Redactors
from store.service.stored.states import current_manifest, instance_or_blank
from store.terraform.addresses import without_keys
from store.terraform.instance import Instance
from store.terraform.plan import Plan

_NAMES_LISTED = 10
_versions, _changes = LIVE.versions.c, LIVE.resource_changes.c


class HistoryQuery(Listing, frozen=True, kw_only=True):
    address: Annotated[Line, Meta(description="One instance's address, present or past.")]
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 100
    after: Annotated[str, Meta(pattern=r"^[0-9]{1,18}:.{0,200}\Z")] | None = None


@again_if_pruned
def resource_history(store: Store, by: Principal, wanted: HistoryQuery) -> ResourceHistory:
    name, address = _locate(store, by, wanted)
    steps, stack = address_history(store, name, address), store.stack(name)
    position, _, deposed = (wanted.after or f"{MAX_INTEGER}:").partition(":")
    remaining = [step for step in steps if (-step.position, step.deposed) > (-int(position), deposed)]
    history, following = filled_page(
        remaining,
        wanted.limit,
        cursor=lambda step: f"{step.position}:{step.deposed}",
        show=lambda some: (_history_entry(store, name, step) for step in some),
    )
    address = steps[0].address if steps else address
    # Asked by an old address, the history can end where another resource took its place.
    ours = address == wanted.address or address_history(store, name, address)[:1] == steps[:1]
    entry = current_manifest(store, stack).objects.get((address, "")) if ours else None
    stored = instance_or_blank(entry.who, store.blobs.get(entry.blob), store.schemas(stack)) if entry else None
    refresh = _last_refresh(store, stack, steps, stored)
    redactor = Redactors(store).of(name)
    return ResourceHistory(
        stack=name,
        address=redactor.address(address),
        stored=redactor.attributes(stored.value) if stored else None,
        refresh=refresh,
        history=history,
        next=following,
    )


def _locate(store: Store, by: Principal, wanted: HistoryQuery) -> tuple[str, str]:
    """Return the one stack that has had the address, and the address as it is stored there."""
    within = by.within(LIVE.stacks.c.name, wanted.stack)
    catch_up(store, within)
    with store.database.read() as connection:
        stacks = list(connection.scalars(sa.select(LIVE.stacks.c.name).where(within)))
        firsts = dict(connection.execute(sa.select(LIVE.names.c.name, LIVE.names.c.first)).all())
        keys = {store.terms.key(firsts.get(stack, stack), wanted.address): stack for stack in stacks}
        queries = (
            sa.select(_changes.key).where(_changes.key.in_(batch)).distinct() for batch in batches(list(keys), 2000)
        )
        having = [keys[key] for query in queries for key in connection.scalars(query)]
    # To find an address by its secret key would confirm the secret. It goes by its redacted form.
    redactors = Redactors(store)
    found = {it: wanted.address for it in having if redactors.of(it).address(wanted.address) == wanted.address}
    if '["(sensitive ' in wanted.address:
        for stack in stacks:
            addresses = (address for address, _ in current_manifest(store, store.stack(stack)).objects)
            found.update((stack, it) for it in addresses if redactors.of(stack).address(it) == wanted.address)
    if len(found) > 1:
        raise ConflictError(f"{wanted.address} is in several stacks, so name one: {_listed(sorted(found))}")
    if not found:
        similar = search(
            store, by, SearchQuery(stack=wanted.stack, address=without_keys(wanted.address) or "*", limit=100)
        )
        names = sorted({resource.address for resource in similar.resources})
        where = "no stack" if wanted.stack == "*" else f"no state of {wanted.stack}"
        raise NotFoundError(f"{where} has had {wanted.address}" + (f". Try {_listed(names)}" if names else ""))
    return found.popitem()


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_LISTED]) + (" and more" if len(names) > _NAMES_LISTED else "")


def _history_entry(store: Store, stack: str, step: Step) -> HistoryEntry:
    query = sa.select(LIVE.versions).where(
        _versions.stack == stack, ~_versions.late, _versions.position <= step.position
    )
    with store.database.read() as connection:
        new, *older = connection.execute(query.order_by(_versions.position.desc()).limit(2)).all()
    [version] = show_versions(store, [new])
    was, now = _entries(store, step, older[0].manifest if older else None, new.manifest)
    refreshed = version.brought_by == "apply" and _only_refreshed(store, new, step)
    # An encrypted version lists no resources, which is not to say that they are gone.
    readable = version.form not in ("encrypted", "opaque")
    bodies = store.blobs.get_present(entry.blob for entry in (was, now) if entry)
    pruned = any(entry.blob not in bodies for entry in (was, now) if entry)
    schemas, redactor = store.schemas(store.stack(stack)), Redactors(store).of(stack)
    before, after = (instance_or_blank(it.who, bodies.get(it.blob), schemas) if it else None for it in (was, now))
    changes: list[ValueChange] = []
    if readable and not pruned and (either := after or before):
        shape = schemas.shape(either.provider, either.mode, either.type)
        changes = value_changes(values_beside(before, after), values_beside(after, before), shape, redactor)
    return HistoryEntry(
        position=version.position,
        time=version.time,
        serial=version.serial,
        actor=version.actor,
        who=version.who,
        run=version.run,
        commit=version.commit,
        url=version.url,
        brought_by="refresh" if refreshed else version.brought_by,
        address=redactor.address(step.address),
        deposed=step.deposed or None,
        action=step.action if readable else "unreadable",
        moved_from=redactor.address(step.moved_from) if step.moved_from else None,
        provider=now.who.provider if now else None,
        tainted=bool(after and after.tainted),
        pruned=pruned,
        changes=changes,
    )


def _entries(
    store: Store, step: Step, old: str | None, new: str | None
) -> tuple[ManifestEntry | None, ManifestEntry | None]:
    before, now = store.manifests.load(old).objects, store.manifests.load(new).objects.get((step.address, step.deposed))
    if step.action == "deposed":
        return now, now  # It was only set aside: its values are in the changes that came before.
    return None if step.action == "created" else before.get((step.moved_from or step.address, step.deposed)), now


def _only_refreshed(store: Store, version: Any, step: Step) -> bool:
    """An apply also stores what its plan's refresh found, for resources on which it did no work."""
    with store.database.read() as connection:
        recorded = connection.scalar(sa.select(LIVE.runs.c.recorded).where(LIVE.runs.c.position == version.run))
    apply = store.event(recorded).data if recorded and step.action in ("updated", "removed") else None
    plan = (
        load_plan(store, record_of(store, apply.plan), "work", "drift")
        if isinstance(apply, types.ApplyRecorded)
        else None
    )
    if plan is None:
        return False
    drifted, worked = ({(it.address, it.deposed) for it in entries} for entries in (plan.drift, plan.changes))
    return (step.address, step.deposed) in drifted - worked


def _last_refresh(store: Store, stack: StackSummary, steps: list[Step], stored: Instance | None) -> LastRefresh | None:
    if stack.last_drift is None or stored is None or stored.mode != "managed":
        return None
    position, blob = stack.last_drift
    event = store.event(position)
    record = record_of(store, stack.last_refreshed_by)
    refresh = LastRefresh(
        position=position,
        time=iso(event.time),
        actor=event.actor,
        commit=record.commit,
        speculative=record.speculative,
        written_since=stack.state_position > position,
        saw="unknown",
    )
    body = store.blobs.find(blob) if blob else b"{}"
    if body is None:
        return replace(refresh, saw="pruned")
    then = next((step for step in steps if step.position < position and not step.deposed), None)
    address = then.address if then else stored.address
    drift = msgspec.json.decode(body, type=Plan).drift
    entry = next((it for it in drift if (it.previous_address or it.address) == address and not it.deposed), None)
    if entry is None or entry.change.action == "no-op":
        looked = then is not None and then.action != "removed" and not (record.targeted or record.errored)
        return replace(refresh, saw="same") if looked else refresh
    if entry.change.action == "delete":
        return replace(refresh, saw="gone")
    schemas, redactor = store.schemas(stack), Redactors(store).of(stack.name)
    changes = value_changes(stored.value, entry.after(schemas), entry.shape(schemas), redactor)
    return replace(refresh, saw="changed", changes=changes)
