"""A stored plan's work, by resource and attribute and redacted."""

from collections.abc import Iterator
from itertools import islice

from store.contract.changes import PlannedAttribute, PlannedResource, PlannedResourcePage
from store.errors import NotFoundError, PrunedError
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.fields import Number, Paged, StackName, within_bytes
from store.service.states.version_diff import redacted_change
from store.service.store import Store
from store.service.stored.plans import load_plan, record_of
from store.service.stored.secrets import Redactors
from store.terraform.plan import ACTION_ORDER, Change, Plan, ResourceChange
from store.terraform.schema import Schemas
from store.values.diff import Difference, diff
from store.values.model import ABSENT, Unknown, Value, bare
from store.values.paths import Path, step_name
from store.values.redaction import Redactor

MAX_ATTRIBUTES = 200
_REASONS = {
    "replace_because_tainted": "it is tainted",
    "replace_by_request": "-replace asks for it",
    "replace_by_triggers": "its replace_triggered_by changed",
    "delete_because_no_resource_config": "it is no longer in the configuration",
    "delete_because_no_module": "its module is no longer in the configuration",
    "delete_because_wrong_repetition": "its count or for_each was added, removed or swapped",
    "delete_because_count_index": "its index is out of range for count",
    "delete_because_each_key": "its key is no longer in for_each",
    "delete_because_no_move_target": "it was moved to an address that is not in the configuration",
    "delete_because_enabled_false": "it is no longer enabled",
}


class ChangesQuery(Paged, frozen=True, kw_only=True):
    stack: StackName
    after: Number = 0


def list_planned_changes(store: Store, by: Principal, plan_id: str, wanted: ChangesQuery) -> PlannedResourcePage:
    name, runs = by.stack(wanted.stack), LIVE.runs.c
    query = LIVE.runs.select().where(runs.id == plan_id, runs.stack == name, runs.kind != "apply", runs.recorded > 0)
    with store.database.read() as connection:
        row = connection.execute(query).first()
    if row is None:
        raise NotFoundError(f"{name} has no recorded plan with the ID {plan_id!r}")
    plan = load_plan(store, record_of(store, row.recorded), "work")
    if plan is None:
        raise PrunedError(f"the plan {plan_id} was pruned, so what it would change is no longer known")
    found = planned_changes(plan, store.schemas(store.stack(name)), Redactors(store).of(name), wanted.after)
    shown, _ = within_bytes(islice(found, wanted.limit))
    total, reached = len(plan.addresses()), wanted.after + len(shown)
    return PlannedResourcePage(changes=shown, total=total, next=reached if reached < total else None)


def planned_changes(plan: Plan, schemas: Schemas, redactor: Redactor, start: int = 0) -> Iterator[PlannedResource]:
    for entry in in_order(plan)[start:]:
        yield planned_resource(entry, schemas, redactor)
    invoked = (PlannedResource(address=redactor.address(it), action="invoke") for it in plan.invocations)
    outputs = (_output(name, change, redactor) for name, change in plan.outputs.items())
    yield from islice((*invoked, *outputs), max(start - len(plan.changes), 0), None)


def in_order(plan: Plan) -> list[ResourceChange]:
    rank = {action: number for number, action in enumerate(ACTION_ORDER)}
    return sorted(plan.changes, key=lambda it: rank.get(it.action, 0))


def planned_resource(entry: ResourceChange, schemas: Schemas, redactor: Redactor) -> PlannedResource:
    before, after = entry.before(schemas), entry.after(schemas)
    differences = diff({} if before is None else before, {} if after is None else after, entry.shape(schemas))
    if before is None or after is None:
        # Of what is made or goes, only the values that someone can read are worth a line.
        differences = [it for it in differences if _is_set(it.after if before is None else it.before)]
    forcing = {it.path for it in differences if _forces(it.path, entry.change.forcing_paths)}
    differences.sort(key=lambda it: (it.path not in forcing, isinstance(bare(it.after), Unknown)))
    return PlannedResource(
        address=redactor.address(entry.address),
        action=entry.action,
        reason=_REASONS.get(entry.action_reason),
        previous_address=redactor.address(entry.previous_address) or None,
        deposed=entry.deposed or None,
        imports=entry.change.importing is not None,
        attributes=[_attribute(it, redactor, it.path in forcing) for it in differences[:MAX_ATTRIBUTES]],
        attributes_total=len(differences),
    )


def _output(name: str, change: Change, redactor: Redactor) -> PlannedResource:
    attributes = [_attribute(Difference((), change.old(), change.new()), redactor, replaces=False)]
    return PlannedResource(address=f"output.{name}", action=change.action, attributes=attributes, attributes_total=1)


def _attribute(difference: Difference, redactor: Redactor, replaces: bool) -> PlannedAttribute:
    shown = redacted_change(difference, redactor)
    return PlannedAttribute(path=shown.path, before=shown.before, after=shown.after, replaces=replaces)


def _is_set(value: Value) -> bool:
    return not (value is ABSENT or value is None or value in ([], {}) or isinstance(value, Unknown))


def _forces(path: Path, replace_paths: tuple[tuple[object, ...], ...]) -> bool:
    names = tuple(map(step_name, path))
    return any(forcing and names[: len(forcing)] == forcing[: len(names)] for forcing in replace_paths)
