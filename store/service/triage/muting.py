"""Muting and accepting findings, and lifting either."""

from collections import defaultdict
from datetime import datetime
from typing import Annotated, Literal, NamedTuple, get_args

import msgspec
import sqlalchemy as sa
from msgspec import Meta

from store.contract.findings import (
    Mute,
    MutePage,
    MuteReceipt,
)
from store.drift.causes import Cause
from store.errors import BadRequestError, ForbiddenError, NotFoundError
from store.events import types
from store.events.envelope import SEVERAL_STACKS, LogEvent, iso
from store.events.tracked_findings import TrackedFinding, news
from store.log.columns import is_glob, matches, matching
from store.projections.findings import open_findings
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.clock import check_future
from store.service.fields import Line, Listing, Name, Number, Request, page
from store.service.store import Append, Store
from store.service.stored.secrets import Redactors
from store.service.triage.findings import find_finding
from store.service.triage.mutes import Mutes, in_force, mute_summary, selects


class Selection(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Give either one `finding`, or globs of which `stack` is required."""

    reason: Line
    until: Annotated[datetime, Meta(tz=True)] | None = None
    finding: Name | None = None
    stack: Name | None = None
    address: Line = "*"
    path: Line = "*"
    cause: Name = "*"


class MuteReach(NamedTuple):
    mute: Mute
    findings: int
    stacks: int
    may_lift: bool


class MuteQuery(Listing, frozen=True, kw_only=True):
    after: Number = 0


def mute_findings(store: Store, by: Principal, selection: Selection) -> MuteReceipt:
    stack, muted = _described(store, by, selection)
    if stack != SEVERAL_STACKS and not store.stack(stack).position:
        # The event would make a mistyped name a stack for ever.
        raise NotFoundError(f"there is no stack {stack}. To mute one that is yet to come, give a glob")

    def command(append: Append) -> MuteReceipt:
        covered = _selected(append.connection, muted)
        return MuteReceipt(id=append.append(stack, muted, by.name).id, findings=[it.record.id for it in covered])

    return store.writer.run(command)


def accept_findings(store: Store, by: Principal, selection: Selection) -> MuteReceipt:
    """With no end, silent drift is resolved: what was found is now what is expected. The rest is muted as it is."""
    stack, muted = _described(store, by, selection)

    def command(append: Append) -> MuteReceipt:
        covered = _selected(append.connection, muted)
        if not covered:
            raise NotFoundError("no open finding matches, so there is nothing to accept")
        closing: dict[str, list[TrackedFinding]] = defaultdict(list)
        kept = {}
        for finding in covered:
            if finding.record.planned or muted.until:
                kept[finding.record.id] = news(finding.record)
            else:
                closing[finding.stack].append(finding)
        resolutions = {name: resolution_of(append, findings, "accepted") for name, findings in closing.items()}
        event = append.append(stack, types.FindingAccepted(**msgspec.structs.asdict(muted), accepted=kept), by.name)
        for name, resolved in resolutions.items():
            append.append(name, resolved, by.name)
        return MuteReceipt(id=event.id, findings=[finding.record.id for finding in covered])

    return store.writer.run(command)


def lift_mute(store: Store, by: Principal, mute_id: str) -> None:
    event = next(iter(in_force(store, LIVE.mutes.c.id == mute_id)), None)
    if event is None:
        raise NotFoundError(f"no mute or acceptance with the ID {mute_id!r} is in force")
    if not by.governs(event.data_as(types.FindingMuted).stacks):
        raise ForbiddenError(f"this concerns stacks that the token {by.name!r} is not for")
    store.writer.run(lambda append: append.append(event.stack, types.FindingUnmuted(mute=mute_id), by.name))


def list_mutes(store: Store, by: Principal, wanted: MuteQuery) -> MutePage:
    columns = LIVE.mutes.c
    events = in_force(
        store,
        columns.position > wanted.after,
        by.within(columns.stack, wanted.stack) | (columns.stack == SEVERAL_STACKS),
    )
    visible = [event for event in events if event.stack != SEVERAL_STACKS or _bears_on(by, event, wanted.stack)]
    kept, following = page(visible, wanted.limit, lambda event: event.position)
    redactors = Redactors(store)
    return MutePage(mutes=[_listed_mute(event, redactors) for event in kept], next=following)


def mutes_on(store: Store, by: Principal, finding: TrackedFinding) -> list[MuteReach]:
    """List every mute and acceptance that covers the finding, with what lifting each would uncover."""
    redactors, found = Redactors(store), []
    for event in Mutes(store, [finding.stack]).all_covering(finding.stack, finding.record) if finding.open else ():
        muted = event.data_as(types.FindingMuted)
        with store.database.read() as connection:
            covered = [it for it in _selected(connection, muted) if by.sees(it.stack)]
        if isinstance(muted, types.FindingAccepted):
            covered = [it for it in covered if it.record.id in muted.accepted]
        may_lift = by.has("record") and by.governs(muted.stacks)
        found.append(
            MuteReach(_listed_mute(event, redactors), len(covered), len({it.stack for it in covered}), may_lift)
        )
    return found


def _described(store: Store, by: Principal, selection: Selection) -> tuple[str, types.FindingMuted]:
    """Returns the stack that the event goes in, and its data."""
    if not selection.reason.strip():
        raise BadRequestError("give a reason: whoever meets the finding next will want it")
    if bool(selection.finding) == bool(selection.stack):
        raise BadRequestError("give either a finding's ID, or a stack or glob of stacks")
    if not any(matches(cause, [selection.cause]) for cause in get_args(Cause)):
        raise BadRequestError(f"{selection.cause!r} matches no cause. They are {', '.join(get_args(Cause))}")
    stacks = selection.stack or find_finding(store, by, selection.finding or "").stack
    if is_glob(stacks) and not by.governs(stacks):
        raise ForbiddenError(f"{stacks} takes in stacks that the token {by.name!r} is not for")
    muted = types.FindingMuted(
        reason=selection.reason,
        until=iso(check_future(selection.until, "until")) if selection.until else None,
        finding=selection.finding,
        stacks=stacks,
        address=selection.address,
        path=selection.path,
        cause=selection.cause,
    )
    return SEVERAL_STACKS if is_glob(stacks) else by.stack(stacks), muted


def _bears_on(by: Principal, event: LogEvent, wanted: str) -> bool:
    stacks = event.data_as(types.FindingMuted).stacks
    return by.governs(stacks) if is_glob(wanted) else matches(wanted, [stacks])


def _selected(connection: sa.Connection, muted: types.FindingMuted) -> list[TrackedFinding]:
    findings = open_findings(connection, matching(LIVE.findings.c.stack, [muted.stacks]))
    return [finding for finding in findings if selects(muted, finding.stack, finding.record)]


def resolution_of(
    append: Append, findings: list[TrackedFinding], how: Literal["accepted", "archived", "deleted"]
) -> types.DriftResolved:
    """Resolve findings of one stack without a new plan. The event names the plan that last showed them."""
    plan = append.event(max(finding.last_plan for finding in findings))
    verdict = append.fold.stack(findings[0].stack).verdict or "inconclusive"
    records = tuple(finding.record for finding in findings)
    return types.DriftResolved(plan=plan.id, verdict=verdict, findings=records, resolution=how)


def _listed_mute(event: LogEvent, redactors: Redactors) -> Mute:
    muted, scrub = event.data_as(types.FindingMuted), redactors.of(event.stack).address
    return Mute(
        **mute_summary(event),
        stack=muted.stacks,
        address=scrub(muted.address),
        path=scrub(muted.path),
        cause=muted.cause,
        finding=muted.finding,
    )
