"""Searching the other stacks for resources that may have a hand in what a plan shows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from store.drift.evidence import MAX_NEIGHBOURS_A_LOOKUP, Neighbour
from store.drift.ownership.names import Lookup, lookups_for
from store.drift.providers.knowledge import Knowledge
from store.events.stack import StackSummary
from store.log.bulk import among
from store.log.columns import matches
from store.log.database import batches
from store.projections.tables import LIVE
from store.service.store import Store
from store.service.stored.indexing import catch_up
from store.service.stored.plans import load_plan, record_of
from store.service.stored.states import instance_or_blank
from store.terraform.instance import Identity
from store.terraform.plan import Plan
from store.terraform.schema import Schemas
from store.values.text import ForeignName

MAX_LOOKUPS = 20_000
MAX_NEIGHBOURS = 10_000
MAX_NEIGHBOURING_STACKS = 100
_INDEX_WAIT_SECONDS = 5
_resources, _terms = LIVE.resources.c, LIVE.search_terms.c


def find_neighbours(
    store: Store, stack: StackSummary, plan: Plan, schemas: Schemas, knowledge: Knowledge
) -> tuple[list[Neighbour], frozenset[Lookup]]:
    """Returns the resources of other stacks that may be to blame, and the look-ups that a limit cut short."""
    lookups = sorted(_lookups(plan, schemas, knowledge))
    if not lookups:
        return [], frozenset()
    is_current = catch_up(store, LIVE.stacks.c.name != stack.name, seconds=_INDEX_WAIT_SECONDS)
    with store.database.read() as connection:
        found = _holders(connection, store, stack.name, lookups[:MAX_LOOKUPS])
    cut = set(lookups) - found.keys() if is_current else set(lookups)
    rows: dict[int, sa.Row[Any]] = {}
    stacks: set[str] = set()
    # A name that many hold, such as `default`, says least, so it is the first to be left out.
    for lookup, holders in sorted(found.items(), key=lambda it: len(it[1])):
        fitting = [row for row in holders if matches(row.type, [lookup.types])]
        more = {row.stack for row in fitting} - stacks
        if len(rows) + len(fitting) > MAX_NEIGHBOURS or len(stacks) + len(more) > MAX_NEIGHBOURING_STACKS:
            cut.add(lookup)
        else:
            rows |= {row.key: row for row in fitting}
            stacks |= more
    return list(_neighbours(store, list(rows.values()))), frozenset(cut)


def _lookups(plan: Plan, schemas: Schemas, knowledge: Knowledge) -> set[Lookup]:
    """Another stack can only be to blame for what drifted, or for what the plan puts back."""
    entries = (it for it in (*plan.drift, *plan.changes) if it.mode == "managed" and it.change.action != "create")
    found = (lookups_for(it.type, it.before(schemas), knowledge, gone=it.change.action == "delete") for it in entries)
    return set().union(*found)


def _holders(
    connection: sa.Connection, store: Store, stack: str, lookups: list[Lookup]
) -> dict[Lookup, list[sa.Row[Any]]]:
    """A look-up whose value has more holders than the limit is left out."""
    retired = connection.scalars(sa.select(LIVE.stacks.c.name).where(LIVE.stacks.c.retired)).all()
    theirs = (_resources.stack.not_in([stack, *retired]), _resources.mode == "managed", _resources.deposed == "")
    # A join would let a planner with old statistics start from the resources, and try each with every term.
    is_theirs = sa.select(_resources.key).where(_resources.key == _terms.key, *theirs).scalar_subquery().is_not(None)
    terms = {lookup: store.terms.of("value", lookup.value) for lookup in lookups}
    by_term: dict[int, list[sa.Row[Any]]] = {term: [] for term in terms.values()}
    terms_of: dict[int, list[int]] = defaultdict(list)
    for batch in batches(list(by_term), 2000):
        counting = sa.select(_terms.term, sa.func.count()).group_by(_terms.term)
        counts = connection.execute(counting.where(among(connection.dialect, _terms.term, batch), is_theirs)).all()
        for term in (term for term, count in counts if count > MAX_NEIGHBOURS_A_LOOKUP):
            del by_term[term]
        if held := [term for term, _ in counts if term in by_term]:
            query = sa.select(_terms.term, _terms.key).where(among(connection.dialect, _terms.term, held), is_theirs)
            for term, key in connection.execute(query):
                terms_of[key].append(term)
    wanted = (among(connection.dialect, _resources.key, batch) for batch in batches(terms_of, 2000))
    rows = [row for it in wanted for row in connection.execute(sa.select(LIVE.resources).where(it))]
    for row in sorted(rows, key=lambda it: (it.stack, it.address)):
        for term in terms_of[row.key]:
            by_term[term].append(row)
    return {lookup: by_term[term] for lookup, term in terms.items() if term in by_term}


def _neighbours(store: Store, rows: list[sa.Row[Any]]) -> Iterator[Neighbour]:
    bodies = store.blobs.get_present(row.blob for row in rows)
    for name in sorted({row.stack for row in rows}):
        other = store.stack_once_named(name)
        schemas = store.schemas(other)
        applied = {
            entry.address: (entry, apply.order)
            for apply in reversed(other.applies)
            if apply.plan and (work := load_plan(store, record_of(store, apply.plan), "work"))
            for entry in work.changes
        }
        for row in (row for row in rows if row.stack == name):
            who = Identity(row.address, "", row.mode, row.type, row.provider)
            foreign, value = ForeignName(name, row.address), instance_or_blank(who, bodies.get(row.blob), schemas).value
            if row.address not in applied:
                yield Neighbour(foreign, row.type, value)
                continue
            entry, position = applied[row.address]
            before = entry.before(schemas) if entry.change.action == "update" else None
            yield Neighbour(foreign, row.type, value, entry.after(schemas), position, before)
