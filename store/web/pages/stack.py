"""One stack, now or at an earlier moment: its findings and runs, resources, versions and outputs."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from aiohttp import web
from msgspec.structs import asdict, replace

from store.contract.stacks import Stack
from store.contract.states import Version
from store.drift.severity_levels import reaches
from store.errors import NotFoundError
from store.events.tracked_findings import TrackedFinding
from store.log.columns import is_glob
from store.service.fields import MAX_INTEGER, Number, Request
from store.service.overview.fleet import is_still_refused
from store.service.overview.past import show_as_then, standing_at
from store.service.overview.runs import recent_outcomes
from store.service.overview.stacks import StackQuery, list_stacks
from store.service.states.moments import Moment, version_row
from store.service.states.resources import MomentQuery, address_matches, list_outputs, resources_in, show_resources
from store.service.states.timeline import timeline
from store.service.states.version_diff import READABLE_FORMS
from store.service.states.versions import VersionQuery, list_versions, show_versions
from store.service.store import again_if_pruned
from store.service.triage.findings import FindingQuery, list_findings
from store.service.triage.suppressed import SuppressedQuery, list_suppressed
from store.service.triage.unapplied import unapplied_now
from store.web.pages.filters import moment_of
from store.web.pages.fleet import Numbered, page_start
from store.web.pages.inputs import listed
from store.web.pages.page_request import PAGE_SIZE, PageRequest

FINDINGS_ON_TIMELINE = 20
RECENT_RUNS = 24

TemplateValues = dict[str, Any]


class TabQuery(Request, frozen=True, kw_only=True):
    tab: Literal["timeline", "findings", "resources", "versions", "outputs"] = "timeline"


class Backward(Request, frozen=True, kw_only=True):
    after: Number = MAX_INTEGER


class StackView(NamedTuple):
    """This is the stack as the page shows it. With a `moment`, the version and the findings are those of then."""

    name: str
    moment: Moment | None
    version: Version | None
    manifest: str | None
    findings_then: list[TrackedFinding]

    @property
    def last_position(self) -> int:
        """A run ends after the version that it wrote, and belongs to that version's moment."""
        if self.moment is None:
            return MAX_INTEGER
        return max(self.moment.position, (self.moment.row and self.moment.row.run) or 0)

    @property
    def is_readable(self) -> bool:
        return self.version is not None and self.version.form in READABLE_FORMS and not self.version.pruned


@again_if_pruned
def overview(visit: PageRequest) -> web.Response:
    store, name, tab = visit.store, visit.by.stack(visit.request.match_info["stack"]), visit.query(TabQuery).tab
    found = list_stacks(store, visit.by, StackQuery(stack=name)).stacks
    if not found:
        raise NotFoundError(f"there is no stack named {name}. A stack exists from its first plan, lock or state")
    moment, stack, findings = moment_of(visit, name), found[0], list[TrackedFinding]()
    if moment:
        verdict, findings = standing_at(store, name, moment.position)
        stack = Stack(name=name, verdict=verdict, open_findings=len(findings), backend=stack.backend)
    row = moment.row if moment else version_row(store, name, MAX_INTEGER)
    view = StackView(name, moment, show_versions(store, [row])[0] if row else None, row and row.manifest, findings)
    values = {"stack": stack, "view": view, "moment": moment, "tab": tab, "is_refused": is_still_refused(store, stack)}
    if "at" in visit.problems:
        # Today's values must not stand in for a moment that was not understood.
        return visit.page("stack", **values)
    recent = recent_outcomes(store, [name], RECENT_RUNS, view.last_position)[name]
    return visit.page(f"stack_{tab}", recent=recent, **values, **_TABS[tab](visit, view))


def _timeline(visit: PageRequest, view: StackView) -> TemplateValues:
    store, by = visit.store, visit.by
    entries, following = timeline(store, view.name, visit.query(Backward).after, PAGE_SIZE, view.last_position)
    if view.moment:
        findings = show_as_then(store, by, view.findings_then[:FINDINGS_ON_TIMELINE])
        return {
            "entries": entries,
            "next": following,
            "findings": findings,
            "more": view.findings_then[len(findings) :],
        }
    page = list_findings(store, by, FindingQuery(stack=view.name, status=("open", "muted"), limit=FINDINGS_ON_TIMELINE))
    unapplied, unapplied_total = unapplied_now(store, by, store.stack(view.name))
    return {
        "unapplied": unapplied[:FINDINGS_ON_TIMELINE],
        "unapplied_total": unapplied_total,
        "entries": entries,
        "next": following,
        "findings": page.findings,
        "more": page.next,
    }


def _findings(visit: PageRequest, view: StackView) -> TemplateValues:
    store, by = visit.store, visit.by
    wanted = visit.query(FindingQuery, "status", "cause", "min_severity", "after")
    values = {"statuses": ("open",) if view.moment else wanted.status, "least": wanted.min_severity}
    if view.moment:
        kept = [it for it in view.findings_then if reaches(it.record.severity, wanted.min_severity)]
        start = page_start(visit.query(Numbered).start, len(kept))
        shown = show_as_then(store, by, kept[start : start + PAGE_SIZE])
        return {**values, "findings": shown, "paging": (start, PAGE_SIZE, len(kept))}
    noise = list_suppressed(store, by, SuppressedQuery(stack=view.name, limit=PAGE_SIZE)).suppressed
    found = list_findings(store, by, replace(wanted, stack=view.name, limit=PAGE_SIZE))
    return {**values, "findings": found.findings, "next": found.next, "suppressed": noise}


def _resources(visit: PageRequest, view: StackView) -> TemplateValues:
    if not view.is_readable:
        return {}
    text = visit.text("address").lower()[:2000]
    # A key may hold a comma, so the whole text is tried too.
    globs = [it if is_glob(it) else f"*{it}*" for it in {text, *(listed(text) if '["' not in text else ())}]
    manifest = visit.store.manifests.load(view.manifest)
    pieces = resources_in(
        visit.store, view.name, manifest, lambda it: any(address_matches(it.lower(), x) for x in globs)
    )
    start = page_start(visit.query(Numbered).start, len(pieces))
    shown = show_resources(visit.store, view.name, pieces[start : start + PAGE_SIZE])
    return {"resources": shown, "paging": (start, PAGE_SIZE, len(pieces))}


def _versions(visit: PageRequest, view: StackView) -> TemplateValues:
    before = min(visit.query(Backward).after, view.moment.position + 1 if view.moment else MAX_INTEGER)
    return asdict(list_versions(visit.store, visit.by, VersionQuery(stack=view.name, after=before, limit=PAGE_SIZE)))


def _outputs(visit: PageRequest, view: StackView) -> TemplateValues:
    if not (view.version and view.is_readable):
        return {}
    wanted = replace(visit.query(MomentQuery, "after"), stack=view.name, at=str(view.version.position), limit=PAGE_SIZE)
    return asdict(list_outputs(visit.store, visit.by, wanted))


_TABS: dict[str, Callable[[PageRequest, StackView], TemplateValues]] = {
    "timeline": _timeline,
    "findings": _findings,
    "resources": _resources,
    "versions": _versions,
    "outputs": _outputs,
}
