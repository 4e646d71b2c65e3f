"""Whether a targeted plan undoes one finding and nothing else.

The daemon knows the history, but lists only drift, and redacts its values. So the plan itself is read here as well,
for ordinary work and for the real values. Nothing that is said of it quotes a value.
"""

from collections.abc import Iterator

import msgspec

from store.contract.findings import Finding, Judgement
from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike, is_blank, is_zero
from store.drift.changes.differences import attribute_changes, configured_unknowns
from store.drift.changes.paths import differences, without_computed
from store.drift.context import PlanContext
from store.drift.evidence import Evidence
from store.terraform.plan import Plan, ResourceChange
from store.terraform.schema import Schemas
from store.values.model import Unknown, bare, has_unknown
from store.values.pairing import could_become
from store.values.paths import parse_path, place_of, render_path

MAX_LISTED = 20
# Under any other verdict, some of what the source says may never have been applied.
_OF_APPLIED_SOURCE = ("external-drift", "not-converged")


class _Provider(msgspec.Struct):
    full_name: str = ""
    expressions: dict[str, msgspec.Raw] = {}


class _Providers(msgspec.Struct):
    provider_config: dict[str, _Provider] = {}


class RevertPlan:
    def __init__(self, plan: Plan, schemas: Schemas, judgement: Judgement, finding: Finding) -> None:
        """`finding` is as it was before this plan, which is what the user has read."""
        self._plan, self._judgement, self._finding = plan, judgement, finding
        self._context = PlanContext(Evidence(plan=plan, schemas=schemas))
        self._place = place_of(finding.address, finding.path)
        self._is_applied_source = judgement.verdict in _OF_APPLIED_SOURCE
        self._entry = entry = next(
            (it for it in plan.changes if it.address == finding.address and not it.deposed), None
        )
        self._action = entry.change.action if entry else "no-op"
        is_changed = entry is not None and self._action in ("update", "replace")
        self._changes = attribute_changes(self._context, entry)[0] if entry and is_changed else []
        self._own = next((it for it in self._changes if render_path(it.path) == finding.path), None)

    @property
    def changes_it(self) -> bool:
        """Tell whether the plan has any work where the finding is."""
        path = parse_path(self._finding.path)
        if path and self._action == "update":
            return any(it.path[: len(path)] == path[: len(it.path)] for it in self._changes)
        return self._action != "no-op"

    @property
    def question(self) -> str:
        verb = {"create": "Create", "replace": "Destroy and recreate", "delete": "Destroy"}.get(self._action)
        return f"{verb} {self._finding.address}" if verb else f"Revert {self._place}"

    def objection(self) -> str | None:
        """Says why the plan must not be applied as a revert."""
        if self._judgement.verdict == "inconclusive" or self._judgement.failures:
            return f"The plan cannot be checked. {self._judgement.reason}"
        source = "" if self._is_applied_source else f" {self._judgement.reason}"
        if more := list(dict.fromkeys([*self._on_the_resource(), *self._elsewhere()])):
            listed = "; ".join(more[:MAX_LISTED]) + (f"; and {len(more) - MAX_LISTED} more" * (len(more) > MAX_LISTED))
            return (
                f"The plan would do more than revert {self._place}. It would {listed}.{source}"
                " Deal with those first, or use `driftlog apply` if all of it is wanted."
            )
        if not (self._is_applied_source or self._restores_the_state()):
            return (
                f"The plan does not show that {self._place} would go back to what was applied.{source}"
                " Run revert with the source and the variables that were applied."
            )
        return None

    def _on_the_resource(self) -> Iterator[str]:
        entry, finding = self._entry, self._finding
        assert entry is not None
        if entry.change.importing is not None or entry.previous_address not in ("", entry.address):
            yield f"{'move' if entry.change.importing is None else 'import'} {entry.address}"
        if self._action == "replace" and not (finding.replaces and self._is_replaced_for_it()):
            yield f"replace {entry.address}, which the finding did not announce"
        elif self._action not in ("update", "replace") and not self._is_whole_as_found():
            yield f"{self._action} {entry.address}"
        # A replacement also takes silent drift with it, which only the daemon can tell from noise.
        undone = [it for it in self._judgement.warnings if it.kind == "undoes" and it.address == entry.address]
        others = [*(render_path(it.path) for it in self._changes), *(it.path for it in undone)]
        yield from (f"change {place_of(entry.address, path)}" for path in others if path != finding.path)

    def _is_replaced_for_it(self) -> bool:
        return self._own.forces_replacement if self._own else not self._finding.path

    def _is_whole_as_found(self) -> bool:
        """A resource is made again if it was lost, and destroyed only if another's apply added it."""
        if self._finding.path:
            return False
        if self._action == "create":
            return self._finding.before is None
        return self._action == "delete" and self._finding.cause == "applied-elsewhere" and self._finding.after is None

    def _elsewhere(self) -> Iterator[str]:
        for it in self._plan.changes:
            if it is not self._entry and it.change.action != "read":
                moves = "move" if it.change.importing is None else "import"
                verb = moves if it.change.action == "no-op" else it.change.action
                yield f"{verb} {it.address}{' (deposed)' if it.deposed else ''}"
        yield from (f"invoke {address}" for address in self._plan.invocations)
        # Outputs follow the resource. In another source, one that takes a new and known value is an edit.
        for name, output in self._plan.outputs.items():
            if not (self._is_applied_source or (output.action == "update" and has_unknown(output.new()))):
                yield f"{output.action} output.{name}"

    def _restores_the_state(self) -> bool:
        """Tell whether the plan asks for what the state held before the refresh, so that the source does not matter."""
        context, entry = self._context, self._entry
        if entry is None or entry.address not in context.drift or self._action == "delete":
            return False
        if self._action == "update":
            return self._own is not None and _is_restored(self._own)
        if self._action == "create" and self._has_provider_settings(entry):
            return False
        found = differences(context.stored(entry), context.after(entry), entry.shape(context.schemas))
        return all(_is_restored(AttributeChange(context, entry, it.path, it.before, it.after)) for it in found)

    def _has_provider_settings(self, entry: ResourceChange) -> bool:
        """An object that is not found may have been sought in another account or region, which no value shows."""
        providers = msgspec.json.decode(self._plan.configuration, type=_Providers).provider_config.values()
        return any(it.expressions for it in providers if it.full_name == entry.provider_name)


def _is_restored(change: AttributeChange) -> bool:
    stored, wanted = (without_computed(it, change.shape) for it in (change.stored, change.after))
    if not has_unknown(wanted):
        return alike(stored, wanted) or (is_zero(stored) and is_blank(wanted))
    is_left_to_provider = not any(configured_unknowns(change))
    return is_left_to_provider and (isinstance(bare(wanted), Unknown) or could_become(wanted, stored))
