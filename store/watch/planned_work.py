"""What a plan would do, in a form that tells whether one commit asks for anything that another does not."""

from collections.abc import Iterator
from typing import TypeAlias

from store.terraform.plan import Change, read_plan
from store.values.equality import canonical, same
from store.values.model import ABSENT, Value, unmarked

# An address, a path or an action, and the value that would be written.
Step: TypeAlias = tuple[str, tuple[str | int, ...] | str, str]


def planned_work(plan_json: bytes) -> frozenset[Step]:
    """Drift and a perpetual diff are the same steps whichever commit is planned. An unapplied edit is not."""
    plan = read_plan(plan_json)
    steps: set[Step] = {(address, "invoke", "") for address in plan.invocations}
    for entry in plan.changes:
        steps.update(_steps(f"{entry.address} {entry.deposed}", entry.change))
        if entry.previous_address or entry.change.importing is not None:
            steps.add((entry.address, "move or import", entry.previous_address))
    for name, output in plan.outputs.items():
        steps.update(_steps(f"output.{name}", output))
    return frozenset(steps)


def _steps(address: str, change: Change) -> Iterator[Step]:
    written = [(address, *it) for it in _written(unmarked(change.old()), unmarked(change.new()), ())]
    yield from written
    if change.action != "update" or not written:
        yield address, change.action, ""


def _written(old: Value, new: Value, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() | new.keys():
            yield from _written(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _written(*pair, (*path, index))
    elif not same(old, new):
        yield path, canonical(new)
