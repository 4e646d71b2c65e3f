"""Terraform's `http` backend: lock, unlock, read, write and delete."""

from collections.abc import Callable

import sqlalchemy as sa
from msgspec.structs import replace

from store.errors import BadRequestError, ConflictError, PrunedError
from store.events import locking, types
from store.events.stack import StackSummary
from store.log.database import upsert
from store.log.tables import refusals
from store.projections.renames import current_name
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.clock import now_micros
from store.service.states.lifecycle import wind_up
from store.service.store import Append, Store, again_if_pruned
from store.service.stored.packs import current_file
from store.service.stored.states import NewVersion, new_version, state_file
from store.service.tokens import is_exchanged
from store.terraform.edited_state import split_after
from store.terraform.state import StateFile

_BYTES_A_PIECE = 1000  # In memory, beside the file itself.


def lock(store: Store, by: Principal, name: str, wanted: types.LockAcquired) -> None:
    if is_exchanged(by) or wanted.operation == locking.UNNAMED:
        wanted = replace(wanted, token_id=by.holder)

    def command(append: Append) -> None:
        for data in locking.acquire(append.fold.stack(name), wanted):
            append.append(name, data, by.name)

    store.writer.run(command, name)


def unlock(store: Store, by: Principal, name: str, lock_id: str | None, *, forced: bool, reason: str = "") -> bool:
    """Return whether a lock was released."""

    def command(append: Append) -> bool:
        events = locking.release(append.fold.stack(name), lock_id, append.now, forced=forced, reason=reason)
        for data in events:
            append.append(name, data, by.name)
        return bool(events)

    return store.writer.run(command, name)


@again_if_pruned
def read_state(store: Store, name: str) -> bytes | None:
    """A copy from `show -json` is nothing that Terraform could read, and any copy may be behind its original."""
    stack = store.stack(name)
    return current_file(store, stack, stack.state) if stack.state and stack.backend else None


@again_if_pruned
def read_version(store: Store, name: str, position: int) -> bytes:
    store.refuse_former_name(name)
    columns = LIVE.versions.c
    with store.database.read() as connection:
        wanted = columns.stack == name, columns.position == position, ~columns.pruned
        manifest = connection.scalar(sa.select(columns.manifest).where(*wanted))
    if manifest is None:
        raise PrunedError(f"{name} has no state version at position {position}, or it was pruned")
    return state_file(store, manifest)


def position_of_serial(store: Store, name: str, serial: int) -> int:
    """Return 0 if no version has that serial."""
    columns = LIVE.versions.c
    query = sa.select(columns.position).where(columns.stack == name, columns.serial == serial)
    with store.database.read() as connection:
        return int(connection.scalar(query.order_by(columns.position.desc()).limit(1)) or 0)


def _moves_forward(stack: StackSummary, state: StateFile) -> None:
    locking.check_serial(stack, state.serial, state.lineage)


def write_state(
    store: Store,
    by: Principal,
    name: str,
    body: bytes,
    lock_id: str | None,
    admit: Callable[[StackSummary, StateFile], None] = _moves_forward,
) -> None:
    """`admit` refuses a new version that must not follow the current one."""
    state = split_after(body, store.splits.get(name))
    if state.cut_off:
        raise BadRequestError(f"a write was refused: the state is {'cut off' if body.strip() else 'empty'}")

    def prepare(seen: StackSummary) -> Callable[[Append], NewVersion | None]:
        locking.check_holder(seen, lock_id, "a write")
        # The first write here after copies is a version even if the bytes match: it moves the state in.
        version = new_version(store, seen, state, len(body), even_if_same=not seen.backend)
        if version:
            admit(seen, state)
            version.batch.prepare()

        def command(append: Append) -> NewVersion | None:
            stack = append.fold.stack(name)
            locking.check_holder(stack, lock_id, "a write")
            if version is None:
                return None  # A retry of a write that was committed.
            admit(stack, state)
            _refuse_late_attempt(stack, state.serial, state.lineage)
            held = stack.lock.lock if stack.lock else None
            written = types.StateWritten(
                alerts=True,
                **version.fields,
                touched=_touched(version, held) if stack.state else (),
                lock=lock_id,
                operation=held.operation if held else None,
                who=held.who if held else None,
            )
            version.batch.write(append.connection)
            store.files.drop(stack.state and stack.state.manifest)
            append.append(name, written, by.name)
            return version

        return command

    if stored := store.commit(name, prepare, state_and_prunes):
        store.manifests.remember(stored.manifest)
        store.files.put(stored.manifest.name.hex(), body, len(body))
        store.splits.put(name, state, len(body) + _BYTES_A_PIECE * len(state.pieces))
        store.to_pack.add(name)


def _touched(version: NewVersion, held: types.LockAcquired | None) -> tuple[str, ...]:
    if held is None or held.operation == locking.UNNAMED:
        return version.removed()
    return () if held.operation in (locking.APPLY, locking.REFRESH) else version.touched()


def _refuse_late_attempt(stack: StackSummary, serial: int | None, lineage: str | None) -> None:
    """An attempt that its client gave up on can land after the retry and the next write, and must not undo them."""
    held, current = stack.lock, stack.state
    if held is None or current is None or current.position < held.position or current.lineage != lineage:
        return
    if serial is not None and current.serial is not None and serial < current.serial:
        raise ConflictError(
            f"a write of serial {serial} was refused: serial {current.serial} was already stored under the same lock"
        )


def state_and_prunes(stack: StackSummary) -> object:
    """A new version leans on the pieces of the current one, and on no prune erasing those that it found stored."""
    return stack.state_position, stack.prunes


def delete_state(store: Store, by: Principal, name: str, lock_id: str | None) -> None:
    def command(append: Append) -> None:
        stack = append.fold.stack(name)
        locking.check_holder(stack, lock_id, "a delete")
        if stack.state:
            append.append(name, types.StateDeleted(), by.name)
            wind_up(append, by, name, "deleted")

    store.writer.run(command)


def note_refusal(store: Store, name: str, reason: str) -> None:
    """A request to a former name is noted on the stack, whose owners have a backend block to mend."""
    with store.database.write() as connection:
        row = {"stack": current_name(connection, name), "time": now_micros(), "reason": reason[:2000]}
        upsert(connection, refusals, [row])
