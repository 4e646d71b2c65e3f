"""Two resources whose prefixes nest know one key by two names."""

import pytest

from store.drift.evidence import Evidence
from tests.drift.histories import applied, entry, only, plan_of, steady

OUTER, INNER = "consul_key_prefix.app", "consul_key_prefix.db"


def prefix(path, subkeys):
    return {"id": path, "datacenter": "dc1", "path_prefix": path, "subkeys": subkeys}


@pytest.mark.parametrize(
    ("key", "is_fight"),
    [("db/host", True), ("db/stray", False), ("host", False)],
    ids=["listed by the inner one", "listed by neither", "outside the inner one"],
)
def test_only_a_key_that_the_inner_prefix_lists_is_fought_over(key, is_fight):
    wanted, found = prefix("app/", {"pool": "8"}), prefix("app/", {"pool": "8", key: "db1"})
    inner = prefix("app/db/", {"host": "db1"})
    replan = plan_of(entry(OUTER, found, wanted), steady(INNER, inner), drift=[entry(OUTER, wanted, found)])
    applies = applied(plan_of(entry(OUTER, None, wanted), entry(INNER, None, inner)))
    finding = only(Evidence(replan, applies=applies, applied_since_previous=True))
    assert (finding.rule == "documented-conflict") is is_fight
    assert finding.owner == INNER or not is_fight
