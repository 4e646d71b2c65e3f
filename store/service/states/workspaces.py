"""A stack as a workspace of the `cloud` and `remote` backends: ORGANIZATION/NAME, with its tags and its lock."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from store.errors import BadRequestError, ConflictError, NotFoundError, TooLargeError
from store.events import locking, types
from store.events.envelope import iso
from store.events.locking import LockedError
from store.events.stack import StackSummary
from store.log.columns import matching
from store.projections.projector import decode_stack
from store.projections.tables import LIVE
from store.service.access import DAEMON, Principal
from store.service.clock import now
from store.service.states import backend
from store.service.states.lifecycle import wind_up
from store.service.store import Append, Store

MAX_TAGS = 100
_UNTAGGED = types.WorkspaceConfigured()


@dataclass(frozen=True)
class Selection:
    """A listed workspace has all of these. A tag with the empty value asks only for its key."""

    name_part: str
    tags: Mapping[str, str]
    project: str | None

    def takes(self, stack: StackSummary) -> bool:
        own = stack.workspace or _UNTAGGED
        has_tags = all(key in own.tags and value in ("", own.tags[key]) for key, value in self.tags.items())
        # The tool sets a project only when it makes a workspace, so one that came by another way fits any.
        in_project = None in (self.project, own.project) or self.project == own.project
        return has_tags and in_project and self.name_part.lower() in stack.name.partition("/")[2].lower()


def stack_of(by: Principal, organization: str, workspace: str) -> str:
    if "/" in organization or "/" in workspace:
        raise BadRequestError("the name of an organization or of a workspace cannot hold '/'")
    return by.stack(f"{organization}/{workspace}")


def check_organization(organization: str) -> None:
    stack_of(DAEMON, organization, "-")


def is_workspace(stack: StackSummary) -> bool:
    """A stack of which there are only copies is none, so that its state can be moved in."""
    return stack.workspace is not None or (stack.backend and stack.state is not None)


def existing(stack: StackSummary) -> StackSummary:
    if not is_workspace(stack):
        raise NotFoundError(f"there is no workspace {stack.name}")
    return stack


def list_workspaces(store: Store, by: Principal, organization: str, wanted: Selection) -> list[StackSummary]:
    name = LIVE.stacks.c.name
    own = name.startswith(f"{organization}/", autoescape=True), ~matching(name, ["*/*/*"]), matching(name, by.stacks)
    with store.database.read() as connection:
        found = map(decode_stack, connection.scalars(sa.select(LIVE.stacks.c.summary).where(*own).order_by(name)))
        return [it for it in found if it.name.startswith(f"{organization}/") and is_workspace(it) and wanted.takes(it)]


def configure(
    store: Store, by: Principal, name: str, tags: Mapping[str, str], project: str | None = None
) -> StackSummary:
    """Make the workspace, or add to its tags. Two first runs may race to make it, so a repeat is no error."""

    def command(append: Append) -> None:
        was = append.fold.stack(name).workspace
        old = was or _UNTAGGED
        added = {key: value for key, value in tags.items() if value or key not in old.tags}
        wanted = types.WorkspaceConfigured(tags=old.tags | added, project=project or old.project)
        if len(wanted.tags) > MAX_TAGS:
            raise TooLargeError(f"a workspace can have up to {MAX_TAGS} tags")
        if wanted != was:
            append.append(name, wanted, by.name)

    store.writer.run(command)
    return store.stack(name)


def delete(store: Store, by: Principal, name: str, *, forced: bool) -> None:
    def command(append: Append) -> None:
        stack = existing(append.fold.stack(name))
        if stack.lock:
            raise LockedError(stack.lock, "the workspace is locked")
        state = stack.state if stack.backend else None
        if state and not forced and (state.resources or state.form != "state"):
            raise ConflictError(f"{name} still manages resources")
        if state:
            append.append(name, types.StateDeleted(), by.name)
        append.append(name, types.WorkspaceDeleted(), by.name)
        if stack.state is None:
            wind_up(append, by, name, "deleted")

    store.writer.run(command)


def lock(store: Store, by: Principal, name: str, reason: str) -> None:
    existing(store.stack(name))
    taken = types.LockAcquired(
        id=str(uuid.uuid4()), operation=locking.UNNAMED, who=by.name, info=reason, created=iso(now())
    )
    backend.lock(store, by, name, taken)


def own_lock(stack: StackSummary, by: Principal, attempt: str) -> str | None:
    """Return the ID of the lock, or None if there is none. Refuse if it is not this token's."""
    held = stack.lock
    if held and (held.lock.operation, held.lock.token_id) != (locking.UNNAMED, by.holder):
        # The tool tells this refusal from others by these words.
        raise LockedError(held, f"{attempt} was refused, for the workspace is locked by User {held.actor}")
    return held.lock.id if held else None


def unlock(store: Store, by: Principal, name: str) -> None:
    """With nothing to unlock it succeeds, for it may be a retry."""
    if lock_id := own_lock(store.stack(name), by, "an unlock"):
        backend.unlock(store, by, name, lock_id, forced=False)


def force_unlock(store: Store, by: Principal, name: str) -> None:
    if not backend.unlock(store, by, name, None, forced=True):
        raise ConflictError(f"{name} is not locked")
