"""Whether a plan can be compared with its stack's baseline."""

from store.events.run_order import follows
from store.events.stack import StackSummary
from store.events.types import PlanRecorded
from store.service.store import Store
from store.service.stored.plans import load_plan, record_of
from store.terraform.plan import Plan
from store.terraform.variables import changed_variables
from store.values.codec import parse_value
from store.values.equality import same

_NAMES_SHOWN = 5


def incomparable(store: Store, stack: StackSummary, plan: Plan, record: PlanRecorded, is_replan: bool) -> str | None:
    """Returns why the plan cannot be compared with the stack's baseline, or None if it can."""
    last = stack.last_apply
    destroyed = stack.baseline is None and last is not None and stack.baseline_order >= last.order
    # A revert may run from an edited folder, so its replan is compared as any other plan is.
    is_after_revert = is_replan and last is not None and last.reverts is not None
    if record.check and follows(stack) == "observed apply" and not destroyed:
        return None
    if stack.baseline is None:
        return "The stack was destroyed." if destroyed else "There is no applied or empty plan to compare with yet."
    if is_replan and not is_after_revert:
        return None
    baseline = record_of(store, stack.adopted or stack.baseline)
    if not _same_configuration(store, baseline, record, plan):
        return "The configuration differs from the one that was last applied or found converged."
    if baseline.body.get("variables") == record.body.get("variables"):
        return None
    old = load_plan(store, baseline, "variables", "configuration") or Plan()
    if names := changed_variables(old, plan, stack.ignore_variables):
        listed = ", ".join(f"var.{name}" for name in names[:_NAMES_SHOWN]) + (" and more" * (len(names) > _NAMES_SHOWN))
        return f"Variables differ from those last applied or found converged: {listed}."
    return None


def blind_to_locals(store: Store, stack: StackSummary, record: PlanRecorded) -> bool:
    return stack.baseline is not None and not (record.config and record_of(store, stack.baseline).config)


def _same_configuration(store: Store, baseline: PlanRecorded, record: PlanRecorded, plan: Plan) -> bool:
    if baseline.config and record.config:
        return baseline.config == record.config
    if baseline.body.get("configuration") == record.body.get("configuration"):
        return True
    # The same configuration, indented or escaped another way on its way here, is other bytes.
    old = load_plan(store, baseline, "configuration") or Plan()
    return same(parse_value(old.configuration), parse_value(plan.configuration))
