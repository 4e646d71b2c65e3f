"""The fleet: every stack, worst first, and the problems that they share."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

from aiohttp import web
from msgspec import Meta

from store.contract.stacks import Stack
from store.drift.labels import is_guess
from store.drift.severity_levels import worst
from store.events.tracked_findings import TrackedFinding
from store.log.columns import is_glob
from store.service.fields import Line, Name, Request
from store.service.overview import fleet
from store.service.triage.findings import show_findings
from store.web.pages.page_request import PAGE_SIZE, PageRequest

TOP_PROBLEMS = 5
Filter = Literal["all", "drifted", "silent", "locked", "pending", "converged"]
FILTERS: dict[Filter, tuple[str, Callable[[Stack], object]]] = {
    "all": ("Stacks", lambda stack: True),
    "drifted": ("With open findings", lambda stack: stack.open_findings),
    "silent": ("Overdue or failing", lambda stack: stack.conditions or stack.verdict == "apply-failed"),
    "locked": ("Locked", lambda stack: stack.lock),
    "pending": ("Work pending", lambda stack: stack.verdict in ("pending", "partial") or stack.unapplied_commits),
    "converged": ("Converged", lambda stack: stack.verdict == "converged" and not stack.open_findings),
}


class FleetQuery(Request, frozen=True, kw_only=True):
    name: Name = "*"
    show: Filter = "all"
    start: Annotated[int, Meta(ge=0, le=10**9)] = 0

    @property
    def glob(self) -> str:
        return self.name if is_glob(self.name) else f"*{self.name}*"


class ProblemQuery(FleetQuery, frozen=True, kw_only=True):
    provider: Line = ""
    type: Line = ""
    attribute: Line = ""


class ProblemRow(NamedTuple):
    provider: str
    resource_type: str
    attribute: str
    causes: list[tuple[str, str | None]]
    stacks: list[str]
    findings: int
    severity: str | None
    # The ID of its finding, if it has only one.
    only: str | None
    replaces: bool


def stacks(visit: PageRequest) -> web.Response:
    wanted = visit.query(FleetQuery)
    every = fleet.stacks_worst_first(visit.store, visit.by, wanted.glob)
    counts = [(name, title, sum(bool(fits(it)) for it in every)) for name, (title, fits) in FILTERS.items()]
    kept = [stack for stack in every if FILTERS[wanted.show][1](stack)]
    grouped = list(fleet.problems(visit.store, visit.by, wanted.glob).items())
    return visit.page(
        "fleet",
        wanted=wanted,
        counts=counts,
        stacks=kept[wanted.start : wanted.start + PAGE_SIZE],
        paging=(wanted.start, PAGE_SIZE, len(kept)),
        problems=[_summary(*group) for group in grouped[:TOP_PROBLEMS]],
        problem_count=len(grouped),
    )


def problems(visit: PageRequest) -> web.Response:
    wanted = visit.query(FleetQuery)
    grouped = list(fleet.problems(visit.store, visit.by, wanted.glob).items())
    shown = [_summary(*group) for group in grouped[wanted.start : wanted.start + PAGE_SIZE]]
    return visit.page("problems", problems=shown, paging=(wanted.start, PAGE_SIZE, len(grouped)))


def problem(visit: PageRequest) -> web.Response:
    wanted = visit.query(ProblemQuery)
    which = fleet.Problem(wanted.provider, wanted.type, wanted.attribute)
    findings = fleet.problems(visit.store, visit.by, wanted.glob).get(which, [])
    shown = show_findings(visit.store, visit.by, findings[wanted.start : wanted.start + PAGE_SIZE])
    paging = (wanted.start, PAGE_SIZE, len(findings))
    return visit.page("problem", problem=_summary(which, findings), findings=shown, paging=paging)


def _summary(problem: fleet.Problem, findings: list[TrackedFinding]) -> ProblemRow:
    return ProblemRow(
        **problem._asdict(),
        causes=_causes(findings),
        stacks=sorted({finding.stack for finding in findings}),
        findings=len(findings),
        severity=worst(finding.record.severity for finding in findings),
        only=findings[0].record.id if len(findings) == 1 else None,
        replaces=any(finding.record.replaces for finding in findings),
    )


def _causes(findings: list[TrackedFinding]) -> list[tuple[str, str | None]]:
    """The most common cause comes first. A cause is a guess here only if it is one in every finding that has it."""
    records = [finding.record for finding in findings]
    sure = {it.cause for it in records if not is_guess(it.cause, it.certainty)}
    counts = Counter(it.cause for it in records)
    return [(cause, None if cause in sure else "likely") for cause, _ in counts.most_common()]
