"""The indexes that keep a large stack quick find just what a search of everything would."""

import json

from hypothesis import given
from hypothesis import strategies as st

from store.drift.evidence import Evidence
from store.drift.ownership.documented import DocumentedOwners
from store.drift.ownership.index import IndexedResource, OwnershipIndex, terms
from tests.drift.histories import entry, plan_of, steady

TEXTS = st.sampled_from(
    ["Subnet-0A1", "subnet-0a1", "a/b/c/d", "<é>", "K", "\u212a", 'say "x"', "x" * 40, "y" + "x" * 39]
)
LEAVES = TEXTS | st.sampled_from([1, 1234567, 1.5, 1e21, None])
VALUES = LEAVES | st.lists(LEAVES, max_size=2) | st.builds(lambda it: json.dumps({"inner": it}), LEAVES)


@given(st.lists(VALUES, min_size=1, max_size=5), VALUES)
def test_searching_unparsed_resources_misses_none(values, drifted):
    others = [steady(f"x_other.n{at}", {"id": f"other-{at}", "v": it}) for at, it in enumerate(values + [0] * 40)]
    evidence = Evidence(plan_of(entry("x_thing.a", {"v": drifted}, {"v": "wanted"}), *others))
    held = {it.address: terms(it.value(evidence.schemas)) for it in evidence.plan.prior}
    for term in {term for address, found in held.items() for term in found if not term.startswith("other-")}:
        found = OwnershipIndex(evidence).holding(term)
        assert [it.address for it in found] == [address for address, own in held.items() if term in own]


def rivals(kind, ours, theirs):
    evidence = Evidence(plan_of(*(steady(f"{kind}.n{at}", it) for at, it in enumerate(theirs))))
    owners = DocumentedOwners(evidence.knowledge, OwnershipIndex(evidence))
    return {it.address for it, _ in owners.rivals(IndexedResource(f"{kind}.ours", kind, ours), ())}


TABLES = st.lists(st.sampled_from("abc"), unique=True)


@given(TABLES, st.lists(TABLES, max_size=5))
def test_grants_meet_in_a_table_and_one_with_no_tables_meets_all(ours, theirs):
    def grant(objects):
        return {"role": "clerk", "database": "d", "objects": objects}

    meeting = (at for at, it in enumerate(theirs) if not (it and ours) or set(it) & set(ours))
    assert rivals("postgresql_grant", grant(ours), map(grant, theirs)) == {f"postgresql_grant.n{at}" for at in meeting}


PREFIXES = st.text("a/", min_size=1, max_size=4)


@given(PREFIXES, st.lists(PREFIXES, max_size=6))
def test_prefixes_meet_where_one_holds_the_other(ours, theirs):
    def tree(prefix):
        return {"datacenter": "one", "path_prefix": prefix}

    meeting = (at for at, it in enumerate(theirs) if it.startswith(ours) or ours.startswith(it))
    assert rivals("consul_key_prefix", tree(ours), map(tree, theirs)) == {f"consul_key_prefix.n{at}" for at in meeting}
