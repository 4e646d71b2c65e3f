"""Each stack's status and settings."""

from collections import defaultdict
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from msgspec import Meta

from store.contract.stacks import Condition, Lock, Refusal, Stack, StackPage, StackSettings
from store.drift.severity_levels import worst
from store.events import types
from store.events.envelope import iso
from store.events.stack import HeldLock, StackSummary
from store.log.columns import from_micros, is_glob
from store.log.tables import refusals
from store.projections.findings import open_findings
from store.projections.projector import decode_stack
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import Globs, Listing, Name, OneStack, Request, page
from store.service.store import Append, Store
from store.service.stored.unmarked import guessed_secrets
from store.service.triage.findings import status_of
from store.service.triage.mutes import Mutes


class StackQuery(Listing, frozen=True, kw_only=True):
    after: Name | None = None
    retired: Annotated[bool, Meta(description="List archived and deleted stacks too. An exact name always does.")] = (
        False
    )


class SettingsChange(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    ignore_variables: Globs | None = None
    confirm: bool | None = None


def list_stacks(store: Store, by: Principal, wanted: StackQuery) -> StackPage:
    """A stack whose first request was refused has no event yet. It is listed too, for the reason must be seen."""
    every = LIVE.stacks.alias()
    retired = sa.select(every.c.name).where(every.c.retired)

    def first_page(connection: sa.Connection, name: sa.Column[str]) -> dict[str, Any]:
        query = sa.select(name.table).where(by.within(name, wanted.stack), name > (wanted.after or ""))
        if is_glob(wanted.stack) and not wanted.retired:
            query = query.where(name.not_in(retired))
        return {row[0]: row for row in connection.execute(query.order_by(name).limit(wanted.limit + 1))}

    with store.database.read() as connection:
        stacks, refused = first_page(connection, LIVE.stacks.c.name), first_page(connection, refusals.c.stack)
        names, following = page(sorted(stacks | refused), wanted.limit, str)
        unresolved = list(open_findings(connection, LIVE.findings.c.stack.in_(names)))
    mutes = Mutes(store, {finding.stack for finding in unresolved})
    severities: dict[tuple[str, str], list[str | None]] = defaultdict(list)
    for finding in unresolved:
        severities[finding.stack, status_of(finding, mutes)].append(finding.record.severity)
    shown = []
    for name in names:
        refusal = refused.get(name)
        stack = decode_stack(stacks[name].summary) if name in stacks else StackSummary(name=name)
        last_refusal = Refusal(time=iso(from_micros(refusal.time)), reason=refusal.reason) if refusal else None
        shown.append(_show_stack(store, stack, severities[name, "open"], len(severities[name, "muted"]), last_refusal))
    return StackPage(stacks=shown, next=following)


def configure_stack(store: Store, by: Principal, which: OneStack, settings: SettingsChange) -> StackSettings:
    """A setting that the request leaves out keeps its value."""
    name, ignored = by.stack(which.stack), settings.ignore_variables

    def command(append: Append) -> types.StackConfigured:
        stack = append.fold.stack(name)
        wanted = types.StackConfigured(
            ignore_variables=stack.ignore_variables if ignored is None else tuple(sorted(set(ignored))),
            confirm=stack.confirm if settings.confirm is None else settings.confirm,
        )
        if (wanted.ignore_variables, wanted.confirm) != (stack.ignore_variables, stack.confirm):
            append.append(name, wanted, by.name)
        return wanted

    stored = store.writer.run(command)
    return StackSettings(stack=name, ignore_variables=stored.ignore_variables, confirm=stored.confirm)


def _show_stack(
    store: Store, stack: StackSummary, open_severities: list[str | None], muted: int, refusal: Refusal | None
) -> Stack:
    state, waiting = stack.state, stack.unapplied_now
    return Stack(
        name=stack.name,
        position=stack.position,
        verdict=stack.verdict,
        open_findings=len(open_severities),
        muted_findings=muted,
        severity=worst(open_severities),
        backend=stack.backend,
        resources=state.resources if state else 0,
        serial=state.serial if state else None,
        lineage=state.lineage if state else None,
        lock=_show_lock(stack.lock) if stack.lock else None,
        conditions=[
            Condition(type=name, since=iso(it.since), reason=it.reason) for name, it in sorted(stack.conditions.items())
        ],
        refusal=refusal,
        commit=stack.commit,
        unapplied_commits=waiting.commits if waiting else None,
        unapplied_since=waiting.since if waiting else None,
        last_plan=_time(stack.last_plan),
        last_check=_time(stack.last_check),
        last_apply=_time(stack.last_apply.time if stack.last_apply else None),
        guessed_secrets=guessed_secrets(store, stack),
        ignore_variables=stack.ignore_variables,
        confirm=stack.confirm,
        former_names=tuple(name for name in stack.former_names if name != stack.name),
        archived=_time(stack.archived),
        deleted=_time(stack.deleted),
    )


def _show_lock(held: HeldLock) -> Lock:
    lock = held.lock
    return Lock(id=lock.id, who=lock.who, operation=lock.operation, since=iso(held.since), actor=held.actor)


def _time(time: datetime | None) -> str | None:
    return iso(time) if time else None
