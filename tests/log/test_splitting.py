import json

from hypothesis import given
from hypothesis import strategies as st

from store.terraform.state import split_state

INSTANCES = st.fixed_dictionaries(
    {"attributes": st.sampled_from([{"id": "a"}, {"id": "b"}])}, optional={"index_key": st.sampled_from([0, "x"])}
)
RESOURCES = st.fixed_dictionaries(
    {field: st.sampled_from(["a", "b"]) for field in ("type", "name")}
    | {"mode": st.sampled_from(["managed", "data"]), "instances": st.lists(INSTANCES, max_size=3)},
    optional={"module": st.just("module.m"), "provider": st.just('provider["example.com/a/b"]')},
)


def state(resources):
    return json.dumps({"version": 4, "resources": resources}).encode()


@given(st.lists(RESOURCES, min_size=1, max_size=4), RESOURCES, st.data())
def test_an_earlier_state_makes_no_difference(before, other, data):
    field = data.draw(st.sampled_from(sorted(other)))
    after = data.draw(st.permutations([before[0] | {field: other[field]}, *before[1:]]))
    assert split_state(state(after), split_state(state(before))) == split_state(state(after))
