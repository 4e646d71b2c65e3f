"""The feed: events as they may be shown, with findings' values filled in and redacted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import msgspec
import sqlalchemy as sa
from msgspec import Meta

from store.contract.feed import Event
from store.contract.findings import EventFinding
from store.events import audit, types
from store.events.envelope import NAMES, TYPES, UPGRADES, LogEvent, current_version, iso
from store.events.repeats import Judgements
from store.log import tables
from store.log.bulk import plain_rows
from store.log.columns import from_micros, matches
from store.log.reading import PLAIN_COLUMNS, PlainEvent, StoredEvent, decoded, head_position, of_types, read_plain
from store.log.timeline import Mark
from store.projections.renames import former_names
from store.service.access import Principal
from store.service.fields import Globs, Listing, Number, within_bytes
from store.service.overview.feed_position import MARK_PATTERN, mark_of, resume
from store.service.store import Store
from store.service.stored.secrets import Redactors
from store.service.triage.finding_view import overwriting_applies, show_records

MAX_WAIT_SECONDS = 300
_WITH_FINDINGS = frozenset({"plan.judged", "drift.detected", "drift.changed", "drift.resolved"})
# Version 2 changed only how it is stored, and readers get it as before.
_SHOWN_AS = {"plan.judged": 1}
_STORAGE_FIELDS = ("layout", "evidence")


class FeedQuery(Listing, frozen=True, kw_only=True):
    after: Annotated[Number, Meta(description="A position.")] = 0
    mark: Annotated[str, Meta(pattern=MARK_PATTERN, description="The Driftlog-Mark that came with `after`.")] | None = (
        None
    )
    type: Globs = ("*",)
    wait: Annotated[float, Meta(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for an event.")] = 0


@dataclass(frozen=True)
class FeedPage:
    events: list[Event]
    # Everything up to this position has been looked at.
    next: int
    # What tells `next` from the same position of another timeline.
    mark: str | None = None
    # The reader's position was of another timeline, and the page starts where the two are known to agree.
    rewound: bool = False
    # As in `Resumption`.
    timeline: str | None = None
    doubts: tuple[int, ...] = ()
    epoch: int = 0


def read_feed(
    store: Store, by: Principal, wanted: FeedQuery, after: int, mark: str | None = None, *, as_msgpack: bool = False
) -> FeedPage:
    """With `as_msgpack`, data that needs no filling in stays as it is stored."""
    events = tables.events.c
    with store.database.read() as connection:
        epoch, newest = store.timeline.check(connection)
        within = _visible(connection, by, wanted.stack)
    if store.timeline.unrecorded:
        store.head()
        return read_feed(store, by, wanted, after, mark, as_msgpack=as_msgpack)
    with store.database.read() as connection:
        start = resume(connection, newest, after, mark)
        after, head, found = start.after, newest.position, []
        if head > after:
            conditions = (events.position <= head, of_types(wanted.type))
            found = read_plain(connection, after, wanted.limit, within, *conditions)
            if start.timeline:
                # Every reader is told, whatever its stacks. Asked apart, so that each query keeps its index.
                rewinds = read_plain(connection, after, wanted.limit, of_types(["log.rewound"]), *conditions)
                found = sorted({*found, *rewinds})[: wanted.limit]
    shown, is_cut = within_bytes(_show_events(store, by, found, as_msgpack))
    rows, more = found[: len(shown)], is_cut or len(found) == wanted.limit
    reached = rows[-1][0] if more else max(head, after)
    mark = mark_of(Mark(rows[-1][0], rows[-1][5], rows[-1][1]) if more else newest) if reached <= head else None
    return FeedPage(shown, reached, mark, start.rewound, start.timeline, start.doubts, epoch)


def read_newest(store: Store, by: Principal, wanted: FeedQuery, before: int | None) -> tuple[FeedPage, int | None]:
    """Return a page that runs newest first, with the head as `next`, and the `before` of the following page if any."""
    events = tables.events.c
    with store.database.read() as connection:
        query = sa.select(*PLAIN_COLUMNS).where(_visible(connection, by, wanted.stack), of_types(wanted.type))
        head = head_position(connection)
        query = query.where(events.position < (before or head + 1)).order_by(events.position.desc())
        rows = plain_rows(connection, query.limit(wanted.limit))
    shown, is_cut = within_bytes(_show_events(store, by, rows, as_msgpack=False))
    return FeedPage(shown, head), shown[-1].position if is_cut or len(rows) == wanted.limit else None


def events_shown(store: Store, by: Principal, positions: Sequence[int]) -> list[Event]:
    with store.database.read() as connection:
        rows = read_plain(connection, 0, len(positions), tables.events.c.position.in_(positions))
    return list(_show_events(store, by, rows, as_msgpack=False))


def event_data_types() -> dict[str, type]:
    """Return, for each type of event, the Struct that describes its `data` as the feed shows it."""
    return {name: _with_shown_findings(name, kind) if name in _WITH_FINDINGS else kind for name, kind in TYPES.items()}


@cache
def _with_shown_findings(name: str, stored: type[types.Payload]) -> type:
    """Derive the shown form from the stored one, so that a field that is added to an event is described too."""
    fields: list[Any] = []
    for field in msgspec.structs.fields(stored):
        if field.type == tuple[types.FindingRecord, ...]:
            fields.append((field.name, list[EventFinding]))
        elif field.name not in _STORAGE_FIELDS:
            default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
            fields.append((field.name, field.type, default))
    description = f"This is the data of a `{name}` event. Its findings have their values, redacted."
    return msgspec.defstruct(f"{stored.__name__}Data", fields, kw_only=True, namespace={"__doc__": description})


def events_of_stacks(connection: sa.Connection, by: Principal, glob: str) -> sa.ColumnElement[bool]:
    """A stack's history goes with it through a rename. Those who are left behind see only that it went."""
    events = tables.events.c
    within = by.within(events.stack, glob)
    if glob == "*" and by.has_every_stack:
        return within
    former = former_names(connection)
    if gone := [name for name, current in former.items() if not by.sees(current)]:
        within &= events.stack.not_in(gone) | (events.type == NAMES[types.StackRenamed])
    brought = [name for name, current in former.items() if by.sees(current) and matches(current, [glob])]
    return within | events.stack.in_(brought) if brought else within


def _visible(connection: sa.Connection, by: Principal, glob: str) -> sa.ColumnElement[bool]:
    events, within = tables.events.c, events_of_stacks(connection, by, glob)
    return within if by.has("admin") and by.has_every_stack else sa.and_(within, events.type.not_in(audit.TYPES))


def _show_events(store: Store, by: Principal, rows: Sequence[PlainEvent], as_msgpack: bool) -> Iterator[Event]:
    redactors, judgements = Redactors(store), Judgements(store.stored_event)
    second, to_the_second = 0, ""
    for row in rows:
        position, event_id, stack, name, version, row_micros, actor, stored = row
        if row_micros // 1_000_000 != second:
            second, to_the_second = row_micros // 1_000_000, iso(from_micros(row_micros)).partition(".")[0]
        time = f"{to_the_second}.{row_micros % 1_000_000:06}Z"
        data: Any
        # A quoted key in an address is the one place where a value can reach a stored event.
        if b'["' in stored or name in _WITH_FINDINGS or name in UPGRADES:
            event = judgements.whole(decoded(StoredEvent(*row, hash=b"")))
            data, version = _filled(store, by, redactors, event), _SHOWN_AS.get(name, current_version(name))
        else:
            data = msgspec.Raw(stored) if as_msgpack else msgspec.msgpack.decode(stored)
        yield Event(position, event_id, stack, name, version, time, actor, data)


def _filled(store: Store, by: Principal, redactors: Redactors, event: LogEvent) -> dict[str, Any]:
    payload = event.data
    data: dict[str, Any] = _scrubbed(msgspec.to_builtins(payload), redactors, event.stack)
    if isinstance(payload, types.PlanJudged | types.DriftEvent):
        data["findings"] = show_records(store, by, [(event.stack, record) for record in payload.findings])
    if isinstance(payload, types.PlanJudged):
        data = {name: value for name, value in data.items() if name not in _STORAGE_FIELDS}
        data["unopened"] = show_records(store, by, [(event.stack, record) for record in payload.unopened])
    if isinstance(payload, types.DriftResolved):
        applies = overwriting_applies(store, payload.overwritten.values())
        data["findings"] = [
            msgspec.structs.replace(
                it, status="resolved", overwritten_by=applies.get(payload.overwritten.get(it.id, 0))
            )
            for it in data["findings"]
        ]
    return data


def _scrubbed(data: Any, redactors: Redactors, stack: str) -> Any:
    if isinstance(data, dict):
        return {key: _scrubbed(member, redactors, stack) for key, member in data.items()}
    if isinstance(data, list | tuple):
        return [_scrubbed(member, redactors, stack) for member in data]
    return redactors.of(stack).address(data) if isinstance(data, str) and '["' in data else data
