"""What states hold: resources and outputs at any moment, and one whole version."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import sqlalchemy as sa
from msgspec import Meta
from msgspec.structs import asdict

from store.contract.states import ListedResource, Output, OutputPage, Resource, ResourcePage, VersionContents
from store.errors import UnreadableError
from store.log.columns import matches
from store.log.manifests import Manifest, ManifestEntry
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import Line, Listing, Name, OneStack, filled_in, first_page
from store.service.states.versions import Moment, find_version, show_versions, unpruned, version_at
from store.service.store import Store, again_if_pruned
from store.service.stored.secrets import Redactors
from store.service.stored.states import instance_or_blank, state_file
from store.terraform.addresses import without_keys
from store.terraform.instance import Identity, read_outputs
from store.values.model import Sensitive, Value
from store.values.redaction import Redactor


class MomentQuery(Listing, frozen=True, kw_only=True):
    at: Moment | None = None
    after: Annotated[str, Meta(pattern=r"^[\w./-]{1,200}:[0-9]{1,9}\Z")] | None = None


class ResourceQuery(MomentQuery, frozen=True, kw_only=True):
    address: Annotated[Line, Meta(description="An address, or a glob.")] = "*"
    type: Name = "*"


@again_if_pruned
def list_resources(store: Store, by: Principal, wanted: ResourceQuery) -> ResourcePage:
    resources, following = first_page(_resources(store, by, wanted), wanted.limit)
    return ResourcePage(resources=resources, next=following)


def _resources(store: Store, by: Principal, wanted: ResourceQuery) -> Iterator[tuple[str, ListedResource]]:
    for stack, position, manifest, start in _states(store, by, wanted):
        redactor = Redactors(store).of(stack)
        pieces = [(it.who, it.blob) for it in manifest.objects.values() if _is_wanted(it, wanted, redactor)]
        for number, resource in enumerate(filled_in(pieces[start:], partial(show_resources, store, stack)), start + 1):
            yield f"{stack}:{number}", ListedResource(**asdict(resource), version=position)


def resources_in(
    store: Store, stack: str, manifest: Manifest, fits: Callable[[str], bool]
) -> list[tuple[Identity, bytes]]:
    """List the pieces whose redacted address fits, for `show_resources`."""
    shown = Redactors(store).of(stack).address
    return [(it.who, it.blob) for it in manifest.objects.values() if fits(shown(it.who.address))]


def show_resources(store: Store, stack: str, pieces: list[tuple[Identity, bytes]]) -> list[Resource]:
    """Each piece is an instance with the name of its blob."""
    bodies = store.blobs.get_all(blob for _, blob in pieces)
    schemas, redactor = store.schemas(store.stack(stack)), Redactors(store).of(stack)
    instances = (instance_or_blank(who, bodies[blob], schemas) for who, blob in pieces)
    return [
        Resource(
            stack=stack,
            address=redactor.address(instance.address),
            mode=instance.mode,
            type=instance.type,
            provider=instance.provider,
            deposed=instance.deposed or None,
            tainted=instance.tainted,
            attributes=redactor.attributes(instance.value),
        )
        for instance in instances
    ]


@again_if_pruned
def list_outputs(store: Store, by: Principal, wanted: MomentQuery) -> OutputPage:
    outputs, following = first_page(_outputs(store, by, wanted), wanted.limit)
    return OutputPage(outputs=outputs, next=following)


def _outputs(store: Store, by: Principal, wanted: MomentQuery) -> Iterator[tuple[str, Output]]:
    for stack, _, manifest, start in _states(store, by, wanted):
        outputs, redactor = list(outputs_of(store, manifest).items()), Redactors(store).of(stack)
        for number, (name, value) in enumerate(outputs[start:], start + 1):
            shown = Output(stack=stack, name=name, value=redactor.value(value), sensitive=isinstance(value, Sensitive))
            yield f"{stack}:{number}", shown


def outputs_of(store: Store, manifest: Manifest) -> dict[str, Value]:
    try:
        return read_outputs(store.blobs.get(manifest.outputs)) if manifest.outputs else {}
    except UnreadableError:
        return {}


def _is_wanted(entry: ManifestEntry, wanted: ResourceQuery, redactor: Redactor) -> bool:
    return matches(entry.who.type, [wanted.type]) and address_matches(
        redactor.address(entry.who.address), wanted.address
    )


def address_matches(shown: str, glob: str) -> bool:
    """Give it the redacted address, or a glob could spell out a secret key. With no key, every instance matches."""
    return matches(shown, [glob]) or matches(without_keys(shown), [glob])


def _states(store: Store, by: Principal, wanted: MomentQuery) -> Iterator[tuple[str, int, Manifest, int]]:
    """Yield each stack's version at that moment, and how many of its items earlier pages have listed."""
    first, _, start = (wanted.after or ":0").partition(":")
    name = LIVE.stacks.c.name
    query = sa.select(name).where(by.within(name, wanted.stack), name >= first, LIVE.stacks.c.state_position > 0)
    with store.database.read() as connection:
        stacks = list(connection.scalars(query.order_by(name)))
    for stack in stacks:
        if version := version_at(store, stack, wanted.at):
            yield stack, version.position, store.manifests.load(version.manifest), int(start) if stack == first else 0


@again_if_pruned
def get_version(store: Store, by: Principal, reference: str, wanted: OneStack) -> VersionContents:
    row = unpruned(find_version(store, by.stack(wanted.stack), reference))
    manifest = store.manifests.load(row.manifest)
    redactor = Redactors(store).of(row.stack)
    return VersionContents(
        version=show_versions(store, [row])[0],
        resources=show_resources(store, row.stack, [(it.who, it.blob) for it in manifest.objects.values()]),
        outputs={name: redactor.value(value) for name, value in outputs_of(store, manifest).items()},
    )


@again_if_pruned
def pull_version(store: Store, by: Principal, reference: str, wanted: OneStack) -> bytes:
    return state_file(store, unpruned(find_version(store, by.stack(wanted.stack), reference)).manifest)
