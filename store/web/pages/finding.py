"""One finding: why, what to do, and the forms that mute and accept it."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from aiohttp import web

from store.drift.findings import TRAIL
from store.errors import NotFoundError
from store.service.clock import now
from store.service.fields import Line, Request
from store.service.overview.fleet import sightings
from store.service.overview.past import show_as_then, standing_at
from store.service.triage import muting
from store.service.triage.findings import family_of, find_finding, show_findings
from store.service.triage.mutes import acceptance_of
from store.service.triage.report import get_bug_report
from store.web.pages.filters import moment_of
from store.web.pages.inputs import cleaned
from store.web.pages.page_request import PageRequest

STEPS = dict(zip(TRAIL, ("Before", "Planned", "Applied", "Refreshed", "Replanned"), strict=True))
ROUNDS = 6
FOLLOWERS = 30
LENGTHS = {"1 day": 1, "1 week": 7, "30 days": 30, "no end": 0}


class TrailStep(NamedTuple):
    title: str
    value: object
    previous: object


class Quieting(Request, frozen=True, kw_only=True):
    reason: Line


def show(visit: PageRequest) -> web.Response:
    store, by = visit.store, visit.by
    finding = find_finding(store, by, cleaned(visit.request.match_info["id"]).lower())
    owner, moment = finding.record.owner, moment_of(visit, finding.stack)
    owner_stack = (owner[0] or finding.stack) if owner and by.sees(owner[0] or finding.stack) else None
    values = {"moment": moment, "owner_stack": owner_stack, "lengths": [(it, it) for it in LENGTHS]}
    open_then = standing_at(store, finding.stack, moment.position)[1] if moment else []
    if then := next((it for it in open_then if it.record.id == finding.record.id), None):
        [shown] = show_as_then(store, by, [then])
        return visit.page("finding", finding=shown, root=shown, is_past=True, steps=_steps(shown.trail), **values)
    root, followers = family_of(store, finding)
    shown, shown_root, *shown_followers = show_findings(store, by, [finding, root, *followers[:FOLLOWERS]])
    return visit.page(
        "finding",
        finding=shown,
        root=shown_root,
        followers=shown_followers,
        more_followers=len(followers) - len(shown_followers),
        steps=_steps(shown.trail),
        rounds=sightings(store, by, finding, ROUNDS),
        report=get_bug_report(store, by, finding.record.id).markdown,
        mutes=muting.mutes_on(store, by, finding),
        acceptance=acceptance_of(store, finding),
        **values,
    )


def _steps(trail: Mapping[str, object]) -> list[TrailStep]:
    """Pairs each value of the trail with the one before it. The first is compared with the second."""
    steps = [step for step in STEPS if step in trail]
    neighbours = [*steps[1:2], *steps]
    return [TrailStep(STEPS[step], trail[step], trail[other]) for step, other in zip(steps, neighbours, strict=False)]


def act(visit: PageRequest, form: dict[str, str]) -> web.Response | None:
    visit.by.require("record")
    finding = find_finding(visit.store, visit.by, cleaned(visit.request.match_info["id"]).lower()).record.id
    with visit.blaming(""):
        if form.get("action") == "lift":
            with suppress(NotFoundError):  # Someone else has lifted it, or it has ended.
                muting.lift_mute(visit.store, visit.by, form.get("mute", ""))
        elif selection := _selection(visit, finding, form):
            command = muting.accept_findings if form.get("action") == "accept" else muting.mute_findings
            command(visit.store, visit.by, selection)
    return None if visit.problems else visit.go_to(visit.link(f"findings/{finding}"))


def _selection(visit: PageRequest, finding: str, form: dict[str, str]) -> muting.Selection | None:
    if (days := LENGTHS.get(form.get("length", "no end"))) is None:
        visit.problems["length"] = f"Choose from {', '.join(LENGTHS)}."
    if visit.filled(form, Quieting) is None:
        return None
    reason = " ".join(form["reason"].split())
    return muting.Selection(finding=finding, reason=reason, until=now() + timedelta(days) if days else None)
