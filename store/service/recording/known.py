"""What a pipeline asks before it uploads."""

from store.contract.uploads import KnownStack
from store.service.access import Principal
from store.service.fields import OneStack
from store.service.recording.schemas import list_schemas
from store.service.store import Store


def get_known(store: Store, by: Principal, wanted: OneStack) -> KnownStack:
    stack = store.stack(by.stack(wanted.stack))
    state = stack.state
    return KnownStack(
        schemas=list_schemas(store, by, wanted).schemas,
        lineage=state.lineage if state else None,
        serial=state.serial if state else None,
        resources=state.resources if state else 0,
        backend=stack.backend and state is not None,
        archived=stack.archived is not None,
    )
