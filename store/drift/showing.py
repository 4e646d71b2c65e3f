"""A finding's fields as they may be shown. The API and `driftlog explain` both redact here."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypedDict

from store.contract.findings import (
    PlanWarning,
    Remedy,
    Suppressed,
)
from store.drift.findings import FindingValues, SuppressedChange
from store.drift.remedies import ProposedRemedy
from store.terraform.checks import FailedCheck
from store.terraform.plan import Plan
from store.terraform.schema import Schemas
from store.values.model import ABSENT, Value, mark
from store.values.paths import parse_path, value_at
from store.values.redaction import HIDDEN, Redacted, Redactor

MAX_SECRET_KEYS = 20
MAX_CHECK_TEXT = 1000


class ShownValues(TypedDict):
    """These are the fields of a `Finding` that hold values or quote them."""

    before: Redacted
    after: Redacted
    explanation: str
    fix: str
    remedies: list[Remedy]
    trail: dict[str, Redacted]
    route: list[str]


def shown_values(detail: FindingValues, redactor: Redactor, *, may_read_state: bool) -> ShownValues:
    """The keys inside a secret are part of it, so they are named only to one who could read it anyway."""
    secret = redactor.hides_together([detail.before, detail.after, *detail.trail.values()])

    def shown(value: Value) -> Redacted:
        return redactor.value(mark(value) if secret else value)

    keys = _secret_keys(detail.secret_keys, redactor) if may_read_state else ""
    return {
        "before": shown(detail.before),
        "after": shown(detail.after),
        "explanation": redactor.text(detail.explanation, hide_quotes=secret) + keys,
        "fix": redactor.text(detail.fix, hide_quotes=secret),
        "remedies": [_remedy(it, shown(it.value), redactor) for it in detail.remedies],
        "trail": {name: shown(value) for name, value in detail.trail.items()},
        "route": [redactor.address(step) for step in detail.route],
    }


def _remedy(remedy: ProposedRemedy, value: Redacted, redactor: Redactor) -> Remedy:
    return Remedy(
        action=remedy.action,
        address=redactor.text((remedy.address,)),
        path=redactor.address(remedy.path),
        value=value,
        target=redactor.address(remedy.target),
        blocks=remedy.blocks,
        adopts=remedy.adopts,
        prescribed=remedy.prescribed,
        widens=remedy.widens,
        needs_apply=remedy.needs_apply,
    )


def _secret_keys(keys: Sequence[str], redactor: Redactor) -> str:
    named = ", ".join(HIDDEN if redactor.hides(key) else key for key in keys[:MAX_SECRET_KEYS])
    more = f" and {len(keys) - MAX_SECRET_KEYS} more" if len(keys) > MAX_SECRET_KEYS else ""
    return f" Inside the secret, the two differ at {named}{more}." if keys else ""


def shown_checks(checks: Iterable[FailedCheck], redactor: Redactor) -> list[PlanWarning]:
    """Turns each failed check into a warning. A message that holds a known secret is hidden whole."""
    shown = []
    for check in checks:
        said = " ".join(HIDDEN if redactor.hides(it) else " ".join(it.split()) for it in check.messages)
        said = said if len(said) <= MAX_CHECK_TEXT else said[: MAX_CHECK_TEXT - 1] + "…"
        what = "The check failed" if check.status == "fail" else "The check could not be evaluated"
        message = f"{what}: {said}" if said else f"{what}, and the plan holds no message."
        shown.append(PlanWarning.without_finding("check", redactor.address(check.address), "", message))
    return shown


def shown_suppressed(
    suppressed: Iterable[SuppressedChange], plan: Plan, schemas: Schemas, redactor: Redactor
) -> Iterator[Suppressed]:
    """`before` is what the state held, and `after` what the plan's refresh found."""
    drift = {entry.address: entry for entry in plan.drift if not entry.deposed}
    resources: dict[str, list[Value]] = {}
    for it in suppressed:
        if it.address not in resources:
            entry = drift.get(it.address)
            resources[it.address] = [entry.before(schemas), entry.after(schemas)] if entry else [ABSENT, ABSENT]
        sides = [value_at(resource, parse_path(it.path)) for resource in resources[it.address]]
        secret = redactor.hides_together(sides)
        before, after = (redactor.value(mark(side) if secret else side) for side in sides)
        address, path, rule, reason = map(redactor.address, (it.address, it.path, it.rule, it.reason))
        yield Suppressed(address=address, path=path, rule=rule, reason=reason, before=before, after=after)
