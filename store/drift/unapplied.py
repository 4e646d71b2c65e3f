"""Says of planned work that no drift explains whether one plan shows that it will come back after an apply."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from store.drift.causes import CAUSES
from store.drift.context import PlanContext
from store.drift.diagnose import diagnose
from store.drift.evidence import Evidence
from store.drift.findings import Diagnosis
from store.drift.remedies import say

MAX_EXAMINED = 1000
_NOT_APPLIED = (
    "The source asks for this, and the refresh found no change there. Most likely it is an edit that is not yet"
    " applied. If it is still there after an apply, driftlog will say why.",
)


def unapplied_work(evidence: Evidence, findings: Sequence[Diagnosis]) -> Iterator[Diagnosis]:
    """Diagnose the work that no drift explains. The history is left out, because it belongs to another source."""
    lone = Evidence(evidence.plan, evidence.schemas, source=evidence.source, knowledge=evidence.knowledge)
    examined, reported = set(evidence.plan.addresses()[:MAX_EXAMINED]), {it.subject for it in findings}
    found = diagnose(PlanContext(lone), examined.__contains__)
    perpetual = {it.subject for it in found if CAUSES[it.cause].perpetual}
    for it in found:
        if it.subject in reported:
            continue
        if it.subject in perpetual or it.root in perpetual or it.root in reported:
            yield it
        else:
            remedies = [say("apply", "Apply it, if it is wanted.")]
            yield replace(
                it,
                cause="unexplained",
                explanation=_NOT_APPLIED,
                remedies=remedies,
                rule="not-applied",
                certainty="likely",
                apply_again_helps=None,
            )
