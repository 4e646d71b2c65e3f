"""Warnings before an apply."""

from store.drift.plan_warnings import leftovers
from store.projections.findings import stack_findings
from store.service.fields import Json
from store.service.recording.evidence import prior_findings
from store.service.store import Store
from store.service.stored.secrets import Redactors
from store.terraform.plan import Plan


def warnings_for(store: Store, stack: str, plan: Plan) -> list[Json]:
    if not plan.changes:
        return []
    with store.database.read() as connection:
        known = stack_findings(connection, stack)
    addresses = set(plan.addresses())
    relevant = [it for it in known if it.record.address in addresses or it.record.cause == "late-computed"]
    if not relevant:
        return []
    scrub = Redactors(store).of(stack).address
    summary = store.stack(stack)
    found = leftovers(plan, store.schemas(summary), prior_findings(store, summary, relevant))
    return [{"address": scrub(it.address), "path": scrub(it.path), "message": scrub(it.message)} for it in found]
