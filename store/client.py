"""The public Python API. docs/python.md describes it."""

from store.errors import DriftlogError, ThrottledError, UnavailableError
from store.pipeline.client import Client
from store.pipeline.commands import apply, check, plan, refresh
from store.pipeline.outcome import Outcome
from store.pipeline.process import Stop
from store.pipeline.replies import Event, Finding, Judgement, PlanWarning, Remedy, Run, Stack, Suppressed, Unapplied
from store.pipeline.reporter import Reporter
from store.pipeline.session import Job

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
