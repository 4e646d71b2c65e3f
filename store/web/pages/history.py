"""What happened: to one resource, between two versions, and in one run."""

from contextlib import suppress
from typing import Any

from aiohttp import web
from msgspec.structs import asdict, replace

from store.contract.states import ResourceHistory
from store.errors import NotFoundError, UnreadableError
from store.log.manifests import NO_STATE
from store.service.fields import MAX_INTEGER, OneStack
from store.service.states.history import HistoryQuery, resource_history
from store.service.states.moments import find_moment, version_row
from store.service.states.object_changes import object_changes
from store.service.states.resources import resources_in, show_resources
from store.service.states.run_details import run_details
from store.service.states.version_diff import READABLE_FORMS
from store.service.states.versions import show_versions, unpruned
from store.service.store import again_if_pruned
from store.web.pages.filters import moment_of
from store.web.pages.fleet import Numbered
from store.web.pages.page_request import PAGE_SIZE, PageRequest

STEPS_A_PAGE = 20


@again_if_pruned
def resource(visit: PageRequest) -> web.Response:
    store, wanted = visit.store, replace(visit.query(HistoryQuery, "stack", "address", "after"), limit=STEPS_A_PAGE)
    try:
        found = resource_history(store, visit.by, wanted)
    except NotFoundError:
        # A finding can be about a resource that only a plan has shown.
        if not store.stack(visit.by.stack(wanted.stack)).position:
            raise
        found = ResourceHistory(stack=wanted.stack, address=wanted.address, history=[])
    moment = moment_of(visit, found.stack)
    row = moment.row if moment else version_row(store, found.stack, MAX_INTEGER)
    version = show_versions(store, [row])[0] if row else None
    if moment:
        with suppress(NotFoundError):
            found = resource_history(store, visit.by, replace(wanted, after=wanted.after or f"{moment.position + 1}:"))
        manifest = store.manifests.load(row.manifest) if row and not row.pruned else NO_STATE
        pieces = resources_in(store, found.stack, manifest, wanted.address.__eq__)
        stored = next((it.attributes for it in show_resources(store, found.stack, pieces) if not it.deposed), None)
        steps = [it for it in found.history if it.position <= moment.position]
        found = replace(found, address=wanted.address, stored=stored, refresh=None, history=steps)
    return visit.page("resource", moment=moment, version=version, **asdict(found))


@again_if_pruned
def diff(visit: PageRequest) -> web.Response:
    """With no `before`, it shows what the version `after` changed."""
    store, stack = visit.store, visit.by.stack(visit.query(OneStack).stack)
    rows: dict[str, Any] = {}
    for side in ("after", "before"):
        with visit.blaming(side):
            if text := visit.text(side):
                row = find_moment(store, stack, text[:200]).row
            elif side == "after":
                row = version_row(store, stack, MAX_INTEGER)
            else:
                row = version_row(store, stack, rows["after"].position - 1) if rows.get("after") else None
            rows[side] = _readable(visit, row)
    if "after" in rows and rows["after"] is None:
        visit.problems["after"] = f"{stack} had no state then."
    values = {"stack": stack, "moment": moment_of(visit, stack)}
    if visit.problems:
        return visit.page("diff", **values)
    before, after = (show_versions(store, [rows[it]])[0] if rows[it] else None for it in ("before", "after"))
    old, new = (store.manifests.load(rows[it] and rows[it].manifest) for it in ("before", "after"))
    start = visit.query(Numbered).start
    changes = object_changes(store, stack, old, new, start, PAGE_SIZE)
    paging = start, len(changes.resources) or PAGE_SIZE, changes.total
    return visit.page("diff", before=before, after=after, changes=changes, paging=paging, **values)


def _readable(visit: PageRequest, row: Any) -> Any:
    if unpruned(row) and (form := show_versions(visit.store, [row])[0].form) not in (*READABLE_FORMS, None):
        raise UnreadableError(f"version @{row.position} is {form}, so its resources cannot be compared")
    return row


def run(visit: PageRequest) -> web.Response:
    start = visit.query(Numbered).start
    details = run_details(visit.store, visit.by, visit.request.match_info["id"].strip(), start, PAGE_SIZE)
    stack, work, link = details.run.stack, details.work, None
    if details.versions:
        first, last = details.versions
        earlier = version_row(visit.store, stack, first.position - 1)
        sides = [last, *(show_versions(visit.store, [earlier]) if earlier else ())]
        if all(it.form in (*READABLE_FORMS, None) and not it.pruned for it in sides):
            before = earlier.position if earlier else first.position - 1
            link = {"stack": stack, "before": f"@{before}" if before else None, "after": f"@{last.position}"}
    paging = (start, len(work.changes) or PAGE_SIZE, work.total or 0) if work else None
    return visit.page("run", moment=moment_of(visit, stack), diff=link, paging=paging, **vars(details))
