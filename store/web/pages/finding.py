"""One finding: why, what to do, and the forms that mute and accept it."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

import msgspec
from aiohttp import web

from store.drift.findings import TRAIL
from store.errors import BadRequestError
from store.service.clock import now
from store.service.overview.fleet import sightings
from store.service.triage import muting
from store.service.triage.findings import family_of, find_finding, show_findings
from store.service.triage.report import get_bug_report
from store.web.pages.page_request import PageRequest

STEPS = dict(zip(TRAIL, ("Before", "Planned", "Applied", "Refreshed", "Replanned"), strict=True))
ROUNDS = 6
FOLLOWERS = 30
LENGTHS = {"1 day": 1, "1 week": 7, "30 days": 30, "no end": 0}


class TrailStep(NamedTuple):
    title: str
    value: object
    previous: object


def show(visit: PageRequest) -> web.Response:
    store, by = visit.store, visit.by
    finding = find_finding(store, by, visit.request.match_info["id"])
    root, followers = family_of(store, finding)
    shown, shown_root, *shown_followers = show_findings(store, by, [finding, root, *followers[:FOLLOWERS]])
    owner = finding.record.owner
    return visit.page(
        "finding",
        finding=shown,
        root=shown_root,
        followers=shown_followers,
        more_followers=len(followers) - len(shown_followers),
        owner_stack=(owner[0] or finding.stack) if owner and by.sees(owner[0] or finding.stack) else None,
        steps=_steps(shown.trail),
        rounds=sightings(store, by, finding, ROUNDS),
        report=get_bug_report(store, by, finding.record.id).markdown,
        lengths=LENGTHS,
    )


def _steps(trail: Mapping[str, object]) -> list[TrailStep]:
    """Pairs each value of the trail with the one before it. The first is compared with the second."""
    steps = [step for step in STEPS if step in trail]
    neighbours = [*steps[1:2], *steps]
    return [TrailStep(STEPS[step], trail[step], trail[other]) for step, other in zip(steps, neighbours, strict=False)]


def act(visit: PageRequest, form: dict[str, str]) -> web.Response:
    visit.by.require("record")
    finding = visit.request.match_info["id"]
    if form.get("action") == "lift":
        muting.lift_mute(visit.store, visit.by, form.get("mute", ""))
    else:
        command = muting.accept_findings if form.get("action") == "accept" else muting.mute_findings
        command(visit.store, visit.by, _selection(finding, form))
    return visit.go_to(visit.link(f"findings/{finding}"))


def _selection(finding: str, form: dict[str, str]) -> muting.Selection:
    days = LENGTHS.get(form.get("length", "no end"))
    if days is None:
        raise BadRequestError(f"choose one of {', '.join(LENGTHS)}")
    given = {"finding": finding, "reason": form.get("reason", ""), "until": now() + timedelta(days) if days else None}
    try:
        return msgspec.convert(given, muting.Selection)
    except msgspec.ValidationError:
        raise BadRequestError("the reason must be one line of at most 2,000 characters") from None
