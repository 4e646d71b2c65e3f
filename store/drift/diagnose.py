"""A plan and its history in, one finding for each changed attribute out."""

from store.drift.model import Diagnosis, History
from store.values.diff import Difference, diff
from store.values.paths import render_path


def diagnose(history: History) -> list[Diagnosis]:
    plan, schemas = history.plan, history.schemas
    changed = {address: [Difference((), None, None)] for address in plan.addresses()}
    for entry in plan.changes:
        changed[entry.address] = diff(entry.before(schemas), entry.after(schemas), entry.shape(schemas)) or [
            Difference((), None, None)
        ]
    return [
        Diagnosis(address, render_path(it.path), "unexplained", it.before, it.after, ("The plan changes it.",), ())
        for address, differences in changed.items()
        for it in differences
    ]
