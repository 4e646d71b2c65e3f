"""Each change to one resource: what it was, and who and what brought it."""

from typing import Annotated, Any

import sqlalchemy as sa
from msgspec import Meta

from store.errors import ConflictError, NotFoundError
from store.events import types
from store.log.database import batches
from store.log.manifests import ManifestEntry
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import MAX_INTEGER, MAX_PAGE, Json, Line, Listing, filled_page
from store.service.states.address_history import Step, trail
from store.service.states.differences import shown_differences
from store.service.states.last_refresh import last_refresh
from store.service.states.search import SearchQuery, search
from store.service.states.versions import show_versions
from store.service.store import Store, again_if_pruned
from store.service.stored.indexing import catch_up
from store.service.stored.plans import load_plan, record_of
from store.service.stored.secrets import Redactors
from store.service.stored.states import current_manifest, instance_or_blank
from store.terraform.addresses import without_keys
from store.terraform.instance import Instance

_NAMES_LISTED = 10
_FROM_VERSION = ("position", "time", "serial", "actor", "who", "brought_by", "run", "commit", "url")
_versions, _changes = LIVE.versions.c, LIVE.resource_changes.c


class HistoryQuery(Listing, frozen=True, kw_only=True):
    address: Annotated[Line, Meta(description="One instance's address, present or past.")]
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 100
    after: Annotated[str, Meta(pattern=r"^[0-9]{1,18}:.{0,200}\Z")] | None = None


@again_if_pruned
def resource_history(store: Store, by: Principal, wanted: HistoryQuery) -> Json:
    name, address = _locate(store, by, wanted)
    steps, stack = trail(store, name, address), store.stack(name)
    position, _, deposed = (wanted.after or f"{MAX_INTEGER}:").partition(":")
    remaining = [step for step in steps if (-step.position, step.deposed) > (-int(position), deposed)]
    history, following = filled_page(
        remaining,
        wanted.limit,
        cursor=lambda step: f"{step.position}:{step.deposed}",
        show=lambda some: (_shown(store, name, step) for step in some),
    )
    address = steps[0].address if steps else address
    # Asked by an old address, the trail can end where another resource took its place.
    ours = address == wanted.address or trail(store, name, address)[:1] == steps[:1]
    entry = current_manifest(store, stack).objects.get((address, "")) if ours else None
    stored = instance_or_blank(entry.who, store.blobs.get(entry.blob), store.schemas(stack)) if entry else None
    refresh = last_refresh(store, stack, steps, stored)
    redactor = Redactors(store).of(name)
    return {
        "stack": name,
        "address": redactor.address(address),
        "stored": redactor.attributes(stored.value) if stored else None,
        "refresh": refresh,
        "history": history,
        "next": following,
    }


def _locate(store: Store, by: Principal, wanted: HistoryQuery) -> tuple[str, str]:
    """The one stack that has had the address, and the address as it is stored there."""
    within = by.within(LIVE.stacks.c.name, wanted.stack)
    catch_up(store, within)
    with store.database.read() as connection:
        stacks = list(connection.scalars(sa.select(LIVE.stacks.c.name).where(within)))
        keys = {store.terms.key(stack, wanted.address): stack for stack in stacks}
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
        names = sorted({resource["address"] for resource in similar["resources"]})
        where = "no stack" if wanted.stack == "*" else f"no state of {wanted.stack}"
        raise NotFoundError(f"{where} has had {wanted.address}" + (f". Try {_listed(names)}" if names else ""))
    return found.popitem()


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_LISTED]) + (" and more" if len(names) > _NAMES_LISTED else "")


def _shown(store: Store, stack: str, step: Step) -> Json:
    query = sa.select(LIVE.versions).where(
        _versions.stack == stack, ~_versions.late, _versions.position <= step.position
    )
    with store.database.read() as connection:
        new, *older = connection.execute(query.order_by(_versions.position.desc()).limit(2)).all()
    [version] = show_versions(store, [new])
    was, now = _entries(store, step, older[0].manifest if older else None, new.manifest)
    shown = {name: version[name] for name in _FROM_VERSION}
    if version["brought_by"] == "apply" and _only_refreshed(store, new, step):
        shown["brought_by"] = "refresh"
    # An encrypted version lists no resources, which is not to say that they are gone.
    readable = version["form"] not in ("encrypted", "opaque")
    bodies = store.blobs.get_present(entry.blob for entry in (was, now) if entry)
    pruned = any(entry.blob not in bodies for entry in (was, now) if entry)
    schemas, redactor = store.schemas(store.stack(stack)), Redactors(store).of(stack)
    before, after = (instance_or_blank(it.who, bodies.get(it.blob), schemas) if it else None for it in (was, now))
    changes: list[Json] = []
    if readable and not pruned and (either := after or before):
        shape = schemas.shape(either.provider, either.mode, either.type)
        changes = shown_differences(_values(before, after), _values(after, before), shape, redactor)
    return shown | {
        "address": redactor.address(step.address),
        "deposed": step.deposed or None,
        "action": step.action if readable else "unreadable",
        "moved_from": redactor.address(step.moved_from) if step.moved_from else None,
        "provider": now.who.provider if now else None,
        "tainted": bool(after and after.tainted),
        "pruned": pruned,
        "changes": changes,
    }


def _entries(
    store: Store, step: Step, old: str | None, new: str | None
) -> tuple[ManifestEntry | None, ManifestEntry | None]:
    before, now = store.manifests.load(old).objects, store.manifests.load(new).objects.get((step.address, step.deposed))
    if step.action == "deposed":
        return now, now  # It was only set aside: its values are in the changes that came before.
    return None if step.action == "created" else before.get((step.moved_from or step.address, step.deposed)), now


def _values(instance: Instance | None, other: Instance | None) -> Any:
    """What does not exist has every attribute null, so that a creation lists those that are set."""
    if instance:
        return instance.value
    return dict.fromkeys(other.value) if other and isinstance(other.value, dict) else None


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
