"""Stacks: how each stands, and its settings."""

from collections import defaultdict
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from store.drift.severity_levels import worst
from store.events import types
from store.events.envelope import iso
from store.events.stack import StackSummary
from store.log.columns import from_micros
from store.log.tables import refusals
from store.projections.findings import open_findings
from store.projections.projector import decode_stack
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import Globs, Json, Listing, Name, OneStack, Request, page
from store.service.store import Append, Store
from store.service.stored.unmarked import guessed_secrets
from store.service.triage.findings import status_of
from store.service.triage.mutes import Mutes


class StackQuery(Listing, frozen=True, kw_only=True):
    after: Name | None = None


class StackSettings(Request, frozen=True, kw_only=True, forbid_unknown_fields=True):
    ignore_variables: Globs | None = None
    confirm: bool | None = None


def list_stacks(store: Store, by: Principal, wanted: StackQuery) -> Json:
    """A stack whose first request was refused has no event yet. It is listed too, for the reason must be seen."""

    def first_page(connection: sa.Connection, name: sa.Column[str]) -> dict[str, Any]:
        query = sa.select(name.table).where(by.within(name, wanted.stack), name > (wanted.after or ""))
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
        shown.append(
            _shown(stack)
            | {"guessed_secrets": guessed_secrets(store, stack)}
            | {"open_findings": len(severities[name, "open"]), "muted_findings": len(severities[name, "muted"])}
            | {"severity": worst(severities[name, "open"])}
            | {"refusal": refusal and {"time": iso(from_micros(refusal.time)), "reason": refusal.reason}}
        )
    return {"stacks": shown, "next": following}


def configure_stack(store: Store, by: Principal, which: OneStack, settings: StackSettings) -> Json:
    """What is not given stays as it is."""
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

    return {"stack": name, **msgspec.structs.asdict(store.writer.run(command))}


def _shown(stack: StackSummary) -> Json:
    state, held, waiting = stack.state, stack.lock, stack.unapplied_now
    return {
        "name": stack.name,
        "position": stack.position,
        "verdict": stack.verdict,
        "backend": stack.backend,
        "resources": state.resources if state else 0,
        "serial": state and state.serial,
        "lineage": state and state.lineage,
        "lock": held
        and {
            "id": held.lock.id,
            "who": held.lock.who,
            "operation": held.lock.operation,
            "since": iso(held.since),
            "actor": held.actor,
        },
        "conditions": [
            {"type": name, "since": iso(it.since), "reason": it.reason} for name, it in sorted(stack.conditions.items())
        ],
        "commit": stack.commit,
        "unapplied_commits": waiting and waiting.commits,
        "unapplied_since": waiting and waiting.since,
        "last_plan": _time(stack.last_plan),
        "last_check": _time(stack.last_check),
        "last_apply": _time(stack.last_apply.time if stack.last_apply else None),
        "ignore_variables": stack.ignore_variables,
        "confirm": stack.confirm,
    }


def _time(time: datetime | None) -> str | None:
    return iso(time) if time else None
