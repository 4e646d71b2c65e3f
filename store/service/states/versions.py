"""State versions, and which one was current at a position or a time."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

import sqlalchemy as sa
from msgspec import Meta

from store.contract.stacks import Run
from store.contract.states import Version, VersionPage
from store.errors import BadRequestError, ConflictError, NotFoundError, PrunedError
from store.events import types
from store.events.envelope import LogEvent, iso
from store.events.locking import UNNAMED
from store.log.columns import micros
from store.log.reading import events_at
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import MAX_INTEGER, Listing, Name, Number, page
from store.service.overview.runs import runs_at
from store.service.store import Store

Moment = Annotated[Name, Meta(description="A position, or an ISO 8601 time (UTC unless it says otherwise).")]
Reference = Annotated[Name, Meta(description="A serial, `@POSITION`, `current`, or `deleted` for what a delete took.")]

CURRENT, DELETED = "current", "deleted"

_versions = LIVE.versions.c
_FIELDS = ("serial", "lineage", "form", "size", "terraform_version", "resources", "added", "updated", "removed")
_BROUGHT_BY = {types.StateRestored: "rollback", types.StateImported: "old file", types.StateDeleted: "delete"}
_CHOICES_LISTED = 10


class VersionQuery(Listing, frozen=True, kw_only=True):
    after: Number = MAX_INTEGER
    serial: Number | None = None


def list_versions(store: Store, by: Principal, wanted: VersionQuery) -> VersionPage:
    query = sa.select(LIVE.versions).where(by.within(_versions.stack, wanted.stack), _versions.position < wanted.after)
    if wanted.serial is not None:
        query = query.where(_versions.serial == wanted.serial)
    with store.database.read() as connection:
        found = connection.execute(query.order_by(_versions.position.desc()).limit(wanted.limit + 1)).all()
    rows, following = page(found, wanted.limit, lambda row: row.position)
    return VersionPage(versions=show_versions(store, list(rows)), next=following)


def show_versions(store: Store, rows: list[Any]) -> list[Version]:
    with store.database.read() as connection:
        events = events_at(connection, (row.position for row in rows))
    runs = runs_at(store, {row.run for row in rows if row.run})
    return [_show_version(row.stack, events[row.position], runs.get(row.run), pruned=row.pruned) for row in rows]


def _show_version(stack: str, event: LogEvent, run: Run | None, *, pruned: bool) -> Version:
    return Version(
        position=event.position,
        stack=stack,
        type=event.type,
        time=iso(event.time),
        actor=event.actor,
        who=getattr(event.data, "who", None),
        brought_by=_brought_by(event.data, run),
        run=run.id if run else None,
        commit=run.commit if run else None,
        url=run.url if run else None,
        restores=getattr(event.data, "version", None),
        modified=getattr(event.data, "modified", None),
        pruned=pruned,
        **{name: getattr(event.data, name, None) for name in _FIELDS},
    )


def _brought_by(data: types.Payload, run: Run | None) -> str:
    if run and run.inferred is True:
        return "write"
    if run:
        return "refresh" if run.mode == "refresh-only" else run.kind
    if isinstance(data, types.StateWritten):
        operation = (data.operation or "unlocked write").removeprefix("OperationType").lower()
        return {"invalid": "import", UNNAMED: "write"}.get(operation, operation)
    return _BROUGHT_BY.get(type(data), "copy")


def as_of(at: str | None) -> sa.ColumnElement[bool]:
    """This condition selects the versions that had been current by that moment."""
    if at is None:
        return ~_versions.late
    if at.isascii() and at.isdigit():
        return sa.and_(~_versions.late, _versions.position <= min(int(at), MAX_INTEGER))
    try:
        # An unescaped "+" in a query arrives as a space.
        time = datetime.fromisoformat(at[:11] + at[11:].replace(" ", "+"))
    except ValueError:
        raise BadRequestError(f"{at!r} is neither a position nor a time such as 2025-01-31T09:00:00Z") from None
    return sa.and_(~_versions.late, _versions.time <= micros(time if time.tzinfo else time.replace(tzinfo=UTC)))


def version_at(store: Store, stack: str, at: str | None) -> Any:
    """Return the row of the version that was current at that moment, and refuse one that was pruned."""
    query = sa.select(LIVE.versions).where(_versions.stack == stack, as_of(at)).order_by(_versions.position.desc())
    with store.database.read() as connection:
        return unpruned(connection.execute(query.limit(1)).first())


def unpruned(version: Any) -> Any:
    if version is not None and version.pruned:
        raise PrunedError(f"version {version.position} of {version.stack} was pruned")
    return version


def find_version(store: Store, stack: str, reference: str) -> Any:
    """Return the row of the version that a `Reference` names. It has a state, which may have been pruned."""
    query = sa.select(LIVE.versions).where(_versions.stack == stack, _named(store, stack, reference))
    with store.database.read() as connection:
        rows = connection.execute(query.order_by(_versions.position.desc()).limit(_CHOICES_LISTED + 1)).all()
    if not rows:
        raise NotFoundError(f"{stack} has no version {reference}. `driftlog state list` shows those that it has")
    if len(rows) > 1:
        shown = show_versions(store, list(rows[:_CHOICES_LISTED]))
        choices = ", ".join(f"@{it.position} ({it.brought_by}, {it.time[:19]}Z)" for it in shown)
        more = ", and older ones" if len(rows) > _CHOICES_LISTED else ""
        raise ConflictError(f"{stack} has had serial {reference} more than once. Choose one of {choices}{more}")
    if rows[0].manifest is None:
        raise NotFoundError(
            f"the state of {stack} was deleted at @{rows[0].position}. Name an earlier version, or bring it back with"
            " `driftlog state restore`"
        )
    return rows[0]


def _named(store: Store, name: str, reference: str) -> sa.ColumnElement[bool]:
    if number := re.fullmatch(r"(@?)([0-9]{1,19})", reference):
        column = _versions.position if number[1] else _versions.serial
        return column == int(number[2]) if int(number[2]) <= MAX_INTEGER else sa.false()
    if reference not in (CURRENT, DELETED):
        raise BadRequestError(f"{reference!r} is not a version. Give a serial such as 12, or a position such as @345")
    stack = store.stack(name)
    if not stack.state_position:
        raise NotFoundError(f"{name} has no state here")
    if reference == CURRENT:
        return _versions.position == stack.state_position
    if stack.state or stack.previous_state is None:
        raise ConflictError(
            f"the state of {name} is not deleted. To go back to a version, use `driftlog state rollback`"
        )
    return _versions.position == stack.previous_state.position
