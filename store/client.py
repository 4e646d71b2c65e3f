"""The public Python API. docs/python.md describes it."""

from store.errors import DriftlogError, ThrottledError, UnavailableError
from store.pipeline.client import Client
from store.pipeline.commands import apply, check, plan, refresh
from store.pipeline.outcome import Outcome
from store.pipeline.process import Stop
from store.pipeline.replies import Event, Finding, Judgement, Remedy, Run, Stack, Suppressed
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
    "Remedy",
    "Reporter",
    "Run",
    "Stack",
    "Stop",
    "Suppressed",
    "ThrottledError",
    "UnavailableError",
    "apply",
    "check",
    "plan",
    "refresh",
]
