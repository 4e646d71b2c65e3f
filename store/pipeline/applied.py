"""What became of each change of a plan that was applied."""

from store.errors import DriftlogError
from store.pipeline.outcome import AppliedChange
from store.pipeline.tools.plan_file import PlanFile
from store.pipeline.tools.process import Finished
from store.terraform.plan import read_plan
from store.terraform.source_secrets import Secrets
from store.terraform.stream import read_apply
from store.values.redaction import HIDDEN


def applied_changes(plan_file: PlanFile, finished: Finished) -> list[AppliedChange]:
    """It is empty if the plan or the stream cannot be read."""
    try:
        plan, log = read_plan(plan_file.json), read_apply(finished.output, known_to_have_failed=True)
        secrets = Secrets(plan) if any('["' in it.address for it in plan.changes) else None
    except DriftlogError:
        return []
    status_of = log.statuses()

    def shown(address: str) -> str:
        start, bracket, _ = address.partition('["')
        return f'{start}["{HIDDEN}"]' if bracket and secrets and secrets.found_in(address) else address

    return [
        AppliedChange(
            address=shown(it.address),
            action=it.action,
            status="done" if finished.code == 0 else status_of(it.address, it.change.actions),
        )
        for it in plan.changes
        if it.mode == "managed"
    ]
