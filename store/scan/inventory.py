"""A scan's result: one row for each problem, the worst first, however many stacks have it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from store.contract.findings import Finding, Unapplied
from store.drift.severity_levels import level, worst
from store.pipeline.outcome import CLEAN, FAILED, UNSETTLED, RunError, has_work
from store.scan.doubts import RULE_START
from store.scan.run import Scanned
from store.terraform.addresses import without_keys


class Place(Struct, frozen=True, kw_only=True):
    """`finding` is null for a perpetual diff that no apply has yet shown to be one."""

    stack: str
    address: str
    path: str
    finding: str | None = None


class Problem(Struct, frozen=True, kw_only=True):
    """One cause shows on one attribute of one type of resource. The words are those of the first place."""

    severity: str | None
    cause: str
    certainty: str | None
    resource_type: str
    attribute: str
    stacks: list[str]
    places: list[Place]
    # How many more findings follow from these.
    knock_on: int
    explanation: str | None
    fix: str | None


class StackResult(Struct, frozen=True, kw_only=True):
    """`status` is `clean`, `findings`, `pending`, `failed`, `no-state` or `archived`."""

    stack: str
    path: str
    workspace: str | None
    status: str
    verdict: str | None = None
    # It has work that is not applied, whatever findings it has too.
    pending: bool = False
    changes: dict[str, int] = {}
    findings: list[Finding] = []
    unapplied: list[Unapplied] = []
    problem: str | None = None
    # This TOML for the repository's file may settle the problem. Only someone who knows the stack can say.
    suggested_rule: str | None = None
    errors: list[RunError] = []


class Inventory(Struct, frozen=True, kw_only=True):
    exit_code: int
    problems: list[Problem]
    stacks: list[StackResult]

    def having(self, *statuses: str) -> list[StackResult]:
        return [it for it in self.stacks if it.status in statuses]


def inventory_of(scanned: Sequence[Scanned]) -> Inventory:
    stacks = [_result(it) for it in scanned]
    statuses = {it.status for it in stacks}
    code = FAILED if "failed" in statuses else UNSETTLED if statuses & {"findings", "pending"} else CLEAN
    ranked = sorted(_problems(stacks), key=lambda it: (level(it.severity), -len(it.stacks), -len(it.places), it.stacks))
    return Inventory(exit_code=code, problems=ranked, stacks=stacks)


def _result(scanned: Scanned) -> StackResult:
    stack, judged = scanned.stack, scanned.judgement
    problem, start, rule = (scanned.problem or "").partition(RULE_START)
    explained = {it.address for it in judged.findings} if judged else set()
    # With no baseline, a plan that only puts drift back is `pending` too.
    is_pending = judged and has_work(judged) and (judged.unapplied or not explained)
    return StackResult(
        stack=stack.name,
        path=stack.path,
        workspace=stack.workspace,
        status=scanned.status,
        verdict=judged.verdict if judged else None,
        pending=bool(is_pending),
        changes=judged.changes if judged else {},
        findings=judged.findings if judged else [],
        unapplied=judged.unapplied if judged else [],
        problem=problem or None,
        suggested_rule=(start + rule).lstrip() or None,
        errors=list(scanned.errors),
    )


def _problems(stacks: list[StackResult]) -> Iterator[Problem]:
    groups: dict[tuple[str, str, str], list[tuple[str, Finding | Unapplied]]] = defaultdict(list)
    followers: dict[str | None, int] = defaultdict(int)
    for stack in stacks:
        still_open = {it.id: it for it in stack.findings if it.status == "open"}
        found: list[Finding | Unapplied] = [it for it in stack.unapplied if it.cause not in (None, "knock-on")]
        for finding in still_open.values():
            if finding.root in still_open:
                followers[finding.root] += 1
            else:
                found.append(finding)
        for it in found:
            kind = "output" if it.address.startswith("output.") else without_keys(it.address).split(".")[-2]
            groups[it.cause or "", kind, it.path.partition(".")[0].partition("[")[0]].append((stack.stack, it))
    for (cause, kind, attribute), members in groups.items():
        members.sort(key=lambda it: level(_severity(it[1])))
        ids, first = [it.id if isinstance(it, Finding) else None for _, it in members], members[0][1]
        yield Problem(
            severity=worst(_severity(it) for _, it in members),
            cause=cause,
            certainty=first.certainty,
            resource_type=kind,
            attribute=attribute,
            stacks=list(dict.fromkeys(name for name, _ in members)),
            places=[
                Place(stack=name, address=it.address, path=it.path, finding=found_as)
                for (name, it), found_as in zip(members, ids, strict=True)
            ],
            knock_on=sum(followers[it] for it in ids if it),
            explanation=first.explanation,
            fix=first.fix,
        )


def _severity(it: Finding | Unapplied) -> str | None:
    return it.severity if isinstance(it, Finding) else "medium" if it.replaces else "low"
