"""The public Python API. docs/python.md describes it."""

from store.errors import DriftlogError, ThrottledError, UnavailableError
from store.pipeline.commands import apply, check, plan, refresh
from store.pipeline.outcome import Outcome
from store.pipeline.replies import Event, Finding, Judgement, PlanWarning, Remedy, Run, Stack, Suppressed, Unapplied
from store.pipeline.reporter import Reporter
from store.pipeline.session import Job
from store.pipeline.tools.process import Stop
from store.pipeline.uploads.client import Client

__all__ = [
    "Client",
    "DriftlogError",
    "Event",
    "Finding",
    "Job",
    "Judgement",
    "Outcome",
    "PlanWarning",
    "Remedy",
    "Reporter",
    "Run",
    "Stack",
    "Stop",
    "Suppressed",
    "ThrottledError",
    "Unapplied",
    "UnavailableError",
    "apply",
    "check",
    "plan",
    "refresh",
]
