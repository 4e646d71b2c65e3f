from store.terraform.schema import Shape
from store.values import pairing
from store.values.diff import diff
from store.values.model import UNKNOWN, SetValue
from store.values.pairing import pair_up
from store.values.paths import render_path


def paths(before, after, shape=None):
    return [render_path(it.path) for it in diff(before, after, shape)]


def test_paths_read_as_in_hcl():
    before = {"tags": {"a.b": "1"}, "disk": [{"size": 1}]}
    assert paths(before, {"tags": {}, "disk": [{"size": 2}]}) == ["disk", 'tags["a.b"]']


def test_a_position_is_in_a_path_only_where_it_cannot_move():
    before, after = {"rule": [{"n": 1}, {"n": 2}]}, {"rule": [{"n": 1}, {"n": 3}]}
    listed, unordered = (Shape("object", {"rule": Shape(kind, element=Shape("object"))}) for kind in ("list", "set"))
    assert paths(before, after, listed) == ["rule[1].n"]
    assert paths(before, after, unordered) == paths(before, after) == ["rule"]
    assert paths(before, {"rule": before["rule"][::-1]}, unordered) == []


def test_elements_pair_up_by_content():
    before = [{"n": "a", "id": 1}, {"n": "b", "id": 2}, {"n": "c", "id": 3}, {"n": "d", "id": 4}]
    found = pair_up(before, [{"n": "e", "id": 5}, {"n": "c", "id": 9}, {"n": "b", "id": UNKNOWN}, before[0]])
    assert found.resolved == [(before[1], {"n": "b", "id": UNKNOWN})]
    assert found.edited == [(before[2], {"n": "c", "id": 9})]
    assert (found.removed, found.added) == ([before[3]], [{"n": "e", "id": 5}])


def test_ten_thousand_partly_unknown_elements_take_a_few_comparisons_each(monkeypatch):
    count, calls, real = 10_000, [], pairing.could_become
    monkeypatch.setattr(pairing, "could_become", lambda *pair: calls.append(None) or real(*pair))
    before = [{"kind": "x", "inner": SetValue([{"n": n, "id": f"i{n}"}])} for n in range(count)]
    after = [{"kind": "x", "inner": SetValue([{"n": n, "id": UNKNOWN}])} for n in reversed(range(count))]
    resolved = pair_up(before, after).resolved
    assert [old["inner"][0]["n"] for old, _ in resolved] == list(reversed(range(count)))
    assert len(calls) < 10 * count
