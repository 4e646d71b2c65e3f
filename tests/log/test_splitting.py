import json

from hypothesis import given, settings
from hypothesis import strategies as st

from store.errors import DriftlogError
from store.terraform.edited_state import split_after
from store.terraform.state import split_state
from tests.support import files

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


THINGS = {"a": {"serial": 1, "text": "} {"}, "b": {"list": [{"x": 1}]}, "c": {}}
SCRAPS = [
    b"",
    b"}",
    b"{",
    b",",
    b'"',
    b"1",
    b" ",
    b"null",
    b'"index_key": 0, ',
    b'"deposed": "1", ',
    b'"serial": 9, ',
    b"\xff",
]


def outcome(split, *arguments):
    try:
        return split(*arguments)
    except DriftlogError as error:
        return str(error)


@settings(max_examples=1500)
@given(st.booleans(), st.integers(1, 20), st.data())
def test_comparing_with_the_last_write_gives_what_parsing_would_whatever_was_edited(compact, serial, data):
    outputs = {"serial": {"value": 1, "type": "number"}} if serial > 15 else {}
    earlier = split_state(files.state(9, THINGS, compact=compact, outputs=outputs))
    things = THINGS | {data.draw(st.sampled_from("abc")): {"id": "new", "more": [{}]}}
    body = files.state(serial, things, compact=compact, outputs=outputs)
    at = data.draw(st.sampled_from(range(len(body))))
    body = body[:at] + data.draw(st.sampled_from(SCRAPS)) + body[at + data.draw(st.integers(0, 2)) :]
    assert outcome(split_after, body, earlier) == outcome(split_state, body)


def test_an_edit_inside_one_instance_leaves_the_others_unread():
    earlier = split_state(files.state(9, THINGS))
    later = split_after(files.state(10, THINGS | {"b": {"list": []}}), earlier)
    assert later.serial == 10
    assert [
        now.who.address for now, was in zip(later.pieces, earlier.pieces, strict=True) if now.body is not was.body
    ] == ["acme_thing.b"]
