"""The fleet: every stack, worst first, the problems that they share, and the digest of a period."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

from aiohttp import web
from msgspec import Meta

from store.drift import digest_wording
from store.drift.labels import is_guess
from store.drift.severity_levels import worst
from store.events.tracked_findings import TrackedFinding
from store.service.fields import MAX_INTEGER, Line, Request
from store.service.overview import fleet
from store.service.overview.digest import DigestQuery, get_digest
from store.service.overview.fleet import FleetStack, ProblemFindings
from store.service.overview.runs import recent_outcomes
from store.service.overview.trend import open_by_day
from store.service.states.moments import read_time
from store.service.triage.findings import show_findings
from store.web.pages.chart import DAYS, chart_of
from store.web.pages.filters import narrowed
from store.web.pages.page_request import PAGE_SIZE, PageRequest

TOP_PROBLEMS = 5
RECENT_RUNS = 10
Filter = Literal["all", "drifted", "silent", "locked", "pending", "undeployed", "converged"]
FILTERS: dict[Filter, tuple[str, Callable[[FleetStack], object]]] = {
    "all": ("Stacks", lambda it: True),
    "drifted": ("With open findings", lambda it: it.stack.open_findings),
    "silent": ("Overdue or failing", lambda it: it.needs_attention),
    "locked": ("Locked", lambda it: it.stack.lock),
    "pending": ("Work pending", lambda it: it.stack.verdict in ("pending", "partial") or it.stack.unapplied_commits),
    "undeployed": ("Main not deployed", lambda it: it.stack.unapplied_commits),
    "converged": (
        "Converged",
        lambda it: it.stack.verdict == "converged" and not (it.stack.open_findings or it.needs_attention),
    ),
}


class Numbered(Request, frozen=True, kw_only=True):
    start: Annotated[int, Meta(ge=0, le=10**9)] = 0


class FleetQuery(Numbered, frozen=True, kw_only=True):
    show: Filter = "all"


class ProblemQuery(Numbered, frozen=True, kw_only=True):
    provider: Line = ""
    type: Line = ""
    attribute: Line = ""


class ProblemRow(NamedTuple):
    provider: str
    resource_type: str
    attribute: str
    causes: list[tuple[str, str | None]]
    stacks: list[str]
    open: int
    muted: int
    severity: str | None
    # The ID of its finding, if it has only one.
    only: str | None
    replaces: bool


def stacks(visit: PageRequest) -> web.Response:
    store, by, wanted = visit.store, narrowed(visit, "name"), visit.query(FleetQuery)
    every = fleet.stacks_worst_first(store, by)
    counts = [(name, title, sum(bool(fits(it)) for it in every)) for name, (title, fits) in FILTERS.items()]
    if all(it.stack.unapplied_commits is None for it in every):
        # A zero would say that main is deployed everywhere.
        counts = [it for it in counts if it[0] != "undeployed"]
    kept = [it for it in every if FILTERS[wanted.show][1](it)]
    start = page_start(wanted.start, len(kept))
    shown = kept[start : start + PAGE_SIZE]
    grouped = [group for group in fleet.problems(store, by).items() if group[1].open]
    return visit.page(
        "fleet",
        show=wanted.show,
        counts=counts,
        stacks=shown,
        recent=recent_outcomes(store, (it.stack.name for it in shown), RECENT_RUNS, MAX_INTEGER),
        chart=chart_of(open_by_day(store, by, DAYS)) if not start else None,
        paging=(start, PAGE_SIZE, len(kept)),
        problems=[_summary(*group) for group in grouped[:TOP_PROBLEMS]],
        problem_count=len(grouped),
    )


def page_start(start: int, total: int) -> int:
    """A list may have shrunk since the link was made, and an empty page would read as an empty list."""
    return start if start < total else max(total - 1, 0) // PAGE_SIZE * PAGE_SIZE


def problems(visit: PageRequest) -> web.Response:
    by = narrowed(visit, "name")
    grouped, every = list(fleet.problems(visit.store, by).items()), fleet.stacks_worst_first(visit.store, by)
    start = page_start(visit.query(Numbered).start, len(grouped))
    return visit.page(
        "problems",
        problems=[_summary(*group) for group in grouped[start : start + PAGE_SIZE]],
        paging=(start, PAGE_SIZE, len(grouped)),
        stack_count=len(every),
        failing=sum(it.needs_attention for it in every),
        unjudged=sum(it.stack.verdict in (None, "inconclusive") for it in every),
    )


def problem(visit: PageRequest) -> web.Response:
    wanted = visit.query(ProblemQuery)
    which = fleet.Problem(wanted.provider, wanted.type, wanted.attribute)
    group = fleet.problems(visit.store, narrowed(visit, "name")).get(which, ProblemFindings([], []))
    findings = [*group.open, *group.muted]
    start = page_start(wanted.start, len(findings))
    shown = show_findings(visit.store, visit.by, findings[start : start + PAGE_SIZE])
    return visit.page(
        "problem", problem=_summary(which, group), findings=shown, paging=(start, PAGE_SIZE, len(findings))
    )


def digest(visit: PageRequest) -> web.Response:
    by, report = narrowed(visit, "stack"), None
    with visit.blaming("since"):
        report = get_digest(visit.store, by, DigestQuery(since=read_time(visit.text("since") or "7d"), limit=PAGE_SIZE))
    if report is None or visit.problems:
        return visit.page("digest")
    sections = [(it, getattr(report, it.name)) for it in digest_wording.sections(report)]
    return visit.page(
        "digest", title=digest_wording.title(report), summary=digest_wording.summary(report), sections=sections
    )


def _summary(problem: fleet.Problem, group: ProblemFindings) -> ProblemRow:
    findings = group.open or group.muted
    return ProblemRow(
        **problem._asdict(),
        causes=_causes(findings),
        stacks=sorted({finding.stack for finding in findings}),
        open=len(group.open),
        muted=len(group.muted),
        severity=worst(finding.record.severity for finding in findings),
        only=findings[0].record.id if len(group.open) + len(group.muted) == 1 else None,
        replaces=any(finding.record.replaces for finding in findings),
    )


def _causes(findings: list[TrackedFinding]) -> list[tuple[str, str | None]]:
    """The most common cause comes first. A cause is a guess here only if it is one in every finding that has it."""
    records = [finding.record for finding in findings]
    sure = {it.cause for it in records if not is_guess(it.cause, it.certainty)}
    counts = Counter(it.cause for it in records)
    return [(cause, None if cause in sure else "likely") for cause, _ in counts.most_common()]
