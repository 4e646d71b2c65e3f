"""Making an earlier version the state again, by appending it."""

import uuid
from collections.abc import Callable
from typing import Annotated, Any

import sqlalchemy as sa
from msgspec import Meta
from msgspec.structs import replace

from store.contract.states import RollbackResult, StateDiff, Version
from store.errors import ConflictError
from store.events import locking, types
from store.events.envelope import iso
from store.events.stack import StackSummary
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import MAX_INTEGER, MAX_PAGE, Number, OneStack
from store.service.states.backend import state_and_prunes
from store.service.states.version_diff import READABLE_FORMS, diff_manifests
from store.service.states.versions import Reference, find_version, show_versions, unpruned
from store.service.store import Append, Store
from store.service.stored.states import current_manifest, new_version, state_file
from store.terraform.state import split_state, with_header

_KEEPS_SERIAL = (
    "OpenTofu seals the serial inside an encrypted state, so this one comes back with its old serial. Discard every"
    " saved plan. OpenTofu needs the key that this version was written with."
)
_DECRYPTS = (
    "The current state is encrypted and this version is not. OpenTofu needs an `unencrypted` fallback to read it."
)


class Rollback(OneStack, frozen=True, kw_only=True):
    version: Reference
    dry_run: bool = False
    expect: Annotated[Number, Meta(description="A dry run's `replaces`. It refuses if the state moved.")] | None = None


def roll_back(store: Store, by: Principal, wanted: Rollback) -> RollbackResult:
    name = by.stack(wanted.stack)

    def prepare(seen: StackSummary) -> Callable[[Append], RollbackResult]:
        row = _target(store, seen, wanted)
        target = show_versions(store, [row])[0]
        body = _restored_file(store, seen, row.manifest, target)
        state = split_state(body)
        result = RollbackResult(
            stack=name,
            restores=target,
            replaces=seen.state_position,
            serial=state.serial,
            lineage=state.lineage,
            warnings=_warnings(seen, target),
            diff=_diff(store, by, seen, row, target),
            dry_run=wanted.dry_run,
        )
        if wanted.dry_run:
            return lambda _: result
        version = new_version(store, seen, state, len(body), even_if_same=True)
        assert version is not None
        version.batch.prepare()
        # The state that was deleted holds what last existed, so drift against it is real.
        undeletes = seen.state is None and seen.previous_state and seen.previous_state.position == row.position
        restored = types.StateRestored(
            **version.fields, touched=() if undeletes else version.touched(), version=row.position
        )

        def command(append: Append) -> RollbackResult:
            locking.check_holder(append.fold.stack(name), None, "a rollback")
            lock = types.LockAcquired(id=str(uuid.uuid4()), operation="rollback", who=by.name, created=iso(append.now))
            version.batch.write(append.connection)
            append.append(name, lock, by.name)
            event = append.append(name, restored, by.name)
            append.append(name, types.LockReleased(id=lock.id), by.name)
            return replace(result, position=event.position)

        return command

    return store.commit(name, prepare, state_and_prunes)


def _target(store: Store, stack: StackSummary, wanted: Rollback) -> Any:
    if stack.state_position and not stack.backend:
        raise ConflictError(
            f"the state of {stack.name} lives in another backend, and driftlog has only copies. Get one with"
            " `driftlog state pull VERSION`, and send it there with `terraform state push -force`"
        )
    if stack.lock:
        raise locking.LockedError(stack.lock, "a rollback was refused")
    if wanted.expect not in (None, stack.state_position):
        raise ConflictError(f"the state of {stack.name} has changed since the dry run. Look again")
    row = unpruned(find_version(store, stack.name, wanted.version))
    if row.position == stack.state_position:
        raise ConflictError(f"@{row.position} is the current state of {stack.name} already")
    return row


def _restored_file(store: Store, stack: StackSummary, manifest: str, target: Version) -> bytes:
    if target.form == "show":
        raise ConflictError(f"@{target.position} is a copy from `show -json`, which Terraform cannot use as a state")
    body = state_file(store, manifest)
    if target.form == "encrypted":
        return body  # OpenTofu refuses one whose outer serial or lineage is not the inner one.
    versions = LIVE.versions.c
    with store.database.read() as connection:
        highest = connection.scalar(sa.select(sa.func.max(versions.serial)).where(versions.stack == stack.name)) or 0
    if highest >= MAX_INTEGER:
        raise ConflictError(f"{stack.name} has had the highest serial that can be stored, so none can follow it")
    return with_header(body, highest + 1, stack.state.lineage if stack.state else None)


def _warnings(stack: StackSummary, target: Version) -> list[str]:
    if target.form == "encrypted":
        return [_KEEPS_SERIAL]
    return [_DECRYPTS] if stack.state and stack.state.form == "encrypted" else []


def _diff(store: Store, by: Principal, stack: StackSummary, row: Any, target: Version) -> StateDiff | None:
    """There is no diff where a side cannot be read, or the caller may only write."""
    forms = {target.form, stack.state.form if stack.state else "state"}
    if not by.has("read", "state:read") or not forms <= set(READABLE_FORMS):
        return None
    return diff_manifests(
        store, stack.name, current_manifest(store, stack), store.manifests.load(row.manifest), MAX_PAGE
    )
