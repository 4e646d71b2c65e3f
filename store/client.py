"""The public Python API. docs/api.md describes it."""

from store.contract.changes import PlannedResource
from store.contract.digest import Digest
from store.contract.feed import Event
from store.contract.findings import Finding, Judgement, PlanWarning, Remedy, Suppressed, Unapplied
from store.contract.fixes import FixReceipt, FixReport
from store.contract.stacks import Run, Stack
from store.errors import DriftlogError, ThrottledError, UnavailableError
from store.fix.outcome import FindingFix, FixOutcome
from store.fix.run import fix
from store.pipeline.commands import apply, check, plan, refresh
from store.pipeline.outcome import AppliedChange, Outcome, RunError
from store.pipeline.reporter import Reporter
from store.pipeline.revert import revert
from store.pipeline.session import Job
from store.pipeline.tools.process import Stop
from store.pipeline.uploads.client import Client

__all__ = [
    "AppliedChange",
    "Client",
    "Digest",
    "DriftlogError",
    "Event",
    "Finding",
    "FindingFix",
    "FixOutcome",
    "FixReceipt",
    "FixReport",
    "Job",
    "Judgement",
    "Outcome",
    "PlanWarning",
    "PlannedResource",
    "Remedy",
    "Reporter",
    "Run",
    "RunError",
    "Stack",
    "Stop",
    "Suppressed",
    "ThrottledError",
    "Unapplied",
    "UnavailableError",
    "apply",
    "check",
    "fix",
    "plan",
    "refresh",
    "revert",
]
