"""What an apply changed although its plan kept it."""

from collections.abc import Iterator

from store.drift.changes.blanks import is_blank, is_zero, without_blanks
from store.drift.evidence import ApplyRecord
from store.drift.findings import Subject
from store.terraform.plan import Plan, ResourceChange
from store.terraform.schema import Schemas, Shape
from store.values.diff import Difference, diff
from store.values.model import Value, has_unknown, unmarked
from store.values.pairing import could_become, pair_up
from store.values.paths import render_path


def unplanned_changes(apply: ApplyRecord, schemas: Schemas, replan: Plan | None = None) -> list[Subject]:
    """List the attributes that an apply changed although its plan kept them.

    Without the state that it wrote, the replan shows them.
    """
    if apply.plan is None:
        return []
    stored = _stored(replan) if replan and apply.state_after is None else {}
    subjects: list[Subject] = []
    for entry in apply.plan.changes:
        if entry.mode != "managed" or entry.deposed or not _carried_out(apply, entry):
            continue
        if apply.state_after is not None:
            result = apply.state_after[entry.address].value if entry.address in apply.state_after else None
        else:
            result = stored[entry.address].before(schemas) if entry.address in stored else None
        if result is not None:
            found = _broken_promises(entry.after(schemas), result, entry.shape(schemas))
            # A new object takes the service's defaults wherever its plan said nothing.
            fresh = entry.change.action != "update"
            subjects += [(entry.address, render_path(it.path)) for it in found if not (fresh and is_blank(it.before))]
    return subjects


def _broken_promises(planned: Value, result: Value, shape: Shape | None) -> Iterator[Difference]:
    for difference in diff(planned, result, shape):
        promised, got = unmarked(difference.before), unmarked(difference.after)
        if is_blank(promised) and is_zero(got):
            continue
        if not _kept(promised, got, ordered=shape is not None):
            yield difference


def _kept(promised: Value, got: Value, ordered: bool) -> bool:
    if isinstance(promised, dict) and isinstance(got, dict):
        return all(_kept(promised.get(name), got.get(name), ordered) for name in promised.keys() | got.keys())
    if could_become(promised, got) or (is_blank(promised) and without_blanks(got, zeros=True) is None):
        return True
    if not (isinstance(promised, list) and isinstance(got, list)):
        return False
    if ordered and type(promised) is list:
        return len(promised) == len(got) and all(_kept(*pair, ordered) for pair in zip(promised, got, strict=True))
    pairing = pair_up(got, promised)
    if pairing.removed and not any(map(has_unknown, pairing.added)):
        return False
    return all(map(has_unknown, pairing.added)) and all(_kept(new, old, ordered) for old, new in pairing.edited)


def _carried_out(apply: ApplyRecord, entry: ResourceChange) -> bool:
    if entry.change.action not in ("create", "update", "replace"):
        return False
    if apply.succeeded is not False:
        return True
    if apply.log is None:
        return False
    return apply.log.completed.get(entry.address, "delete") != "delete" and not apply.failed_at(entry.address)


def _stored(replan: Plan) -> dict[str, ResourceChange]:
    """Index the replan's entries by address. A drift entry wins, because its `before` is from before the refresh."""
    return {entry.address: entry for entry in (*replan.unchanged, *replan.changes, *replan.drift) if not entry.deposed}
