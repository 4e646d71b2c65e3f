"""Erasing old state and plan bodies. Events, manifests and the secrets that redaction needs all stay."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa
from msgspec.structs import replace

from store.events import types
from store.events.stack import StackSummary
from store.log.blobs import erase
from store.log.reading import event_at
from store.projections.findings import stack_findings
from store.projections.tables import LIVE
from store.service.access import Principal
from store.service.clock import now
from store.service.maintenance.references import References, references_of
from store.service.store import Append, Store
from store.service.stored.indexing import catch_up
from store.service.stored.packs import drop_old_pack
from store.service.stored.secrets import learn_secrets
from store.service.stored.unmarked import unrecorded_secrets

MAX_AN_EVENT = 2000


@dataclass(frozen=True)
class Policy:
    """A prune keeps whatever is within either of these bounds."""

    keep: int = 0
    older_than: timedelta = timedelta()
    dry_run: bool = False


@dataclass
class Pruned:
    stack: str
    versions: int = 0
    runs: int = 0
    blobs: int = 0


def prune(store: Store, by: Principal, glob: str, policy: Policy) -> list[Pruned]:
    name = LIVE.stacks.c.name
    with store.database.maintenance():
        with store.database.read() as connection:
            stacks = list(connection.scalars(sa.select(name).where(by.within(name, glob)).order_by(name)))
        return [_prune_stack(store, by, stack, policy) for stack in stacks]


def _prune_stack(store: Store, by: Principal, name: str, policy: Policy) -> Pruned:
    total = Pruned(name)

    def prepare(stack: StackSummary) -> Callable[[Append], tuple[types.HistoryPruned, int]]:
        # The index drops a version's search terms by reading its pieces.
        catch_up(store, LIVE.stacks.c.name == name)
        doomed, names = _choose(store, stack, policy)
        batch = store.blobs.batch(stack.first_name)
        if names and not policy.dry_run:
            # A copy of a secret may outlive the only version that shows it to be one.
            unrecorded = unrecorded_secrets(store, name).by_blob
            lost = (secret for blob in names & unrecorded.keys() for secret in unrecorded[blob])
            doomed = replace(doomed, secrets=learn_secrets(store, batch, name, lost))
        batch.prepare()

        def command(append: Append) -> tuple[types.HistoryPruned, int]:
            if policy.dry_run or not (doomed.versions or doomed.runs):
                return doomed, len(names)
            batch.write(append.connection)
            append.append(name, doomed, by.name)
            drop_old_pack(append.connection, stack)
            return doomed, erase(append.connection, names)

        return command

    while True:
        pruned, blobs = store.commit(name, prepare)
        total.versions += len(pruned.versions)
        total.runs += len(pruned.runs)
        total.blobs += blobs
        if policy.dry_run or max(len(pruned.versions), len(pruned.runs)) < MAX_AN_EVENT:
            return total


def _choose(store: Store, stack: StackSummary, policy: Policy) -> tuple[types.HistoryPruned, set[bytes]]:
    with store.database.read() as connection:
        found = references_of(connection, stack.names)
        needed, kept = _needed(connection, stack)
    moment = now()

    def old(positions: Iterable[int]) -> list[int]:
        beyond = sorted(positions, reverse=True)[policy.keep :]
        return [at for at in beyond if at not in needed and moment - found.times[at] >= policy.older_than]

    plans = found.runs.keys() & found.plans.values()
    limit = None if policy.dry_run else MAX_AN_EVENT
    versions = sorted(old(found.versions))[:limit]
    runs = sorted(old(plans) + old(found.runs.keys() - plans))[:limit]
    erased = _bodies(store, found, versions, runs)
    if erased:
        kept |= _bodies(store, found, found.versions.keys() - versions, found.runs.keys() - runs)
    return types.HistoryPruned(versions=tuple(versions), runs=tuple(runs)), erased - kept - found.permanent.keys()


def _needed(connection: sa.Connection, stack: StackSummary) -> tuple[set[int], set[bytes]]:
    """Return the positions and blobs that no policy may erase."""
    plans = (stack.baseline, stack.adopted, stack.last_examined, stack.last_complete)
    positions = {plan.position for plan in plans if plan}
    # The stack's page lists what the last conclusive plan left unapplied.
    if stack.last_conclusive_at:
        positions.add(event_at(connection, stack.last_conclusive_at).data_as(types.PlanJudged).plan.position)
    # After a delete, the last state is the one that can be brought back.
    if state := stack.state or stack.previous_state:
        positions.add(state.position)
    blobs = {bytes.fromhex(stack.last_drift[1])} if stack.last_drift and stack.last_drift[1] else set()
    for finding in stack_findings(connection, stack.name):
        if finding.open:
            positions |= {*finding.record.evidence, finding.first_plan}
            positions |= {it.fix.plan.position for it in finding.fixes.values()}
        # An accepted value is known by its finding, so that it does not open again.
        if finding.resolution in (None, "accepted"):
            blobs.add(bytes.fromhex(finding.record.detail))
        if finding.accepted:
            blobs.add(bytes.fromhex(finding.accepted.detail))
    runs = LIVE.runs.c
    # Evidence names an apply by its place in the order, and its log hangs on its record.
    records = connection.scalars(sa.select(runs.recorded).where(runs.position.in_(positions), runs.recorded > 0))
    return positions | set(records), blobs


def _bodies(store: Store, found: References, versions: Iterable[int], runs: Iterable[int]) -> set[bytes]:
    names: set[bytes] = set().union(*(found.runs[at] for at in runs))
    for position in sorted(versions):
        names |= store.manifests.load(found.versions[position]).blob_names()
    return names
