"""A finding as the bug report that a provider's maintainer asks for."""

from collections.abc import Iterator

from store.contract.findings import (
    BugReport,
    Finding,
)
from store.drift.labels import cause_label, certainty_note
from store.events.types import PlanRecorded
from store.service.access import Principal
from store.service.store import Store
from store.service.stored.plans import record_of
from store.service.triage.finding_view import place
from store.service.triage.findings import find_finding, show_findings
from store.values.markdown import code, code_block, prose
from store.values.redaction import display

STEPS = {
    "before_apply": "State before the apply",
    "planned": "Planned for the apply",
    "applied": "State that the apply wrote",
    "refreshed": "Read back by the next refresh",
    "replanned": "Planned again",
}
_SILENT_STEPS = {"applied": "In the state", "refreshed": "Read back by the refresh"}
_MAX_VALUE_LENGTH = 8000


def get_bug_report(store: Store, by: Principal, finding_id: str) -> BugReport:
    finding = find_finding(store, by, finding_id)
    shown, plan = show_findings(store, by.publishing(), [finding])[0], record_of(store, finding.last_plan)
    return BugReport(markdown="\n\n".join(_sections(shown, plan)) + "\n")


def _sections(finding: Finding, plan: PlanRecorded) -> Iterator[str]:
    subject = ".".join(filter(None, [finding.resource_type or finding.address, finding.path]))
    yield f"# {code(subject)}: {cause_label(finding.cause, finding.certainty)}"
    yield "## Versions"
    yield "\n".join(_versions(finding, plan))
    yield "## What happens"
    yield prose(finding.explanation or "")
    if note := certainty_note(finding.cause, finding.certainty, finding.rule):
        yield prose(note)
    if finding.route:
        yield "The value travels: " + " → ".join(map(code, finding.route))
    yield "## Steps"
    yield "\n".join(_steps(finding))
    yield f"## The value of {code(place(finding))} at each step"
    yield from _values(finding)
    if finding.fix:
        yield "## Suggested fix"
        yield prose(finding.fix)
    yield "Written by driftlog, with sensitive values redacted. Equal fingerprints mean equal values."


def _versions(finding: Finding, plan: PlanRecorded) -> Iterator[str]:
    yield f"- Terraform or OpenTofu: {code(plan.terraform_version or 'not recorded')}"
    if provider := finding.provider:
        now, first = plan.providers.get(provider), finding.since["provider_version"]
        since = f", first seen with {code(first)}" if first and first != now else ""
        yield f"- Provider {code(provider)}: {code(now) if now else 'version not recorded'}{since}"


def _steps(finding: Finding) -> Iterator[str]:
    action = "replaces the resource" if finding.replaces else "changes the attribute"
    survived = finding.applies_survived
    yield f"1. Apply a configuration with {code(finding.address)}."
    yield "2. Plan again, with the same configuration and variables."
    if finding.cause == "plan-mismatch":
        yield "3. Expected: the apply does what was planned. Actual: it fails, for the two disagree."
    elif finding.planned:
        yield f"3. Expected: no changes. Actual: the plan {action}."
    else:
        yield "3. Expected: the refresh finds what was applied. Actual: it finds another value, and plans nothing."
    if survived > 1:
        yield f"4. Applying again does not settle it: it has come back after {survived} applies."


def _values(finding: Finding) -> Iterator[str]:
    # Silent drift is between the state and the refresh. No plan has a value for it.
    titles = STEPS if finding.planned else _SILENT_STEPS
    trail = finding.trail or dict(zip(list(titles)[-2:], (finding.before, finding.after), strict=True))
    for number, (step, title) in enumerate(titles.items(), 1):
        if step in trail:
            text = display(trail[step], fingerprints=True)
            cut = text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}… ({len(text)} characters)"
            yield f"**{number}. {title}**\n{code_block(cut, 'hcl')}"
        else:
            yield f"**{number}. {title}**: not recorded."
