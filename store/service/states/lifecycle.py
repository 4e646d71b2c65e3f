"""Renaming a stack, and taking it out of the fleet or back in."""

from typing import Literal

import sqlalchemy as sa

from store.errors import ConflictError, NotFoundError
from store.events import conditions, types
from store.events.locking import LockedError
from store.events.stack import StackSummary
from store.log.tables import refusals
from store.projections.findings import stack_findings
from store.projections.renames import current_name
from store.service.access import DAEMON, Principal
from store.service.fields import OneStack
from store.service.store import Append, Store
from store.service.triage.muting import resolution_of


def rename(append: Append, by: Principal, name: str, to: str) -> StackSummary:
    stack = _at_rest(append, name, "a rename")
    if to == name:
        raise ConflictError(f"the stack is named {to} already")
    if to not in stack.former_names:
        if current_name(append.connection, to) != to:
            raise ConflictError(f"{to} was another stack's name, and a backend block may still hold it. Choose another")
        if append.fold.stack(to).position:
            raise ConflictError(f"there is a stack {to} already")
    append.connection.execute(sa.delete(refusals).where(refusals.c.stack.in_([name, to])))
    append.append(name, types.StackRenamed(to=to), by.name)
    return stack


def archive(append: Append, by: Principal, name: str, reason: str) -> int:
    """Return how many findings it resolved."""
    if _at_rest(append, name, "archiving").archived:
        return 0
    append.append(name, types.StackArchived(reason=reason), by.name)
    return wind_up(append, by, name, "archived")


def unarchive_stack(store: Store, by: Principal, which: OneStack) -> None:
    name = by.stack(which.stack)

    def command(append: Append) -> None:
        if _existing(append, name).archived:
            append.append(name, types.StackUnarchived(), by.name)
        elif append.fold.stack(name).deleted:
            raise ConflictError(f"{name} is deleted, not archived. Run `driftlog state restore --stack {name}`")

    store.writer.run(command)


def wind_up(append: Append, by: Principal, name: str, how: Literal["archived", "deleted"]) -> int:
    """End all that is open, so that each alert gets its all-clear. Return how many findings that was."""
    if findings := stack_findings(append.connection, name, open_only=True):
        append.append(name, resolution_of(append, findings, how), by.name)
    for raised in sorted(append.fold.stack(name).conditions):
        append.append(name, conditions.TYPES[raised + conditions.CLEARED](reason=f"The stack was {how}."), DAEMON.name)
    return len(findings)


def _existing(append: Append, name: str) -> StackSummary:
    stack = append.fold.stack(name)
    if not stack.position:
        raise NotFoundError(f"there is no stack {name}. `driftlog status` lists them")
    return stack


def _at_rest(append: Append, name: str, attempt: str) -> StackSummary:
    stack = _existing(append, name)
    if stack.lock:
        raise LockedError(stack.lock, f"{attempt} was refused")
    return stack
