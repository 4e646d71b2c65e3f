"""How two state versions differ, by attribute and redacted."""

from collections.abc import Iterator
from itertools import islice

from store.contract.states import OutputDiff, ResourceDiff, StateDiff, ValueChange, VersionDiff
from store.errors import UnreadableError
from store.log.database import batches
from store.log.manifests import Manifest, changes
from store.service.access import Principal
from store.service.fields import Paged, StackName
from store.service.states.resources import outputs_of
from store.service.states.versions import CURRENT, Reference, find_version, show_versions, unpruned
from store.service.store import Store, again_if_pruned
from store.service.stored.secrets import Redactors
from store.service.stored.states import instance_or_blank
from store.terraform.instance import Instance
from store.terraform.schema import Schemas
from store.values.diff import Difference, Typed, diff
from store.values.model import ABSENT, Value, mark
from store.values.paths import render_path
from store.values.redaction import Redactor

READABLE_FORMS = ("state", "show")


class DiffQuery(Paged, frozen=True, kw_only=True):
    stack: StackName
    before: Reference
    after: Reference = CURRENT


@again_if_pruned
def diff_versions(store: Store, by: Principal, wanted: DiffQuery) -> VersionDiff:
    stack = by.stack(wanted.stack)
    rows = [unpruned(find_version(store, stack, reference)) for reference in (wanted.before, wanted.after)]
    before, after = show_versions(store, rows)
    for version in (before, after):
        if version.form not in READABLE_FORMS:
            raise UnreadableError(f"@{version.position} is {version.form}, so its resources cannot be compared")
    old, new = (store.manifests.load(row.manifest) for row in rows)
    found = diff_manifests(store, stack, old, new, wanted.limit)
    return VersionDiff(before=before, after=after, resources=found.resources, outputs=found.outputs, more=found.more)


def diff_manifests(store: Store, stack: str, before: Manifest, after: Manifest, limit: int) -> StateDiff:
    redactor = Redactors(store).of(stack)
    resources = list(islice(_resources(store, stack, before, after, redactor), limit + 1))
    outputs = output_changes(store, before, after, redactor)
    return StateDiff(resources=resources[:limit], outputs=outputs, more=len(resources) > limit)


def output_changes(store: Store, before: Manifest, after: Manifest, redactor: Redactor) -> list[OutputDiff]:
    old, new = outputs_of(store, before), outputs_of(store, after)
    return [
        OutputDiff(name=name, action=_action(name in old, name in new), differences=differences)
        for name in sorted(old.keys() | new.keys())
        if (differences := value_changes(old.get(name, ABSENT), new.get(name, ABSENT), None, redactor))
    ]


def _resources(
    store: Store, stack: str, before: Manifest, after: Manifest, redactor: Redactor
) -> Iterator[ResourceDiff]:
    schemas = store.schemas(store.stack(stack))
    for batch in batches(changes(before, after), 500):
        bodies = store.blobs.get_all(it.blob for was, now in batch if was and now for it in (was, now))
        for was, now in batch:
            entry = now or was
            assert entry is not None
            found: list[ValueChange] = []
            if was and now:
                old, new = (instance_or_blank(it.who, bodies[it.blob], schemas) for it in (was, now))
                found = instance_changes(old, new, schemas, redactor)
                if not found:
                    continue  # Only its layout or the provider's private data differs.
            yield ResourceDiff(
                address=redactor.address(entry.who.address),
                deposed=entry.who.deposed or None,
                action=_action(was is not None, now is not None),
                differences=found,
            )


def instance_changes(old: Instance, new: Instance, schemas: Schemas, redactor: Redactor) -> list[ValueChange]:
    found = value_changes(old.value, new.value, schemas.shape(new.provider, new.mode, new.type), redactor)
    if old.tainted != new.tainted:
        found.append(ValueChange(path="(tainted)", before=old.tainted, after=new.tainted))
    if old.dependencies != new.dependencies:
        was, now = ([redactor.address(address) for address in it.dependencies] for it in (old, new))
        found.append(ValueChange(path="(dependencies)", before=was, after=now))
    return found


def _action(was: bool, is_now: bool) -> str:
    return "updated" if was and is_now else "created" if is_now else "removed"


def value_changes(before: Value, after: Value, shape: Typed | None, redactor: Redactor) -> list[ValueChange]:
    return [redacted_change(difference, redactor) for difference in diff(before, after, shape)]


def redacted_change(difference: Difference, redactor: Redactor) -> ValueChange:
    before, after = difference.before, difference.after
    if redactor.hides_together([before, after]):
        before, after = mark(before), mark(after)
    return ValueChange(
        path=redactor.address(render_path(difference.path)),
        before=redactor.value(before),
        after=redactor.value(after),
    )
