"""What one state version holds: redacted, or byte for byte."""

from store.service.access import Principal
from store.service.fields import Json, OneStack
from store.service.states.resources import outputs_of, show_resources
from store.service.states.versions import find_version, show_versions, unpruned
from store.service.store import Store, again_if_pruned
from store.service.stored.secrets import Redactors
from store.service.stored.states import state_file


@again_if_pruned
def get_version(store: Store, by: Principal, reference: str, wanted: OneStack) -> Json:
    row = unpruned(find_version(store, by.stack(wanted.stack), reference))
    manifest = store.manifests.load(row.manifest)
    redactor = Redactors(store).of(row.stack)
    return {
        "version": show_versions(store, [row])[0],
        "resources": show_resources(store, row.stack, [(it.who, it.blob) for it in manifest.objects.values()]),
        "outputs": {name: redactor.value(value) for name, value in outputs_of(store, manifest).items()},
    }


@again_if_pruned
def pull_version(store: Store, by: Principal, reference: str, wanted: OneStack) -> bytes:
    return state_file(store, unpruned(find_version(store, by.stack(wanted.stack), reference)).manifest)
