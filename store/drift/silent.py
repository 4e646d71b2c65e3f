"""Drift that no plan will undo."""

from store.drift.model import Diagnosis, History


def silent_drift(history: History) -> list[Diagnosis]:
    return [
        Diagnosis(it.address, it.path, it.cause, it.before, it.after, ("It changed outside.",), (), planned=False)
        for it in history.earlier
        if it.open and not it.planned
    ]
