"""Copies of a state that lives in another backend."""

from collections.abc import Callable

from store.contract.uploads import StateCopyReceipt
from store.errors import ConflictError
from store.events import types
from store.events.envelope import LogEvent
from store.events.evolve import apply_awaiting_copy
from store.events.stack import StackSummary
from store.service.fields import OneStack
from store.service.recording.receipts import Upload, already_recorded, receipt_for
from store.service.store import Append, Store
from store.service.stored.states import NewVersion, addresses_of, instance_or_blank, new_version
from store.terraform.instance import Identity
from store.terraform.schema import Schemas
from store.terraform.state import StateFile, read_state_copy


def record_copy(store: Store, upload: Upload, details: OneStack) -> StateCopyReceipt:
    name = upload.by.stack(details.stack)
    body, state = read_state_copy(upload.body)
    receipt = receipt_for(store, "state", upload, details)

    def prepare(stack: StackSummary) -> Callable[[Append], LogEvent]:
        if earlier := already_recorded(store, name, receipt):
            return lambda _: earlier
        if stack.backend and stack.state:
            raise ConflictError(f"the state of {name} lives in this daemon, so it needs no copy. Use `state push`")
        version = new_version(store, stack, state, len(body))
        if version is None:
            current = store.event(stack.state_position)
            return lambda _: current
        version.batch.prepare()
        late = state.serial is not None and state.serial == stack.late_serial and _is_behind(stack, state)
        touched = () if late else _touched(stack, state, version)
        copied = types.StateCopied(**version.fields, receipt=receipt, late=late, touched=touched, alerts=True)

        def command(append: Append) -> LogEvent:
            version.batch.write(append.connection)
            return append.append(name, copied, upload.by.name)

        return command

    with store.turn(name):
        event = store.commit(name, prepare)
    return StateCopyReceipt(id=event.id, position=event.position, serial=state.serial, lineage=state.lineage)


def _is_behind(stack: StackSummary, state: StateFile) -> bool:
    return stack.state is not None and (stack.state.serial or 0) > (state.serial or 0)


def _touched(stack: StackSummary, state: StateFile, version: NewVersion) -> tuple[str, ...]:
    """Lists the resources that changed in the state itself with no recorded apply to account for it."""
    if stack.state is None or apply_awaiting_copy(stack, state.serial):
        return ()
    bodies = {piece.who: piece.body for piece in state.pieces}
    return addresses_of(
        now or was for was, now in version.changes if not (was and now) or _is_tainted(now.who, bytes(bodies[now.who]))
    )


def _is_tainted(who: Identity, body: bytes) -> bool:
    """Looking for the word first spares parsing most instances. It proves nothing, since a value may hold it too."""
    return b'"tainted"' in body and instance_or_blank(who, body, Schemas()).tainted
