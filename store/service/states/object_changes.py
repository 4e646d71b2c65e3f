"""What became of each object between two state versions, in the words of a resource's history and with its values."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from store.contract.states import OutputDiff, ValueChange
from store.log.manifests import Manifest, ManifestEntry, changes
from store.projections.moves import Moves
from store.service.fields import filled_in, within_bytes
from store.service.states.version_diff import instance_changes, output_changes, value_changes
from store.service.store import Store
from store.service.stored.secrets import Redactors
from store.service.stored.states import instance_or_blank
from store.terraform.instance import Instance
from store.values.model import Value

_ORDER = ("removed", "replaced", "deposed", "updated", "created", "moved")


class ObjectChange(NamedTuple):
    address: str
    deposed: str | None
    action: str
    moved_from: str | None
    tainted: bool
    differences: list[ValueChange]


class ObjectChanges(NamedTuple):
    resources: list[ObjectChange]
    outputs: list[OutputDiff]
    total: int


class _Paired(NamedTuple):
    action: str
    origin: str | None
    was: ManifestEntry | None
    now: ManifestEntry | None


def object_changes(
    store: Store, stack: str, before: Manifest, after: Manifest, start: int, limit: int
) -> ObjectChanges:
    """What can least be undone comes first. The outputs come with the last page."""
    paired = sorted(_paired(before, after), key=lambda it: _ORDER.index(it.action))
    schemas, redactor = store.schemas(store.stack(stack)), Redactors(store).of(stack)

    def shown(some: list[_Paired]) -> Iterator[ObjectChange]:
        bodies = store.blobs.get_all(entry.blob for it in some for entry in (it.was, it.now) if entry)
        for it in some:
            old, new = (instance_or_blank(e.who, bodies[e.blob], schemas) if e else None for e in (it.was, it.now))
            either = new or old
            assert either is not None
            if old and new:
                found = instance_changes(old, new, schemas, redactor)
            else:
                shape = schemas.shape(either.provider, either.mode, either.type)
                found = value_changes(values_beside(old, new), values_beside(new, old), shape, redactor)
            origin = redactor.address(it.origin) if it.origin else None
            address = redactor.address(either.address)
            yield ObjectChange(address, either.deposed or None, it.action, origin, bool(new and new.tainted), found)

    resources, _ = within_bytes(islice(filled_in(paired[start : start + limit], shown), limit))
    is_last = start + len(resources) >= len(paired)
    return ObjectChanges(resources, output_changes(store, before, after, redactor) if is_last else [], len(paired))


def _paired(before: Manifest, after: Manifest) -> Iterator[_Paired]:
    changed = list(changes(before, after))
    moves = Moves(changed)
    for was, now in changed:
        described = moves.describe((was, now))
        action, origin = str(described["action"]), described["moved_from"]
        if origin and now:
            if was and not described["moved_to"]:
                yield _Paired("removed", None, was, None)
            yield _Paired(action, origin, before.objects[origin, now.who.deposed], now)
        elif action != "moved away":
            yield _Paired(action, None, None if action in ("created", "deposed") else was, now)


def values_beside(instance: Instance | None, other: Instance | None) -> Value:
    """What does not exist has every attribute null, so that a creation lists those that are set."""
    if instance:
        return instance.value
    return dict.fromkeys(other.value) if other and isinstance(other.value, dict) else None
