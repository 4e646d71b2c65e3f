"""One stack: its findings and runs, resources, versions and outputs; a resource's history; a diff of two versions."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from aiohttp import web
from msgspec.structs import asdict, replace

from store.contract.stacks import Run
from store.errors import NotFoundError
from store.log.columns import is_glob
from store.service.fields import Request
from store.service.overview.runs import RunQuery, list_runs
from store.service.overview.stacks import StackQuery, list_stacks
from store.service.states.history import HistoryQuery, resource_history
from store.service.states.resources import MomentQuery, ResourceQuery, list_outputs, list_resources
from store.service.states.version_diff import DiffQuery, diff_versions
from store.service.states.versions import VersionQuery, list_versions
from store.service.triage.findings import FindingQuery, list_findings
from store.service.triage.suppressed import SuppressedQuery, list_suppressed
from store.service.triage.unapplied import unapplied_now
from store.web.pages.page_request import PAGE_SIZE, PageRequest

FINDINGS_ON_TIMELINE = 20
RESOURCES_IN_A_DIFF = 300

TemplateValues = dict[str, Any]


class TabQuery(Request, frozen=True, kw_only=True):
    tab: Literal["timeline", "findings", "resources", "versions", "outputs"] = "timeline"


class TimelineRow(NamedTuple):
    run: Run
    plan: Run | None
    replan: Run | None


def overview(visit: PageRequest) -> web.Response:
    name, tab = visit.by.stack(visit.request.match_info["stack"]), visit.query(TabQuery).tab
    found = list_stacks(visit.store, visit.by, StackQuery(stack=name)).stacks
    if not found:
        raise NotFoundError(f"there is no stack named {name}. A stack exists from its first plan, lock or state")
    return visit.page(f"stack_{tab}", stack=found[0], tab=tab, **_TABS[tab](visit, name))


def _timeline(visit: PageRequest, name: str) -> TemplateValues:
    runs = list_runs(visit.store, visit.by, replace(visit.query(RunQuery), stack=name, limit=PAGE_SIZE))
    unresolved = FindingQuery(stack=name, status=("open", "muted"), limit=FINDINGS_ON_TIMELINE)
    findings = list_findings(visit.store, visit.by, unresolved)
    unapplied, unapplied_total = unapplied_now(visit.store, visit.by, visit.store.stack(name))
    return {
        "unapplied": unapplied[:FINDINGS_ON_TIMELINE],
        "unapplied_total": unapplied_total,
        "rows": _grouped(runs.runs),
        "next": runs.next,
        "findings": findings.findings,
        "more": findings.next,
    }


def _grouped(runs: list[Run]) -> list[TimelineRow]:
    """An apply takes its plan and its replan into its own row."""
    by_id = {run.id: run for run in runs}
    replans = {run.after: run for run in runs if run.after}
    rows = [
        TimelineRow(run, by_id.get(run.plan or ""), replans.get(run.id) or by_id.get(run.replan or "")) for run in runs
    ]
    # A replan that was applied in its turn shows in both rows.
    taken = {it.id for row in rows for it in (row.plan, row.replan) if it}
    return [row for row in rows if row.run.id not in taken]


def _findings(visit: PageRequest, name: str) -> TemplateValues:
    wanted = replace(visit.query(FindingQuery), stack=name, limit=PAGE_SIZE)
    noise = list_suppressed(visit.store, visit.by, SuppressedQuery(stack=name, limit=PAGE_SIZE)).suppressed
    found = list_findings(visit.store, visit.by, wanted)
    return {"findings": found.findings, "next": found.next, "shown_status": wanted.status[0], "suppressed": noise}


def _resources(visit: PageRequest, name: str) -> TemplateValues:
    wanted = visit.query(ResourceQuery)
    address = wanted.address if is_glob(wanted.address) else f"*{wanted.address}*"
    return asdict(list_resources(visit.store, visit.by, replace(wanted, stack=name, address=address, limit=PAGE_SIZE)))


def _versions(visit: PageRequest, name: str) -> TemplateValues:
    return asdict(list_versions(visit.store, visit.by, replace(visit.query(VersionQuery), stack=name, limit=PAGE_SIZE)))


def _outputs(visit: PageRequest, name: str) -> TemplateValues:
    return asdict(list_outputs(visit.store, visit.by, replace(visit.query(MomentQuery), stack=name, limit=PAGE_SIZE)))


_TABS: dict[str, Callable[[PageRequest, str], TemplateValues]] = {
    "timeline": _timeline,
    "findings": _findings,
    "resources": _resources,
    "versions": _versions,
    "outputs": _outputs,
}


def resource(visit: PageRequest) -> web.Response:
    return visit.page(
        "resource", **asdict(resource_history(visit.store, visit.by, replace(visit.query(HistoryQuery), limit=20)))
    )


def diff(visit: PageRequest) -> web.Response:
    wanted = replace(visit.query(DiffQuery), limit=RESOURCES_IN_A_DIFF)
    return visit.page("diff", stack=wanted.stack, **asdict(diff_versions(visit.store, visit.by, wanted)))
